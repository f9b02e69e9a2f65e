"""Finds personal data: by the name of its field, by its format, and by earlier sightings."""
