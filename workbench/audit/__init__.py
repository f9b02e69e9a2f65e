"""Where tokens go: an analysis of the calls in the journal or in agents' logs."""
