"""Formats a skill for search: the document that is ranked, and the entry that is shown."""

from collections.abc import Callable

from workbench.catalog.search.index import Document
from workbench.catalog.tools.annotations import docstring
from workbench.catalog.tools.signatures import first_sentence
from workbench.catalog.tools.tool import Detail, Entry
from workbench.skills.model.skill import Skill, module_of
from workbench.skills.model.summary import SkillSummary
from workbench.text import well_formed
from workbench.tokens.counting import count

_SERVER = "skills"
_LONGEST_BODY = 12_000


def document_of(skill: SkillSummary) -> Document:
    details = " ".join([*skill.parameters, *skill.tools]).replace("?", "")
    return Document(f"{_SERVER}__{skill.name}", _SERVER, skill.name, skill.description, details)


def entry_of(skill: SkillSummary, detail: Detail, load: Callable[[str], Skill]) -> Entry:
    """Format a skill. Only the full detail needs its files, which `load` reads by its name."""
    text = _full_text(load(skill.name)) if detail is Detail.FULL else _text(skill, detail)
    text = well_formed(text)
    return Entry(f"{_SERVER}__{skill.name}", _SERVER, skill.name, text, count(text), detail)


def _text(skill: SkillSummary, detail: Detail) -> str:
    module = f"{_SERVER}.{module_of(skill.name)}"
    path = module if skill.has_script else f"/skills/{skill.name}/SKILL.md"
    if detail is Detail.NAME:
        return path
    call = f".run({', '.join(skill.parameters)})" if skill.signature else ""
    return f"{path}{call}  # Skill {skill.name}: {first_sentence(skill.description)}"


def _full_text(skill: Skill) -> str:
    path, run = _text(skill.summary, Detail.NAME), skill.signature
    body = skill.instructions
    if len(body) > _LONGEST_BODY:
        body = f"{body[:_LONGEST_BODY]}\n... The rest is in /skills/{skill.name}/SKILL.md."
    about = body if skill.description in body else f"{skill.description}\n\n{body}".strip()
    if run is None:
        return f"# {path}\n{docstring(about)}"
    wait, kind = ("await ", "async def") if run.is_async else ("", "def")
    return (
        f"# from skills import {skill.module}; {wait}{skill.module}.run(...)\n"
        f"{kind} run{run.text}:\n    {docstring(about)}"
    )
