"""Formats one skill, with its statistics and checks, for the list and the detail pages."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text

from workbench.runs.model.record import RunStats
from workbench.runs.output.meter import total_saved
from workbench.skills.model.origin import Origin
from workbench.skills.model.results import Changes, Finding, TestResult
from workbench.skills.model.skill import Skill, SkillStatus
from workbench.text import encoding_of, format_size, plural
from workbench.tui.keys import key_of
from workbench.tui.text import one_line, plain, status_colour
from workbench.tui.widgets.rows import spread
from workbench.tui.widgets.styled_text import Part

_UNITS = ((86_400, "day"), (3600, "hour"), (60, "minute"))


@dataclass(frozen=True)
class SkillChecks:
    results: Sequence[TestResult]
    findings: Sequence[Finding]
    changes: Changes | None
    connected: bool  # The servers were asked, not only their last lists.

    @property
    def failures(self) -> int:
        return sum(not result.passed for result in self.results)

    @property
    def errors(self) -> int:
        return sum(finding.is_error for finding in self.findings)


@dataclass(frozen=True)
class Card:
    skill: Skill
    stats: RunStats | None = None
    checks: SkillChecks | None = None
    by_agents: RunStats | None = None
    origin: Origin | None = None

    def line(self, width: int) -> Text:
        skill, checks = self.skill, self.checks
        mark = plain("   ")
        if checks and (checks.failures or checks.errors):
            mark = plain(" ✗ ", "red")
        elif checks and checks.results:
            mark = plain(" ✓ ", "green")
        left = mark + one_line(skill.name)
        if width > 60:
            left.pad_right(max(27 - left.cell_len, 0) + 1)
            left += one_line(skill.problem or skill.description, "bright_black", width)
        state = plain(skill.status, status_colour(skill.status))
        if skill.status is SkillStatus.ACTIVE:
            state = one_line("bundled" if skill.bundled else skill.version, "bright_black", 12)
        if self.by_agents:  # In a narrow list, it takes the place of the version.
            use, brief = _use_cell(self.by_agents, brief=width <= 60), width <= 60
            state = (
                use if brief and skill.status is SkillStatus.ACTIVE else use + plain("  ") + state
            )
        return spread(left, state, width)

    def facts(self) -> Text:
        rows = {"Status": self._status()}
        if self.origin:
            rows["From"] = one_line(self.origin.label, width=200)
        rows["Use"] = self._use()
        if self.stats:
            rows["Agents"] = plain(_totals(self.by_agents) if self.by_agents else "never ran it")
        rows |= {"Tests": self._tests(), "Drift": self._drift()}
        return Text("\n").join(
            plain(f"{name:<7}", "bright_black") + fact for name, fact in rows.items()
        )

    def code(self) -> list[Part]:
        return file_parts(self.skill)

    def tests(self) -> list[Part]:
        parts = []
        for result in self.checks.results if self.checks else ():
            mark, colour = ("✓", "green") if result.passed else ("✗", "red")
            parts.append(Part(f"{mark} {result.case}\n", colour))
            parts += [Part(f"{result.diff}\n\n", language="diff")] if result.diff else []
        names = ("open", "accept", "run", "add_test", "drop_test")
        debug, accept, run, keep, drop = (key_of(f"skills.{name}") for name in names)
        hint = f"{keep} keeps one of its runs as a test."
        if self.checks and self.checks.failures:
            hint = f"{debug} opens the code on a test. If the change is meant, {accept} accepts it."
            hint += f"\nFor new calls, {run} runs it, and {keep} then replaces the test."
        hint += f" {drop} removes one." * bool(parts)
        return [*parts, Part("\n" * bool(parts) + hint, "bright_black")]

    def drift(self) -> list[Part]:
        if not self.checks:
            return [Part("Checking…", "bright_black")]
        parts = [
            Part(f"{found.severity}: {found.message}\n", "red" if found.is_error else "yellow")
            for found in self.checks.findings
        ]
        if any(finding.alias for finding in self.checks.findings):
            parts.append(Part(f"{key_of('skills.alias')} adds the alias.\n", "bold"))
        basis = f"By the servers' lists as last seen. {key_of('skills.check')} asks the servers."
        basis = "By the servers' own answers." if self.checks.connected else basis
        parts = parts or [Part("Nothing that it uses has changed.\n")]
        return [*parts, Part(f"\n{basis}", "bright_black")]

    def changes(self) -> list[Part]:
        changes = self.checks and self.checks.changes
        if not changes:
            message = "Nothing has changed since it was approved."
            never = "It has never been approved."
            return [Part(message if self.skill.approved else never, "bright_black")]
        breaking = [Part(f"{warning}\n", "yellow") for warning in changes.warnings]
        hint = Part(f"\n\n{key_of('skills.revert')} undoes these changes.", "bright_black")
        return [*breaking, Part(changes.diff, language="diff"), hint]

    def _status(self) -> Text:
        skill = self.skill
        facts = [f"version {skill.version}"] * bool(skill.version) + ["bundled"] * skill.bundled
        if skill.replacement:
            facts.append(f"replaced by {skill.replacement}")
        if not (skill.approved or skill.problem):
            author = skill.manifest.metadata.get("drafted-by")
            facts += [f"saved by {author}"] * bool(author)
            facts.append(f"{key_of('skills.approve')} reviews and approves it")
        rest = plain(" · ") + one_line(" · ".join(facts), width=200) if facts else plain("")
        return plain(skill.status, status_colour(skill.status)) + rest

    def _use(self) -> Text:
        if not (stats := self.stats):
            return plain("never run")
        return plain(f"{_totals(stats)}\n{'':7}{total_saved(stats.lean_saved)}")

    def _tests(self) -> Text:
        if not self.checks or not self.checks.results:
            return plain("none" if self.checks else "running…")
        total, failed = len(self.checks.results), self.checks.failures
        return plain(f"{total - failed} of {total} pass", "red" if failed else "green")

    def _drift(self) -> Text:
        if not self.checks or not self.checks.findings:
            return plain("none" if self.checks else "checking…")
        errors, warnings = self.checks.errors, len(self.checks.findings) - self.checks.errors
        totals = {"error": errors, "warning": warnings}
        counts = ", ".join(plural(count, noun) for noun, count in totals.items() if count)
        aliases = aliases_in(self.checks.findings).items()
        hint = "".join(f" · {key_of('skills.alias')} uses {new} for {old}" for old, new in aliases)
        return plain(counts, "red" if errors else "yellow") + plain(hint)


def aliases_in(findings: Sequence[Finding]) -> dict[str, str]:
    """Return the server that the findings suggest for each name that the project lacks."""
    return {name: server for found in findings for name, server in (found.alias or {}).items()}


def file_parts(skill: Skill) -> list[Part]:
    """Return every file that an agent could read or run, as plain source."""
    parts = []
    for name in sorted(skill.published, key=lambda file: (file != skill.script, file)):
        text = (content := skill.files[name]).decode(errors="replace")
        if name == skill.script and not skill.problem:
            text = skill.source or ""
        elif b"\0" in content and encoding_of(content) == "utf-8":
            text = f"A binary file of {format_size(len(content))}."
        language = {"py": "python", "json": "json"}.get(name.rpartition(".")[2], "")
        parts += [Part(f"{name}\n", "bold cyan"), Part(f"{text.rstrip()}\n\n", "", language)]
    return parts


def _use_cell(use: RunStats, *, brief: bool) -> Text:
    """Format agents' use for the list: its runs, its failures, and the time since the last."""
    seconds = time.time() - (use.last or 0)
    age = next((f"{int(seconds // n)}{unit[0]}" for n, unit in _UNITS if seconds >= n), "now")
    runs = f"{use.runs:,}×" if brief else f"{plural(use.runs, 'run')},"
    failed = f" {use.failures:,}✗" * bool(use.failures) if brief else f" {use.failures:,} failed,"
    colour = "red" if use.failures else "bright_black"
    return plain(runs, "bright_black") + plain(failed, colour) + plain(f" {age}", "bright_black")


def _totals(stats: RunStats) -> str:
    return f"{plural(stats.runs, 'run')}, {stats.failures:,} failed, last {_ago(stats.last or 0)}"


def _ago(moment: float) -> str:
    seconds = time.time() - moment
    phrases = (f"{plural(int(seconds // n), unit)} ago" for n, unit in _UNITS if seconds >= n)
    return next(phrases, "just now")
