"""Pasted text arrives whole, whatever is in it and however the terminal cuts it up."""

from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st
from textual.events import Paste

from workbench.tui.shell.terminal import WholePastes

PIECES = ["a", "é", "\r", "\x1b", "\x1b[31m", "\x1b[A", "\x1b[200~", "\x1b[20", "\x11"]
TEXTS = st.lists(st.sampled_from(PIECES)).map("".join)


@given(st.lists(TEXTS, max_size=3), st.sets(st.integers(1, 80)))
def test_a_paste_is_one_event_between_the_keys_around_it(texts, cuts):
    sent = "".join(f"k\x1b[200~{it}\x1b[201~" for it in texts) + "\x1b[B"
    parser, edges = WholePastes(), sorted({0, len(sent), *(it for it in cuts if it < len(sent))})
    events = [it for start, end in pairwise(edges) for it in parser.feed(sent[start:end])]
    heard = [[it.text] if isinstance(it, Paste) else it.key for it in events]
    assert heard == [*(it for text in texts for it in ("k", [text])), "down"]
