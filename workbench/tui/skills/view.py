"""The Skills view: list, test, approve and edit skills."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.widgets import Input

from workbench.runs.model.events import Finished
from workbench.runs.model.record import RunStats
from workbench.skills.model.origin import Origin
from workbench.skills.model.skill import Skill, SkillStatus
from workbench.text import plural
from workbench.tui import messages
from workbench.tui.keys import action, key_of
from workbench.tui.skills.actions import SkillActions
from workbench.tui.skills.card import Card, SkillChecks
from workbench.tui.skills.detail import PAGES, SkillDetail
from workbench.tui.skills.source_actions import SourceActions
from workbench.tui.text import one_line
from workbench.tui.view import View, in_worker, opens_dialog, styles
from workbench.tui.widgets.rows import Rows

_WATCH_SECONDS = 0.4
_PAUSE = 0.1  # Seconds, so that a skill which the cursor only passes is not tested.
_ORDER = [SkillStatus.DRAFT, SkillStatus.INVALID, SkillStatus.ACTIVE, SkillStatus.DEPRECATED]
_ACTIONS: dict[str, Callable[[SourceActions, Skill], Awaitable[Skill | None]]] = {
    "approve": SkillActions.approve,
    "run": SkillActions.run,
    "edit": SkillActions.edit,
    "rename": SkillActions.rename,
    "deprecate": SkillActions.deprecate,
    "delete": SkillActions.delete,
    "install": SkillActions.install,
    "add_test": SkillActions.add_test,
    "drop_test": SkillActions.drop_test,
    "describe": SkillActions.describe,
    "open": SkillActions.open,
    "open_with": partial(SkillActions.open, ask=True),
    "accept": SkillActions.accept,
    "update": SourceActions.update,
    "revert": SourceActions.revert,
    "alias": SourceActions.alias,
}


def _bind(name: str, keys: str, label: str, help: str) -> BindingType:
    return action(f"skills.{name}", keys, label, help, show=True, does=f"perform('{name}')")


def _page(at: int) -> BindingType:
    key, help = str(at + 1), f"Show a skill's page: {PAGES[at]}"
    return action(f"skills.page{key}", key, PAGES[at], help, does=f"page({at})")


class SkillsView(View):
    DEFAULT_CSS = styles(__file__)
    SCOPED_CSS = False
    BINDINGS = [
        _bind("approve", "a", "Approve", "Review and approve this skill"),
        _bind("run", "r", "Run", "Run this skill with arguments"),
        _bind("open", "o", "Open", "Open this skill's code in Script, on a test's recording"),
        _bind("edit", "e", "Edit", "Edit this skill's script"),
        action("skills.test", "t", "Test", "Run this skill's tests", show=True),
        action("skills.check", "c", "Check", "Check this skill against the servers", show=True),
        action("skills.search", "slash", "Search", "Search the skills", show=True),
        action("skills.add", "plus", "Add", "Add skills from a server, a folder or git", show=True),
        _bind("accept", "u", "Accept", "Accept what this skill's failing tests now give"),
        _bind("update", "U", "Update", "Update this skill from its source"),
        _bind("revert", "R", "Revert", "Bring back this skill's approved version"),
        _bind("alias", "equals_sign", "Alias", "Use a matching server for one that it lacks"),
        _bind("rename", "n", "Rename", "Rename this skill"),
        _bind("deprecate", "d", "Deprecate", "Deprecate this skill, or restore it"),
        _bind("delete", "D,delete", "Delete", "Delete this skill"),
        _bind("install", "i", "Install", "Install this skill where agents look"),
        _bind("open_with", "O", "Open with", "Open this skill's code on a test that you choose"),
        _bind("add_test", "T", "Keep a run", "Keep a run as a test of this skill"),
        _bind("drop_test", "x", "Remove a test", "Remove a test of this skill"),
        _bind("describe", "m", "SKILL.md", "Edit this skill's SKILL.md"),
        *map(_page, range(len(PAGES))),
        ("up", "move(-1)"),
        ("down", "move(1)"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.list: Rows[Card] = Rows(Card.line)
        self.detail = SkillDetail()
        self._search = Input(placeholder="Part of a name or description", compact=True)
        self._sidebar = Vertical(self._search, self.list, id="shelf", classes="pane")
        self._skills: Sequence[Skill] | None = None
        self._stats: dict[str, RunStats] = {}
        self._by_agents: dict[str, RunStats] = {}
        self._origins: Mapping[str, Origin] = {}
        self._checks: dict[str, SkillChecks] = {}
        self._wanted: str | None = None  # To point at, once it is listed.
        self._reading = asyncio.Lock()

    def compose(self) -> ComposeResult:
        yield from (self._sidebar, self.detail)

    def on_mount(self) -> None:
        self._actions = SourceActions(self.app, self.bridge)
        self.bridge.subscribe(self)
        self.set_interval(_WATCH_SECONDS, self._watch)

    def enter(self) -> None:
        self.post_message(messages.Notice("", topic="skills"))  # Its title counts the drafts.
        if self.has_class("zoomed"):
            self.detail.take_focus()
        else:
            self.screen.set_focus(self.list)
        self.attempt(lambda: self._read(stats=True))

    def back(self) -> bool:
        if not (self.has_class("zoomed") or self._search.display or self.detail.has_focus_within):
            return False
        if not self.has_class("zoomed"):
            self._search.value, self._search.display = "", False
        self.remove_class("zoomed")
        self.screen.set_focus(self.list)
        return True

    def show_skill(self, name: str) -> None:
        self._wanted, self._search.value = name, ""
        self.attempt(lambda: self._read(stats=True))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        card = self.list.current
        if action == "move":
            return self.screen.focused is self._search
        if card and parameters == ("approve",):
            return not (card.skill.approved or card.skill.problem)
        if card and parameters == ("update",):
            return card.origin is not None
        if card and parameters == ("revert",):
            return not card.skill.approved and not (card.checks and not card.checks.changes)
        if card and parameters == ("alias",):
            return card.checks is None or bool(card.checks.errors)
        return card is not None or action not in ("perform", "test", "check")

    @opens_dialog
    async def action_perform(self, name: str) -> None:
        card = self.list.current
        if card and (skill := await _ACTIONS[name](self._actions, card.skill)):
            self._wanted = skill.name
        if name == "alias":
            self._checks.clear()
        await self._read()

    @opens_dialog
    async def action_add(self) -> None:
        if skill := await self._actions.add():
            self.show_skill(skill.name)

    def action_move(self, by: int) -> None:
        self.list.action_move(by)

    def action_page(self, page: int) -> None:
        self.detail.action_page(page)

    def action_test(self) -> None:
        self._check_again(self.list.current, "Tests", connect=False)

    def action_check(self) -> None:
        self._check_again(self.list.current, "Drift", connect=True)

    def action_search(self) -> None:
        self.remove_class("zoomed")
        self._search.display = True
        self.screen.set_focus(self._search)

    def on_input_changed(self) -> None:
        self._redraw()
        self._check_pending()

    def on_input_submitted(self) -> None:
        self.screen.set_focus(self.list)

    def on_rows_moved(self) -> None:
        self._redraw()
        self._check_pending()

    def on_keys_rebound(self) -> None:
        self._redraw()

    def on_rows_chosen(self) -> None:
        self.add_class("zoomed")
        self.detail.take_focus()

    def on_run_events(self, message: messages.RunEvents) -> None:
        if self.display and any(isinstance(event, Finished) for event in message.events):
            self.attempt(lambda: self._read(stats=True), "stats")

    def _watch(self) -> None:
        if self.display and not self._reading.locked():
            self.attempt(self._read)

    async def _read(self, *, stats: bool = False) -> None:
        async with self._reading:
            skills = await asyncio.to_thread(self.bench.skills.list)
            if stats:
                self._stats = await asyncio.to_thread(self.bench.skills.stats)
                self._by_agents = await asyncio.to_thread(self.bench.skills.stats, agents_only=True)
            changed, self._skills = skills != self._skills, skills
            if changed:
                self._checks.clear()  # A skill's tests also run the skills that it imports.
                self._origins = await asyncio.to_thread(self.bench.skills.origins)
            if changed or stats or self._wanted:
                self._redraw()
                self._check_pending()

    def _redraw(self) -> None:
        skills, words = self._skills or [], self._search.value.casefold().split()
        ordered = sorted(skills, key=lambda skill: (skill.bundled, _ORDER.index(skill.status)))
        cards = [self._card(skill) for skill in ordered if _matches(skill, words)]
        names = [card.skill.name for card in cards]
        name = self.list.current and self.list.current.skill.name
        if self._wanted in names:
            name, self._wanted = self._wanted, None
        hint = f"Run a script, then {key_of('script.promote')}."
        self.list.empty = "Nothing matches." if words else hint
        self.list.show(cards, names.index(name) if name in names else None)
        drafts = sum(skill.status is SkillStatus.DRAFT for skill in skills)
        review = f" · {plural(drafts, 'draft')} to review" if drafts else ""
        self._sidebar.border_title = one_line(plural(len(skills), "skill") + review)
        self.detail.show(self.list.current)
        self.refresh_bindings()

    def _card(self, skill: Skill) -> Card:
        stats, checks = self._stats.get(name := skill.name), self._checks.get(name)
        return Card(skill, stats, checks, self._by_agents.get(name), self._origins.get(name))

    @in_worker("check")
    async def _check_pending(self) -> None:
        """Test and check the selected skill, then the project's own. No server is started."""
        await asyncio.sleep(_PAUSE)
        own = [card.skill for card in self.list.items if not card.skill.bundled]
        for skill in [self.list.current.skill, *own] if self.list.current else ():
            if skill.name not in self._checks and self.display:
                await self._check(skill, connect=False)

    @in_worker("again")
    async def _check_again(self, card: Card | None, page: str, *, connect: bool) -> None:
        self.workers.cancel_group(self, "check")
        if card:
            self._checks.pop(card.skill.name, None)
            self.detail.page = PAGES.index(page)
            self._redraw()
            await self._check(card.skill, connect=connect)
            self._check_pending()

    async def _check(self, skill: Skill, *, connect: bool) -> None:
        listed = self._skills
        results = await self.bridge.call(self.bench.skills.test(skill))
        findings = await self.bridge.call(self.bench.skills.check(skill, connect=connect))
        changes = await asyncio.to_thread(self.bench.skills.changes, skill)
        if listed == self._skills:
            self._checks[skill.name] = SkillChecks(results, findings, changes, connect)
            self._redraw()


def _matches(skill: Skill, words: list[str]) -> bool:
    text = f"{skill.name} {skill.description} {skill.status}".casefold()
    return all(word in text for word in words)
