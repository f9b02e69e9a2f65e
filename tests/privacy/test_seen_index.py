"""The vault's index recalls whatever a matcher that holds every seen value would find."""

import random
from contextlib import closing

import pytest

from workbench.privacy.detect import seen_keys, seen_store
from workbench.privacy.detect.seen_store import SeenStore
from workbench.privacy.detect.seen_values import SeenValues, is_distinctive, spellings
from workbench.privacy.spans import fold
from workbench.privacy.vault import Vault

WORDS = """Ann Lee Nancy Tom Bob Cathy Okafor O'Brien José Strauß İpek Ωmega Иван Петров 田中 太郎
    สมชาย محمد de Will Smith-Jones x2 20 28 40 303 867 5309 0042 Main St. a&b "Q" 50% back\\n ² 😀
    \ud83d""".split()  # noqa: SIM905
KINDS = ["NAME", "NAME", "PHONE", "ADDRESS", "IBAN", "CARD", "BADGE"]
GAPS = ["", "", " ", " ", "\n", "\\n", "\\", "\\u00e9", "\\x2c", "%", "%2", "%20", "%2C", "%0a"]
GAPS += ["x", "7", "é", "²", "田", "_", "-", "+", "\0", '"', "%c3%a9", "\\t\\"]


def some_values(rng):
    values = [("PHONE", 3038675309), ("PHONE", "+1 (303) 867-5309"), ("PHONE", 5551234567.0)]
    values += [("BADGE", "--#--"), ("ADDRESS", " ".join(map(str, range(30))))]
    for _ in range(150):
        joiner = rng.choice([" ", " ", " ", ", ", "-", "", "@", "\n"])
        values.append((rng.choice(KINDS), joiner.join(rng.sample(WORDS, rng.randint(1, 3)))))
    return [
        (kind, value) for value, kind in {v: k for k, v in values}.items() if is_distinctive(value)
    ]


def some_text(rng, values):
    pieces = []
    for kind, value in rng.sample(values, rng.randint(1, 3)):
        written = rng.choice([*(text for text, _ in spellings(kind, str(value))), *WORDS[:3]])
        pieces += rng.choice(GAPS), rng.choice([str, str, str.upper, str.lower])(written)
    return "".join([*pieces, rng.choice(GAPS)])


def found(matcher, text):
    return sorted(matcher.find(text, fold(text)), key=repr)


def recalled(vault, text):
    values = []
    SeenStore(vault.file).recall(fold(text), values.extend)
    return values


@pytest.fixture
def vault(project):
    with closing(Vault(project)) as vault:
        yield vault


@pytest.mark.parametrize("seed", range(3))
def test_the_index_masks_exactly_what_memory_does(vault, monkeypatch, seed):
    monkeypatch.setattr(seen_store, "_MAX_LOADED", 0)
    monkeypatch.setattr(seen_store, "_SORTED_VALUES", 60)
    monkeypatch.setattr(seen_store, "_KEYS_PER_TRANSACTION", 100)
    monkeypatch.setattr(seen_keys, "_WINDOW", [1 << 18, 16, 1][seed])
    rng = random.Random(seed)
    values, everything, matches = some_values(rng), SeenValues(), 0
    everything.add(values)
    SeenStore(vault.file).record(values)
    for _ in range(400):
        text, some = some_text(rng, values), SeenValues()
        some.add(recalled(vault, text))
        assert found(some, text) == found(everything, text), text
        matches += bool(found(some, text))
    assert matches > 250


def test_a_text_recalls_only_the_values_that_it_holds(vault):
    people = [
        ("NAME", f"Ann {a}{b}ton") for a in "BCDFGHJKLM" for b in "abcdefghijklmnopqrstuvwxyz"
    ]
    streets = [("ADDRESS", f"{number} Main Street") for number in range(300)]
    SeenStore(vault.file).record(people + streets)
    assert recalled(vault, "The main street has 12 shops.") == []
    assert recalled(vault, "Hi Ann") == [people[0]]
    assert recalled(vault, "to 12%20Main%20Street") == [streets[12]]


def test_a_later_process_masks_names_and_trims_phones_from_a_large_vault(privacy_with):
    rows = [{"full_name": f"Ann Lee{'x' * n}", "phone": f"+44 20 7946 {n:04}"} for n in range(300)]
    privacy_with().learn(rows)
    later = privacy_with()
    masked = later.mask_text("ANN LEEXX rang from +44 20 7946 0007 12 times")
    assert masked == "[NAME_1] rang from [PHONE_1] 12 times"
    assert later.restore("[PHONE_1]") == "+44 20 7946 0007"
