"""The real numpy and pandas in the sandbox. Run with `python3 dev.py test --native`."""

import json
import os
import shutil

import pytest

from tests.packages.array_cases import PRELUDE, ROWS, VALUES
from tests.skills.samples import write_skill
from tests.support.bench import received
from tests.support.native import NATIVE_CACHE, add_packages
from workbench.runs.model.debug import Breakpoint, StopConditions
from workbench.runs.model.request import RunRequest

pytestmark = [
    pytest.mark.skipif(
        not os.environ.get("MCP_WORKBENCH_TEST_NATIVE"),
        reason="the long build: run `python3 dev.py test --native`",
    ),
    pytest.mark.timeout(3600),
]


@pytest.fixture(scope="module")
def lock_file(tmp_path_factory):
    root = tmp_path_factory.mktemp("pinned")
    add_packages(root, "pandas", "openpyxl", "jinja2", "beautifulsoup4", "html5lib", "tabulate")
    return root / "mcp-workbench-packages.txt"


@pytest.fixture(autouse=True)
def with_pandas(lock_file, project, home, monkeypatch):
    shutil.copy(lock_file, project.packages_file)
    monkeypatch.setenv("XDG_CACHE_HOME", str(NATIVE_CACHE))


async def value(bench, code):
    record = await bench.run(PRELUDE + code)
    assert record.status == "ok", record.output
    return record.value


async def test_values_become_plain_json(bench):
    for expression, expected in VALUES:
        assert json.dumps(await value(bench, expression)) == json.dumps(expected), expression


async def test_a_frame_as_an_argument_and_as_a_skills_result(bench, project):
    await value(bench, "await call_tool('mock__echo', {'rows': df, 'n': df.n.min()})")
    assert received(project) == [("echo", {"rows": ROWS, "n": 1})]
    write_skill(project, "frame", PRELUDE + "def run():\n    return df\n")
    assert await value(bench, "from skills import frame\nframe.run()") == ROWS


async def test_the_bundled_skills_take_a_frame_as_the_rows_that_it_would_return(bench):
    code = """
from skills import group_totals, load_rows
f = pd.DataFrame({"k": ["a", "a", None], "n": [1, 2, 3], "x": [0.1, None, 2.5]})
f["when"] = pd.to_datetime(["2025-01-01", None, "2025-01-03"])
f["m"], f["took"] = pd.array([1, None, 3], "Int64"), pd.to_timedelta(f.n, "s")
groups = f.groupby("k")
frames = [f, f[f.n > 1], f.set_index("k"), f.set_index("k", drop=False), f[:0], groups.n.sum()]
frames += [groups.agg({"n": ["sum", "max"]}), f.groupby(["k", "n"]).size(), f[["n"]].describe()]
loaded = [await load_rows.run(source=frame) for frame in frames]
frames, loaded, (await group_totals.run(source=f, total="m"))["overall"]["sum"]
"""
    returned, loaded, total = await value(bench, code)
    assert (json.dumps(loaded), total) == (json.dumps(returned), 4)


def test_a_frame_is_exported_masked_and_cut_to_the_budget(cli, project):
    cli("run", "-c", PRELUDE + "df.groupby('city').n.sum()", "--output", "out.csv")
    lines = (project.root / "out.csv").read_text("utf-8-sig").splitlines()
    assert lines == ['"city","n"', f'"Oslo",{2**40 + 1}', '"Zürich",2']
    people = "pd.DataFrame({'note': ['x' * 30 + f' ann{n}@example.com' for n in range(10_000)]})"
    shown = cli("--agent", "a", "run", "-c", f"{PRELUDE}print({people})\n{people}").stdout
    assert "[EMAIL_" in shown and "ann0@" not in shown and len(shown) < 30_000


INTEGERS = {
    "np.array([2_000_000_000] * 2).sum()": 4_000_000_000,
    "np.arange(100_000).sum()": 4_999_950_000,
    "np.array([2_000_000_000] * 2).cumsum()[-1]": 4_000_000_000,
    "np.full(3, 2**30, dtype='int32').sum()": 3 * 2**30,
    "np.full(3, 2**31, dtype='uint32').sum()": 3 * 2**31,
    "(np.array([100_000]) ** 2)[0]": 10**10,
    "np.dot([100_000], [100_000])": 10**10,
    "np.prod(range(1, 21))": 2432902008176640000,
    "np.add(2**31 - 1, 1)": 2**31,
    "np.square(100_000)": 10**10,
    "(np.array([True]) * 2**40)[0]": 2**40,
    "np.array([3e9]).astype(int)[0]": 3 * 10**9,
    "np.int_(2**31 - 1) + 1": 2**31,
    "np.random.randint(2**30, 2**30 + 1, 1)[0] * 4": 2**32,
    "pd.Series(['3000000000']).astype(int).sum()": 3 * 10**9,
    "(pd.Series(np.arange(100_000)) * 100_000).max()": 9_999_900_000,
    "pd.Series([True] * 3).cumsum().mul(2**31).max()": 3 * 2**31,
    "(np.bincount(np.zeros(100_000, int)) ** 2)[0]": 10**10,
    "(np.histogram(np.zeros(100_000), 1)[0] ** 2)[0]": 10**10,
    "(np.unique(np.zeros(100_000), return_counts=True)[1] ** 2)[0]": 10**10,
    "(np.random.permutation(100_001) ** 2).max()": 10**10,
    # Indices have 32 bits, and take the default integer all the same.
    "np.repeat([1, 2], np.array([2, 1])).sum()": 4,
    "np.add.reduceat(np.arange(4), np.array([0, 2]))[1]": 5,
    "np.choose(np.array([1]), [[4], [5]])[0]": 5,
    "np.arange(5)[np.array([-1])][0]": 4,
}


async def test_ordinary_integers_have_64_bits(bench):
    results = await value(bench, f"[{', '.join(INTEGERS)}]")
    assert dict(zip(INTEGERS, results, strict=True)) == INTEGERS


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("np.arange(3)[[2**32]]", "IndexError"),
        ("np.arange(3).take(np.array([2**32]))", "IndexError"),
        ("np.array([1]) // 0", "divide by zero"),
        ("np.int64(2**62) * 2", "overflow"),
    ],
)
async def test_an_integer_that_cannot_be_right_is_reported(bench, code, said):
    assert said in (await bench.run(PRELUDE + code)).output


async def test_randomness_is_fresh_in_each_run_and_replays(bench):
    draws = "np.random.rand(), np.random.randn(), np.random.default_rng().random()"
    code = f"{PRELUDE}[{draws}, pd.Series(range(10**5)).sample(2).tolist()]"
    first, second = await bench.run(code), await bench.run(code)
    assert all(a != b for a, b in zip(first.value, second.value, strict=True))
    again = await bench.run(bench.replay(first.id))
    assert (again.value, again.notes) == (first.value, ())
    assert await value(bench, "np.random.seed(0); np.random.rand()") == 0.5488135039273248


async def test_debugger_shows_a_frames_shape_and_head(bench):
    session = bench.debugger(StopConditions(breakpoints=(Breakpoint(5),)))
    await session.launch(RunRequest(PRELUDE + "big = pd.DataFrame({'a': range(2000)})\npass"))
    shown = {it.name: it.text for it in (await session.settled()).variables}
    assert shown["big"] == "2,000 rows × 1 column: [{'a': 0}, {'a': 1}, {'a': 2}, ...]"
    assert "[2000 rows x 1 columns]" in (await session.evaluate("big", -1)).text


async def test_a_native_crash_ends_only_its_run(bench):
    stray = "np.lib.stride_tricks.as_strided(np.zeros(1), (3,), (2**30,)).sum()"
    assert "native module _multiarray_umath" in (await bench.run(PRELUDE + stray)).error.message
    assert (await bench.run(PRELUDE + "np.ones(10**8)")).error.type == "MemoryLimit"
    assert await value(bench, "df") == ROWS


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("df.to_csv('a.csv', index=False); pd.read_csv('a.csv')", ROWS),
        ("df.to_json('a.json'); pd.read_json('a.json')", ROWS),
        ("df.to_excel('a.xlsx', index=False); pd.read_excel('a.xlsx')", ROWS),
        ("import io; pd.read_html(io.StringIO(df.to_html(index=False)), flavor='bs4')[0]", ROWS),
        (
            "import sqlite3; db = sqlite3.connect(''); df.to_sql('t', db, index=False)\n"
            "pd.read_sql('select * from t', db)",
            ROWS,
        ),
        ("np.save('a.npy', np.arange(3)); np.load('a.npy')", [0, 1, 2]),
        ("df['k'] = 1.5; pd.concat([df, df[['n']]]).k.count()", 3),
        ("df.merge(df, on='n', indicator=True)._merge.unique()", ["both"]),
        ("import copy; copy.copy(np.int64(4))", 4),
        ("'| Zürich' in df.to_markdown()", True),
        ("'Zürich</td>' in df.style.to_html()", True),
        ("np.linalg.solve([[2, 1], [1, 2]], [4, 5]).round(9)", [1, 2]),
        ("np.fft.fft([1, 2, 3, 4]).real", [10, -2, -2, -2]),
        ("import importlib.metadata as m; m.version('pandas') == pd.__version__", True),
    ],
)
async def test_everyday_work(bench, code, expected):
    assert await value(bench, code) == expected
