import json
import random

import pytest

from tests.skills.samples import all_text, assert_valid, write_skill
from tests.support.bench import received
from workbench.errors import WorkbenchError
from workbench.project.settings.model import PrivacyMode
from workbench.runs.model.request import RunRequest
from workbench.skills.model.cases import read_case

OPENINGS = [
    "",
    '"""About\nit."""\nfrom __future__ import annotations\n',
    "# opening remark\nimport json, asyncio\nfrom math import *\nout0 = floor(2.5)\n",
    "from __future__ import annotations; import json\n",
]
PIECES = [
    'text = """one\n  two\n\nthree"""  # remark\nout.append(text)',
    "n = 3\nout.append(f'''a\n{n +\n 1}\n b''')",
    "count = 0\ndef bump():\n    global count, fresh\n    count += 1\n"
    "    fresh = 9\nbump()\nout += [count, fresh]",
    "sum = sum([1, 2])\nout.append(sum)",
    "from string import *\nout.append(digits)",
    "from dataclasses import dataclass\n@dataclass\nclass Row:\n    n: int\nprint(Row(1))",
    "size = 4\nclass Box:\n    size = size\nout.append(Box.size)",
    "width = 2\nout.append(eval('[width for _ in range(1)]'))",
    "if True:\n\tfor é in 'ü':\n\t\tout.append(é)  # naïve",
    "type Pair[T] = tuple[T, T]\nout.append(t'a{1}'.strings)",
    "from servers import mock\nout.append(await mock.echo(a=1))",
    "out.append([args['tag'], args.get('page', 7), 'absent' in args])",
    "from sandbox import args, call_tool\nout.append(sorted(args))",
    "import random, uuid, time\nout.append([random.random(), str(uuid.uuid4()), time.time()])",
    "def run():\n    '''Its own\n    run.'''\n    return run.__doc__\nout.append(run())",
    "level = 1\ndef outer():\n    level = 2\n    def inner():\n"
    "        global level\n"
    "        level = 3\n    inner()\n    return level\nout += [outer(), level]",
    "global wide\nwide = 1 + \\\n2\nout.append(wide)",
]
ENDINGS = [
    "out  # closing remark",
    "(\n  out\n)",
    "out;",
    "x = 1; out",
    "print(out)",
    "if out:\n    return out\n'never'",
    "import sys\nprint(out)\nsys.exit(0)\nprint('never')",
    "import asyncio\nasync def main():\n    return out\nasyncio.run(main())",
    "import asyncio\nasync def main():\n    print(out)\n"
    "if __name__ == '__main__':\n    asyncio.run(main())",
]


def script(number):
    """Every piece and ending comes up, each among others drawn at random."""
    chance = random.Random(number)
    pieces = [PIECES[number % len(PIECES)], *chance.sample(PIECES, number // len(PIECES) * 2)]
    body = "\n".join(dict.fromkeys(pieces))
    return f"{chance.choice(OPENINGS)}out = []\n{body}\n{ENDINGS[number % len(ENDINGS)]}"


@pytest.mark.slow
async def test_any_script_promotes_to_a_skill_that_does_the_same_and_keeps_its_comments(
    bench, promote
):
    for number in range(3 * len(PIECES)):
        code = script(number)
        try:
            record, made = await promote(RunRequest(code, {"tag": "t"}), f"s{number}")
        except WorkbenchError as error:
            pytest.fail(f"{error}\n{code}")
        for line in code.split("\n"):
            assert "#" not in line or line[line.index("#") :] in made.skill.source
        case = read_case(made.skill, "first-run")
        assert case.expected == {"value": record.value} | (
            {"prints": record.stdout} if record.stdout else {}
        ), code
        if "random" not in code:
            again = await bench.run(RunRequest(made.skill.call(), case.args))
            assert (again.value, again.stdout) == (record.value, record.stdout), made.skill.source


@pytest.mark.parametrize(
    "code", ["", "# only this", "import json", '"""text"""', "from math import *"]
)
async def test_a_script_with_next_to_nothing_in_it_promotes(bench, promote, code):
    record, made = await promote(code)
    assert (await bench.run(made.skill.call())).value == record.value


async def test_constants_and_args_become_typed_parameters(bench, promote, project):
    code = (
        "LIMIT = 2  # at most\nMAX = 9\nTAGS = ['a']\nstep = 1.5\nTAGS.append('z')\n"
        "[LIMIT, max(MAX, 0), TAGS, step, args['from'], args.get('id', 4), id(0) > 0]"
    )
    constants = ["LIMIT", "MAX", "TAGS", "step"]
    _, made = await promote(RunRequest(code, {"from": "x"}), constants=constants)
    assert made.skill.signature.text == (
        '(*, from_: str = "x", id: int = 4, limit: int = 2, max: int = 9, '
        "tags: list | None = None, step: float = 1.5) -> list"
    )
    called = await bench.run(
        "from skills import made\nawait made.run()\n"
        "[await made.run(), await made.run(limit=1, max=3, tags=[], step=0, from_='y', id=5)]"
    )
    assert called.value == [[2, 9, ["a", "z"], 1.5, "x", 4, True], [1, 3, ["z"], 0, "y", 5, True]]
    assert_valid(project.skills / "made")


async def test_a_direct_call_promotes_with_its_arguments_as_parameters(bench):
    record = await bench.call("mock__API-post-page", {"from": "a", "x-api-version": "1"})
    proposal = await bench.skills.promotion(record.id).propose("post", "Posts.")
    skill = bench.skills.save(proposal)
    called = await bench.run(RunRequest(skill.call(), {"from_": "b"}))
    assert called.value == {"from": "b", "x-api-version": "1"}
    assert skill.tools == ("mock__API-post-page",)


@pytest.mark.parametrize(
    "call",
    [
        "await call_tool('mock__wrapped', raw=True)",
        "await call_tool('mock__wrapped', blocks=True)",
        "(await mock.picture())[1].mime_type",
        "await mock.tree(root={'name': 'a'}), await mock.wipe()",
        "await describe_tool('mock__echo')",
        "try:\n    await mock.fail()\nexcept ToolError as error:\n    print(error.kind, error)",
    ],
)
async def test_every_form_of_result_is_recorded(promote, bench, project, call):
    record, made = await promote(f"from servers import mock\n{call}")
    sent = len(received(project))
    assert read_case(made.skill, "first-run").expected["value"] == record.value
    assert [it.diff for it in await bench.skills.test(made.skill)] == [""]
    assert len(received(project)) == sent


@pytest.mark.parametrize("mode", list(PrivacyMode))
async def test_no_personal_data_reaches_the_skill(bench, promote, project, mode):
    code = (
        "from servers import mock\npeople = await mock.people(count=3)\n"
        "await mock.echo(to=people[1]['email'].upper(), text=f\"Hi {people[1]['name']}\")\n"
        "await mock.echo(to=args['boss'], phone=args['phone'])\npeople"
    )
    await promote(
        RunRequest(
            code, {"boss": "boss@corp.example.net", "phone": "+44 20 7946 0958"}, privacy=mode
        )
    )
    text = all_text(project.skills).lower()
    assert not [it for it in ("user1@", "okonedo", "7946 0958", "boss@corp") if it in text]


async def test_a_placeholder_in_the_code_stays_one_and_is_flagged(bench, promote, project):
    masked = RunRequest("await call_tool('mock__people', {'count': 1})", privacy=PrivacyMode.OUTPUT)
    email = (await bench.run(masked)).value[0]["email"]
    code = f"await call_tool('mock__echo', {{'to': '{email}'}})"
    _, made = await promote(RunRequest(code, privacy=PrivacyMode.OUTPUT))
    assert any(email in it for it in made.notes)
    assert "user0@" not in all_text(project.skills)


async def test_personal_data_in_the_code_is_flagged_and_still_kept_out_of_the_test(
    promote, project
):
    _, made = await promote(
        "from servers import mock\nWHO = 'user2@example.org'\n"
        "[it['id'] for it in await mock.people(count=4) if it['email'] == WHO][0]",
        constants=["WHO"],
    )
    assert any("line 5" in it and "email" in it for it in made.notes)
    folder = project.skills / "made"
    assert "user2@" not in all_text(folder / "tests") + (folder / "SKILL.md").read_text()


async def test_a_secret_from_the_environment_gets_a_fake_value(open_bench, project):
    bench = open_bench("[env]\nSHOP_TOKEN = 'tok9f8e7d6c5b4a3Zq'")
    code = "import os\nawait call_tool('mock__echo', {'auth': os.environ['SHOP_TOKEN']})"
    run = await bench.run(code)
    await bench.skills.save_draft(run.id, "made", "Makes.")
    assert "tok9f8e" not in all_text(project.skills)


async def test_a_huge_recording_is_cut_down_to_rows_that_still_matter(promote):
    _, made = await promote(
        "from servers import mock\nrows = await mock.orders(count=10_000)\n"
        "[it['id'] for it in rows[1:] if it['status'] == 'pending'][:3]"
    )
    assert len(made.skill.files[made.test]) < 64 * 1024
    assert read_case(made.skill, "first-run").expected["value"] == [100_200, 100_400, 100_600]
    assert any("large" in it for it in made.notes)


async def test_a_run_of_many_calls_is_replayed_only_a_few_times(promote, bench, monkeypatch):
    started, start = [], bench._runner.start
    monkeypatch.setattr(
        bench._runner,
        "start",
        lambda *it, **more: started.append(start(*it, **more)) or started[-1],
    )
    _, made = await promote(
        "from servers import mock\nsum([len(await mock.people(count=40)) for _ in range(300)])"
    )
    assert read_case(made.skill, "first-run").expected["value"] == 900
    assert "okonedo" not in made.skill.files[made.test].decode().lower()
    assert sum(len(it.calls) for it in started[1:]) <= 5 * 300


@pytest.mark.parametrize(
    ("code", "compare"),
    [
        ("list({'a', 'b', 'c'})", "any-order"),
        ("for it in {'a', 'b'}:\n    print(it)", "any-order"),
        ("sorted({'a', 'b', 'c'})", "exact"),
        ("','.join({'a', 'b', 'c'})", "shape"),
        ("import time\nt = time.monotonic()\nround(time.monotonic() - t, 1)", "shape"),
        ("import time\nprint(time.perf_counter())\n5", "exact"),
        ("import traceback\ntry: 1 / 0\nexcept Exception: traceback.print_exc()\n2", "exact"),
    ],
)
async def test_the_comparison_is_loosened_only_for_results_that_vary(promote, code, compare):
    _, made = await promote(code)
    assert read_case(made.skill, "first-run").compare == compare


async def test_files_read_and_written_become_part_of_the_test(promote, project):
    project.workspace.mkdir()
    (project.workspace / "in.txt").write_text("abc")
    (project.workspace / "unread.txt").write_text("no")
    _, made = await promote("open('out.txt', 'w').write(open('in.txt').read().upper())")
    case = json.loads(made.skill.files[made.test])
    assert (case["files"], case["writes"]) == ({"in.txt": "abc"}, {"out.txt": "ABC"})


async def test_a_new_version_shows_its_diff_warns_and_keeps_the_old_one(promote, project):
    await promote("N = 1\nN", constants=["N"])
    _, compatible = await promote("N = 1\nM = 0\nN + M", constants=["N", "M"])
    assert (compatible.skill.version, compatible.changes.breaking) == ("1.1.0", ())
    assert compatible.skill.cases == ["first-run", "version-1-1-0"]
    _, breaking = await promote("2")
    assert (breaking.skill.version, breaking.skill.cases) == ("2.0.0", ["version-2-0-0"])
    assert 'The parameter "n" is gone.' in breaking.changes.breaking
    assert "+    return 2" in breaking.changes.diff
    assert "N + M" in all_text(project.private("former-skills"))


async def test_a_name_taken_meanwhile_is_not_overwritten(bench, project):
    proposal = await bench.skills.promotion((await bench.run("1")).id).propose("one", "One.")
    before = all_text(write_skill(project, "one"))
    with pytest.raises(WorkbenchError, match="taken"):
        bench.skills.save(proposal)
    assert all_text(project.skills) == before


@pytest.mark.parametrize(
    ("code", "name", "description", "constants", "message"),
    [
        ("1 / 0", "a", "A.", [], "status error"),
        ("1", "../out", "A.", [], 'Try "out"'),
        ("1", "a", " ", [], "needs a description"),
        ("1", "a", "x" * 1025, [], "Shorten"),
        ("LIMIT = 1", "a", "A.", ["LIMT"], 'Did you mean "LIMIT"'),
        ("import sys\nsys._getframe().f_code.co_name", "a", "A.", [], "does not do what"),
    ],
)
async def test_a_refused_promotion_says_why_and_writes_nothing(
    bench, project, code, name, description, constants, message
):
    record = await bench.run(code)
    with pytest.raises(WorkbenchError, match=message):
        await bench.skills.promotion(record.id).propose(name, description, constants)
    assert not project.skills.exists()


@pytest.mark.parametrize("settings", ["", "[privacy]\nmode = 'strict'"])
async def test_an_agents_draft_is_hidden_from_it_and_replaces_nothing(open_bench, settings):
    bench = open_bench(settings, agent="claude")
    record = await bench.run("await call_tool('mock__people', {'count': 2})")
    skill = (await bench.skills.save_draft(record.id, "mine", "Mine.")).skill
    assert skill.status == "draft"
    assert "no approved skill" in (await bench.run("from skills import mine")).output
    for taken in ("mine", bench.skills.list()[-1].name):
        with pytest.raises(WorkbenchError, match="taken"):
            await bench.skills.save_draft(record.id, taken, "Mine.")


async def test_a_computed_or_unpacked_constant_can_be_a_parameter(bench, promote):
    code = (
        "from datetime import date\nLOW, HIGH = 1, 5\nSPAN = HIGH - LOW if LOW else 0\n"
        "DAY = date(2025, 1, HIGH).isoformat()\n[LOW, HIGH, SPAN, DAY]"
    )
    await promote(code, constants=["HIGH", "SPAN", "DAY"])
    called = await bench.run(
        "from skills import made\n[await made.run(high=7), await made.run(span=2, day='x')]"
    )
    assert called.value == [[1, 7, 6, "2025-01-07"], [1, 5, 2, "x"]]


async def test_a_version_that_drops_a_returned_key_breaks_its_importers(promote, project):
    await promote("{'total': 1, 'rows': []}")
    write_skill(project, "caller", "from skills import made")
    _, made = await promote("{'rows': [], 'total': 2, 'more': 3}")
    assert (made.skill.version, made.changes.breaking) == ("1.1.0", ())
    _, made = await promote("{'rows': [], 'sum': 2, 'more': 3}")
    assert made.changes.breaking == ('run() no longer returns the key "total".',)
    assert made.skill.version == "2.0.0" and '"caller" imports it' in made.notes[-1]


async def test_a_placeholder_is_no_default_and_is_reported_in_code(promote, bench):
    _, made = await promote(RunRequest("[args['to'], '[NAME_2]']", {"to": "[EMAIL_1]"}))
    assert made.skill.signature.text == "(*, to: str) -> list"
    [finding] = await bench.skills.check(made.skill)
    assert finding.message.startswith("line 3: [NAME_2] works only")
