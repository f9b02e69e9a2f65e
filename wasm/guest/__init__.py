"""The Python that runs inside the sandbox, around a script. The host trusts none of it."""
