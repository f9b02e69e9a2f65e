"""Skills: scripts kept with a description, parameters, tests and a person's approval."""
