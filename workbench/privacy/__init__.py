"""Keeps personal data and secrets out of what agents see and of what goes into git."""
