"""Measures masking: recall, false alarms, growth with the input, and the cost on the call path.

The detectors were tuned on the same sample that recall is measured on, and on these kinds of rows.
"""

import argparse
import json
import random
import sys
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.privacy_sources import report_authors, report_finds
from benchmarks.support import scratch_home
from tests.support.paths import DATA
from workbench.privacy.detect.detector import Detector
from workbench.privacy.masker import Masker
from workbench.privacy.placeholders import has_placeholder
from workbench.privacy.vault import Vault
from workbench.project.folders import Project
from workbench.project.settings.model import PrivacySettings
from workbench.text import Json
from workbench.tokens.budget import shorten_text, shorten_value

SAMPLE = DATA / "pii" / "synth_dataset_v2.json"
TARGETS = {
    "EMAIL_ADDRESS": 0.99,
    "CREDIT_CARD": 0.99,
    "US_SSN": 0.99,
    "IBAN_CODE": 0.99,
    "IP_ADDRESS": 0.99,
    "PHONE_NUMBER": 0.75,
}
MB = 1_000_000


def recall() -> tuple[dict[str, tuple[int, int]], int]:
    """For each kind, the spans masked whole and all spans; and the finds outside every label."""
    hit: Counter[str] = Counter()
    total: Counter[str] = Counter()
    stray = 0
    for sample in json.loads(SAMPLE.read_text()):
        text = sample["full_text"]
        # A new finder for each text, so that memory of one never helps with another.
        found = Detector(PrivacySettings()).locate(text)[0].get(("", text), [])
        labels = [
            (s["start_position"], s["end_position"], s["entity_type"]) for s in sample["spans"]
        ]
        for start, end, kind in labels:
            total[kind] += 1
            hit[kind] += any(it.start <= start and end <= it.end for it in found)
        stray += sum(not any(a < it.end and it.start < b for a, b, _ in labels) for it in found)
    return {kind: (hit[kind], total[kind]) for kind in TARGETS}, stray


def id_rows(count: int, seed: int = 1) -> list[Json]:
    """Rows of eight fields each, drawn from forty kinds of ids, times, versions and names."""
    rng = random.Random(seed)

    def digits(form: str) -> str:
        return "".join(
            rng.choice("0123456789" if it == "#" else "123456789") if it in "#N" else it
            for it in form
        )

    def moment() -> datetime:
        return datetime.fromtimestamp(rng.uniform(1.5e9, 1.9e9), UTC)

    forms = {
        "order_number": "###-#######-#######",
        "transaction_id": "N###############",
        "snowflake": "1##################",
        "tracking": "1Z###AA##########",
        "sku": "N##-##-####",
        "part_no": "N##-###-####",
        "invoice": "INV-20##-######",
        "isbn": "978-#-##-######-#",
        "barcode": "N############",
        "imei": "35#############",
        "version": "N.#.N#.N#",
        "agent": "Mozilla/5.0 Chrome/1##.0.#.N# Safari/537.36",
        "package": "left-pad@N.#.N#",
        "ts": "17########.######",
        "license": "####-####-####-####-####",
        "position": "+N#.######,-N#.######",
        "price": "N ### ###.##",
        "url": "https://example.com/orders/N###############?page=N",
        "message": "Order N############### shipped in N### ms, build N.#.N.N#",
        "log": "pid N#### read N######### bytes at offset N###########",
        "arn": "arn:aws:iam::############:role/deploy",
        "oid": "1.3.6.1.4.1.N###.N.N",
        "image": "logo-N##@2x.png",
        "zip": "#####-####",
    }
    makers: dict[str, Callable[[], Any]] = {key: partial(digits, it) for key, it in forms.items()}
    makers |= {
        "id": lambda: rng.randrange(4 * 10**15, 6 * 10**15),
        "accountId": lambda: rng.randrange(10**9, 10**10),
        "uuid": lambda: str(uuid.UUID(int=rng.getrandbits(128))),
        "commit": lambda: rng.randbytes(20).hex(),
        "mac_address": lambda: rng.randbytes(6).hex(":"),
        "fingerprint": lambda: rng.randbytes(16).hex(":"),
        "address": lambda: "0x" + rng.randbytes(20).hex(),
        "created": lambda: moment().isoformat(),
        "updated": lambda: moment().strftime("%Y-%m-%d %H:%M:%S +0200"),
        "due": lambda: moment().strftime("%d.%m.%Y"),
        "millis": lambda: int(moment().timestamp() * 1e3),
        "micros": lambda: int(moment().timestamp() * 1e6),
        "score": rng.random,
        "name": lambda: rng.choice(["Quarterly Report", "Blue Widget", "api-gateway", "Main Hall"]),
        "full_name": lambda: digits("octo/repo-N#"),
        "file_name": lambda: digits("IMG_20######_######.jpg"),
    }
    return [{key: makers[key]() for key in rng.sample(sorted(makers), 8)} for _ in range(count)]


def contacts(count: int) -> list[Json]:
    def name(number: int) -> str:
        return "".join("aeioulmnrs"[int(it)] for it in f"{number:06}").title()

    return [
        {
            "id": n,
            "name": f"Kim {name(n)}",
            "email": f"u{n}@example.org",
            "phone": f"+1 202 5{n:06}",
        }
        for n in range(count)
    ]


def orders(count: int) -> list[Json]:
    note = "Order {} left the warehouse on the usual route"
    return [
        {"id": n, "status": "shipped", "region": "east", "amount": n % 999, "note": note.format(n)}
        for n in range(100_000, 100_000 + count)
    ]


def seconds(work: Callable[[], object], repeat: int = 3) -> float:
    times = []
    for _ in range(repeat):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def report_accuracy(fresh: Callable[[], Masker]) -> bool:
    met = True
    if SAMPLE.exists():
        kinds, stray = recall()
        for kind, (hit, total) in kinds.items():
            met &= hit / total >= TARGETS[kind]
            print(f"recall, {kind}: {hit}/{total} = {hit / total:.1%} (target {TARGETS[kind]:.0%})")
        print(f"finds outside every label of the sample: {stray}")
    else:
        print(f"recall: skipped, since {SAMPLE} is absent")
    rows = id_rows(10_000)
    bare = [" ".join(map(str, row.values())) for row in rows]
    learned = fresh()
    learned.learn(rows)
    for label, masked, counts in [
        ("as values", fresh().mask(rows), True),
        ("printed as JSON", fresh().mask(list(map(json.dumps, rows))), True),
        ("printed without keys, after the result was seen", learned.mask(bare), True),
        ("without keys, never seen with them", fresh().mask(bare), False),
    ]:
        rate = sum(map(has_placeholder, masked)) / 10
        met &= rate < 1 or not counts
        print(f"false alarms per 1,000 id-heavy rows, {label}: {rate:.1f}")
    return met


def report_growth(fresh: Callable[[], Masker]) -> None:
    crowded = fresh()
    crowded.learn(contacts(50_000))
    print(f"indexing 100,000 known values: {seconds(lambda: crowded.mask('x'), 1):.2f} s")
    texts = {
        "orders": json.dumps(orders(10_000)),
        "id-heavy rows": json.dumps(id_rows(4000)),
        "contacts": json.dumps(contacts(12_000)),
        **{
            f"{unit!r} repeated": unit
            for unit in ("1", "1 ", "a@", "a.", "name:", "abcd:", "{", "\\")
        },
    }
    for label, unit in texts.items():
        small, large = ((unit * (size // len(unit) + 1))[:size] for size in (MB // 2, 4 * MB))
        few, many = (seconds(partial(crowded.mask_text, it), 2) for it in (small, large))
        print(
            f"{label}: {4 / many:.1f} MB/s; 8 times the text takes {many / few:.1f} times as long"
        )
    without, with_known = (seconds(partial(it.mask, texts["orders"])) for it in (fresh(), crowded))
    print(f"100,000 known values against none: {with_known / without:.2f} times as long")


def report_costs(fresh: Callable[[], Masker]) -> None:
    for label, rows in [("orders", orders(10_000)), ("contacts", contacts(10_000))]:
        privacy = fresh()
        parsing = seconds(partial(json.loads, json.dumps(rows)))
        first = seconds(partial(privacy.learn, rows), 1)
        again = seconds(partial(privacy.learn, rows))
        print(
            f"learn, 10,000 {label}: {first * 1e3:.1f} ms, then {again * 1e3:.1f} ms"
            f" ({again / parsing:.2f} of parsing their JSON)"
        )
        print(f"mask, 10,000 {label}: {seconds(partial(privacy.mask, rows)) * 1e3:.0f} ms")
    trivial = seconds(lambda: [privacy.mask_text("total: 42\n") for _ in range(1000)])
    print(f"mask, a trivial output: {trivial * 1e3:.0f} µs")
    rows = orders(10_000)
    printed = "".join(f"{row}\n" for row in rows) * 40
    size = f"{len(printed) / MB:.0f} MB"
    print(f"mask, {size} of printed orders: {seconds(partial(privacy.mask, printed), 1):.1f} s")
    print(f"shorten_text, {size}: {seconds(partial(shorten_text, printed, 5000)) * 1e3:.0f} ms")
    print(f"shorten_value, {size}: {seconds(partial(shorten_value, rows * 40, 5000)) * 1e3:.0f} ms")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="measure on these trees instead")
    parser.add_argument("--list", action="store_true", help="print each find in the trees")
    arguments = parser.parse_args()
    if arguments.folders:
        report_finds(arguments.folders, listing=arguments.list)
        report_authors(arguments.folders)
        return 0
    with scratch_home() as folder:

        def fresh() -> Masker:
            return Masker(Vault(Project(Path(tempfile.mkdtemp(dir=folder)))), PrivacySettings())

        met = report_accuracy(fresh)
        report_growth(fresh)
        report_costs(fresh)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
