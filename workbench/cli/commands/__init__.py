"""The subcommands, one module or folder for each."""
