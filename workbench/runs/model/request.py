"""What a caller asks for: a run, or one call."""

import json
import re
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from workbench.errors import WorkbenchError
from workbench.files import MAX_SCRIPT_MB, MB
from workbench.project.settings.model import PrivacyMode
from workbench.registry import SkillCode
from workbench.runs.model.approval import Approver
from workbench.runs.model.debug import StopConditions
from workbench.runs.model.events import CallProgressed
from workbench.runs.model.source import ResultSource
from workbench.servers.model import InputHandler
from workbench.text import Json, compact, well_formed

_FENCE = re.compile(r"\A\s*(`{3,}|~{3,})[ \t]*[\w+.-]*[^\n`]*\n")
_parse = json.JSONDecoder(parse_constant=str).decode


@dataclass(frozen=True)
class RunRequest:
    """A script and its options. An option that is None comes from the settings."""

    code: str
    args: Json = field(default_factory=dict)
    timeout: float | None = None
    memory_mb: int | None = None
    output_tokens: int | None = None
    privacy: PrivacyMode | None = None
    agent: str | None = None  # Defaults to the agent that the workbench was opened for.
    dry_run: bool = False
    approver: Approver | None = None
    trap: StopConditions | None = None  # The field keeps its released name.
    source: Callable[[], ResultSource] = ResultSource  # Called once for each run.
    skills: Mapping[str, SkillCode] = field(default_factory=dict)  # Overrides, by module name.
    # These two may be an agent's, so they get masked data.
    on_input: InputHandler | None = None  # Is asked a server's question before any person is.
    on_progress: Callable[[CallProgressed], None] | None = None


@dataclass(frozen=True)
class RunLimits:
    """A run's limits, from its request and the settings."""

    timeout: float
    memory_mb: int
    output_tokens: int
    for_agent: bool = False


class CallTarget(StrEnum):
    TOOL = "tool"  # By id.
    FUNCTION = "function"  # A tool, by its Python path.
    RESOURCES = "resources"
    RESOURCE = "resource"
    RESOURCE_TEMPLATES = "resource_templates"
    PROMPTS = "prompts"
    PROMPT = "prompt"
    RECALL = "recall"
    FETCH = "fetch"


class ResultForm(StrEnum):
    VALUE = "value"
    RAW = "raw"
    BLOCKS = "blocks"


@dataclass(frozen=True)
class CallRequest:
    """A call as the script wrote it."""

    target: CallTarget
    name: str  # The id, the path, or the server whose resources are meant.
    arguments: Json
    line: int | None = None
    form: ResultForm = ResultForm.VALUE

    @property
    def label(self) -> str:
        """The tool's id, or the nearest name that can be had without the catalog."""
        return self.name + _SUFFIXES.get(self.target, "")

    @property
    def code(self) -> str:
        """A script that makes this call of a tool, a prompt or a resource."""
        name, given = self.name, self.arguments
        if self.target is CallTarget.PROMPT:
            return f"await get_prompt({name!r}, {given['name']!r}, {given['arguments']!r})"
        if self.target is CallTarget.RESOURCE:
            return f"await read_resource({name!r}, {given['uri']!r})"
        return f"await call_tool({name!r}, {given!r})"


_SUFFIXES = {
    CallTarget.RESOURCES: "__resources/list",
    CallTarget.RESOURCE: "__resources/read",
    CallTarget.RESOURCE_TEMPLATES: "__resources/templates/list",
    CallTarget.PROMPTS: "__prompts/list",
    CallTarget.PROMPT: "__prompts/get",
}


def clean_code(code: str) -> str:
    """Remove a BOM, a Markdown fence and common indentation, keeping the line numbers."""
    if not isinstance(code, str):
        raise WorkbenchError(f"The script must be text, not {type(code).__name__}.")
    if len(code) > MAX_SCRIPT_MB * MB:
        raise WorkbenchError(f"The script is larger than {MAX_SCRIPT_MB} MB. Keep data in a file.")
    code = well_formed(code).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if opening := _FENCE.match(code):
        body = code[opening.end() :]
        closings = list(re.finditer(rf"^[ \t]*{opening[1]}[`~]*[ \t]*$", body, re.MULTILINE))
        code = "\n" * opening[0].count("\n") + (body[: closings[-1].start()] if closings else body)
    first = re.search(r"^([ \t]*)[^\s#]", code[:10_000], re.MULTILINE)
    return textwrap.dedent(code) if first and first[1] else code


def plain_arguments(arguments: Any, what: str) -> Json:
    """Convert a caller's arguments to plain JSON data, or raise an error that names `what`."""
    if not isinstance(arguments, dict):
        raise WorkbenchError(f"{what} must be a JSON object.")
    if all(type(text) is str and text.isascii() for text in (*arguments, *arguments.values())):
        return dict(arguments)
    try:
        data: Json = _parse(compact(arguments))
    except (TypeError, ValueError, RecursionError) as error:
        raise WorkbenchError(f"{what} must be JSON: {error}.") from None
    return data
