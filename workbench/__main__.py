"""`python -m workbench`, the same as `mcp-workbench`."""

from workbench.cli.main import main

main()
