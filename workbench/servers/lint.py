"""Reviews a server's tool definitions for what makes them costly or hard for an agent to use."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from workbench.catalog.catalog import Catalog
from workbench.catalog.search.tokenize import chunk_words, chunks, stem
from workbench.catalog.tools import schemas
from workbench.catalog.tools.names import words
from workbench.catalog.tools.signatures import first_sentence
from workbench.catalog.tools.tool import Tool, definition_text
from workbench.catalog.tools.validation import Validator, quoted
from workbench.servers.output.findings import Finding, Severity
from workbench.text import Json, compact, did_you_mean, plural
from workbench.tokens.counting import count

NAME_LENGTH = 64  # What every model API takes, the agent's prefix included.
DESCRIPTION_CHARS = 2048  # Claude Code cuts the rest.
DEFINITION_TOKENS = 1000
SEARCH_RANK = 5
_PREFIX = "mcp__"  # Before `<server>__<tool>`.
_SIMILARITY = 0.7
_MAX_COMPARED = 50  # Earlier tools of the same purpose.
_FILLERS = ("a", "an", "the", "this", "given", "specific", "specified", "tool")
_MAX_PER_RULE = 3  # For one tool.
_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_-]")
_NOT_IN_PROTOCOL = re.compile(r"[^A-Za-z0-9_.-]")
_ONE_SCHEMA = ("items", "additionalProperties", "not", "if", "then", "else", "contains")
_MANY_SCHEMAS = ("anyOf", "oneOf", "allOf", "prefixItems", "items")
_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")


class Issue(NamedTuple):
    severity: Severity
    rule: str
    message: str


_error = partial(Issue, Severity.ERROR)
_warning = partial(Issue, Severity.WARNING)


def unreachable(server: str, cause: str) -> Finding:
    return Finding(server, *_error("connection", f"Its tools cannot be listed. {cause}"), server)


def lint_server(server: str, raw_tools: Sequence[object], catalog: Catalog) -> list[Finding]:
    """Review the entries as the server sent them. `catalog` has them repaired, among all tools."""
    tools = {tool.name: tool for tool in catalog.tools(server)}
    twins = _near_duplicates(list(tools.values()))
    findings, seen = [], set()
    for position, raw in enumerate(raw_tools, 1):
        name = schemas.as_dict(raw).get("name")
        if not (isinstance(raw, dict) and isinstance(name, str) and name):
            message = f'Entry {position} of its tools has no name. Give it a "name".'
            findings.append(Finding(server, *_error("name", message), server))
            continue
        issues: list[Issue] = []
        if name in seen:
            issues += [_error("name", "An earlier tool has this name. Rename one of them.")]
        else:
            issues += [*_name(server, name), *_field_types(raw), *_schemas(raw)]
            if tool := tools.get(name):
                issues += [*_descriptions(tool), *_cost(tool), *twins.get(name, ())]
                issues += [*_search(tool, catalog), *_hints(tool)]
        seen.add(name)
        findings += [Finding(f"{server}__{name}", *issue, server) for issue in issues]
    return findings


def _name(server: str, name: str) -> Iterator[Issue]:
    if _NOT_IN_NAMES.search(name):
        # The protocol allows a dot, and some agents replace it.
        issue = _error if _NOT_IN_PROTOCOL.search(name) else _warning
        better = quoted(_NOT_IN_NAMES.sub("_", name))
        yield issue("name", f"Model APIs take only A-Z, a-z, 0-9, _ and - in a name. Use {better}.")
    if len(name) > NAME_LENGTH:
        yield _error(
            "name", f"Its name has {len(name)} characters. Shorten it to under {NAME_LENGTH}."
        )
    elif (over := len(f"{_PREFIX}{server}__{name}") - NAME_LENGTH) > 0:
        yield _warning(
            "name",
            f"With an agent's prefix, its name is over the limit of {NAME_LENGTH} characters. "
            f"Shorten it, or the server's name, by {over}.",
        )


def _field_types(raw: Json) -> Iterator[Issue]:
    for key, kind in (("description", str), ("title", str), ("annotations", dict)):
        if raw.get(key) is not None and not isinstance(raw[key], kind):
            wanted = "a string" if kind is str else "an object"
            yield _error("definition", f'Clients refuse its "{key}". Make it {wanted}.')
    for key, hint in schemas.as_dict(raw.get("annotations")).items():
        if key.endswith("Hint") and not isinstance(hint, bool | None):
            yield _error("definition", f"Its annotation {quoted(key)} is no boolean. Make it one.")


def _schemas(raw: Json) -> Iterator[Issue]:
    for key in ("inputSchema", "outputSchema"):
        schema = raw.get(key)
        if schema is None and key == "outputSchema":
            continue
        if not isinstance(schema, dict):
            yield _error(
                "schema", f'It has no object as "{key}". Give it {{"type": "object"}} at least.'
            )
            continue
        if key == "inputSchema" and schema.get("type") != "object":
            yield _error("schema", f'Clients refuse its {key}. Add "type": "object" at the top.')
        try:
            yield from islice(_invalid(schema, key), _MAX_PER_RULE)
            yield from islice(_doubtful(schema, key), _MAX_PER_RULE)
        except RecursionError:
            yield _error("schema", f"Its {key} nests too deeply to be read. Flatten it.")


def _invalid(schema: Json, key: str) -> Iterator[Issue]:
    """Report what no draft of JSON Schema allows, and references that lead nowhere."""
    from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator
    from jsonschema.exceptions import best_match

    def errors(draft: Any) -> list[Any]:
        return list(draft(draft.META_SCHEMA).iter_errors(schema))

    if (
        (found := errors(Draft7Validator))
        and errors(Draft202012Validator)
        and errors(Draft4Validator)
    ):
        for error in (best_match([failure]) for failure in found):
            place = ".".join([key, *map(str, error.absolute_path)])
            yield _error(
                "schema", f"{place} is not valid JSON Schema: {error.message[:160]}. Correct it."
            )
    for place, part in _walk(schema, key):
        target = part.get("$ref")
        if isinstance(target, str) and target.startswith("#/") and _is_missing(target, schema):
            yield _error(
                "schema",
                f"{place} refers to {quoted(target)}, which is not there. Define or inline it.",
            )


def _is_missing(pointer: str, root: Json) -> bool:
    parent, _, key = pointer.rpartition("/")
    beside = schemas.referred({"$ref": parent}, root) or {}  # The target may be `true`.
    return key not in beside and schemas.referred({"$ref": pointer}, root) is None


def _doubtful(schema: Json, key: str) -> Iterator[Issue]:
    """Report what is valid in an input schema, but is refused by some APIs or is a mistake."""
    if key != "inputSchema":
        return
    if combined := [word for word in ("anyOf", "oneOf", "allOf") if word in schema]:
        yield _warning(
            "schema",
            f"Some model APIs refuse {combined[0]} at the top of a schema. "
            "Move it into a parameter.",
        )
    for place, part in _walk(schema, key):
        known = schemas.fields_of(part, schema, alternatives=True)
        declared = {
            name
            for piece in schemas.parts_of(part, schema, alternatives=True)
            for name in schemas.as_dict(piece.get("properties"))
        }
        for name in known.required if part.get("properties") and "Of." not in place else ():
            if name not in declared:
                yield _warning(
                    "schema",
                    f"{place} requires {quoted(name)}, which it does not define. "
                    f"Add it to properties.{did_you_mean(name, declared)}",
                )
        if "array" in schemas.types_of(part) and not part.keys() & {"items", "prefixItems"}:
            yield _warning(
                "schema",
                f'{place} is an array of anything, which some model APIs refuse. Add "items".',
            )
        if part.get("enum") == []:
            yield _warning(
                "schema", f"{place} has an empty enum, so no value fits. List its choices."
            )
        if isinstance(target := part.get("$ref"), str) and not target.startswith("#"):
            yield _warning(
                "schema", f"{place} refers to another document, which no agent fetches. Inline it."
            )
        if (default := part.get("default")) is not None and (
            wrong := Validator(part, schema).violation(default)
        ):
            yield _warning(
                "schema",
                f"The default of {place} does not fit: it {wrong.message} Correct one of the two.",
            )


def _walk(schema: Json, place: str) -> Iterator[tuple[str, Json]]:
    """Yield a schema and each one inside it, with its path."""
    waiting: list[tuple[str, object]] = [(place, schema)]
    for path, part in waiting:
        if isinstance(part, dict):
            yield path, part
            waiting += [(f"{path}.{key}", part.get(key)) for key in _ONE_SCHEMA]
            for key in _MANY_SCHEMAS:
                listed = enumerate(schemas.as_list(part.get(key)))
                waiting += [(f"{path}.{key}.{at}", inner) for at, inner in listed]
            for key in _NAMED_SCHEMAS:
                named = schemas.as_dict(part.get(key)).items()
                waiting += [(f"{path}.{key}.{name}", inner) for name, inner in named]


def _descriptions(tool: Tool) -> Iterator[Issue]:
    text = tool.description.strip()
    if not text:
        yield _warning(
            "description",
            "It has no description. Say in a sentence what it does, and when to use it.",
        )
    elif len(text) > DESCRIPTION_CHARS:
        yield _warning(
            "description",
            f"Its description has {len(text):,} characters ({count(text):,} tokens), and agents "
            f"may cut it at {DESCRIPTION_CHARS:,}. Move examples and manuals to a resource.",
        )
    elif _terms(text) <= _terms(tool.name):
        yield _warning(
            "description",
            "Its description only repeats its name. Say what it returns, and when to use it.",
        )
    bare = [
        name
        for name, schema in tool.fields.schemas.items()
        if name not in text
        and not any(
            part.get("description") or schemas.choices_of(part)
            for part in schemas.parts_of(schema, tool.input_schema, alternatives=True)
        )
    ]
    if bare:
        more = f" and {len(bare) - 5} more" if len(bare) > 5 else ""
        yield _warning(
            "parameters",
            f"Nothing describes {', '.join(map(quoted, bare[:5]))}{more}. "
            'Add a "description" to each.',
        )


def _cost(tool: Tool) -> Iterator[Issue]:
    tokens = count(definition_text(tool.listed))
    if tokens > DEFINITION_TOKENS:
        parts = Counter(
            {
                f"the parameter {quoted(name)}": count(compact(schema))
                for name, schema in tool.fields.schemas.items()
            }
        )
        parts["the description"] = count(tool.description)
        for key in ("$defs", "definitions"):
            parts[key] = count(compact(tool.input_schema.get(key)))
        [(largest, size)] = parts.most_common(1)
        yield _warning(
            "cost",
            f"Its definition takes {plural(tokens, 'token')}. "
            f"Shorten {largest} ({size:,}) first, or split the tool.",
        )


def _near_duplicates(tools: list[Tool]) -> dict[str, list[Issue]]:
    """Find tools that state the same purpose as an earlier one, and differ little otherwise."""
    by_purpose: dict[frozenset[str], list[tuple[str, frozenset[str]]]] = {}
    found: dict[str, list[Issue]] = {}
    for tool in tools:
        if not (purpose := _terms(first_sentence(tool.description))):
            continue
        terms, earlier = _terms(tool.description), by_purpose.setdefault(purpose, [])
        for name, other in earlier[:_MAX_COMPARED]:
            if len(terms & other) >= _SIMILARITY * len(terms | other):
                fix = "Merge the two, or say first how they differ."
                message = f"Its description is nearly that of {quoted(name)}. {fix}"
                found[tool.name] = [_warning("duplicate", message)]
                break
        earlier.append((tool.name, terms))
    return found


def _search(tool: Tool, catalog: Catalog) -> Iterator[Issue]:
    """Search all tools for its stated purpose, and its server's for the words of its name."""
    by_name = " ".join(words(tool.name))
    for query, server in ((first_sentence(tool.description), None), (by_name, tool.server)):
        best = catalog.search(query, server=server, limit=SEARCH_RANK) if query else [tool]
        if tool not in best:
            instead = (
                f"It is not in the best {SEARCH_RANK}, which {best[0].id} leads"
                if best
                else "Nothing is found"
            )
            yield _warning(
                "search",
                f"A search for {quoted(query)} misses it. {instead}. "
                "Name it, and open its description, with the words that set it apart.",
            )
            return


def _hints(tool: Tool) -> Iterator[Issue]:
    hints = schemas.as_dict(tool.listed.get("annotations"))
    if tool.read_only and tool.destructive:
        yield _warning(
            "annotations",
            "It is marked both read-only and destructive. Set one of the two hints to false.",
        )
    elif hints.get("readOnlyHint") is None and tool.destructive is None:
        yield _warning(
            "annotations",
            "With no annotations, agents must assume that it is destructive. "
            "Set readOnlyHint or destructiveHint.",
        )
    if tool.output_schema is None:
        yield _warning(
            "output", 'Its result has no known shape until it is called. Add an "outputSchema".'
        )


def _terms(text: str) -> frozenset[str]:
    found = (word for chunk in chunks(text[: 4 * DESCRIPTION_CHARS]) for word in chunk_words(chunk))
    return frozenset(stem(word) for word in found if word not in _FILLERS)
