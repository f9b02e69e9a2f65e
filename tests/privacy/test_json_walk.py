from hypothesis import given
from hypothesis import strategies as st

from workbench.privacy.json_walk import leaves, strings
from workbench.privacy.placeholders import MARK, marks_in

TEXTS = st.lists(st.sampled_from(["[", "]", "EMAIL", "_1", "secret", "a"]), max_size=5).map("".join)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXTS,
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(TEXTS, inner),
    max_leaves=20,
)


@given(VALUES)
def test_the_strings_and_marks_are_those_of_the_leaves(value):
    texts = [leaf for _, leaf in leaves(value) if isinstance(leaf, str)]
    assert sorted(strings(value)) == sorted(texts)
    assert marks_in(value) == {mark for text in texts for mark in MARK.findall(text)}


def test_no_mark_is_made_of_two_strings():
    assert marks_in(["[EMAIL", "_1]", {"[sec": "ret]"}, "[EMAIL_2]"]) == {"[EMAIL_2]"}
