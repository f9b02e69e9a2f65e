"""The dialog that adds a server from a typed or pasted command, URL or JSON, and connects to it."""

from dataclasses import dataclass, replace
from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Input, Label, Static

from workbench.errors import CallError, WorkbenchError
from workbench.servers.model import ServerStatus
from workbench.services.server_config import NewServer, StoredServer
from workbench.tui.dialogs.basic import ACCEPT, Choose, Confirm, Dialog, buttons
from workbench.tui.dialogs.picker import Choice, Picker, matching
from workbench.tui.keys import key_of
from workbench.tui.text import plain
from workbench.tui.view import in_worker, styles
from workbench.tui.widgets.checkbox import Checkbox
from workbench.tui.widgets.code_area import CodeArea

_EXAMPLES = "uvx mcp-server-git\nhttps://mcp.example.com/mcp\n" + '{"mcpServers": {...}}'
_LOG_LINES = 10
_REFERENCE, _PRIVATE, _AS_TYPED = "Use the variable", "Keep in my own list", "Write it as typed"


@dataclass(frozen=True)
class Added:
    server: NewServer
    undo: StoredServer


class AddServer(Dialog[Added]):
    """Adds a server and connects to it. If that fails, it stays open for a correction."""

    DEFAULT_CSS = styles(__file__)
    AUTO_FOCUS = "TextArea"
    BINDINGS = [ACCEPT, ("up", "app.focus_previous"), ("down", "app.focus_next")]

    def __init__(self) -> None:
        super().__init__("Add a server", f"Tab move · {key_of('dialog.accept')} add and connect")
        self._source = CodeArea(language=None)
        self._source.show_line_numbers, self._source.soft_wrap = False, True
        self._source.placeholder = _EXAMPLES
        self._name_line = Input(compact=True)
        self._pairs = Input(placeholder="NAME=VALUE ...", compact=True)
        self._pairs_label = Label("Variables")
        self._user = Checkbox("For all my projects, in my own list", compact=True)
        self._outcome = Static()
        self._added: Added | None = None

    def content(self) -> ComposeResult:
        yield Static("Type or paste a command, a URL, or the JSON from its README.")
        yield self._source
        yield Horizontal(Label("Name"), self._name_line, classes="field")
        yield Horizontal(self._pairs_label, self._pairs, classes="field")
        yield self._user
        yield VerticalScroll(self._outcome, id="outcome", can_focus=False)
        yield buttons("Add")

    def on_text_area_changed(self) -> None:
        self._preview()

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        self._preview()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.action_accept()

    def on_button_pressed(self) -> None:
        self.action_accept()

    def action_accept(self) -> None:
        if not self.is_working("add"):
            self._problem.display = False
            self.attempt(self._add, "add")

    def action_cancel(self) -> None:
        self.dismiss(self._added)

    @in_worker("preview")
    async def _preview(self) -> None:
        self._problem.display = False
        try:
            found = self.bench.server_config.read_snippet(self._source.code)
            name = self._chosen(list(found)) or next(iter(found))
            self._name_line.placeholder = plain(name).plain
            self._pairs_label.update("Headers" if "url" in found[name] else "Variables")
            text = f"It {(await self._plan(name, user=self._user.value)).description()}"
        except WorkbenchError as error:
            text = str(error) if self._source.code.strip() else ""
        if not self.is_working("add"):
            self._outcome.update(plain(text[:2000], "dim"))

    def _chosen(self, names: list[str]) -> str | None:
        typed = self._name_line.value.strip()
        return typed if typed in names else names[0] if len(names) == 1 else None

    async def _plan(self, key: str, *, user: bool) -> NewServer:
        service = self.bench.server_config
        entry = service.read_snippet(self._source.code)[key]
        pairs, remote = service.split_words(self._pairs.value), "url" in entry
        return await self.bridge.ask(
            service.plan,
            self._name_line.value.strip() or key,
            entry,
            user=user,
            env=() if remote else pairs,
            headers=pairs if remote else (),
        )

    async def _add(self) -> None:
        service, ask = self.bench.server_config, self.app.push_screen_wait
        names = list(service.read_snippet(self._source.code))
        choices = partial(matching, [Choice(name, name) for name in names])
        if not (key := self._chosen(names) or await ask(Picker("Which server?", choices))):
            return
        if not (plan := await self._settle_secrets(key)):
            return
        earlier = self._added
        again = earlier and (earlier.server.name, earlier.server.path) == (plan.name, plan.path)
        if plan.existing and not (earlier and earlier.server.name == plan.name):
            detail = f"{plan.existing} has a server of that name already."
            if not await ask(Confirm(f"Replace {plan.name}?", detail, "Replace")):
                return
        elif plan.existing and not again:  # It moves to the other file, which may have one too.
            plan = replace(plan, existing=None)
        undo = await self.bridge.ask(service.add, plan, overwrite=bool(again or plan.existing))
        self._added = Added(plan, earlier.undo if earlier and again else undo)
        if earlier and not again:
            await self.bridge.ask(service.restore, earlier.undo)
        await self._connect(plan.name)

    async def _settle_secrets(self, key: str) -> NewServer | None:
        plan = await self._plan(key, user=self._user.value)
        if not plan.secrets:
            return plan
        dialog = Choose(
            "That holds a secret", plan.secret_warning(), _PRIVATE, _REFERENCE, _AS_TYPED
        )
        if (choice := await self.app.push_screen_wait(dialog)) == _PRIVATE:
            self._user.value = True
            return await self._plan(key, user=True)
        return {_REFERENCE: plan.without_secrets(), _AS_TYPED: plan}.get(choice or "")

    async def _connect(self, name: str) -> None:
        servers = self.bench.servers
        self._outcome.update(plain(f"Connecting to {name}…", "cyan"))
        try:
            await self.bridge.call(servers.restart(name))
        except CallError as error:
            if (await self.bridge.ask(servers.state, name)).status is not ServerStatus.NEEDS_LOGIN:
                log = (await self.bridge.ask(servers.last_output, name))[-_LOG_LINES:]
                advice = f"Correct it and add it again, or keep it with {key_of('dialog.cancel')}."
                self._outcome.update(
                    plain(f"{error}\n", "red")
                    + plain(advice, "yellow")
                    + plain("\n".join(["", *log]), "dim")
                )
                return
        self.dismiss(self._added)
