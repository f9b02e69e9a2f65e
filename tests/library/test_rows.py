"""The skills that work on rows, given the rows that break naive code."""

import csv
import json
import random

import pytest

from tests.library.samples import write

TABLE = 'id,name\r\n1,"Zoë, ""Z""\nline"\r\n'


@pytest.mark.parametrize(
    "content",
    [
        TABLE.encode(),
        TABLE.encode("utf-8-sig"),
        TABLE.encode("utf-16"),
        TABLE.encode("utf-16-be"),
        TABLE.encode("cp1252"),
        TABLE.replace("\r\n", ",\r\n").encode(),
        ("sep=|\r\n" + TABLE.replace("id,", "id|").replace("1,", "1 |")).encode(),
        TABLE.replace("id,name", "\r\nid ; name").replace("1,", "1; ").encode() + b";\r\n\r\n",
        TABLE.replace("id,", "id\t").replace("1,", "1\t").encode(),
    ],
)
async def test_a_csv_file_reads_alike_however_it_was_saved(use, bench, project, content):
    write(project.workspace, {"People.CSV": content})
    rows = await use(bench, "load-rows", source={"file": "People.CSV"})
    assert rows == [{"id": "1", "name": 'Zoë, "Z"\nline'}]


@pytest.mark.parametrize("title", ["Stock", "Stock;;"])
async def test_a_title_is_not_taken_for_the_header(use, bench, project, title):
    write(project.workspace, {"a.csv": f"{title}\nid;name;count\n1;a;2\n"})
    await use(bench, "load-rows", source={"file": "a.csv"}, fails="no title above it")


async def test_rows_are_found_but_never_guessed(use, bench):
    def echo(**arguments):
        return {"tool": "mock__echo", "arguments": arguments}

    assert await use(bench, "load-rows", source=echo(head=["a"], data=[{"a": 1}])) == [{"a": 1}]
    await use(bench, "load-rows", source=echo(a=[{}], b=[{}]), fails="The keys: a, b")
    await use(bench, "load-rows", source=echo(data={"a": [{}]}, errors=[]), fails="Say with `path`")
    await use(bench, "load-rows", source=echo(a=[]) | {"path": "b"}, fails='nothing at "b"')
    await use(bench, "load-rows", source=[{"a": 1}], fields=["A"], fails='field "A". The fields: a')
    await use(bench, "load-rows", source={"tool": "mock__echo", "args": {}}, fails="A source is")
    rows = [{"a.b": 1, "a": {"b": 2}}, {"a": {"b": 3}}, {"a": "text"}]
    picked = await use(bench, "load-rows", source=rows, fields=["a.b"])
    assert [it["a.b"] for it in picked] == [1, 3, None]


async def test_empty_input_gives_empty_answers(use, bench):
    assert (await use(bench, "join-rows", left=[], right=[], on="id"))["rows"] == []
    assert (await use(bench, "group-totals", source=[], by="a", total="b"))["groups"] == []
    assert (await use(bench, "export-csv", source=[], file="a.csv"))["rows"] == 0
    assert (await use(bench, "grep-result", source=[], pattern="a"))["count"] == 0
    assert (await use(bench, "profile-result", source=[]))["fields"]["."]["length"] == [0, 0]
    counted = await use(bench, "query-sql", sql="SELECT count(*) n FROM t", tables={"t": []})
    assert counted["rows"] == [{"n": 0}]


@pytest.mark.parametrize("seed", range(3))
async def test_joins_and_totals_agree_with_sql(use, bench, seed):
    chance = random.Random(seed)
    left, right = (
        [{"k": chance.choice([None, *range(9)]), name: chance.randint(-9, 9)} for _ in range(size)]
        for name, size in (("a", 40), ("b", 8))
    )

    async def query(sql):
        tables = {"l": left, "r": right}
        return (await use(bench, "query-sql", sql=sql, tables=tables, limit=None))["rows"]

    for how, sql in {
        "inner": "SELECT k, a, b FROM l JOIN r USING (k)",
        "left": "SELECT k, a, b FROM l LEFT JOIN r USING (k)",
        "anti": "SELECT * FROM l WHERE NOT EXISTS (SELECT 1 FROM r WHERE r.k = l.k)",
    }.items():
        got = await use(bench, "join-rows", left=left, right=right, on="k", how=how, limit=None)
        assert sorted(got["rows"], key=str) == sorted(await query(sql), key=str)
    groups = (await use(bench, "group-totals", source=left, by="k", total="a"))["groups"]
    sums = await query("SELECT k, sum(a) AS s FROM l GROUP BY k")
    assert {it["key"]["k"]: it["sum"] for it in groups} == {it["k"]: it["s"] for it in sums}


async def test_a_join_loses_no_field_and_matches_numbers_with_text(use, bench):
    left = [{"id": 7, "n": 1, "right_n": 2}, {"id": ""}]
    got = await use(bench, "join-rows", left=left, right=[{"id": "7", "n": 3}, {"id": ""}], on="id")
    assert got["rows"] == [{"id": 7, "n": 1, "right_n": 2, "right_right_n": 3}]
    alike = [{"id": 1}] * 800
    await use(bench, "join-rows", left=alike, right=alike, on="id", fails="640,000 rows")


async def test_money_adds_up_and_other_values_are_counted(use, bench):
    rows = [{"n": it} for it in (0.1, "0.2", None, "n/a", "NaN", True)] + [{}]
    overall = (await use(bench, "group-totals", source=rows, total="n"))["overall"]
    assert (overall["sum"], overall["mean"], overall["not_numbers"]) == (0.3, 0.15, 5)


async def test_no_exported_cell_is_a_formula(use, bench, project):
    formulas = ["=1+1", "+1", "-1+1", "@SUM(1)", "\t=1", "\r=1", "  =1", "＝1"]
    kept = [-3, "-3.5", 'a "b";=1,\nc', "Zoë"]
    rows = [{"=head": it} for it in (*formulas, *kept, {"a": [1]}, None)]
    got = await use(bench, "export-csv", source=rows, file="out/a.csv")
    with (project.workspace / "out" / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for [cell] in csv.reader(file)]
    assert cells == ["'=head", *(f"'{it}" for it in formulas), *map(str, kept), '{"a":[1]}', ""]
    assert got["escaped"] == 9
    assert [it.name for it in (project.workspace / "out").iterdir()] == ["a.csv"]


async def test_names_and_values_stay_text_in_sql(use, bench):
    odd = 'x"); DROP TABLE t; --'
    tables = {'t"t': [{odd: "'", "order": {"a": [5]}, "Name": 1, "name": 2**70}]}
    sql = """SELECT *, "order" ->> '$.a[0]' AS a FROM "t""t" WHERE name = ?"""
    got = await use(bench, "query-sql", sql=sql, tables=tables, parameters=[1])
    assert got["rows"] == [
        {odd: "'", "order": '{"a":[5]}', "Name": 1, "name_2": str(2**70), "a": 5}
    ]
    tables = {"t": [{"total": 1}]}
    await use(bench, "query-sql", sql='SELECT "totl" FROM t', tables=tables, fails="t(total)")
    await use(bench, "query-sql", sql="DELETE FROM t", tables=tables, fails="readonly")


async def test_a_diff_keeps_its_snapshot_through_a_failure(use, bench, project):
    async def diff(*rows, **more):
        return await use(bench, "diff-since-last-run", name="n", source=rows, ignore=["at"], **more)

    assert (await diff({"id": 1, "a": 1}, {"id": 2}, {"id": 3, "at": 1}))["first_run"]
    await diff({"id": 1}, {"id": 1}, fails="Row 1 repeats")
    await diff(remember=False)
    got = await diff({"id": 4}, {"id": 3, "at": 2}, {"id": 1, "b": 2})
    assert (got["added"], got["removed"]) == ([{"id": 4}], [{"id": 2}])
    assert got["changed"] == [{"key": {"id": 1}, "fields": {"a": [1, None], "b": [None, 2]}}]

    snapshot = project.workspace / ".snapshots" / "n.json"
    snapshot.write_text(newer := json.dumps({"version": 2, "rows": []}))
    await diff(fails="no snapshot that this version reads")
    assert snapshot.read_text() == newer


async def test_a_huge_result_gives_a_small_answer(use, bench):
    orders = {"tool": "mock__orders", "arguments": {"count": 10_000}}
    profile = await use(bench, "profile-result", source=orders)
    assert profile["fields"]["[].status"]["values"] == {"shipped": 9950, "pending": 50}
    text = {"tool": "mock__big", "arguments": {"megabytes": 1}}
    found = await use(bench, "grep-result", source=text, pattern="IPSUM")
    assert found["count"] == 50_000
    assert len(json.dumps(profile)) < 1000 and len(json.dumps(found)) < 2500


async def test_numbers_in_a_csv_file_compare_as_numbers(use, bench, project):
    table = "year,amount,zip\n2024,9,02139\n2024,100.0,10115\n2025,n/a,10115\n2025,25,10115\n"
    write(project.workspace, {"t.csv": table})
    source = {"file": "t.csv"}
    sql = """SELECT max(amount) / 8 AS most, sum(amount > 50) AS big, count(amount) AS known,
        min(zip) AS zip, sum(zip = 10115) AS berlin, sum(year = '2024') AS early FROM t"""
    got = await use(bench, "query-sql", sql=sql, tables={"t": source})
    assert got["rows"] == [
        {"most": 12.5, "big": 1, "known": 3, "zip": "02139", "berlin": 3, "early": 2}
    ]
    got = await use(bench, "group-totals", source=source, where={"year": 2024}, total="amount")
    assert got["overall"]["sum"] == 109


@pytest.mark.parametrize(
    ("beside", "said"),
    [
        ({"total": 3}, "total is 3"),
        ({"page_info": {"has_next_page": True}}, "has_next_page is True"),
        ({"next_cursor": "a"}, "next_cursor is set"),
        ({"next_cursor": "a", "has_more": False}, ""),
        ({"total": 1, "next": None}, ""),
    ],
)
async def test_a_total_of_one_page_is_not_passed_off_as_that_of_all(bench, beside, said):
    source = {"tool": "mock__echo", "arguments": {"rows": [{"n": 1}], **beside}}
    record = await bench.run(f"from skills import group_totals as it\nawait it.run({source=})")
    assert record.value["overall"] == {"count": 1}
    assert said in record.stdout and bool(record.stdout) is bool(said)


async def test_a_sync_does_not_rewrite_what_differs_only_in_type(use, bench):
    got = await use(
        bench,
        "create-or-update",
        source=[{"k": "a", "n": "7", "note": ""}, {"k": "b", "n": "8"}],
        existing=[{"id": 1, "k": "a", "n": 7}, {"id": 2, "k": "b", "n": 7}],
        key="k",
        create_tool="mock__echo",
        update_tool="mock__echo",
    )
    assert (got["unchanged"], got["updated"]) == (1, 1)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '```json\n[{"n": 1}, {"n": 2}]\n```\n'),
        ("a.json", '[{"n": 1}, {"n": 2},]'),
        ("a.json", '{"n": 1}\n{"n": 2}\n'),
        ("a.jsonl", '{"n": 1}\r{"n": 2}\r'),
        ("a.jsonl", '[\n{"n": 1},\n{"n": 2}\n]'),
    ],
)
async def test_a_json_file_reads_alike_however_it_was_saved(use, bench, project, name, text):
    write(project.workspace, {name: text.encode()})
    assert await use(bench, "load-rows", source={"file": name}) == [{"n": 1}, {"n": 2}]


async def test_broken_json_is_reported_with_its_file_and_line(use, bench, project):
    write(project.workspace, {"a.json": '[\n{"n": 1},\n{n}]', "a.jsonl": '{"n": 1}\n\n{n}\n'})
    for name in ("a.json", "a.jsonl"):
        reason = f"{name} is not valid JSON (line 3, column 2)"
        await use(bench, "load-rows", source={"file": name}, fails=reason)


async def test_a_separate_accent_makes_no_other_key(use, bench):
    rows = [{"who": "Zoë"}, {"who": "Zoe\u0308"}]
    assert (await use(bench, "group-totals", source=rows, by="who"))["count"] == 1
    assert (await use(bench, "join-rows", left=rows[:1], right=rows[1:], on="who"))["count"] == 1
