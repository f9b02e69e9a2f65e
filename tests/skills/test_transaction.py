"""A rename is made whole or not at all, wherever it is cut short."""

import itertools
import subprocess
import sys

import pytest

from tests.skills.samples import write_skill
from workbench.skills.store import approvals
from workbench.skills.store.library import Library

pytestmark = pytest.mark.slow

CALLER = "from skills import double\n\nasync def run():\n    return await double.run(number=5)\n"
# Renames in a process that dies, or meets a full disk, at its Nth change to the file system.
RENAME = """
import errno, itertools, os, sys
from workbench.errors import StorageError
from workbench.project.folders import Project
from workbench.skills.store.rename import rename
from workbench.skills.store.library import Library

library, steps = Library(Project.find()), itertools.count(1)

def hear(event, details):
    if event in ("os.rename", "os.remove") and next(steps) == int(sys.argv[2]):
        if sys.argv[1] == "crash":
            os._exit(3)
        raise OSError(errno.ENOSPC, "No space left on device", details[0])

skill = library.get("double")
sys.addaudithook(hear)
try:
    rename(library, skill, "twice")
except StorageError:
    sys.exit(4)
"""


@pytest.fixture
def library(project):
    folder = write_skill(project, "double", own={"script": CALLER + "await run()", "value": 10})
    (folder / ".notes").write_text("hidden")
    write_skill(project, "caller", CALLER)
    library = Library(project)
    for skill in library.own():
        approvals.approve(library, skill)
    return library


def state(library):
    return {it.name: (it.status, dict(it.files)) for it in library.own()}


def rename(trouble, step):
    done = subprocess.run(
        [sys.executable, "-c", RENAME, trouble, str(step)], capture_output=True, timeout=120
    )
    assert not done.stderr
    return done.returncode


@pytest.mark.parametrize("trouble", ["crash", "error"])
def test_a_rename_that_is_cut_short_changes_nothing(library, project, trouble):
    before = state(library)
    for step in itertools.count(1):
        status = rename(trouble, step)
        if state(library) != before:
            break
        assert status == {"crash": 3, "error": 4}[trouble]
    assert step > 8
    assert [(it.name, it.status) for it in library.own()] == [
        ("caller", "active"),
        ("twice", "active"),
    ]
    assert "import twice as double" in library.get("caller").source
    assert [it.name for it in (project.skills / "twice/scripts").glob("*.py")] == ["twice.py"]
    assert (project.skills / "twice/.notes").read_text() == "hidden"


def test_an_edit_made_after_a_crash_is_kept(library, project):
    manifest, steps = project.skills / "double/SKILL.md", itertools.count(1)
    while "name: twice" not in manifest.read_text():
        library.own()
        assert rename("crash", next(steps)) == 3
    manifest.write_text("---\nname: double\ndescription: Mended by hand.\n---\n")
    assert library.get("double").description == "Mended by hand."
