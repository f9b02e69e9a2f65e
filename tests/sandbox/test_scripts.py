"""A script's value, its errors and its prints, however it was saved or pasted."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.registry import SkillCode
from workbench.runs.model import request
from workbench.runs.model.request import RunRequest


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("", None),
        ("# Only a comment", None),
        ("x = 1", None),
        ("1\n2  # a; b", 2),
        ("'é'; 2;", None),
        ("if True:\n    1", None),
        ("return", None),
        ("return 1\n2", 1),
        ("if False:\n    return 1\n2", 2),
        ("for n in range(9):\n    if n == 3:\n        return n", 3),
        ("import asyncio\nreturn await asyncio.sleep(0, 4)", 4),
        ("n = 1\ndef bump():\n    global n\n    n += 1\nbump()\nreturn n", 2),
        ("n: int = 1\nreturn globals()['n'], eval('n')", [1, 1]),
        ("from __future__ import annotations\nfrom math import *\nreturn floor(pi)", 3),
        ("try:\n    return 1\nexcept BaseException:\n    return 2", 1),
        ("try:\n    1 / 0\nexcept Exception:\n    return 1\n2", 1),
        ("match 1:\n    case 1:\n        n: int = 4\n        return n\n2", 4),
        ("def f():\n    return 1\nx = 'return yield await'\nf()", 1),
        ("def f():\n    yield 1\nreturn [*f(), 'await']", [1, "await"]),
        ("async def f():\n    yield 1\nreturn [it async for it in f()]", [1]),
        ("n = 2\nreturn [last := n * it for it in range(2)], last", [[0, 2], 2]),
        ("it = 5\n[it for it in 'a']\nreturn it", 5),
        ("class A:\n    def f(self): return __class__.__qualname__\nreturn A().f()", "A"),
        ("import sys\nsys.exit(0)\n1", None),
        ("args = 3\nreturn args", 3),
        ("try:\n    int('x')\nexcept ValueError, TypeError:\n    pass\nt'{1}'.values", [1]),
    ],
)  # fmt: skip
def test_the_value_is_the_last_expression_or_a_return(run, code, expected):
    assert run.value(code) == expected


def test_a_return_commits_the_transaction_around_it(run):
    opening = "import sqlite3\ndb = sqlite3.connect('kept.db')\n"
    run.value(opening + "with db:\n    db.executescript('create table t(a)')\n"
              "    db.execute('insert into t values (7)')\n    return")  # fmt: skip
    assert run.value(opening + "db.execute('select a from t').fetchall()") == [[7]]


def test_a_return_waits_for_the_task_group_around_it(run):
    code = """
import asyncio
async def late():
    await asyncio.sleep(0.01)
    print("finished")
async with asyncio.TaskGroup() as group:
    group.create_task(late())
    return 1
"""
    record = run(code)
    assert (record.value, record.stdout) == (1, "finished\n")


def test_an_error_has_its_line_the_own_frames_and_the_prints(run):
    record = run("import json\ndef read():\n    return json.loads('{')\nprint('before')\nread()")
    assert (record.error.type, record.error.line, record.stdout) == (
        "JSONDecodeError", 3, "before\n",
    )  # fmt: skip
    frames = [row for row in record.error.traceback.split("\n") if row.startswith("  File")]
    assert frames == [
        '  File "<script>", line 5, in <module>',
        '  File "<script>", line 3, in read',
    ]


@pytest.mark.parametrize(
    ("code", "status", "kind", "line"),
    [
        ("print(1)\n1 +", "rejected", "SyntaxError", 2),
        ("print(1)\nyield 1\nreturn", "rejected", "SyntaxError", 2),
        ("def f():\n    await f()", "rejected", "SyntaxError", 2),
        ("'\0'", "rejected", "SyntaxError", None),
        ("\nraise SystemExit(3)", "error", "SystemExit", 2),
        ("\nraise KeyboardInterrupt", "error", "KeyboardInterrupt", 2),
        ("import asyncio\nawait asyncio.sleep(0)\nraise SystemExit(3)", "error", "SystemExit", 3),
        ("def f(): f()\nf()", "error", "RecursionError", 1),
        ("class E(Exception):\n    def __str__(self): 1 / 0\nraise E", "error", "E", 3),
        ("raise ValueError('\\ud800')", "error", "ValueError", 1),
    ],
)
def test_any_failure_is_described(run, code, status, kind, line):
    record = run(code)
    assert (record.status, record.error.type, record.error.line) == (status, kind, line)
    assert record.stdout == "" and record.output.encode()


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        ("import sys\nprint(1)\nprint(2, file=sys.stderr)\nprint(3, end='')", "1\n2\n3"),
        ("import sys\nsys.stdout.buffer.write(b'\\xff')\nprint('\\ud800')", "\ufffd\\ud800\n"),
        ("import logging\nlogging.warning('a')", "WARNING:root:a\n"),
        ("import io, sys\nsys.stdout = io.TextIOWrapper(sys.stdout.buffer)\nprint('a')", "a\n"),
        (
            "import io, sys\nsys.stdout = io.TextIOWrapper(sys.stdout.detach())\n"
            "print(await call_tool('mock__echo'))",
            "{}\n",
        ),
        ("import sys\nprint('a')\nsys.stdout.close()", "a\n"),
        pytest.param("print('é' * 300_000)", "é" * 300_000 + "\n", id="one long line"),
        pytest.param(
            "for n in range(30_000): print(n)",
            "".join(f"{n}\n" for n in range(30_000)),
            id="a flood",
        ),
    ],
)
def test_prints_arrive_whole_and_in_order(run, code, printed):
    record = run(code)
    assert record.status == "ok"
    assert record.stdout == printed


def test_prints_stream_while_the_script_runs(run):
    async def until_printed():
        code = "for n in range(9000): print(n)\nimport time; time.sleep(60)"
        started = await run.bench.start(
            RunRequest(code),
            lambda event: "8999" in getattr(event, "text", "") and started.cancel(),
        )
        return await started.wait()

    assert run.wait(until_printed()).status == "cancelled"


SCRIPT = 'text = """a\nb"""\nif text:\n    print(text)\n1 / 0\n'


@pytest.mark.parametrize(
    ("pasted", "line"),
    [
        ("\ufeff" + SCRIPT, 5),
        (SCRIPT.replace("\n", "\r\n"), 5),
        (SCRIPT.replace("\n", "\r"), 5),
        (f"```python\n{SCRIPT}```", 6),
        (f"\n~~~\n{SCRIPT}~~~\n", 7),
        (f"```py title='a'\n{SCRIPT}", 6),
        (f"\ufeff```python\n{SCRIPT}```\nThat should do it.".replace("\n", "\r\n"), 6),
        ("".join(f"    {row}\n" for row in SCRIPT.splitlines()), 5),
        ("    # Why\n" + "".join(f"    {row}\n" for row in SCRIPT.splitlines()), 6),
        ("#!/usr/bin/env python\n# coding: latin-1\n" + SCRIPT, 7),
    ],
)
def test_a_pasted_script_runs_with_its_lines_unmoved(run, pasted, line):
    record = run(pasted)
    assert (record.stdout, record.error.line) == ("a\nb\n", line)


def test_a_fence_inside_the_script_stays(run):
    assert run.value('```python\n"""\n```\n"""\n```') == "\n```\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_is_read_as_it_was_saved(cli, project, encoding):
    (project.root / "a.py").write_bytes("x = 'é'\r\nx\r\n".encode(encoding))
    assert json.loads(cli("run", "a.py", "--json").stdout)["value"] == "é"


@given(st.lists(st.text("ab =\t#`~", max_size=8), max_size=6), st.sampled_from(["\n", "\r\n"]))
def test_a_fence_changes_nothing_but_the_first_line(lines, ending):
    body = "".join(f"{line}{ending}" for line in ["x = 1", *lines])
    assert request.clean_code(f"````python{ending}{body}````{ending}") == "\n" + request.clean_code(
        body
    )


def test_a_skill_fails_in_its_own_frame(run):
    path = "/skills/half/scripts/half.py"
    skills = {"half": SkillCode("half", path, "async def run(n):\n    return 1 / n")}
    error = run.error("from skills import half\nawait half.run(0)", skills=skills)
    assert error.line == 2
    assert f'File "{path}", line 2, in run' in error.traceback


def test_a_missing_skill_or_server_gets_one_plain_error(run):
    for package in ("skills", "servers"):
        error = run.error(f"exec('from {package} import nope')")
        assert error.type == "ImportError" and "nope" in error.message
        assert error.traceback.count("Traceback") == 1
