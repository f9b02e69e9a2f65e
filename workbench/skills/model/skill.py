"""One skill, as its files describe it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from workbench.catalog.tools.names import python_name
from workbench.errors import WorkbenchError
from workbench.files import MAX_SCRIPT_MB
from workbench.project.documents import parse_jsonc
from workbench.registry import SkillCode
from workbench.skills.model import manifest, signature
from workbench.skills.model.folder import Files, Modes, digest_of, read_files
from workbench.skills.model.manifest import Manifest
from workbench.skills.model.signature import Signature
from workbench.skills.model.summary import SkillStatus as SkillStatus
from workbench.skills.model.summary import SkillSummary
from workbench.text import Json, decode

MANIFEST = "SKILL.md"
PINS = "tools.json"
PINS_VERSION = 1
PACKAGES = "packages"  # In the metadata: the requirements of its script.
GENERATED = "generated"  # In the metadata: a hash of each part of SKILL.md that promotion wrote.
INSTALL_FOLDERS = {"agents": ".agents/skills", "claude": ".claude/skills"}
_TOKENS_NOTE = re.compile(r"(?m)^## Tokens\n\nThe run that it came from: .*\n*")


@dataclass(frozen=True)
class Skill:
    name: str  # Its folder's.
    path: Path
    digest: str = ""
    files: Files = field(default_factory=dict, repr=False, compare=False)
    manifest: Manifest = field(default=Manifest("", ""), repr=False, compare=False)
    source: str | None = field(default=None, repr=False, compare=False)
    pins: Json = field(default_factory=dict, repr=False, compare=False)  # Tools as last recorded.
    problem: str | None = None  # Why it is invalid.
    bundled: bool = False
    approved: bool = False
    modes: Modes = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def of(cls, path: Path, files: Files, modes: Modes | None = None) -> "Skill":
        """Build a skill from its files. If they are faulty, it is invalid and has a `problem`."""
        name, digest, modes = path.name, digest_of(files), modes or {}
        try:
            parsed = manifest.parse(decode(files[_manifest_file(files)], MANIFEST))
            if parsed.name and module_of(parsed.name) != module_of(name):
                raise WorkbenchError(
                    f'SKILL.md names it "{parsed.name[:100]}", but its folder is "{name}". '
                    "Make them the same."
                )
            source, pins = _source(name, files), _pins(files)
            return cls(name, path, digest, files, parsed, source, pins, modes=modes)
        except WorkbenchError as error:
            return cls(name, path, digest, files, problem=str(error), modes=modes)

    @classmethod
    def load(cls, path: Path) -> "Skill":
        try:
            return cls.of(path, *read_files(path))
        except WorkbenchError as error:
            return cls(path.name, path, problem=str(error))

    @property
    def module(self) -> str:
        return module_of(self.name)

    @property
    def script(self) -> str:
        return script_of(self.name)

    @property
    def manifest_file(self) -> str:
        return _manifest_file(self.files)

    @property
    def description(self) -> str:
        return self.manifest.description

    @property
    def version(self) -> str:
        return self.manifest.value_of("version")

    @property
    def instructions(self) -> str:
        """The body of SKILL.md as a model gets it, without what promotion wrote for curators."""
        body = _TOKENS_NOTE.sub("", self.manifest.body)
        repeated = rf"(?m)^## When to use it\n\n{re.escape(self.description)}\n\n(?=## )"
        return re.sub(repeated, "", body).strip("\n")

    @property
    def status(self) -> SkillStatus:
        return self.summary.status

    @property
    def replacement(self) -> str | None:
        return self.manifest.metadata.get("replaced-by")

    @property
    def warning(self) -> str | None:
        if self.status is not SkillStatus.DEPRECATED:
            return None
        instead = f' Use "{self.replacement}" instead.' if self.replacement else ""
        return f'The skill "{self.name}" is deprecated.{instead}'

    @cached_property
    def signature(self) -> Signature | None:
        return signature.read(self.source or "")

    @cached_property
    def tools(self) -> tuple[str, ...]:
        """The tools as last recorded or, without `tools.json`, those that the code names."""
        if PINS in self.files or not self.source:
            return tuple(self.pins)
        named = re.findall(r"""call_tool\(\s*["']([^"'{]+__[^"'{]+)["']""", self.source)
        for server in _imported("servers", self.source):
            calls = re.findall(rf"\b{server}\.(\w+)\(", self.source)
            named += [f"{server}__{call}" for call in calls]
        return tuple(sorted(set(named)))

    @cached_property
    def imports(self) -> frozenset[str]:
        """The modules of the other skills that its import lines name."""
        return frozenset(_imported("skills", self.source or "")) - {self.module}

    @property
    def cases(self) -> list[str]:
        return sorted(name[6:-5] for name in self.files if re.fullmatch(r"tests/[^/]+\.json", name))

    @property
    def published(self) -> Files:
        """The files that scripts and agents are given: all but the tests."""
        return {name: data for name, data in self.files.items() if not name.startswith("tests/")}

    def valid(self) -> "Skill":
        """Return the skill, or raise the reason why it is invalid."""
        if self.problem:
            raise WorkbenchError(f'The skill "{self.name}" is invalid. {self.problem}')
        return self

    def manifest_with(self, metadata: Mapping[str, str | None], **fields: Any) -> dict[str, bytes]:
        """Return SKILL.md, by its file name, with these changes. None removes a metadata key."""
        fields = {"name": self.valid().manifest.name or self.name} | fields
        changed = replace(self.manifest.with_metadata(metadata), **fields)
        return {self.manifest_file: changed.text().encode()}

    def code(self) -> SkillCode:
        if self.source is None:
            raise WorkbenchError(
                f'The skill "{self.name}" has no {self.script}, so there is nothing to run. '
                f"Its instructions are in /skills/{self.name}/SKILL.md."
            )
        return SkillCode(self.name, f"/skills/{self.name}/{self.script}", self.source, self.warning)

    def call(self, arguments: str = "**args") -> str:
        """Return a script that runs the skill."""
        self.code()
        wait = "" if self.signature and not self.signature.is_async else "await "
        return f"from skills import {self.module}\n{wait}{self.module}.run({arguments})\n"

    @cached_property
    def summary(self) -> SkillSummary:
        run = self.signature
        parameters = run.parameters if run else ()
        return SkillSummary(
            name=self.name,
            path=str(self.path),
            digest=self.digest,
            description=self.description,
            version=self.version,
            deprecated=self.manifest.metadata.get("deprecated", "false").lower() != "false",
            replacement=self.replacement,
            problem=self.problem,
            has_script=self.source is not None,
            signature=f"run{run.text}" if run else None,
            parameters=[p.name + "?" * (p.default is not None) for p in parameters],
            tools=list(self.tools),
            cases=self.cases,
            bundled=self.bundled,
            approved=self.approved,
        )

    def to_json(self) -> Json:
        return self.summary.to_json()


def module_of(name: str) -> str:
    return python_name(name.lower())


def script_of(name: str) -> str:
    return f"scripts/{module_of(name)}.py"


def case_file(name: str) -> str:
    return f"tests/{name}.json"


def _manifest_file(files: Files) -> str:
    names = sorted(name for name in files if name.lower() == MANIFEST.lower())
    if not names:
        raise WorkbenchError("It has no SKILL.md (a link does not count). Add one.")
    return names[0]


def _source(name: str, files: Files) -> str | None:
    script = script_of(name)
    if len(files.get(script, b"")) > MAX_SCRIPT_MB << 20:
        raise WorkbenchError(f"{script} is larger than the limit of {MAX_SCRIPT_MB} MB.")
    return decode(files[script], script) if script in files else None


def _pins(files: Files) -> Json:
    if PINS not in files:
        return {}
    stored = parse_jsonc(decode(files[PINS], PINS), PINS)
    try:
        if stored["version"] > PINS_VERSION:
            raise WorkbenchError(f"{PINS} is from a newer mcp-workbench. Upgrade this one.")
        return {
            tool: {
                "parameters": {name: str(kind) for name, kind in pin["parameters"].items()},
                "keys": {path: str(kind) for path, kind in pin.get("keys", {}).items()},
                "required": [str(name) for name in pin["required"]],
                "returns": [str(name) for name in pin.get("returns", ())],
                "schema": str(pin.get("schema", "")),
            }
            for tool, pin in stored["tools"].items()
        }
    except (KeyError, TypeError, AttributeError):
        raise WorkbenchError(f"{PINS} is damaged. Restore it or delete it.") from None


def _imported(package: str, source: str) -> list[str]:
    lists = re.findall(rf"(?m)^\s*from {package} import (\([^)]*|.*)", source)
    items = re.sub(r"#.*|\bas\s+\w+", "", "\n".join(lists))
    dotted = re.findall(rf"(?m)^\s*(?:from|import) {package}\.(\w+)", source)
    return re.findall(r"\w+", items) + dotted
