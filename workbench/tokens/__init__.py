"""Counting tokens, and keeping text within a budget of them."""
