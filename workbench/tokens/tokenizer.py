"""The tokenizer itself. No other module knows which library it is.

toktok ships its tables in its wheel, so counting needs no network, and it releases the GIL.
"""

import toktok

ENCODING = "o200k_base"
LONG = 64 * 1024  # Characters.


def count_each(texts: list[str]) -> list[int]:
    """Count well-formed texts. The first call loads the tables, even with no text."""
    if texts and sum(map(len, texts)) < LONG:
        # This gives the count too, without the 50 µs that a batch takes to set up its threads.
        return [toktok.truncate(text, LONG * 4, ENCODING)[1] for text in texts]
    return list(toktok.batch_count(texts, ENCODING, threads=1))
