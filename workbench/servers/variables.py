"""Expanding the variables of every dialect, once, and noting which were used or missing."""

import os
import re
from pathlib import Path

from workbench.errors import WorkbenchError
from workbench.project.in_force import read_config

_VARIABLE = re.compile(
    r"\$\{(?:(?P<kind>env|input):)?(?P<name>[A-Za-z_/][\w.-]*)"
    r"(?::-(?P<default>(?:\$\{[^{}]*\}|[^{}])*+))?\}"
    r"|\{env:(?P<bare>\w+)\}|\{file:(?P<file>[^{}]+)\}"
)
_DOTENV_LINE = re.compile(r"^[ \t]*(?:export +)?([A-Za-z_][\w.]*)[ \t]*=[ \t]*(.*)$", re.MULTILINE)


class Variables:
    """Expands the texts of one entry."""

    def __init__(self, root: Path) -> None:
        self.used: dict[str, str] = {}
        self.problems: list[str] = []  # Each is the rest of a sentence about the server.
        self._root = root
        self._built_in = {
            "workspaceFolder": str(root),
            "workspaceRoot": str(root),
            "CLAUDE_PROJECT_DIR": str(root),
            "workspaceFolderBasename": root.name,
            "userHome": str(Path.home()),
            "pathSeparator": os.sep,
            "/": os.sep,
        }

    def expand(self, text: str) -> str:
        return _VARIABLE.sub(self._value, text)

    def path(self, text: str) -> Path:
        return self._root / os.path.expanduser(text)

    def env_file(self, name: str) -> dict[str, str]:
        found = {}
        for key, value in _DOTENV_LINE.findall(self._file(name)):
            quoted = re.match(r"""(["'])(.*?)\1""", value)
            found[key] = quoted[2] if quoted else value.split(" #")[0].strip()
        return found

    def _value(self, found: re.Match[str]) -> str:
        if found["file"]:
            content = self.used[f"secret in {found['file']} "] = self._file(found["file"]).strip()
            return content
        name, default = found["name"] or found["bare"], found["default"]
        if not found["kind"] and name in self._built_in:
            return self._built_in[name]
        if found["kind"] == "input":  # VS Code would ask; here the environment answers.
            name = re.sub(r"\W", "_", name).upper()
        value = os.environ.get(name)
        if not value and default is not None:
            value = self.expand(default)
        if value is None:
            self.problems.append(
                f"needs {name}, which is not set. Export it, or write ${{{name}:-}}."
            )
            return found[0]
        self.used[name] = value
        return value

    def _file(self, name: str) -> str:
        try:
            return read_config(self.path(name), limit_mb=1)
        except WorkbenchError as error:
            self.problems.append(f"needs a file. {error}")
            return ""
