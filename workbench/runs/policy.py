"""Whether a call may go ahead: the rules of `[policy]`, then the tool's own marks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from fnmatch import fnmatchcase

from workbench.catalog.names import python_name
from workbench.project.settings import PolicySettings


class Verdict(StrEnum):
    ALLOW = "allow"
    ASK = "ask"
    DENY = "deny"


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    read_only: bool
    rule: str | None = None  # The glob that decided, if one did.


def matching(globs: Iterable[str], tool_id: str) -> str | None:
    return next((it for it in globs if fnmatchcase(tool_id, it)), None)


def restricting(globs: Sequence[str], tool_id: str) -> str | None:
    """A restriction also holds when it is spelt as a script spells the tool."""
    if not globs:
        return None
    server, separator, tool = tool_id.partition("__")
    path = f"{python_name(server)}.{python_name(tool)}" if separator else tool_id
    return matching(globs, tool_id) or matching(globs, path)


def decide(
    policy: PolicySettings,
    tool_id: str,
    *,
    read_only: bool,
    destructive: bool | None,
    agent: bool,
) -> Ruling:
    read_only = read_only or matching(policy.read_only, tool_id) is not None
    for verdict, rule in (
        (Verdict.DENY, restricting(policy.deny, tool_id)),
        (Verdict.ASK, restricting(policy.ask, tool_id)),
        (Verdict.ALLOW, matching(policy.allow, tool_id)),
    ):
        if rule:
            return Ruling(verdict, read_only, rule)
    harmless = read_only or destructive is False
    return Ruling(Verdict.ASK if agent and not harmless else Verdict.ALLOW, read_only)
