"""Calls that wait for a person's answer."""
