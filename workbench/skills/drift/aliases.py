"""Finds the project's server that has the tools of a server which a skill names differently."""

import difflib
import shlex
from dataclasses import dataclass

from workbench.catalog.catalog import Catalog
from workbench.catalog.tools.names import python_name
from workbench.skills.drift.pins import Use
from workbench.text import Json, compact


@dataclass(frozen=True)
class Match:
    server: str
    advice: str


def best_match(name: str, uses: list[Use], pins: Json, catalog: Catalog) -> Match | None:
    """Return the server with most of the tools, if it has over half. Parameters decide a tie."""
    wanted: dict[str, set[str]] = {}  # The parameters of each tool, all by their Python names.
    for use in uses:
        parameters = [*use.keywords, *pins.get(use.tool, {}).get("parameters", ())]
        function = python_name(use.tool.partition("__")[2])
        if "/" not in use.tool:  # Such as `resources/read`, which any server may have.
            wanted.setdefault(function, set()).update(map(python_name, parameters))

    def fit(server: str) -> tuple[int, int]:
        tools = catalog.functions(server)
        shared = wanted.keys() & tools.keys()
        matching = (wanted[function] & tools[function].parameters.keys() for function in shared)
        return len(shared), sum(map(len, matching))

    def likeness(server: str) -> float:
        return difflib.SequenceMatcher(None, name, server).ratio()

    ranked = sorted(
        catalog.listings, key=lambda server: (fit(server), likeness(server)), reverse=True
    )
    if not ranked or 2 * (found := fit(server := ranked[0])[0]) <= len(wanted):
        return None
    share = "the tools" if found == len(wanted) else f"{found} of the {len(wanted)} tools"
    equal = [compact(other) for other in ranked[1:4] if fit(other) == fit(server)]
    key = name if name.replace("-", "_").isidentifier() and name.isascii() else compact(name)
    command = shlex.join(["mcp-workbench", "skills", "alias", name, server])
    return Match(
        server,
        f'The server "{server}" has {share} that it uses from "{name}"'
        + (f" (so does {' and '.join(equal)})" if equal else "")
        + f". Put {key} = {compact(server)} under [aliases], or run `{command}`.",
    )
