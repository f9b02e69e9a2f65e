"""Made-up tools, and strategies for schemas of any quality."""

from hypothesis import strategies as st

from workbench.catalog.catalog import Catalog

STRING = {"type": "string"}
INTEGER = {"type": "integer"}


def record(properties, required=(), **more):
    return {"type": "object", "properties": properties, "required": list(required), **more}


def drive(schema=None, shapes=None, **listed):
    """A catalog whose only tool is drive.get_sheet."""
    return Catalog({"drive": [{"name": "get_sheet", "inputSchema": schema, **listed}]}, shapes)


def tool_with(schema):
    return drive(schema).tools()[0]


texts = st.text(max_size=6) | st.sampled_from(
    [
        *("from", "list", "Any", "__debug__", "__init__", "__x", "kwargs", "a-b", "a_b", "ﬁ", "\0"),
        *('"""', "'''\"\"\"\\", "x\\", "a\nb", "a\rb", "\ud800", "coding: rot13", "\\N{", "None"),
    ]
)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


def _schemas(inner):
    words = {
        "type": st.sampled_from(["string", "object", "array", "integer", ["object", "null"]]),
        "description": texts,
        "pattern": texts,
        "minimum": st.integers(),
        "default": values,
        "enum": st.lists(values, max_size=2),
        "required": st.lists(texts, max_size=2),
        "properties": st.dictionaries(texts, inner, max_size=3),
        "items": inner,
        "additionalProperties": inner,
        "anyOf": st.lists(inner, max_size=2),
        "allOf": st.lists(inner, max_size=2),
        "$ref": st.sampled_from(["#", "#/items", "#/properties/list", "#/anyOf/0", "other.json"]),
    }
    pairs = st.one_of(st.tuples(st.just(word), it) for word, it in words.items())
    broken = st.tuples(st.sampled_from(list(words)), values)
    return st.lists(pairs | pairs | broken, max_size=4).map(dict)


schemas = st.recursive(st.booleans() | st.just(STRING), _schemas, max_leaves=8)
input_schemas = schemas | st.dictionaries(texts, schemas, max_size=3).map(record)
