"""The `servers` subcommands, and `prompts` and `resources`."""
