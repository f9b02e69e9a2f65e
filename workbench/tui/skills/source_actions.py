"""The Skills view's actions on skills from elsewhere: add, update, revert, and set an alias."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from workbench.catalog.tools.signatures import first_sentence
from workbench.errors import WorkbenchError
from workbench.skills.model.origin import UpdateState
from workbench.skills.model.results import EditResult
from workbench.skills.model.skill import Skill
from workbench.text import plural
from workbench.tui import messages
from workbench.tui.dialogs.basic import Confirm
from workbench.tui.dialogs.picker import Choice, Picker, matching
from workbench.tui.keys import key_of
from workbench.tui.skills.actions import SkillActions
from workbench.tui.skills.card import aliases_in, file_parts
from workbench.tui.skills.dialogs import ReviewChange
from workbench.tui.widgets.styled_text import Part

T = TypeVar("T")


class SourceActions(SkillActions):
    async def add(self, _: Skill | None = None) -> Skill | None:
        """Ask for a source, browse its skills, and add one after showing it, or add them all."""
        sources = self._skills.sources
        if not (source := await self._ask_for_source()):
            return None
        offers = await self._fetching(source, sources.browse(source))
        if not offers:
            raise WorkbenchError(f"{source} offers no skill.")
        choices = []
        for offer in offers:
            about = offer.problem or first_sentence(offer.description)
            choices.append(Choice([offer.path or offer.name], offer.name, about))
        choices += [Choice([], f"All {len(offers):,} skills")] * (len(offers) > 1)
        names = await self._pick(f"Add from {offers[0].source}", choices)
        if names is None:
            return None
        if names:
            [new, *_rest] = await self._fetching(source, sources.read(source, names, None))
            title = f"Add {new.skill.name} as a draft?"
            if not await self._ask(ReviewChange(title, file_parts(new.skill.valid()), "Add")):
                return None
        added = await self._fetching(source, sources.add(source, names, keep_going=not names))
        notes = [f"Skipped {reason}" for reason in added.skipped]
        notes += [note for new in added.skills for note in new.notes]
        message = f"Added {plural(len(added.skills), 'draft')}."
        return self._report(EditResult(added.skills[0].skill, tuple(notes[:5])), message)

    async def update(self, skill: Skill) -> Skill | None:
        sources = self._skills.sources
        [found] = await self._fetching(f"{skill.name}'s source", sources.updates([skill.name]))
        if found.error:
            raise WorkbenchError(f"{skill.name} cannot be updated. {found.error}")
        if found.state is UpdateState.CURRENT:
            return self._report(EditResult(skill), f"{skill.name} is up to date.")
        edited = found.state is UpdateState.EDITED
        warnings = ["It was edited here. This overwrites the edits, and keeps a copy."] * edited
        parts = [Part(f"{line}\n", "yellow") for line in (*warnings, *found.changes.warnings)]
        parts.append(Part(found.changes.diff, language="diff"))
        title = f"Take the new {skill.name} as a draft?"
        if not await self._ask(ReviewChange(title, parts, "Overwrite" if edited else "Take")):
            return None
        await asyncio.to_thread(sources.apply, found, overwrite=edited)
        undo = f" {key_of('skills.revert')} brings back the approved one." * skill.approved
        return self._report(EditResult(skill), f"Updated {skill.name}.{undo}")

    async def revert(self, skill: Skill) -> Skill | None:
        if not (changes := await asyncio.to_thread(self._skills.changes, skill)):
            raise WorkbenchError(f"{skill.name} has no earlier approved version to go back to.")
        kept = Part(
            "A copy of the draft stays in .mcp-workbench/former-skills.\n\n", "bright_black"
        )
        parts = [kept, Part(changes.diff, language="diff")]
        if not await self._ask(ReviewChange(f"Undo these changes to {skill.name}?", parts, "Undo")):
            return None
        result = await asyncio.to_thread(self._skills.revert, skill)
        return self._report(result, f"{skill.name} is the approved version again.")

    async def alias(self, skill: Skill) -> Skill | None:
        findings = await self._fetching("the servers", self._skills.check(skill))
        if not (aliases := aliases_in(findings)):
            raise WorkbenchError(f"No server here matches one that {skill.name} lacks.")
        for name, server in aliases.items():
            detail = f'Scripts and skills that name "{name}" will call "{server}".'
            if await self._ask(Confirm(f"Use {server} for {name}?", detail, yes="Add alias")):
                await self._bridge.ask(self._bridge.bench.config.set_alias, name, server)
                self._report(EditResult(skill), f"Added {name} to [aliases] in the settings.")
        return skill

    async def _ask_for_source(self) -> str | None:
        sources = self._skills.sources
        origins = await asyncio.to_thread(self._skills.origins)
        used = {origin.source for origin in origins.values()}
        known = dict.fromkeys([*sorted(used), *await self._bridge.ask(sources.servers)])
        choices = [Choice(source, source) for source in known]

        def find(typed: str) -> list[Choice[str]]:
            own = [Choice(typed, typed, key="folder or git URL")] if typed.strip() else []
            return [*matching(choices, typed), *own]

        return await self._ask(Picker("Choose a server, or type a folder or a git URL", find))

    async def _fetching(self, what: str, work: Coroutine[Any, Any, T]) -> T:
        self._app.post_message(messages.Notice(f"Reading {what}…", topic="source", lasting=True))
        try:
            return await self._bridge.call(work)
        finally:
            self._app.post_message(messages.Notice("", topic="source"))
