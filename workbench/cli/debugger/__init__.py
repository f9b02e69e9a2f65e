"""The command-line debugger: pdb's commands, in pdb's words, and a few more."""
