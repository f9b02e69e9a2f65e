"""The Audit view: where tokens go."""
