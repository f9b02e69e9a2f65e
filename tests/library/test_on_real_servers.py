"""The skills for the filesystem, git, memory and time servers, on those servers."""

from tests.library.samples import git, write
from tests.support.paths import quirks


async def test_a_server_is_never_chosen_by_guess(use, open_bench):
    bench = open_bench("", {"one": quirks(), "two": quirks("--untyped")})
    assert await use(bench, "find-server", tool="untyped") == "two"
    await use(bench, "find-server", tool="echo", fails="one, two all offer echo")
    await use(bench, "find-server", tool="paginate", fails="No server offers")


async def test_replacing_changes_only_what_was_asked(use, on_samples, shop):
    bench = on_samples("filesystem")
    edited = {"dos.txt": b"\xef\xbb\xbfa.b\r\naxb\r\n", "data.json": b'{"k":  "a.b"}'}
    spared = {"old.txt": b"a.b caf\xe9", "blob.bin": b"a.b\0", "src/node_modules/m.js": b"a.b"}
    spared["tpl.txt"] = b"a.b [EMAIL_1]"
    write(shop, edited | spared)

    found = await use(bench, "fs-grep", pattern="a.b", exclude=["tpl.*"])
    assert [it["file"] for it in found["matches"]] == ["data.json", "dos.txt", "old.txt"]
    assert found["skipped"] == ["blob.bin"]
    edit = {"pattern": "a.b", "replacement": r"\1$&"}
    previewed = await use(bench, "fs-replace", **edit)
    assert (previewed["files"], (shop / "dos.txt").read_bytes()) == (2, edited["dos.txt"])
    got = await use(bench, "fs-replace", **edit, apply=True)
    assert (got["written"], got["skipped"]) == (2, ["blob.bin", "old.txt", "tpl.txt"])
    wanted = spared | {name: it.replace(b"a.b", rb"\1$&") for name, it in edited.items()}
    assert {name: (shop / name).read_bytes() for name in wanted} == wanted


async def test_links_are_read_as_github_reads_them(use, on_samples, shop):
    bench = on_samples("filesystem")
    page = [
        "\ufeff# What's `new`?",
        "## Twice",
        "## Twice",
        "Underlined\r\n---",
        "[a](#whats-new) [b](#twice-1) [c](#underlined) "
        "[d](my%20file(1).txt) [e](<my file(1).txt>)",
        '[f](/sub/ "Title") [g](https://example.com/x) [h](../outside.md) `[i](code.md)`',
        "````\r\n```\r\n[j](fenced.md)\r\n````",
        "![k](gone.png) [l](#twice-2)",
        "[m]: gone.md",
        "[^note]: text",
    ]
    write(shop / "site", {"a.md": "\r\n".join(page), "my file(1).txt": "", "sub/b.txt": ""})
    got = await use(bench, "fs-broken-links", path="site")
    broken = [(it["line"], it["link"]) for it in got["broken"]]
    assert broken == [(12, "gone.png"), (12, "#twice-2"), (13, "gone.md")]
    assert got["checked"] == 9


async def test_a_diff_summary_agrees_with_git(use, on_samples, shop):
    bench = on_samples("git")
    files = {"a b/ü.txt": "++ b/x\n@@ -1 +1 @@\nend", "logo.bin": b"\0\1", "empty": ""}
    write(shop, files | {"README.md": None, 'say "hi".txt': "hi\n"})
    git(shop, "add", "--all")
    got = await use(bench, "git-diff-summary", target="v1.0.0")
    counted = {}
    fields = iter(git(shop, "diff", "--numstat", "-z", "v1.0.0").split("\0")[:-1])
    for field in fields:
        added, removed, name = field.split("\t")
        name = name or [next(fields), next(fields)][1]
        counted[name] = [int(it.replace("-", "0")) for it in (added, removed)]
    assert {it["file"]: [it["added"], it["removed"]] for it in got["files"]} == counted
    statuses = {it["file"]: it["status"] for it in got["files"]}
    assert [statuses[it] for it in ("README.md", "empty", "src/cart.py")] == [
        "deleted",
        "added",
        "renamed",
    ]


async def test_history_is_read_through_renames_merges_and_deletions(use, on_samples, shop):
    bench = on_samples("git")
    git(shop, "checkout", "-b", "side")
    write(shop, {"src/cart.py": "TAX = 7\n", "schema.sql": None})
    git(shop, "commit", "-am", "chore: simplify\n\nBREAKING CHANGE: no schema", day=8)
    git(shop, "checkout", "-")
    git(shop, "merge", "--no-ff", "--no-edit", "side", day=9)

    hot = await use(bench, "git-hotspots")
    commits = {it["file"]: it["commits"] for it in hot["files"]}
    assert commits == {"src/cart.py": 5, "README.md": 1, "docs/setup.md": 1}
    notes = await use(bench, "git-release-notes", since="HEAD~1")
    assert (notes["commits"], notes["bump"]) == (1, "major")
    assert (await use(bench, "git-release-notes", since="HEAD"))["bump"] is None
    await use(bench, "git-release-notes", since="v1.0.0", max_commits=3, fails="raise max_commits")
    assert not (await use(bench, "git-commits", max_commits=8))["complete"]
    assert (await use(bench, "git-commits", since="2030-01-01"))["rows"] == []


async def test_remembering_twice_adds_nothing_and_loses_nothing(use, on_samples):
    bench = on_samples("memory")
    entities = [{"name": "checkout", "facts": ["written in  go", "New"]}, {"name": "Tax"}]
    entities.append({"name": "tax", "facts": "Rounds down"})
    told = {"entities": entities, "relations": [["CHECKOUT", "calls", "tax"]] * 2}
    wrong = told | {"relations": [["Tax", "calls", "Nobody"]]}
    await use(bench, "memory-remember", **wrong, fails="nothing was written")
    assert await use(bench, "memory-remember", **told) == {
        "entities": 1,
        "facts": 2,
        "relations": 1,
    }
    assert not any((await use(bench, "memory-remember", **told)).values())

    got = await use(bench, "memory-recall", name="tax", depth=2, max_facts=2)
    assert [(it["name"], it["hops"], it["facts"]) for it in got["entities"]] == [
        ("Tax", 0, ["Rounds down"]),
        ("Checkout", 1, ["Owned by the web team", "New"]),
        ("Payments API", 2, ["Times out after 5 s"]),
    ]
    await use(bench, "memory-recall", name="ch", fails="Did you mean: Checkout, Search?")


async def test_meeting_slots_cross_midnight_and_share_the_burden(use, on_samples):
    bench = on_samples("time")  # None of these zones has daylight saving.

    async def best(*zones, **more):
        return (await use(bench, "time-meeting-slots", zones=zones, **more))["slots"][0]

    assert await best("Asia/Tokyo", "Pacific/Honolulu") == {
        "start": {"Asia/Tokyo": "09:00", "Pacific/Honolulu": "14:00 (-1 day)"}
    }
    night = await best("UTC", "Asia/Kathmandu", hours={"UTC": "22:00-06:00"})
    assert night == {"start": {"UTC": "03:15", "Asia/Kathmandu": "09:00"}}
    apart = await best("UTC", "Asia/Tokyo")
    assert apart["minutes_outside"] == {"UTC": 60, "Asia/Tokyo": 60}
    await use(bench, "time-meeting-slots", zones=["UTC"], hours="9-5", fails="Write hours like")


async def test_globs_mean_what_they_do_in_a_shell(use, on_samples, shop):
    bench = on_samples("filesystem")
    write(shop / "g", dict.fromkeys(["a.py", "src/b.py", "src/x/c.py", "src/x/d.ts"], "hit"))
    for terms, stems in [
        ({"glob": "src/**/*.py"}, "bc"),
        ({"glob": "**/x/*.{py,ts}"}, "cd"),
        ({"glob": "./src/b.py"}, "b"),
        ({"exclude": ["*.py"]}, "d"),
        ({"exclude": ["src/x/"]}, "ab"),
    ]:
        got = await use(bench, "fs-grep", pattern="hit", path="g", **terms)
        assert "".join(it["file"][-4] for it in got["matches"]) == stems, terms


async def test_only_links_that_a_reader_sees_are_called_broken(use, on_samples, shop):
    bench = on_samples("filesystem")
    page = [
        "# _Hello_ <b>my_world</b> `<x>`",
        "[a](#hello-my_world-x) [b](build/b.md) <!-- [c](c.md) -->",
        "<!--\n[d](d.md)\n-->",
        "    handlers[0](event)",
        "- item\n\n    [e](e.md)",
        '<img alt="f" src="f.png">',
    ]
    write(shop / "site", {"a.md": "\n\n".join(page), "build/b.md": ""})
    got = await use(bench, "fs-broken-links", path="site", exclude=["build"])
    assert [it["link"] for it in got["broken"]] == ["e.md", "f.png"]


async def test_notes_hold_a_branch_begun_before_the_tag_and_merged_after(use, on_samples, shop):
    bench = on_samples("git")

    def commit(message, day):
        git(shop, "commit", "--allow-empty", "-m", message, day=day)

    git(shop, "checkout", "-b", "side", "HEAD~2")
    commit("feat: early", 8)
    commit("feat!: later", 10)
    git(shop, "checkout", "-")
    commit("fix: released", 9)
    commit("Release", 11)
    git(shop, "tag", "v2")
    commit("fix: after", 12)
    git(shop, "merge", "--no-ff", "--no-edit", "side", day=13)
    notes = await use(bench, "git-release-notes", since="v2")
    listed = git(shop, "log", "--no-merges", "--format=%H", "v2..").split()
    assert (notes["commits"], notes["bump"]) == (len(listed), "major")
    assert all(it[:7] in notes["notes"] for it in listed)
    await use(bench, "git-release-notes", since="v2", max_commits=4, fails="raise max_commits")
    assert not (await use(bench, "git-hotspots", max_commits=2))["complete"]


async def test_a_date_counts_from_its_midnight(on_samples):
    code = "from skills import git_commits\nawait git_commits.run(since='2025-03-06')"
    record = await on_samples("git").run(code)
    assert record.calls[0].arguments["start_timestamp"] == "2025-03-06 00:00:00"
    assert record.value["count"] == 2
