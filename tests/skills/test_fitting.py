"""Aliases and declared packages: what makes a colleague's skill work in this project."""

import json

import pytest

from tests.packages.test_packages import build
from tests.skills.samples import all_text, assert_valid, write_skill
from tests.support.bench import received
from tests.support.paths import quirks
from workbench.core import Workbench
from workbench.errors import ConfigError, PermissionDeniedError, WorkbenchError
from workbench.project.options import Options
from workbench.project.settings.loader import parse_settings

ALIAS = '[aliases]\nweb-shop = "mock"\n'
COUNT = """from servers import web_shop
async def run():
    return len(await web_shop.orders(count=2))
"""
CASE = {
    "calls": [{"tool": "web-shop__orders", "arguments": {"count": 2}, "result": [1]}],
    "value": 1,
}
WAYS = [
    "from servers import web_shop\nawait web_shop.orders(count=2)",
    "from servers.web_shop import orders\nawait orders(count=2)",
    "await call_tool('web-shop__orders', {'count': 2})",
    "await call_tool('web_shop.orders', {'count': 2})",
]


async def messages(bench, name):
    return "\n".join(it.message for it in await bench.skills.check(name))


@pytest.mark.parametrize("code", WAYS)
async def test_the_journal_and_the_policy_see_the_real_name(open_bench, project, code):
    denied = await open_bench(ALIAS + '[policy]\ndeny = ["mock__orders"]', agent="a").run(code)
    assert [(it.tool, it.status) for it in denied.calls] == [("mock__orders", "denied")]
    assert received(project) == []
    bench = open_bench(ALIAS + '[policy]\ndeny = ["web*"]', agent="a")
    run = await bench.run(code)
    assert [(it.tool, it.status) for it in run.calls] == [("mock__orders", "ok")]
    assert (await bench.run(open_bench().runs.replay(run.id))).status == "ok"


async def test_resources_masking_and_checks_go_by_the_real_name(open_bench, project):
    bench = open_bench(ALIAS + '[privacy]\nrestore = ["mock__*"]', agent="a")
    assert "[EMAIL_1]" in (await bench.run("'ada@corp' + '.example.net'")).output
    await bench.call("web-shop__echo", {"value": "[EMAIL_1]"})
    assert received(project) == [("echo", {"value": "ada@corp.example.net"})]
    listed = await bench.run("await list_resources('web-shop')")
    assert [it.tool for it in listed.calls] == ["mock__resources/list"]
    [problem] = await bench.check("from servers import web_shop\nawait web_shop.order()")
    assert 'Did you mean "orders"' in problem.message


async def test_an_alias_in_the_projects_file_waits_for_trust(project):
    project.settings_file.write_text("# Ours.\n" + ALIAS)
    async with Workbench(Options(project.root, servers={"mock": quirks(), "b": quirks()})) as bench:
        assert 'no server "web_shop"' in (await bench.run(WAYS[0])).output
        bench.config.set_alias("other", "b")
        assert bench.settings.aliases == {"other": "b"}
        [pending] = bench.config.pending()
        assert pending.lines == ('[aliases] "web-shop" = "mock" (was not set)',)
        bench.config.trust([pending])
        project.settings_file.write_text(project.settings_file.read_text().replace("mock", "b"))
        assert (await bench.run(WAYS[0])).calls[0].tool == "mock__orders"
        assert project.settings_file.read_text().startswith("# Ours.")


async def test_a_servers_own_name_is_never_redirected_and_an_idle_alias_is_named(open_bench):
    bench = open_bench('aliases = {mock = "b", x = "mok"}', {"mock": quirks(), "b": quirks()})
    assert (await bench.call("mock__orders", {"count": 1})).calls[0].tool == "mock__orders"
    shadowed, dangling = bench.notices()
    assert '"mock" is a server' in shadowed and 'Did you mean "mock"' in dangling
    with pytest.raises(WorkbenchError, match="is a server"):
        bench.config.set_alias("mock", "b")
    with pytest.raises(PermissionDeniedError):
        open_bench(agent="a").config.set_alias("x", "mock")


@pytest.mark.parametrize(
    "text", ["aliases = 1", "aliases.a = 1", 'aliases.a = ""', 'aliases."" = "a"']
)
def test_a_bad_alias_is_refused(text):
    with pytest.raises(ConfigError, match="aliases"):
        parse_settings(text, "settings")


def test_check_suggests_the_matching_server_and_its_command_mends_the_skill(cli, project):
    write_skill(project, "count", COUNT, one=CASE)
    (project.root / "servers.json").write_text(json.dumps({"mcpServers": {"mock": quirks()}}))
    words = ["--config", "servers.json"]
    found = json.loads(cli("skills", "check", "--json", *words, status=1).stdout)
    [advice] = [it for it in found if it["alias"]]
    assert advice["alias"] == {"web_shop": "mock"}
    cli(*advice["message"].split("`")[1].split()[1:], *words)
    assert cli("skills", "check", "--json", *words).stdout == "[]\n"
    assert cli("skills", "run", "count", *words).stdout == "2\n"
    cli("skills", "test", *words)
    cli("skills", "alias", "web_shop", "--remove", *words)
    cli("skills", "check", *words, status=1)


async def test_a_server_with_other_tools_is_not_suggested(bench, project):
    write_skill(project, "count", COUNT.replace("orders", "invoices"))
    assert "aliases" not in await messages(bench, "count")


@pytest.mark.parametrize("code", WAYS[:3])
async def test_a_skill_made_through_an_alias_holds_no_local_name(open_bench, project, code):
    bench = open_bench(ALIAS)
    made = (await bench.skills.promote((await bench.run(code)).id, "made", "Lists.")).skill
    await bench.skills.add_test("made", (await bench.run(made.call())).id, "again")
    assert await bench.skills.check("made") == []
    text = all_text(made.path)
    assert "mock__" not in text and len(bench.skills.get("made").tools) == 1
    elsewhere = open_bench()
    assert [it.passed for it in await elsewhere.skills.test("made")] == [True, True]


async def test_drift_is_found_through_an_alias(open_bench, project):
    write_skill(project, "count", COUNT.replace("count=2", "count='two'"))
    assert "no longer fits" in await messages(open_bench(ALIAS), "count")


def declare(project, source, packages):
    path = write_skill(project, "needy", f"{source}\ndef run(): pass\n", none={"value": None})
    text = f"---\ndescription: D.\nmetadata:\n  packages: {packages}\n---\n"
    (path / "SKILL.md").write_text(text)


SCRIPT_BLOCK = '# /// script\n# dependencies = ["%s"]\n# ///'


@pytest.mark.parametrize(
    ("source", "packages", "commands"),
    [
        ("import tabulate", '""', ["tabulate"]),
        ("def f():\n    from yaml.loader import Loader", '""', ["pyyaml"]),
        ("import os, pandas as pd", '""', ["pandas"]),
        ("import tabulate", "tabulate", ["tabulate"]),
        ("", "a>=1,<2, b[c] d == 3", ["'a<2,>=1'", "'b[c]'", "d==3"]),
        ("", "[a, b]", ["a", "b"]),
        ('# /// script\n# dependencies = ["a @ file:///a.whl"]\n# ///', '""', ["a"]),
        (SCRIPT_BLOCK % "a; sys_platform != 'wasi'", '""', []),
        (SCRIPT_BLOCK % "a; python_full_version >= '3.14' and sys_platform == 'wasi'", '""', ["a"]),
        ("try:\n    import a\nexcept ImportError:\n    a = None", '""', []),
        ("import typing\nif typing.TYPE_CHECKING:\n    import a", '""', []),
        ("import annotationlib  # import a\n'import b'", '""', []),
    ],
)
async def test_check_names_each_missing_package_with_its_command(
    bench, project, source, packages, commands
):
    declare(project, source, packages)
    findings = await bench.skills.check("needy")
    assert all(it.is_error for it in findings)
    named = [it.message.split("`")[1] for it in findings]
    assert named == [f"mcp-workbench packages add {it}" for it in commands]


async def test_promotion_declares_packages_and_check_compares_versions(
    bench, project, promote, tmp_path
):
    files = {"tables.py": "N = 1", "nice_tables-1.0.dist-info/RECORD": "tables.py,,\n"}
    bench.packages.add([str(build(tmp_path, "nice_tables", files=files))])
    _, proposal = await promote("import tables\ntables.N")
    assert proposal.skill.manifest.metadata["packages"] == "nice-tables"
    assert_valid(proposal.skill.path)
    assert await bench.skills.check("made") == []
    declare(project, "import tables", "Nice.Tables>=2 $(x)")
    assert "the project has 1.0" in (said := await messages(bench, "needy"))
    assert "not a package's name" in said
    bench.packages.remove(["nice-tables"])
    assert "packages add nice-tables`" in await messages(bench, "made")
