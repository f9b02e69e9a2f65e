"""A run from start to finish: its calls, policy, limits, record and recording."""
