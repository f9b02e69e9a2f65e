"""Serves one demo server on stdio: `python -m workbench.demo NAME PROJECT`."""

import importlib
import sys
from pathlib import Path

from workbench.demo.launch import SERVERS
from workbench.project.folders import Project

match sys.argv[1:]:
    case [name, root] if name in SERVERS:
        importlib.import_module(f"workbench.demo.{name}").server.serve(Project(Path(root)))
    case _:
        sys.exit(f"Usage: python -m workbench.demo {'|'.join(SERVERS)} PROJECT")
