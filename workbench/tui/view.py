"""The base classes of views, and of other widgets that use the core."""

import functools
from collections.abc import Callable, Coroutine, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Protocol, TypeVar, cast

from textual.dom import DOMNode
from textual.widget import Widget
from textual.worker import Worker

from workbench.errors import WorkbenchError
from workbench.tui.bridge import Bridge
from workbench.tui.messages import Notice
from workbench.tui.typeahead import wait_for_dialog

if TYPE_CHECKING:
    from workbench.core import Workbench
    from workbench.runs.output.images import Image

P = ParamSpec("P")
C = TypeVar("C", bound="Connected")
Work = Coroutine[Any, Any, object]


class Shell(Protocol):
    """What widgets may use of the app, which imports them and so cannot be imported."""

    bridge: Bridge
    view: "View"
    view_name: str

    async def show_view(self, name: str) -> Any: ...
    async def export(self, text: str, file_name: str, value: Any = None) -> None: ...
    async def show_images(self, images: "Sequence[Image]") -> None: ...
    def load_preferences(self) -> list[str]: ...


def styles(module_file: str) -> str:
    """Read the .tcss file beside a module, for `DEFAULT_CSS = styles(__file__)`."""
    return Path(module_file).with_suffix(".tcss").read_text(encoding="utf-8")


class Connected(DOMNode):
    """A mixin for a widget or a dialog that uses the core."""

    @property
    def shell(self) -> Shell:
        return cast(Shell, self.app)

    @property
    def bridge(self) -> Bridge:
        return self.shell.bridge

    @property
    def bench(self) -> "Workbench":
        return self.bridge.bench

    def attempt(self, work: Callable[[], Work], group: str = "") -> Worker[None]:
        """Run `work` in a worker, where it may await dialogs, and show any `WorkbenchError`.

        Earlier work in the same named group is cancelled.
        """

        async def guarded() -> None:
            try:
                await self.bridge.ready()
                await work()
            except WorkbenchError as error:
                self.show_error(error)

        return self.run_worker(guarded, group=group or "default", exclusive=bool(group))

    def is_working(self, group: str) -> bool:
        """Return whether a worker of that group is running."""
        return any(worker.node is self and worker.group == group for worker in self.workers)

    def show_error(self, error: WorkbenchError) -> None:
        self.app.post_message(Notice(str(error), error=True))


def in_worker(
    group: str = "",
) -> Callable[[Callable[Concatenate[C, P], Work]], Callable[Concatenate[C, P], None]]:
    """Decorate an async method, so that calling it starts it with `Connected.attempt`."""

    def decorate(method: Callable[Concatenate[C, P], Work]) -> Callable[Concatenate[C, P], None]:
        @functools.wraps(method)
        def start(self: C, /, *args: P.args, **kwargs: P.kwargs) -> None:
            self.attempt(lambda: method(self, *args, **kwargs), group)

        return start

    return decorate


def opens_dialog(method: Callable[Concatenate[C, P], Work]) -> Callable[Concatenate[C, P], Work]:
    """Like `in_worker`, for an action: the next key waits until its dialog is open, or it ends."""

    @functools.wraps(method)
    async def start(self: C, /, *args: P.args, **kwargs: P.kwargs) -> None:
        await wait_for_dialog(self.attempt(lambda: method(self, *args, **kwargs)))

    return start


class View(Widget, Connected):
    """One of the app's main screens. It is mounted when first shown, and kept until exit."""

    def enter(self) -> None:
        """Take the focus and refresh. Called each time that the view is shown."""
        self.screen.focus_next()

    async def wait_for_rows(self) -> None:
        """Wait for the rows of a search or a page that is loading. The next key is held back."""

    def back(self) -> bool:
        """Handle an Esc that no widget took. Return False to go back to the Script view."""
        return False
