"""The Runs view: the history, and every run under way in the project."""
