"""A guest that keeps its variables from one entry to the next."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from workbench.errors import WorkbenchError
from workbench.privacy.redactor import Redactor
from workbench.project.settings.model import PrivacyMode
from workbench.runs.active.handle import Mask, RunHandle
from workbench.runs.active.recorder import RunRecorder
from workbench.runs.active.state import RunState
from workbench.runs.masking.origins import Origins
from workbench.runs.model.debug import Variable
from workbench.runs.model.events import Listener
from workbench.runs.model.record import Outcome, RunKind
from workbench.runs.model.request import RunRequest
from workbench.runs.runner import Runner
from workbench.runs.script.instances import Instances
from workbench.sandbox.instance import Instance, WorkerExited

_LOST = "The sandbox had to be stopped, so its variables are gone."
_LISTING_SECONDS = 20  # A value's own `__repr__` may never return.
_LISTING_MB = 4


@dataclass
class Repl:
    """Runs entries in one guest, each as a run. Use it on the core's event loop.

    Cancelling an entry interrupts it, and kills the guest only if it goes on.
    """

    _runner: Runner
    _instances: Instances
    _redactor: Redactor
    _prepare: Callable[[], Awaitable[None]]
    _as_caller: Callable[[RunRequest], RunRequest]
    _mask: Mask

    def __post_init__(self) -> None:
        self._instance: Instance | None = None
        self._origins = Origins()
        self._entries = 0
        self._masked = False  # Whether an entry of this guest was masked for the caller.
        self._in_use = asyncio.Lock()

    @property
    def next_file(self) -> str:
        """The name that the next entry's code will have in tracebacks and breakpoints."""
        return f"<entry {self._entries + 1}>"

    @property
    def is_fresh(self) -> bool:
        """Whether it holds no variables: before the first entry, and after a reset or a kill."""
        return self._instance is None

    def enter(self, request: RunRequest, listener: Listener | None = None) -> RunHandle:
        """Run one entry. Wait for it before starting another."""
        work = functools.partial(self._work, self.next_file)
        run = self._runner.launch(self._as_caller(request), listener, work, RunKind.PROMPT)
        self._entries += 1
        return RunHandle(run, self._mask)

    async def start(self, request: RunRequest, listener: Listener | None = None) -> RunHandle:
        """Like `enter`, but first take up any change to the settings and the policy."""
        await self._prepare()
        return self.enter(request, listener)

    async def variables(self) -> tuple[Variable, ...]:
        """List the variables. With privacy on they have no text: a part cannot be masked."""
        # Shielded, because a caller that stops waiting should not cost the variables.
        variables = await asyncio.shield(self._list_variables())
        hidden = self._masked or self._redactor.mode(agent=False) is not PrivacyMode.OFF
        return tuple(
            replace(variable, text="" if hidden else self._redactor.redact(variable.text))
            for variable in variables
        )

    def reset(self) -> None:
        """Forget the variables and release the guest. Call it when done with the REPL, too."""
        if self._instance:
            self._instances.release(self._instance)
            self._instance, self._origins, self._masked = None, Origins(), False

    async def _work(self, filename: str, run: RunState, recorder: RunRecorder) -> Outcome:
        async with self._in_use:
            if self._instance:
                run.mark_inexact("the run had the variables of earlier cells or entries")
            else:
                self._instance = await self._instances.acquire(run, real_workspace=True)
            if (instance := self._instance) is None:
                return run.aborted.result()
            run.codec.origins.merge(self._origins)  # Its variables hold what earlier entries read.
            self._origins = run.codec.origins
            self._masked |= run.initial_record.privacy is not PrivacyMode.OFF
            outcome = await self._runner.execute(run, recorder, instance, filename)
            if instance.config is None:
                run.note(_LOST)
                self.reset()
            return outcome

    async def _list_variables(self) -> list[Variable]:
        async with self._in_use:
            if (instance := self._instance) is None:
                return []
            instance.start(
                {"op": "list_variables"}, cpu_seconds=_LISTING_SECONDS, message_mb=_LISTING_MB
            )
            try:
                reply, _ = await asyncio.wait_for(instance.receive(), _LISTING_SECONDS)
                if reply["op"] != "result" or instance.busy:
                    raise ValueError(f"it sent {reply['op']} in place of its variables")
                return [Variable.from_json(variable) for variable in reply["variables"]]
            except (TimeoutError, WorkerExited, LookupError, TypeError, ValueError) as error:
                instance.kill()
                self.reset()
                raise WorkbenchError(f"A variable could not be shown. {_LOST}") from error
