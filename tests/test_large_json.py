import json
import random

import pytest

from workbench.large_json import dump_large, is_small, parse_json

PADDING = " " * 70_000
ODD = ["-0", "-0.0", "1e400", "1E2", "NaN", "-Infinity", "9" * 400, '"\\ud800"', '"\ud800"']
ODD += [
    '{"a": 1, "a": 2}',
    "[" * 500 + "]" * 500,
    '"\\ud83d\\ude00\\u0000"',
    "0.1234567890123456789",
]


def sample(chance, depth=3):
    leaves = [None, True, chance.randint(-(2**70), 2**70), chance.uniform(-1e9, 1e9)]
    leaves += [chance.random() * 10 ** chance.randint(-300, 300), chr(chance.randrange(0xD000)) * 2]
    if not depth:
        return chance.choice(leaves)
    items = [sample(chance, depth - 1) for _ in range(chance.randrange(5))]
    return chance.choice([items, {str(n): item for n, item in enumerate(items)}])


def test_a_large_text_parses_as_in_the_standard_library():
    chance = random.Random(1)
    made = [json.dumps(sample(chance), ensure_ascii=bool(n % 2)) for n in range(200)]
    for text in ODD + made:
        assert repr(parse_json(text + PADDING)) == repr(json.loads(text))


@pytest.mark.parametrize("text", ["[1,]", "{'a': 1}", '"\t"', "[1] 2", "01", ""])
def test_a_large_text_that_is_not_json_is_refused(text):
    with pytest.raises(json.JSONDecodeError):
        parse_json(text + PADDING)


def test_size_counts_texts_and_items_at_any_depth():
    assert is_small({"a": ["x" * 900]}, 1000)
    assert not is_small({"a": ["x" * 1000]}, 1000)
    assert not is_small([[0] * 100], 1000)


def test_a_large_value_is_written_so_that_it_reads_back_the_same():
    chance = random.Random(2)
    for value in [*map(json.loads, ODD), *(sample(chance) for _ in range(200))]:
        assert repr(json.loads(dump_large(value).encode())) == repr(value)
