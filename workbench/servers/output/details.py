"""All that is known of one server, and what it costs, as `servers show` and the app give it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from workbench.catalog.tools.schemas import as_dict, as_list
from workbench.catalog.tools.tool import definition_text
from workbench.servers.model import ListKind, ServerInfo, ServerState
from workbench.text import Json, format_size, plural
from workbench.tokens.counting import count

_COSTLIEST = 3
NOUNS = {ListKind.PROMPTS: "prompt", ListKind.RESOURCES: "resource", ListKind.TEMPLATES: "template"}


@dataclass(frozen=True)
class ServerDetails:
    state: ServerState
    info: ServerInfo | None  # None if it has never connected.
    lists: Mapping[ListKind, list[Json] | None]  # None for a list that was never fetched.
    costliest: tuple[tuple[str, int], ...]  # Tools, with their definitions' tokens.
    instruction_tokens: int

    @classmethod
    def of(
        cls,
        state: ServerState,
        info: ServerInfo | None,
        tools: Sequence[Json],
        lists: Mapping[ListKind, list[Json] | None],
    ) -> "ServerDetails":
        costs = [(tool["name"], count(definition_text(tool))) for tool in tools]
        costliest = sorted(costs, key=lambda cost: -cost[1])[:_COSTLIEST]
        return cls(state, info, lists, tuple(costliest), count(info.instructions) if info else 0)

    def fields(self) -> Iterator[tuple[str, str]]:
        """Yield a label and a line for each fact that is known, after the server's status."""
        state, info = self.state, self.info or ServerInfo()
        counts = [plural(len(items), NOUNS[kind]) for kind, items in self.lists.items() if items]
        extra = f", and {self.instruction_tokens:,} of instructions" * bool(info.instructions)
        facts = {
            "has": ", ".join([plural(state.tools, "tool"), *counts]),
            "cost": f"{plural(state.tokens, 'token')}{extra}",
            "largest": ", ".join(f"{name} {tokens:,}" for name, tokens in self.costliest),
            "version": info.version,
            "over": ", ".join(filter(None, [state.transport, state.protocol or info.protocol])),
            "offers": ", ".join(_capabilities(info.capabilities)),
            "from": state.source,
        }
        yield from ((label, text) for label, text in facts.items() if text)

    def to_json(self) -> Json:
        info = self.info
        return self.state.to_json() | {
            "version": (info and info.version) or None,
            "protocol": self.state.protocol or (info and info.protocol) or None,
            "capabilities": info.capabilities if info else {},
            "instructions": (info and info.instructions) or None,
            "instruction_tokens": self.instruction_tokens,
            **{f"{NOUNS[kind]}s": len(items or ()) for kind, items in self.lists.items()},
        }


def short_path(source: str, root: Path) -> str:
    """Write a path from the project's folder or from `~`, if it is inside one."""
    path = Path(source)
    if path.is_relative_to(root):
        return str(path.relative_to(root))
    return f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else source


def prompt_arguments(prompt: Json) -> list[Json]:
    """Return a prompt's arguments, without any that have no name."""
    arguments = map(as_dict, as_list(prompt.get("arguments")))
    return [argument for argument in arguments if isinstance(argument.get("name"), str)]


def prompt_signature(prompt: Json) -> str:
    """Write a prompt with its arguments: `review(code, style?)`."""
    names = (arg["name"] + "?" * (not arg.get("required")) for arg in prompt_arguments(prompt))
    return f"{prompt['name']}({', '.join(names)})"


def messages_text(prompt: Json) -> str:
    """Write a rendered prompt for reading: each message under its role."""
    return "\n\n".join(
        f"[{message['role']}]\n{content_text(message['content'])}" for message in prompt["messages"]
    )


def content_text(block: Json) -> str:
    """Return the text of a message's block or a resource's content, or else say what it holds."""
    block = as_dict(block.get("resource")) or block
    if isinstance(text := block.get("text"), str):
        return text
    data = block.get("blob") or block.get("data")
    size = format_size(len(data) * 3 / 4) if isinstance(data, str) else ""
    facts = block.get("mimeType") or block.get("type"), size, block.get("uri")
    return f"[{', '.join(map(str, filter(None, facts)))}]"


def _capabilities(capabilities: Json) -> Iterator[str]:
    for name, options in capabilities.items():
        given = [key for key, value in as_dict(options).items() if value not in (False, None)]
        if given:
            yield f"{name} ({', '.join(given)})"
        elif options is not None and name not in ("experimental", "extensions"):
            yield name
