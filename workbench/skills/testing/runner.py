"""Runs skills' test cases, and code analyses, in a sandbox with no server or journal."""

import base64
import functools
import hashlib
import json
import re
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from workbench.errors import WorkbenchError
from workbench.project.settings.model import PrivacyMode
from workbench.registry import SkillCode, ToolRegistry
from workbench.runs.active.handle import RunHandle
from workbench.runs.model.record import Call, RunError, RunRecord, RunStatus
from workbench.runs.model.recording import RecordedCall, Recording, replay_key
from workbench.runs.model.request import RunRequest
from workbench.runs.replay.sources import OfflineReplay
from workbench.runs.runner import Runner
from workbench.runs.script.instances import Instances
from workbench.sandbox.protocol import Use
from workbench.skills.model.cases import Case, files_json
from workbench.skills.model.signature import STRING
from workbench.skills.model.skill import module_of
from workbench.skills.store.library import Library
from workbench.text import Json, compact

LITERALS = re.compile(rf"#[^\n]*|{STRING}", re.DOTALL)
LARGEST_FILE = 1024 * 1024


class ScriptSyntaxError(WorkbenchError):
    def __init__(self, line: int | None, message: str) -> None:
        super().__init__(f"line {line}: {message}" if line else message)
        self.line = line


@dataclass(frozen=True)
class CaseResult:
    error: RunError | None = None
    value: Any = None
    type: str = ""  # Of the value, in Python.
    prints: str = ""
    files: Mapping[str, bytes] = field(default_factory=dict)  # The workspace at the end.
    calls: tuple[Json, ...] = ()  # The case's calls that it made, with its own arguments.
    unused: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()

    def outcome(self, case: Case) -> Json:
        """Return the result in the form of `Case.expected`."""
        printed = {"prints": self.prints} if self.prints else {}
        if self.error:
            return printed | {"error": f"{self.error.type}: {self.error.message}"}
        written = {name: data for name, data in self.files.items() if case.files.get(name) != data}
        writes = {"writes": files_json(written)} if written else {}
        return printed | writes | {"value": self.value}


@dataclass
class SkillTestRunner:
    """Runs test cases and analyses. It holds no state; await its methods on the core's loop."""

    _runner: Runner
    _instances: Instances
    _library: Library
    _registry: ToolRegistry

    async def read_uses(self, source: str) -> list[Use]:
        """Return the places where the code names a tool or a skill."""
        reply = await self._instances.analyze(source)
        if error := reply.get("error"):
            raise ScriptSyntaxError(error["line"], f"{error['type']}: {error['message']}")
        return list(reply["uses"])

    async def analyze(self, module: str, function: str, **arguments: Any) -> Any:
        """Call a function of one of the modules in guest/."""
        code = f"from skills import _reader\n_reader.{function}(**args)"
        skills = {"_reader": _guest_code(module)}
        record = await self._run(
            code, arguments, _CaseReplay(Recording(), lambda tool: [tool]), skills
        )
        if error := record.error:
            raise WorkbenchError(f"Cannot read the script. {error.type}: {error.message}")
        return record.value

    async def run_case(self, skill: SkillCode, case: Case, *, lenient: bool = False) -> CaseResult:
        """Run a case. With `lenient`, an unlisted call gets the same tool's next result."""
        module, skills = module_of(skill.name), self._overrides(skill, case)
        skills[module] = replace(skill, source=swapped(skill.source, case.swaps), warning=None)
        code = f"from skills import _case, {module} as skill\nawait _case.report(skill.run)"
        if case.script is not None:
            code = f"import skills._case\n{case.script}" if case.files or case.env else case.script
        source = _CaseReplay(case.recording(), self._registry.catalog.spellings, lenient)
        record = await self._run(code, {} if case.script is None else case.args, source, skills)
        result = CaseResult(
            error=record.error,
            value=record.value,
            prints=record.stdout,
            calls=tuple({**case.calls[at], **written} for at, written in source.taken),
            unused=tuple(_format_call(call.tool, call.arguments) for call in source.unused),
            missing=tuple(source.missing),
        )
        if record.status is not RunStatus.OK or case.script is not None or record.value is None:
            return result
        after = {name: base64.b64decode(data) for name, data in record.value["files"].items()}
        return replace(result, value=record.value["value"], type=record.value["type"], files=after)

    def trial(self, skill: SkillCode, case: Case, args: Json) -> RunRequest:
        """Return a journalled, offline run of a case whose script is the skill's code itself.

        The call is added at the end, so that the run's line numbers are those of the code.
        """
        lines = [swapped(skill.source, case.swaps), "import inspect as _inspect, skills._case"]
        if case.script is None:
            lines += [
                "_value = run(**args)",
                "await _value if _inspect.isawaitable(_value) else _value",
            ]
        else:
            module = module_of(skill.name)
            lines += [
                f"skills.{module} = __import__('types').SimpleNamespace(**globals())",
                case.script,
            ]
        source = functools.partial(_TrialReplay, case.recording(), self._registry.catalog.spellings)
        code, skills = "\n".join(lines), self._overrides(skill, case)
        return RunRequest(code, args, privacy=PrivacyMode.OFF, source=source, skills=skills)

    def _overrides(self, skill: SkillCode, case: Case) -> dict[str, SkillCode]:
        """Return the harness, which sets the case up, and deprecated skills without warnings."""
        files = {name: base64.b64encode(data).decode() for name, data in case.files.items()}
        given = {"args": case.args, "env": case.env, "files": files, "largest": LARGEST_FILE}
        harness = _guest_code("harness")
        setup = f"import json\nCASE.update(json.loads({json.dumps(given)!r}))\nlay_out()"
        others = self._library.summaries() if "skills" in f"{skill.source}{case.script}" else []
        old = (s.name for s in others if s.deprecated and s.has_script)
        skills = {
            module_of(name): replace(self._library.get(name).code(), warning=None) for name in old
        }
        return skills | {"_case": replace(harness, source=f"{harness.source}\n{setup}")}

    async def _run(
        self, code: str, args: Json, source: "_CaseReplay", skills: dict[str, SkillCode]
    ) -> RunRecord:
        request = RunRequest(
            code, args, privacy=PrivacyMode.OFF, source=lambda: source, skills=skills
        )
        return await RunHandle(self._runner.start(request)).wait()


class _CaseReplay(OfflineReplay):
    """Replays a case in an empty workspace, and notes which of its calls the script made.

    A case may name a server by any of its `spellings`: its own name, or an alias.
    """

    journalled = False
    copies_workspace = False

    def __init__(
        self, recording: Recording, spellings: Callable[[str], list[str]], lenient: bool = False
    ) -> None:
        super().__init__(recording)
        self._spellings = spellings
        self.taken: list[tuple[int, Json]] = []  # With the tool and arguments as written.
        self.missing: list[str] = []
        self._indexes = {id(call): index for index, call in enumerate(recording.calls)}
        self._by_tool: defaultdict[str, deque[int]] = defaultdict(deque)
        for index, call in enumerate(recording.calls if lenient else ()):
            self._by_tool[_tool_key(call.tool)].append(index)

    @property
    def unused(self) -> list[RecordedCall]:
        return self._playback.unused

    def _take(self, call: Call, key: str) -> RecordedCall | None:
        tools = self._spellings(call.tool)
        keys = {replay_key(tool, call.arguments): tool for tool in tools} if tools[1:] else {}
        recorded = next(filter(None, map(self._playback.take, [key, *keys])), None)
        for others in (self._by_tool[_tool_key(tool)] for tool in tools):
            while recorded is None and others:
                recorded = self._playback.take_at(others.popleft())
        if recorded is None:
            self.missing.append(_format_call(keys.get(key, call.tool), call.arguments))
            return None
        tool = recorded.tool
        if key in keys and _tool_key(keys[key]) != _tool_key(tool):
            tool = keys[key]
        self.taken.append(
            (self._indexes[id(recorded)], {"tool": tool, "arguments": call.arguments})
        )
        return recorded


class _TrialReplay(_CaseReplay):
    journalled = True  # So that its calls can be opened. As a replay, it counts in no statistics.


@functools.lru_cache(maxsize=1024)
def _tool_key(tool: str) -> str:
    return replay_key(tool, {})


def swap_key(literal: str) -> str:
    """Hash a string literal. The hash is kept short so that it cannot identify the string."""
    return hashlib.sha256(literal.encode()).hexdigest()[:5]


def swapped(source: str, swaps: Mapping[str, str]) -> str:
    return LITERALS.sub(lambda m: swaps.get(swap_key(m[0]), m[0]), source) if swaps else source


def _format_call(tool: str, arguments: Json) -> str:
    return f"{tool}({compact(arguments)[:300]})"


@functools.cache
def _guest_code(module: str) -> SkillCode:
    source = (Path(__file__).parents[1] / "guest" / f"{module}.py").read_text("utf-8")
    return SkillCode(f"_{module}", f"<{module}>", source)
