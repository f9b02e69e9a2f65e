import json
import sys

import pytest

from tests.skills.samples import write_skill
from tests.support.paths import MOCK_SERVER
from workbench.skills import drift, promotion
from workbench.skills.rig import Rig

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
BEFORE = {"q": TEXT, "size": WHOLE, "sort": {"enum": ["up", "down"]}, "unused": TEXT}
SCRIPTS = {
    "plain": "from servers import shop\nawait shop.find(q='a', size=2, sort='up')",
    "spread": "from servers import shop\nawait shop.find(**dict(q='a', size=2, sort='up'))",
    "by-id": "import json\nawait call_tool('shop__find', {'q': 'a', 'size': 2, 'sort': 'up'})",
}


def without(name):
    return {key: it for key, it in BEFORE.items() if key != name}


CHANGES = [
    ({"name": "search"}, "shop__find is gone"),
    ({"properties": without("size")}, 'no parameter "size"'),
    ({"properties": BEFORE | {"size": TEXT}}, "was integer and is now string"),
    ({"required": ["q", "unused"]}, 'now requires the parameter "unused"'),
    ({"properties": BEFORE | {"sort": {"enum": ["asc", "down"]}}}, "no longer fits"),
    ({"properties": BEFORE | {"new": TEXT, "size": {"type": ["number", "null"]}}}, None),
    ({"properties": without("unused") | {"sort": {"enum": ["up"]}}, "required": ["size"]}, None),
]


async def test_a_change_that_breaks_a_skill_names_its_line_and_a_harmless_one_is_silent(
    project, open_bench
):
    def shop(name="find", properties=BEFORE, required=("q",)):
        schema = {"type": "object", "properties": properties, "required": required}
        listed = project.root / "shop.json"
        listed.write_text(json.dumps({"tools": [{"name": name, "inputSchema": schema}]}))
        server = {"command": sys.executable, "args": [str(MOCK_SERVER), "catalog", str(listed)]}
        bench = open_bench(servers={"shop": server})
        return bench, Rig(bench.parts, bench.runner)

    bench, rig = shop()
    for name, code in SCRIPTS.items():
        made = promotion.Promotion(rig, (await bench.run(code)).id)
        assert await drift.check(rig, promotion.save(rig, await made.propose(name, "Finds."))) == []
    for change, said in CHANGES:
        bench, rig = shop(**change)
        for name in SCRIPTS:
            found = await drift.check(rig, bench.skills.get(name))
            assert [(it.severity, it.line) for it in found] == [("error", 5)] * bool(said), found
            assert not said or said in found[0].message


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("from skills import b", "line 1: Skills import each other in a cycle: a -> b -> a"),
        ("\nfrom skills import nowhere", 'line 2: There is no skill "nowhere"'),
        ("def run(:", "line 1: SyntaxError"),
        ("from servers import gone\ndef run():\n    return gone.it()", 'no server "gone"'),
    ],
)
async def test_what_else_keeps_a_skill_from_running_is_an_error(project, rig, source, said):
    write_skill(project, "a", source)
    write_skill(project, "b", "from skills import a")
    [error] = [it for it in await drift.check(rig, rig.library.get("a")) if it.severity == "error"]
    assert said in error.message
