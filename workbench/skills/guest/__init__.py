"""Code for the sandbox, whose Python may be newer than the host's. Each file stands alone."""
