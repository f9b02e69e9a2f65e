"""The dialog that turns a run into a skill, with a preview of all that it will write."""

import asyncio
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from rich.text import Text
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Button, Input, Label, Static

from workbench.errors import WorkbenchError
from workbench.skills.model.manifest import is_name, name_like
from workbench.skills.model.results import Candidate, Proposal
from workbench.skills.model.skill import MANIFEST
from workbench.tui import messages
from workbench.tui.dialogs.basic import Confirm, Dialog
from workbench.tui.keys import action, key_of
from workbench.tui.text import one_line, plain
from workbench.tui.view import in_worker, styles
from workbench.tui.widgets.rows import Rows
from workbench.tui.widgets.styled_text import Part
from workbench.tui.widgets.tab_strip import tab_strip
from workbench.tui.widgets.text_pane import TextPane

if TYPE_CHECKING:
    from workbench.services.skills import Promotion

_PAUSE = 0.2  # Seconds after a key, before the preview is made again.
_FILLER = frozenset({"a", "an", "the", "of", "in", "to", "into", "among", "and", "for", "by"})


class PromoteDialog(Dialog[None]):
    DEFAULT_CSS = styles(__file__)
    AUTO_FOCUS = "#name"
    BINDINGS = [
        action("promote.save", "ctrl+s", "Save", "Save the promoted skill", priority=True),
        action("promote.turn", "ctrl+n", "Next page", "Next page of the preview", priority=True),
        ("space", "tick"),
        Binding("enter", "describe", priority=True),
    ]

    def __init__(self, run_id: str, file_name: str = "") -> None:
        """`file_name` is the script's, if it has one."""
        keys = f"{key_of('promote.save')} save · {key_of('promote.turn')} next page"
        super().__init__(f"Promote run {run_id} to a skill", f"{keys} · Tab move · Space tick")
        self._run_id, self._file_name = run_id, file_name
        self._promotion: Promotion | None = None
        self._proposal: Proposal | None = None
        self._ticked: set[str] = set()
        self._page = 0
        self._has_read = asyncio.Event()
        self._skill_name = Input(placeholder="such-as-this", compact=True, id="name")
        self._about = Input(
            placeholder="What it does, and when to use it", compact=True, id="about"
        )
        self._candidates: Rows[Candidate] = Rows(self._candidate_line, id="offers", classes="quiet")
        self._candidates.empty = "Reading the script…"
        self._status = Static(id="status")
        self._preview = TextPane("The preview comes here.", id="preview", classes="pane")

    def content(self) -> Iterable[Widget]:
        yield Horizontal(Label("Name"), self._skill_name, classes="field")
        yield Horizontal(Label("Description"), self._about, classes="field")
        yield Horizontal(Label("Parameters"), self._candidates, classes="field")
        yield self._preview
        yield Horizontal(self._status, Button("Save", compact=True), id="foot")

    @in_worker()
    async def on_mount(self) -> None:
        promotion = await asyncio.to_thread(self.bench.skills.promotion, self._run_id)
        candidates = (await self.bridge.call(promotion.survey())).candidates
        self._candidates.empty = "None: the script has no constants, and reads no args."
        self._candidates.show(
            sorted(candidates, key=lambda offer: (offer.is_constant, not offer.likely))
        )
        self._candidates.styles.height = max(min(len(candidates), self.size.height // 6), 1)
        self._candidates.can_focus = bool(candidates)
        self._promotion = promotion
        name, about = _suggestion(promotion.record.code)
        stem = name_like(self._file_name.removesuffix(".py"))
        for field, text in ((self._skill_name, name or stem), (self._about, about)):
            if not field.value:
                field.value = plain(text).plain
                field.select_all()
        self.on_input_changed()
        self._has_read.set()

    def on_input_changed(self) -> None:
        async def preview() -> None:
            self._status.update(plain("Running its test…", "dim"))
            await asyncio.sleep(_PAUSE)
            name, about = self._skill_name.value, self._about.value.strip()
            await self._propose(name or "unnamed", about or "…")

        if self._promotion and not self.is_working("save"):
            self.attempt(preview, "preview")

    def on_input_submitted(self) -> None:
        self.action_save()

    def on_button_pressed(self) -> None:
        self.action_save()

    def on_rows_chosen(self) -> None:
        self.action_tick()

    def show_error(self, error: WorkbenchError) -> None:
        summary, _, details = str(error).partition("\n")
        self._status.update(plain(summary[:400], "red"))
        if details or not self._promotion:
            self._candidates.empty = ""
            self._preview.show(Part(details or summary, language="diff"))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "describe" or self.focused is self._skill_name

    def action_describe(self) -> None:
        self.set_focus(self._about)

    def action_tick(self) -> None:
        candidate = self._candidates.current
        if self.focused is self._candidates and candidate and candidate.is_constant:
            self._ticked ^= {candidate.origin}
            self._candidates.redraw()
            self.on_input_changed()

    def action_turn(self, page: int | None = None) -> None:
        if self._proposal:
            pages = _pages(self._proposal)
            self._page = (self._page + 1 if page is None else page) % len(pages)
            width = self._preview.outer_size.width
            self._preview.border_title = tab_strip(list(pages), self._page, "screen.turn", width)
            self._preview.show(*list(pages.values())[self._page])

    def action_save(self) -> None:
        async def save() -> None:
            await self._has_read.wait()
            self.workers.cancel_group(self, "preview")
            if not is_name(self._skill_name.value.strip()):  # The proposal says what is wrong.
                self.set_focus(self._skill_name)
            elif not self._about.value.strip():
                self.set_focus(self._about)
            proposal = await self._propose(self._skill_name.value.strip(), self._about.value)
            if old := proposal.replaces:
                title = f"Replace {old.name} {old.version} with version {proposal.skill.version}?"
                detail = "\n".join(
                    [*proposal.changes.warnings, "A copy of the old version is kept."]
                )
                if not await self.app.push_screen_wait(Confirm(title, detail, yes="Replace")):
                    return
            skill = await asyncio.to_thread(self.bench.skills.save, proposal)
            self.app.post_message(messages.Toast(f"Saved {skill.name}. Its test passes."))
            self.app.post_message(messages.ShowSkill(skill.name))
            self.dismiss(None)

        if not self.is_working("save"):
            self.attempt(save, "save")

    async def _propose(self, name: str, about: str) -> Proposal:
        assert self._promotion is not None
        pending = self._promotion.propose(name.strip(), about, set(self._ticked))
        proposal = await self.bridge.call(pending)
        status = plain("Its test passes.", "green")
        if old := proposal.replaces:
            status += plain(f" It replaces {old.name} {old.version}.", "yellow")
        self._status.update(status)
        self._proposal = proposal
        self.action_turn(self._page)
        return proposal

    def _candidate_line(self, candidate: Candidate, width: int) -> Text:
        on = candidate.origin in self._ticked or not candidate.is_constant
        line = plain(" [x] " if on else " [ ] ", "green" if on and candidate.is_constant else "dim")
        default = f" = {candidate.default}" if candidate.default else ""
        line += one_line(candidate.label + default, width=40)
        return line + plain(f"  → {candidate.name}" if on else "", "cyan")


def _pages(proposal: Proposal) -> dict[str, list[Part]]:
    skill = proposal.skill
    notes = [
        Part(f"! {note}\n", "yellow") for note in (*proposal.changes.warnings, *proposal.notes)
    ]
    pages = {
        "Code": [*notes, Part("\n" * bool(notes)), Part(skill.source or "", language="python")],
        MANIFEST: [Part(skill.files[MANIFEST].decode())],
        "Test": [Part(skill.files[proposal.test].decode(), language="json")],
    }
    diff = proposal.changes.diff
    return pages | ({"Changes": [Part(diff, language="diff")]} if diff else {})


def _suggestion(code: str) -> tuple[str, str]:
    """Suggest a name and a description, from the script's opening comment or docstring."""
    match = re.match(r'\s*(?:#(?!!)|""")\s*([^\n"]{1,300})', code)
    about = match[1].strip() if match else ""
    words = [
        word for word in name_like(about).split("-") if not (word in _FILLER or word.isdigit())
    ]
    return "-".join(words[:3]), about
