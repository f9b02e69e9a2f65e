"""`decode` reads the data in a text, and `sample` the start of it."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workbench import data_text
from workbench.data_text import decode, sample

CELLS = st.none() | st.booleans() | st.integers() | st.text("a'\"\\}], {#\n`", max_size=8)
ROWS = st.lists(st.dictionaries(st.text("ab}", max_size=2), CELLS | st.lists(CELLS)), min_size=2)
MARKS = st.text('a/*,]}"\\\n', max_size=6)
WRITERS = [
    repr,
    json.dumps,
    lambda rows: "".join(f"{json.dumps(row)}\r\n" for row in rows),
    lambda rows: f"```json\n{json.dumps(rows, indent=1)}\n```",
]


@pytest.mark.parametrize(
    ("text", "data"),
    [
        ("\ufeff [1]\n", [1]),
        ("42", 42),
        (
            '// Made by tsc.\r\n{"url": "a//b,}", /* old */ "on": true,}',
            {"url": "a//b,}", "on": True},
        ),
        ('{"a": null} // first\n// none\n{"a": 1}', [{"a": None}, {"a": 1}]),
        ("['a//b']", ["a//b"]),
        ("[(1, None), (2, b'a')]", [(1, None), (2, b"a")]),
        ("Found:\n```python\n{'a': True}\n```\nAsk for more.", {"a": True}),
        ({"content": "[1]"}, {"content": "[1]"}),
        (b"[1]", b"[1]"),
    ],
)
def test_data_is_read_and_what_is_not_text_comes_back(text, data):
    assert decode(text) == data


@pytest.mark.parametrize(
    "text",
    [
        "",
        "hello",
        "1,250",
        "...",
        "[1], [2]",
        "7 // 2",
        "[1/**/2]",
        "[1] https://example.org",
        "[1 /* " * 100000,
        "[1, 2",
        "[open('f')]",
        "{[]: 1}",
        "[" * 100000,
        "```\n1\n```\n```\n2\n```",
        '{"a": 1}\nand more',
    ],
    ids=lambda text: text[:20],
)
def test_other_text_is_refused(text):
    with pytest.raises(ValueError, match="The text"):
        decode(text)


@settings(max_examples=40)
@given(ROWS, st.sampled_from(WRITERS))
def test_rows_come_back_wherever_a_long_list_is_cut(rows, write):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(data_text, "_CHUNK", 8)
        assert decode(write(rows)) == rows


@settings(max_examples=60)
@given(st.lists(st.dictionaries(MARKS, st.none() | MARKS), min_size=1), MARKS)
def test_comments_and_trailing_commas_change_no_value(rows, remark):
    remark = remark.replace("\n", "").replace("/", "")
    lines = [f"{json.dumps(row)} /* {remark} */, // {remark}\n" for row in rows]
    assert decode(f"[{''.join(lines)}]") == rows


def test_removing_comments_keeps_the_line_of_an_error():
    with pytest.raises(json.JSONDecodeError, match="line 4"):
        json.loads(data_text.without_comments('/* a\nb */\n{"a": 1, // c\nwrong}'))


@pytest.mark.parametrize("write", WRITERS)
def test_a_sample_of_a_long_text_has_its_first_rows(write):
    rows = [{"id": number, "note": "it's \"], {"} for number in range(1000)]
    start = sample(write(rows))
    assert 0 < len(start) < 1000 and start == rows[: len(start)]
    assert sample(repr({"n": 1, "rows": rows}))["rows"][0] == rows[0]
    assert sample("[INFO] started\n" * 1000) is sample("[1] A footnote. " * 1000) is None
