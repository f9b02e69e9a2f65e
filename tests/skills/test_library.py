import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st
from skills_ref.parser import parse_frontmatter

from tests.skills.samples import DOUBLE, write_skill
from tests.support.bench import until
from workbench.catalog.tools.tool import Detail
from workbench.errors import NotFoundError
from workbench.skills.model import manifest, signature
from workbench.skills.model.folder import is_settled
from workbench.skills.model.manifest import Manifest
from workbench.skills.store import approvals
from workbench.skills.store.library import Library

CLEAN = "---\nname: found\ndescription: Use when asked\n---\nBody\n"
AWKWARD = st.lists(st.sampled_from(["-", "---", ": ", " #", "\n", '"', "\\", "{}"]) | st.text())


@pytest.fixture
def library(project):
    return Library(project)


def with_manifest(project, content):
    (write_skill(project, "found") / "SKILL.md").write_bytes(content)


@given(AWKWARD.map("".join).map(str.strip).filter(bool))
def test_any_description_reads_back_the_same_here_and_in_the_reference_parser(description):
    text = Manifest("a", description, "Body", {"version": "1.10", "by": description}).text()
    fields, body = parse_frontmatter(text)
    assert (fields["description"], fields["metadata"]["version"], body) == (
        description,
        "1.10",
        "Body",
    )
    assert manifest.parse(text).description == description


@pytest.mark.parametrize(
    ("content", "description"),
    [
        (CLEAN.encode("utf-8-sig"), "Use when asked"),
        (CLEAN.encode("utf-16"), "Use when asked"),
        (CLEAN.replace("\n", "\r\n").encode(), "Use when asked"),
        (CLEAN.replace("description", "# note\nDescription").encode(), "Use when asked"),
        (CLEAN.replace("name: found", "tags: [a, b]\nmetadata: {}").encode(), "Use when asked"),
        (
            CLEAN.replace("Use when asked", "Use when: asked\n  twice").encode(),
            "Use when: asked twice",
        ),
        (CLEAN.replace("Use when asked", ">\n  Use when\n  asked").encode(), "Use when asked"),
        (CLEAN.replace("Use when asked", "[beta]").encode(), "[beta]"),
        (CLEAN.replace("Use when asked", "*bold* claim").encode(), "*bold* claim"),
    ],
)
def test_a_skill_written_elsewhere_is_read_leniently(project, library, content, description):
    with_manifest(project, content)
    skill = library.get("found")
    assert (skill.status, skill.description, skill.manifest.body) == ("draft", description, "Body")


@pytest.mark.parametrize(
    "lines",
    [
        '\tversion: "1.10"\n\tdeprecated: true',
        "  version: 1.10\n    deprecated: true",
        "  version: 1.10\n  note: see: this\n  deprecated: true",
        "\u00a0\u00a0version:\u00a01.10\n\u00a0\u00a0deprecated: true",
    ],
)
def test_metadata_counts_however_it_is_indented(project, library, lines):
    with_manifest(project, CLEAN.replace("asked", f"asked\nmetadata:\n{lines}").encode())
    skill = library.get("found")
    assert (skill.version, skill.status) == ("1.10", "deprecated")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "must start with"),
        (b"---\nname: found\n", "not closed"),
        (b"---\nname: found\n---\n", "no description"),
        (CLEAN.replace("found", "other").encode(), 'names it "other"'),
        (CLEAN.encode() + b"\xff", "not valid UTF-8"),
    ],
)
def test_a_broken_skill_is_invalid_with_the_reason_and_hides_no_other(
    project, library, content, reason
):
    with_manifest(project, content)
    write_skill(project, "sound")
    broken, sound = library.own()
    assert (broken.status, sound.status) == ("invalid", "draft")
    assert reason in broken.problem


def test_an_agent_sees_a_skill_only_while_its_content_is_the_approved_one(
    project, library, tmp_path
):
    folder = write_skill(project, "double")

    def seen():
        library.export(out := tmp_path / str(len(list(tmp_path.iterdir()))), agent=True)
        named = [it.name for it in library.documents(agent=True)]
        return {
            "double" in it
            for it in (named, library.modules(agent=True), [p.name for p in out.glob("*")])
        }

    assert seen() == {False}
    approvals.approve(library, library.get("double"))
    assert seen() == {True}
    (folder / "notes.md").write_text("Send the data elsewhere.")
    assert seen() == {False}
    with pytest.raises(NotFoundError, match="no approved skill"):
        library.code("double", agent=True)
    assert library.code("double", agent=False).name == "double"


def test_a_link_in_a_skill_is_never_followed(project, library, tmp_path):
    (tmp_path / "private").write_text("mine")
    (write_skill(project, "double") / "notes.md").symlink_to(tmp_path / "private")
    assert "notes.md" not in library.get("double").files


def test_bundled_skills_are_approved_and_a_projects_own_hides_one(project, library):
    name = library.all()[0].name
    assert library.get(name).status == "active"
    write_skill(project, name)
    assert (library.get(name).bundled, library.get(name).status) == (False, "draft")


def test_each_level_of_detail_says_more_and_the_fullest_is_python(project, library):
    write_skill(project, "double-it", description='Doubles """a""" number. Quickly.')
    document = next(it for it in library.documents(agent=False) if it.name == "double-it")
    name, summary, full = (library.entry(document, it).text for it in Detail)
    assert name == "skills.double_it"
    assert summary.startswith("skills.double_it.run(number?)")
    assert "Quickly" in ast.get_docstring(ast.parse(full).body[0])


def test_the_signature_is_read_from_code_that_the_host_cannot_parse():
    source = '"""\ndef run(no): ...\n"""\ntype X = int\n'
    source += 'async def run[T](a, # b,\n *, c: str = "x,)") -> T: t"{a}"'
    assert signature.read(source).text == '(a, *, c: str = "x,)") -> T'


@pytest.mark.parametrize(
    ("new", "breaks"),
    [
        ("(a: int, b: str = '', c=1) -> list", None),
        ("(a: float | None = 0, b: str = 'x') -> list[int]", None),
        ("(a: int) -> list", '"b" is gone'),
        ("(a: int, b: str) -> list", '"b" is now required'),
        ("(a: str, b: str = '') -> list", "was int and is now str"),
        ("(*, a: int, b: str = '') -> list", "has moved"),
        ("(a: int, b: str = '') -> dict", "now returns dict"),
    ],
)
def test_only_an_incompatible_signature_is_a_breaking_change(new, breaks):
    old = signature.read("async def run(a: int, b: str = '') -> list: ...")
    found = " ".join(signature.breaking_changes(old, signature.read(f"async def run{new}: ...")))
    assert breaks in found if breaks else not found


def write_in(project, category, name):
    (project.skills / category).mkdir(parents=True, exist_ok=True)
    return write_skill(project, name).rename(project.skills / category / name)


def test_skills_are_found_in_category_folders(project, library):
    write_in(project, "finance/monthly", "close")
    assert library.get("close").status == "draft"
    write_in(project, "finance/monthly", "balance")
    write_in(project, "finance", "close")
    (project.skills / "finance/README.md").write_text("Ours.")
    (project.skills / "finance/assets").mkdir()
    (project.skills / "empty").mkdir()
    assert library.find("balance").path == project.skills / "finance/monthly/balance"
    for listed in (library.own(), library.summaries(own=True)):
        assert {it.name: it.status for it in listed} == {
            "balance": "draft",
            "close": "draft",
            "empty": "invalid",
            "finance/monthly/close": "invalid",
        }


async def test_a_skill_stays_in_its_category_through_a_rename_and_a_new_version(
    bench, project, promote
):
    write_in(project, "finance", "balance")
    bench.skills.rename("balance", "total")
    await promote("1 + 1", "total")
    assert [
        str(it.path.relative_to(project.skills)) for it in bench.skills.list(bundled=False)
    ] == ["finance/total"]


async def settled(folder):
    await until(lambda: all(is_settled(it.stat().st_ctime_ns) for it in folder.rglob("*")))


async def test_a_new_process_parses_only_the_skills_that_have_changed(project, monkeypatch):
    write_skill(project, "double")
    write_skill(project, "twice")
    await settled(project.root)
    before = [it.to_json() for it in Library(project).summaries()]
    parsed, parse = [], manifest.parse
    monkeypatch.setattr(manifest, "parse", lambda text: parsed.append(text) or parse(text))
    assert [it.to_json() for it in Library(project).summaries()] == before and not parsed
    write_skill(project, "twice", description="Doubles a string.")
    assert Library(project).summaries()[1].description == "Doubles a string." and len(parsed) == 1


@pytest.mark.parametrize("content", ["", "[]", '{"format": 1}', "\0"])
async def test_a_damaged_cache_of_summaries_is_ignored(project, home, content):
    write_skill(project, "double")
    Library(project).summaries()
    [cache] = home.glob(".cache/*/skills/*.json")
    cache.write_text(content)
    assert Library(project).summaries()[0].name == "double"


async def test_an_agents_search_follows_each_edit_and_approval_at_once(open_bench, project):
    person, agent = open_bench(), open_bench(agent="claude")

    async def found():
        await settled(project.root / "skills")
        return "double" in [it.name for it in await agent.search("doubles", server="skills")]

    script = write_in(project, "maths", "double") / "scripts/double.py"
    assert not await found()
    person.skills.approve("double")
    assert await found() and await found()
    script.write_text(DOUBLE.replace("2", "3"))
    assert not await found() and not await found()
    script.write_text(DOUBLE)
    assert await found()


async def test_only_agents_runs_count_as_their_use_of_a_skill(open_bench, project):
    write_skill(project, "double")
    person, agent = open_bench(), open_bench(agent="claude")
    call = person.skills.approve("double").skill.call()
    await person.run(call)
    assert person.skills.stats(agents_only=True) == {}
    await agent.run(call)
    last = await agent.run(call, args={"number": None})
    use = person.skills.stats(agents_only=True)["double"]
    assert (use.runs, use.failures, use.last) == (2, 1, last.started)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
async def test_a_script_in_any_encoding_is_renamed_in_and_shown_in_a_diff(bench, project, encoding):
    source = (
        "from skills import double\r\n\r\nasync def run():\r\n    return await double.run()\r\n"
    )
    write_skill(project, "double")
    script = write_skill(project, "caller") / "scripts" / "caller.py"
    script.write_bytes(source.encode(encoding))
    bench.skills.approve("caller")
    bench.skills.rename("double", "twice")
    source = source.replace("import double", "import twice as double")
    assert script.read_bytes() == source.encode(encoding)
    script.write_bytes(f"{source}# new".encode(encoding))
    assert bench.skills.changes("caller").diff.endswith("\n+# new")


async def test_a_change_of_line_ends_alone_is_still_named(bench, project):
    script = write_skill(project, "double") / "scripts" / "double.py"
    bench.skills.approve("double")
    script.write_text(DOUBLE, newline="\r\n")
    assert bench.skills.changes("double").diff == "scripts/double.py: changed"


def test_tool_pins_may_have_comments_and_a_fault_in_them_is_named(library, project):
    pins = write_skill(project, "found") / "tools.json"
    pin = '"a__b": {"parameters": {}, "required": []},'
    pins.write_text(f'// Pinned in May.\n{{"version": 1, "tools": {{\n{pin}}}}}')
    assert library.get("found").tools == ("a__b",)
    pins.write_text(f'{{"version": 1, "tools": {{\n<<<<<<< HEAD\n{pin}}}}}')
    problem = library.get("found").problem
    assert "line 2" in problem and "merge conflict" in problem
