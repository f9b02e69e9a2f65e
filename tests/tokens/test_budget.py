import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.privacy import orders
from workbench.text import compact
from workbench.tokens import budget
from workbench.tokens.budget import shorten_text, shorten_value
from workbench.tokens.counting import count

TEXTS = st.builds(lambda text, times: text * times, st.text(st.characters()), st.integers(1, 200))
VALUES = st.recursive(
    TEXTS | st.none() | st.integers() | st.floats(),
    lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner),
    max_leaves=15,
)


@given(TEXTS, st.integers(0, 300))
def test_text_is_never_over_budget(text, tokens):
    assert count(shorten_text(text, tokens)) <= tokens


@given(VALUES, st.integers(0, 300))
def test_a_value_is_never_over_budget_and_whole_if_it_fits(value, tokens):
    short = shorten_value(value, tokens)
    assert count(short) <= tokens
    assert (short == compact(value)) == (count(compact(value)) <= tokens)


def test_text_that_just_fits_is_unchanged():
    text = "word " * 100 + " " * 5000
    assert shorten_text(text, count(text)) == text


def test_text_keeps_whole_lines_from_both_ends_and_counts_the_rest():
    text = "".join(f"line {n}\n" for n in range(10_000))
    short = shorten_text(text, 200)
    head, left_out, tail = re.split(r"\[… ([\d,]+) characters left out …\]\n", short)
    assert text.startswith(head) and head.endswith("\n")
    assert text.endswith(tail) and tail.startswith("line")
    assert len(head) + int(left_out.replace(",", "")) + len(tail) == len(text)
    assert count(short) > 180


def test_a_value_keeps_its_keys_and_first_items_and_counts_the_rest():
    rows = orders(10_000)
    short = shorten_value({"rows": rows, "total": 10_000}, 500)
    *first, rest = json.loads(short)["rows"]
    assert first == rows[: len(first)]
    assert rest == f"… {10_000 - len(first):,} more items"
    assert json.loads(short)["total"] == 10_000
    assert count(short) > 450


def test_a_long_string_in_a_value_gets_the_whole_budget():
    assert count(shorten_value({"text": "many words " * 50_000}, 1000)) > 950


@pytest.mark.parametrize("shorten", [shorten_text, shorten_value])
def test_a_placeholder_is_never_cut(shorten):
    for tokens in range(1, 120):
        short = shorten("[EMAIL_123456]" * 1000, tokens)
        assert re.fullmatch(r'(?:\[EMAIL_123456\]|\[… [^\]]+ …\]|["…\n])*', short)


def test_nesting_of_any_depth_is_shortened():
    value = []
    for _ in range(5000):
        value = [value]
    assert json.loads(shorten_value(value, 10_000))


def test_a_huge_input_is_never_tokenized_whole(monkeypatch):
    lengths = []
    monkeypatch.setattr(budget, "count", lambda text: lengths.append(len(text)) or count(text))
    shorten_text("word " * 4_000_000, 1000)
    shorten_value([{"a": "word " * 20}] * 200_000, 1000)
    assert 0 < sum(lengths) < 500_000
