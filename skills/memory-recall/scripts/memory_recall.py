"""What the memory server knows about one thing and its surroundings."""

import difflib
from collections import defaultdict
from typing import Any

from sandbox import call_tool

from skills import find_server, memory_remember


async def run(
    *, name: str, depth: int = 1, limit: int = 20, max_facts: int = 10, server: str | None = None
) -> dict[str, Any]:
    server = server or await find_server.run(tool="read_graph")
    graph = await call_tool(f"{server}__read_graph")
    entities = {it["name"]: it for it in graph["entities"]}
    neighbours = defaultdict(list)
    for relation in graph["relations"]:
        neighbours[relation["from"]].append(relation["to"])
        neighbours[relation["to"]].append(relation["from"])

    reached = [_resolve(str(name), list(entities))]
    hops = {reached[0]: 0}
    for current in reached:
        for other in neighbours[current] if hops[current] < depth else ():
            if other in entities and other not in hops:
                hops[other] = hops[current] + 1
                reached.append(other)
    shown = {it: _brief(entities[it], hops[it], max_facts) for it in reached[:limit]}
    relations = [
        [it["from"], it["relationType"], it["to"]]
        for it in graph["relations"]
        if it["from"] in shown and it["to"] in shown
    ]
    return {"count": len(reached), "entities": list(shown.values()), "relations": relations}


def _resolve(name: str, names: list[str]) -> str:
    """The exact name, else the only one that is equal but for case, else the only one with it."""
    wanted, folded = memory_remember.folded(name), {it: memory_remember.folded(it) for it in names}
    found = (
        [it for it in names if it == name]
        or [it for it in names if folded[it] == wanted]
        or [it for it in names if wanted in folded[it]]
    )
    if len(found) == 1:
        return found[0]
    near = ", ".join(found[:10] or difflib.get_close_matches(name, names))
    hint = f" Did you mean: {near}?" if near else ""
    raise LookupError(f'{"Several entities match" if found else "No entity is"} "{name}".{hint}')


def _brief(entity: dict[str, Any], hops: int, most: int) -> dict[str, Any]:
    facts = entity["observations"]
    older = max(len(facts) - most, 0)
    about = {"name": entity["name"], "type": entity["entityType"], "hops": hops}
    return about | {"facts": facts[older:]} | ({"older_facts": older} if older else {})
