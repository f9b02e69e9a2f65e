"""Sees to what belongs to no view: trust, notices, servers' questions, and warming up."""

import asyncio
from typing import TYPE_CHECKING, cast

from textual.message import Message
from textual.widget import Widget

from workbench.errors import WorkbenchError
from workbench.servers.questions import Question
from workbench.servers.setup import PendingTrust
from workbench.text import Json, did_you_mean, plural
from workbench.tui import keys, preferences
from workbench.tui.messages import Confirmed, Notice
from workbench.tui.shell.views import declare_all
from workbench.tui.view import Connected

if TYPE_CHECKING:
    from workbench.tui.app import WorkbenchApp

_LOOK_SECONDS = 2


class Concierge(Widget, Connected):
    class Warm(Message):
        """The sandbox has been built, or could not be."""

    def __init__(self, complaints: list[str]) -> None:
        super().__init__()
        self._complaints = complaints
        self._told: list[str] = []
        self._servers: list[str] = []
        self._turn = asyncio.Lock()

    def on_mount(self) -> None:
        self._ui_loop = asyncio.get_running_loop()
        self.bench.servers.asker = self._relay
        self.attempt(self._warm_up)
        self.attempt(self._begin)

    def ask_for_trust(self) -> None:
        async def work() -> None:
            if pending := await self.bridge.ask(self.bench.setup.pending):
                await self._ask_for_trust(pending)
                await self._look()
            else:
                self.post_message(Confirmed("Nothing waits for trust."))

        self.attempt(work)

    def rebind(self) -> None:
        from workbench.tui.shell.external_editor import edit_file

        async def work() -> None:
            app = cast("WorkbenchApp", self.app)
            edit_file(app, preferences.ensure_file())
            await self._complain(app.load_preferences())
            app.refresh_bindings()
            app.screen.refresh(layout=True)

        self.attempt(work)

    async def _warm_up(self) -> None:
        try:
            await self.bridge.call(self.bench.sandbox.ready())
        finally:
            self.post_message(self.Warm())

    async def _begin(self) -> None:
        if pending := await self.bridge.ask(self.bench.setup.pending):
            await self._ask_for_trust(pending)
        await self._look()
        await self._complain(self._complaints)
        self.set_interval(_LOOK_SECONDS, lambda: self.attempt(self._look, "look"))

    async def _complain(self, complaints: list[str]) -> None:
        if keys.REBOUND:
            await asyncio.to_thread(declare_all)
        path = preferences.preferences_file()
        complaints += [
            f'{path}: there is no action "{it}".{did_you_mean(it, keys.ACTIONS)}'
            for it in keys.REBOUND
            if it not in keys.ACTIONS
        ]
        complaints += [f"{path}: {it}" for it in keys.clashes()]
        self.post_message(Notice("\n".join(complaints), error=True, topic="preferences"))

    async def _look(self) -> None:
        """Take up the project's files as they are now, and tell what is new."""

        def look() -> tuple[list[str], list[str]]:
            try:
                self.bench.reload()
                notices = self.bench.notices()
            except WorkbenchError as error:
                notices = [str(error)]
            states = self.bench.servers.states()
            return notices, [it.name for it in states if it.status != "untrusted"]

        notices, servers = await self.bridge.ask(look)
        if notices != self._told:  # With none that is new, those that are mended just go.
            fresh = [it for it in notices if it not in self._told]
            here = f"Review it with {keys.key_of('app.trust')}"
            said = "\n".join(fresh).replace("Run `mcp-workbench trust`", here)
            self.post_message(Notice(said, topic="project"))
        if added := [it for it in servers if it not in self._servers]:
            self.attempt(lambda: self.bridge.call(self.bench.directory.complete(added)))
        self._told, self._servers = notices, servers

    async def _ask_for_trust(self, pending: list[PendingTrust]) -> None:
        from workbench.tui.widgets.dialogs import Confirm

        root = self.bench.project.root
        files = ["\n  ".join([str(it.path.relative_to(root)), *it.lines]) for it in pending]
        detail = "\n\n".join(["Your trust allows the following, with your rights.", *files])
        title = f"Trust {plural(len(pending), 'file')} of this project?"
        if await self.app.push_screen_wait(Confirm(title, detail, "Trust", "Not now")):
            await self.bridge.ask(self.bench.setup.trust_pending, pending)
            self.post_message(Notice("", topic="project"))

    async def _relay(self, question: Question) -> Json | None:
        """Called on the core's loop. If the call is cancelled, the form goes too."""
        asking = asyncio.run_coroutine_threadsafe(self._ask(question), self._ui_loop)
        return await asyncio.wrap_future(asking)

    async def _ask(self, question: Question) -> Json | None:
        from workbench.tui.shell.question_form import QuestionForm

        answer: asyncio.Future[Json | None] = self._ui_loop.create_future()
        forms: list[QuestionForm] = []

        def settle(values: Json | None) -> None:
            if not answer.done():
                answer.set_result(values)

        def show() -> None:
            if not answer.done():
                forms.append(QuestionForm(question))
                self.app.push_screen(forms[0], settle)

        def withdraw() -> None:
            if forms and forms[0].is_active:
                forms[0].dismiss()

        async with self._turn:
            self.call_later(show)
            try:
                return await answer
            except asyncio.CancelledError:
                self.call_later(withdraw)
                raise
