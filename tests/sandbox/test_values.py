"""Any value comes back as sensible JSON."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

HEAD = """
import collections, dataclasses, enum, pathlib, sqlite3, types, uuid
from datetime import *
from decimal import Decimal
from fractions import Fraction

@dataclasses.dataclass
class Point:
    x: object

class Hostile:
    def __repr__(self): raise ValueError

class Broken(collections.UserDict):
    def items(self): raise ValueError

cycle = [1]
cycle.append(cycle)
"""


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("Point(Point({2, 1}))", {"x": {"x": [1, 2]}}),
        ("{'a', 1, None}", ["a", 1, None]),
        ("(1, frozenset(), collections.deque([2]), range(2))", [1, [], [2], [0, 1]]),
        ("collections.namedtuple('P', 'x')(1)", [1]),
        ("collections.Counter('aab')", {"a": 2, "b": 1}),
        ("{1: 'a'}.items(), {'b': 1, 'a': 2}.keys()", [[[1, "a"]], ["b", "a"]]),
        ("(n * n for n in range(3)), map(abs, [-1]), reversed([1, 2])", [[0, 1, 4], [1], [2, 1]]),
        ("date(2024, 2, 29), time(1, 2)", ["2024-02-29", "01:02:00"]),
        ("datetime(2024, 1, 1, tzinfo=UTC)", "2024-01-01T00:00:00+00:00"),
        ("timedelta(hours=1)", 3600),
        ("Decimal('1.10'), Fraction(1, 3), 1j", ["1.10", "1/3", "1j"]),
        ("b'abc', bytearray(b'\\xff')", ["abc", {"base64": "/w=="}]),
        ("2**200", 2**200),
        pytest.param("10**5000", "1" + "0" * 5000, id="huge"),
        ("float('nan'), float('inf'), -float('inf')", ["NaN", "Infinity", "-Infinity"]),
        ("cycle", [1, "<cycle>"]),
        ("[row := [1], row]", [[1], [1]]),
        ("'a\\ud800b', {'\\udc00': '😀'}", ["a\ufffdb", {"\ufffd": "😀"}]),
        ("{None: 0, (1, 2): 0, date.min: 0}", {"null": 0, "[1, 2]": 0, "0001-01-01": 0}),
        ("{1: 'number', '1': 'text'}", {"1 (item 1)": "number", "1": "text"}),
        ("enum.Enum('E', 'a').a, pathlib.Path('a/b')", [1, "a/b"]),
        ("uuid.UUID(int=0)", "00000000-0000-0000-0000-000000000000"),
        ("types.SimpleNamespace(a=1), KeyError('k')", [{"a": 1}, "KeyError: 'k'"]),
        ("sqlite3.connect(':memory:').execute('select 1, 2')", [[1, 2]]),
        ("object(), lambda: 0, int", ["<object object>", "<function <lambda>>", "<class 'int'>"]),
        ("Hostile()", "<Hostile object; its repr raised ValueError>"),
        ("'\\0\\x1b[31m'", "\0\x1b[31m"),
    ],
)  # fmt: skip
def test_a_value_becomes_json(run, expression, expected):
    assert run.value(HEAD + expression) == expected


def test_a_value_that_fails_to_be_read_is_an_error_on_its_line(run):
    error = run.error("print('kept')\n(1 / n for n in [0])")
    assert (error.type, error.line) == ("ZeroDivisionError", 2)


def test_deep_nesting_is_cut(run):
    value = run.value("x = []\nfor _ in range(50_000): x = [x]\nx")
    assert json.dumps(value) == "[" * 100 + '"<nested too deeply>"' + "]" * 100


def test_an_endless_generator_is_cut(run):
    value = run.value("import itertools\nitertools.repeat(0)")
    assert (len(value), value[-1]) == (1_000_001, "<more items left out>")


def test_arguments_are_converted_like_values_or_refused(run):
    code = HEAD + "from servers import mock\nawait mock.echo(a={})"
    assert run.value(code.replace("a={}", "a=[Point(date.min), {1}]")) == {
        "a": [{"x": "0001-01-01"}, [1]]
    }
    for unfit in ("object()", "cycle", "float('nan')"):
        record = run(code.replace("a={}", f"a={unfit}"))
        assert "cannot be sent as JSON" in record.error.message
        assert not record.calls


def test_a_binary_block_has_its_bytes_and_its_type(run):
    code = "_, image = await call_tool('mock__picture')\nimage.data[1:4], image.mime_type, image"
    head, kind, whole = run.value(code)
    assert (head, kind, whole["type"]) == ("PNG", "image/png", "blob")


def test_a_large_result_and_a_large_value_arrive_whole(run):
    value = run.value("'é' + await call_tool('mock__big', {'megabytes': 2})")
    assert value == "é" + "lorem ipsum dolor s\n" * 100_000


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=20,
)  # fmt: skip
HASHABLE = st.sampled_from(
    "None 1.5 1e999 2**70 10**4400 b'\\xff' '\\ud800' date.max Decimal('NaN') 1j object()".split()  # noqa: SIM905
) | st.text().map(repr)
EXPRESSIONS = st.recursive(
    HASHABLE | st.sampled_from(["cycle", "Hostile()", "print", "Point", "iter('ab')"]),
    lambda inner: st.one_of(
        st.builds("[{}, {}]".format, inner, inner),
        st.builds("Point({})".format, inner),
        st.builds("{{{}, {}}}".format, HASHABLE, HASHABLE),
        st.builds("{{{}: {}, {}: 0}}".format, HASHABLE, inner, HASHABLE),
    ),
    max_leaves=10,
)


@settings(max_examples=60)
@given(JSON)
def test_json_data_comes_back_unchanged(run, data):
    back = run.value(f"args['data'], {data!r}", args={"data": data})
    assert json.dumps(back) == json.dumps([data, data])


@settings(max_examples=60)
@given(EXPRESSIONS)
def test_whatever_is_returned_is_strict_json_and_the_same_each_time(run, expression):
    first, second = run.value(HEAD + f"{expression}, {expression}")
    assert json.dumps(first, allow_nan=False, ensure_ascii=False).encode()
    assert first == second
