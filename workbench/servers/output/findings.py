"""What a lint of a server's tools finds, and how that is written for reading."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from workbench.text import Json, plural

_NAMED_TOOLS = 6
_LAST = {"annotations": 1, "output": 2, "parameters": 3}  # Rules that most servers break.


class Severity(StrEnum):
    ERROR = "error"  # Clients or model APIs refuse it.
    WARNING = "warning"  # It costs tokens, or misleads a model.


@dataclass(frozen=True)
class Finding:
    tool: str  # Its id, or the server's name if it concerns the whole server.
    severity: Severity
    rule: str
    message: str  # What is wrong, and then how to fix it.
    server: str

    def to_json(self) -> Json:
        return dict(vars(self))


def grouped(findings: Sequence[Finding]) -> Iterator[tuple[Severity, str, str]]:
    """Yield each message once for a server, with the tools that it concerns. Errors come first."""
    groups: dict[tuple[Severity, str, str], list[str]] = {}
    for finding in sorted(findings, key=_order):
        key = finding.severity, finding.server, finding.message
        groups.setdefault(key, []).append(finding.tool)
    for (severity, server, message), (first, *rest) in groups.items():
        names = [first, *(tool.removeprefix(f"{server}__") for tool in rest)]
        more = f" and {len(names) - _NAMED_TOOLS:,} more" * (len(names) > _NAMED_TOOLS)
        yield severity, ", ".join(names[:_NAMED_TOOLS]) + more, message


def _order(finding: Finding) -> tuple[bool, int]:
    return finding.severity is not Severity.ERROR, _LAST.get(finding.rule, 0)


def findings_text(findings: Sequence[Finding]) -> str:
    return "\n".join(
        f"{severity}: {tools}\n  {text}" for severity, tools, text in grouped(findings)
    )


def findings_total(findings: Sequence[Finding]) -> str:
    counts = Counter(finding.severity for finding in findings)
    return (
        ", ".join(plural(counts[kind], kind) for kind in Severity)
        if findings
        else "Nothing to fix."
    )
