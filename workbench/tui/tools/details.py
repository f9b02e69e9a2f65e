"""Formats the details of a tool or a server for the Tools view."""

import re
from collections.abc import Iterator, Sequence

from workbench.catalog.tools.tool import Tool, definition_text
from workbench.runs.model.policy import PolicyDecision
from workbench.servers.model import ListKind, ServerInfo, ServerStatus
from workbench.servers.output.changes import ChangeKind, ServerChanges
from workbench.servers.output.details import ServerDetails, prompt_signature
from workbench.tokens.counting import count
from workbench.tui.keys import key_of
from workbench.tui.text import status_colour
from workbench.tui.widgets.styled_text import Part

_FAINT = "bright_black"
_LOG_LINES = 12
_LISTED = 5
_LABEL = 9
_CHANGE_COLOURS = {
    ChangeKind.ADDED: "green",
    ChangeKind.REMOVED: "red",
    ChangeKind.CHANGED: "yellow",
}


def _field(name: str, text: str, style: str = "") -> Iterator[Part]:
    yield Part(f"{name:<{_LABEL}}", _FAINT)
    yield Part(f"{text}\n", style)


def of_tool(tool: Tool, text: str, rule: PolicyDecision) -> Iterator[Part]:
    yield Part(f"{text.rstrip()}\n\n", language="python")
    yield from _field("id", tool.id)
    if rule.rule:
        why = f'the rule "{rule.rule}"'
    elif rule.read_only:
        why = "read-only"
    else:
        why = {True: "destructive", False: "not destructive", None: "unmarked"}[tool.destructive]
    yield from _field("agents", f"{rule.action} ({why})", status_colour(rule.action))
    yield from _field("as JSON", f"{count(definition_text(tool.listed)):,} tokens")
    yield Part(f"\nSet its rule: {_rule_keys()}", _FAINT)


def _rule_keys() -> str:
    rules = ("allow", "ask", "deny", "read_only", "unset")
    return ", ".join(f"{key_of(f'tools.{rule}')} {rule.replace('_', '-')}" for rule in rules)


def of_server(
    details: ServerDetails,
    log: list[str],
    changes: ServerChanges | None,
    watched: str | None,
    width: int,
) -> Iterator[Part]:
    """Format a server. `watched` is the source on whose saves it restarts."""
    state = details.state
    idle = " (starts when it is needed)" if state.status is ServerStatus.IDLE else ""
    yield from _field("state", state.status + idle, status_colour(state.status))
    if watched:
        yield from _field("watching", watched, "cyan")
    if state.error:
        yield Part(f"\n{state.error}\n", "red")
    next_step = {
        ServerStatus.FAILED: f"{key_of('tools.restart')} starts it again.",
        ServerStatus.NEEDS_LOGIN: f"{key_of('tools.login')} logs in.",
        ServerStatus.UNTRUSTED: f"{key_of('app.trust')} shows what it would run.",
    }
    if state.status in next_step:
        yield Part(f"\n{next_step[state.status]}\n", "yellow")
    if state.error:
        yield from _log(log)
    if changes:
        yield from _changes(changes)
    if state.error or changes:
        yield Part("\n")
    for label, text in details.fields():
        yield from _field(label, _wrapped(text, width - _LABEL))
    yield Part(f"\n{_server_keys(local=state.transport == 'stdio')}\n", _FAINT)
    if state.tools:
        yield Part(f"Set all its tools: {_rule_keys()}\n", _FAINT)
    yield from _offers(details)
    if not state.error:
        yield from _log(log)


def welcome(importable: Sequence[str], *, demo: bool) -> Iterator[Part]:
    """Format what a user with no server can do. `importable` are their agents' servers."""
    yield Part("These are demo servers.\n" if demo else "No server is configured.\n", "bold")
    yield Part(f"{key_of('tools.add')} ", "bold blue")
    yield Part("adds yours from a command, URL or JSON.\n")
    if importable:
        names = ", ".join(importable[:_LISTED]) + ", …" * (len(importable) > _LISTED)
        yield Part(f"{key_of('tools.import')} ", "bold blue")
        yield Part(f"imports those of your agents: {names}\n")
    yield Part("\n")


def _wrapped(text: str, width: int) -> str:
    """Break a list after its commas, and indent the later lines past the label."""
    lines: list[str] = []
    for item in re.split(r"(?<=,) ", text):
        if lines and len(lines[-1]) + 1 + len(item) <= width:
            lines[-1] += f" {item}"
        else:
            lines.append(item)
    return f"\n{' ' * _LABEL}".join(lines)


def _server_keys(*, local: bool) -> str:
    keys = {"wire": "wire", "lint": "lint", "restart": "restart"}
    keys |= {"watch": "restart on save"} if local else {}
    return ", ".join(
        f"{key_of(f'tools.{id}')} {does}" for id, does in (keys | {"remove": "remove"}).items()
    )


def _changes(changes: ServerChanges) -> Iterator[Part]:
    yield Part("\nThe last change\n", _FAINT)
    yield Part(f"{changes.summary()}\n")
    yield from (Part(f"{broken}\n", "red") for broken in changes.broken)
    yield from (Part(f"{change}\n", _CHANGE_COLOURS[change.kind]) for change in changes.tools)


def _offers(details: ServerDetails) -> Iterator[Part]:
    prompts, resources, templates = (details.lists[kind] or [] for kind in ListKind)
    uris = [entry["uri"] for entry in resources] + [entry["uriTemplate"] for entry in templates]
    info = details.info or ServerInfo()
    for kind, names in (("prompts", [*map(prompt_signature, prompts)]), ("resources", uris)):
        if names or (info.offers(kind) and details.lists[ListKind(kind)] is None):
            yield Part(f"\n{kind.capitalize()} ({key_of(f'tools.{kind}')} opens them)\n", _FAINT)
            yield from (Part(f"{name}\n") for name in names[:_LISTED])
            if names[_LISTED:]:
                yield Part(f"and {len(names) - _LISTED:,} more\n", _FAINT)
    if info.instructions:
        yield Part("\nIts instructions\n", _FAINT)
        yield Part(f"{info.instructions}\n")


def _log(log: list[str]) -> Iterator[Part]:
    if log:
        yield Part(f"\nThe end of its log ({key_of('tools.log')} shows it all)\n", _FAINT)
        yield Part("\n".join(log[-_LOG_LINES:]) + "\n")
