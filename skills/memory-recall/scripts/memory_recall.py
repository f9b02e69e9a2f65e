"""Gets an entity and its neighbours from the memory server."""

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
    entities = {entity["name"]: entity for entity in graph["entities"]}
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
    shown = {known: _brief(entities[known], hops[known], max_facts) for known in reached[:limit]}
    relations = [
        [relation["from"], relation["relationType"], relation["to"]]
        for relation in graph["relations"]
        if relation["from"] in shown and relation["to"] in shown
    ]
    return {"count": len(reached), "entities": list(shown.values()), "relations": relations}


def _resolve(name: str, names: list[str]) -> str:
    """Find the one name that equals `name`, else equals it but for case, else contains it."""
    wanted, folded = (
        memory_remember.folded(name),
        {known: memory_remember.folded(known) for known in names},
    )
    found = (
        [known for known in names if known == name]
        or [known for known in names if folded[known] == wanted]
        or [known for known in names if wanted in folded[known]]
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
