"""Watches the project for what belongs to no view: trust, notices and servers' questions."""

import asyncio

from textual.message import Message
from textual.widget import Widget
from textual.worker import WorkerCancelled

from workbench.errors import WorkbenchError
from workbench.servers.model import Question, ServerStatus
from workbench.services.config import DEMO_NOTICE, NO_SERVER, TrustNotice
from workbench.text import Json, did_you_mean
from workbench.tui import keys, preferences
from workbench.tui.messages import Notice, Toast
from workbench.tui.shell.trust import ask_for_trust
from workbench.tui.shell.views import declare_all
from workbench.tui.view import Connected, in_worker

_POLL_SECONDS = 2


def _for_the_app(notice: str) -> str:
    if notice == DEMO_NOTICE:
        return f"{NO_SERVER} {keys.key_of('app.tools')} to add yours."
    hint = f"Review it with {keys.key_of('app.trust')}."
    return f"{notice.problem} {hint}" if isinstance(notice, TrustNotice) else notice


class ProjectMonitor(Widget, Connected):
    class SandboxReady(Message):
        """The sandbox has been built, or could not be."""

    def __init__(self, errors: list[str]) -> None:
        super().__init__()
        self._preference_errors = errors
        self._notices: list[str] = []
        self._drafts: set[str] | None = None
        self._stamp = preferences.stamp()
        self._one_form = asyncio.Lock()

    def on_mount(self) -> None:
        self._ui_loop = asyncio.get_running_loop()
        self.bench.servers.answer_questions(self._relay)
        self.bridge.watcher.questions.handler = self._relay  # Those of other processes' servers.
        self._build_sandbox()
        self._first_poll()

    @in_worker()
    async def review_trust(self) -> None:
        if pending := await self.bridge.ask(self.bench.config.pending):
            await ask_for_trust(self, pending)
            await self._poll()
        else:
            self.post_message(Toast("Nothing waits for trust."))

    @in_worker()
    async def rebind(self) -> None:
        from workbench.tui.shell.external_editor import edit_file

        edit_file(self.app, preferences.ensure_file())
        await self._reload_preferences()

    @in_worker()
    async def _build_sandbox(self) -> None:
        try:
            await self.bridge.call(self.bench.runs.build_sandbox())
        finally:
            self.post_message(self.SandboxReady())

    @in_worker()
    async def _first_poll(self) -> None:
        if pending := await self.bridge.ask(self.bench.config.pending):
            await ask_for_trust(self, pending)
        await self._poll()
        await self._check_preferences(self._preference_errors)
        self.set_interval(_POLL_SECONDS, lambda: self.attempt(self._poll, "poll"))

    async def _check_preferences(self, errors: list[str]) -> None:
        if keys.REBOUND:
            await asyncio.to_thread(declare_all)
        path = preferences.preferences_file()
        errors += [
            f'{path}: there is no action "{id}".{did_you_mean(id, keys.ACTIONS)}'
            for id in keys.REBOUND
            if id not in keys.ACTIONS
        ]
        errors += [f"{path}: {clash}" for clash in keys.clashes()]
        self.post_message(Notice("\n".join(errors), error=True, topic="preferences"))

    async def _poll(self) -> None:
        """Reload the project's files, and report what is new."""
        config, servers = self.bench.config, self.bench.servers

        def reload() -> tuple[list[str], list[str]]:
            try:
                config.reload()
                notices = config.notices()
            except WorkbenchError as error:
                notices = [str(error)]
            idle = (state.name for state in servers.states() if state.status is ServerStatus.IDLE)
            return notices, [name for name in idle if not servers.is_listed(name)]  # New or edited.

        notices, unlisted = await self.bridge.ask(reload)
        if notices != self._notices:  # If none is new, this only clears those that were fixed.
            new = [notice for notice in notices if notice not in self._notices]
            self.post_message(Notice("\n".join(map(_for_the_app, new)), topic="project"))
        self._notices = notices
        if unlisted:
            self.attempt(lambda: self.bridge.call(self.bench.tools.ensure_listed(unlisted)))
        if self._stamp != preferences.stamp():
            await self._reload_preferences()
        await self._announce_drafts()

    async def _reload_preferences(self) -> None:
        self._stamp = preferences.stamp()
        await self._check_preferences(self.shell.load_preferences())

    async def _announce_drafts(self) -> None:
        own = await asyncio.to_thread(lambda: self.bench.skills.summaries(bundled=False))
        known, self._drafts = self._drafts, {skill.name for skill in own if skill.status == "draft"}
        new = sorted(self._drafts - known) if known is not None else []
        if new and self.shell.view_name != "skills":
            text = f"To review in {keys.key_of('app.skills')} Skills: {', '.join(new)}."
            self.post_message(Notice(text, topic="skills"))

    async def _relay(self, question: Question) -> Json | None:
        """Ask a server's question from the core's loop. Cancelling the call closes the form."""
        asking = asyncio.run_coroutine_threadsafe(self._ask(question), self._ui_loop)
        return await asyncio.wrap_future(asking)

    async def _ask(self, question: Question) -> Json | None:
        from workbench.tui.shell.question_form import QuestionForm

        async def show_form() -> Json | None:
            form = QuestionForm(question)
            try:
                return await self.app.push_screen_wait(form)
            finally:
                if form.is_active:
                    form.dismiss()

        async with self._one_form:
            try:
                return await self.run_worker(show_form()).wait()
            except WorkerCancelled:
                raise asyncio.CancelledError from None
