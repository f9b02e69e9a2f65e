"""Adds facts and relations to the memory server without losing or doubling any."""

from typing import Any

from sandbox import call_tool

from skills import find_server, load_rows

_FIELDS = {"name", "type", "facts"}


async def run(
    *,
    entities: list[dict[str, Any]] | None = None,
    relations: list[list[str]] | None = None,
    server: str | None = None,
) -> dict[str, Any]:
    entities, relations = entities or [], relations or []
    for entity in entities:
        if not isinstance(entity, dict) or not entity.get("name") or set(entity) - _FIELDS:
            raise ValueError('An entity is {"name", "type", "facts"}, of which name is required.')
    if any(not isinstance(relation, list | tuple) or len(relation) != 3 for relation in relations):
        raise ValueError("A relation is [from, relation, to].")
    server = server or await find_server.run(tool="read_graph")
    graph = await call_tool(f"{server}__read_graph")

    known = {folded(entity["name"]): entity for entity in graph["entities"]}
    exact = {entity["name"]: entity for entity in graph["entities"]}
    created: dict[str, dict[str, Any]] = {}
    facts: dict[str, list[str]] = {}
    for entity in entities:
        name = entity["name"]
        if folded(name) not in known:
            new = {"name": name, "entityType": entity.get("type", "thing"), "observations": []}
            known[folded(name)] = created[name] = new
        held = exact.get(name) or known[folded(name)]
        for fact in map(str, load_rows.listed(entity.get("facts"))):
            if folded(fact) not in ("", *map(folded, held["observations"])):
                held["observations"].append(fact)
                facts.setdefault(held["name"], []).append(fact)

    def stored(name: str) -> str:
        # The server would accept a relation to nothing.
        if folded(name) not in known:
            raise ValueError(f'No entity is named "{name}", so nothing was written. Add it.')
        return name if name in exact else known[folded(name)]["name"]

    linked = {
        (relation["from"], relation["relationType"], relation["to"])
        for relation in graph["relations"]
    }
    triples = dict.fromkeys((stored(start), verb, stored(end)) for start, verb, end in relations)
    links = [
        {"from": a, "relationType": verb, "to": b}
        for a, verb, b in triples
        if (a, verb, b) not in linked
    ]
    added = [
        {"entityName": name, "contents": new} for name, new in facts.items() if name not in created
    ]

    # One at a time: the server rewrites its whole file for each call.
    if created:
        await call_tool(f"{server}__create_entities", {"entities": list(created.values())})
    if added:
        await call_tool(f"{server}__add_observations", {"observations": added})
    if links:
        await call_tool(f"{server}__create_relations", {"relations": links})
    new_facts = sum(map(len, facts.values()))
    return {"entities": len(created), "facts": new_facts, "relations": len(links)}


def folded(text: str) -> str:
    return " ".join(text.split()).casefold()
