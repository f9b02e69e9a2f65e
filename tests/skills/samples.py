"""Skills written by hand, as a person or a clone would leave them."""

import json

from skills_ref import validate

DOUBLE = "async def run(*, number: int = 2) -> int:\n    return number * 2\n"


def write_skill(project, name, source=DOUBLE, description="Doubles a number.", **cases):
    folder = project.skills / name
    (folder / "scripts").mkdir(parents=True, exist_ok=True)
    (folder / "SKILL.md").write_text(
        f"---\nname: {name}\ndescription: {description}\n---\nUse it.\n"
    )
    (folder / "scripts" / f"{name.replace('-', '_')}.py").write_text(source)
    for case, content in cases.items():
        (folder / "tests").mkdir(exist_ok=True)
        (folder / "tests" / f"{case}.json").write_text(json.dumps(content))
    return folder


def assert_valid(folder):
    assert validate(folder) == []


def all_text(folder):
    return "".join(it.read_text() for it in sorted(folder.rglob("*")) if it.is_file())
