"""A project: its folders, its settings, and what the user trusts in it."""
