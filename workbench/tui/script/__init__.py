"""The Script view: editing, running and debugging scripts."""
