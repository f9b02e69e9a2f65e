"""`bench.dispatcher`: carries out an agent's calls of the gateway's tools."""

import asyncio
import gc
import logging
from dataclasses import dataclass

from workbench.errors import (
    OutputWithheldError,
    PermissionDeniedError,
    StorageError,
    WorkbenchError,
)
from workbench.frozen import replace
from workbench.privacy.redactor import HINT_TOKENS, Redactor
from workbench.project.watched_file import checking_once
from workbench.runs.model.events import Waiting
from workbench.runs.model.record import RunStatus
from workbench.runs.model.request import RunRequest
from workbench.runs.output import gateway_tools
from workbench.runs.output.text import compose
from workbench.runs.output.waiting_call import argument_fields, as_text, context_fields
from workbench.services.caller import Caller
from workbench.services.config import ConfigService
from workbench.services.dispatch.arguments import as_object, no_such_tool, validated
from workbench.services.dispatch.call_replies import CallReplies
from workbench.services.dispatch.direct_tools import DirectTools
from workbench.services.dispatch.quirks import Quirk, adapted, quirks_of
from workbench.services.dispatch.reply import Reply, run_reply, text_block
from workbench.services.dispatch.search import ToolSearch
from workbench.services.runs import RunHandle, RunService
from workbench.services.skills import SkillService
from workbench.services.tools import ToolService
from workbench.system import return_free_memory
from workbench.text import Json, visible
from workbench.threads import in_thread
from workbench.tokens import counting
from workbench.tokens.budget import shorten_text

_QUESTION_TOKENS = 600
_OWN = {tool["name"] for tool in gateway_tools.TOOLS}

_log = logging.getLogger(__name__)


@dataclass
class Dispatcher:
    """Serves the gateway and the Python API, on the core's loop.

    Every reply is masked and within the output budget. A failure is a reply, not an exception.
    """

    _caller: Caller
    _config: ConfigService
    _tools: ToolService
    _runs: RunService
    _skills: SkillService
    _search: ToolSearch
    _redactor: Redactor
    _replies: CallReplies
    direct: DirectTools
    answer_within: float | None = None  # Seconds. With it, `wait_for_run` is offered.

    def definitions(self) -> list[Json]:
        """Return the gateway's own tools, then the direct ones. The caller must not change them."""
        waiting = [gateway_tools.WAIT_FOR_RUN] if self.answer_within else []
        own = gateway_tools.with_packages(self._runs.native_packages())
        return [*own, *waiting, *self.direct.definitions()]

    def instructions(self) -> str:
        """Return the text that tells a model how to use the tools, and the servers."""
        self._config.reload()
        return self._search.instructions.for_gateway(self.direct.servers())

    async def start(
        self, name: str, arguments: Json | str, options: RunRequest
    ) -> Reply | RunHandle:
        """Return a tool's reply, or the run that it started. `options` apply to that run."""
        try:
            if name not in _OWN:
                return await self._start_direct(name, arguments, options)
            given = validated(name, arguments)
            _log.debug("Dispatching %s", name)
            if name == "search_tools":
                found = await self._search.search(
                    **given, may_save=not options.dry_run, agent=options.agent
                )
                return Reply.of(self._with_hint(found))
            if name == "save_skill":
                return self.text_reply(await self._save_skill(**given, dry_run=options.dry_run))
            if name == "call_tool":
                return await self._start_call(
                    given["name"], given.get("arguments", {}), given.get("timeout"), options
                )
            resumed = given.pop("resume", None)
            request = replace(options, **given)
            if not resumed:
                await self._runs.refuse_if_resent(request)
            with checking_once():
                return await self._runs.start(
                    self._runs.resume(resumed, request) if resumed else request,
                    journal_later=not self.answer_within,  # That may name the run at any moment.
                )
        except WorkbenchError as error:
            return self.text_reply(str(error), is_error=True)

    async def finish(
        self, run: RunHandle, name: str, client: str | None = None, *, early: bool = False
    ) -> Reply:
        """Wait for the run that the tool `name` started, and return its reply.

        `client` is the name that the agent's MCP client gives itself. Cancelling cancels the run.
        With `early`, a direct tool may answer a moment before its run's record is finished.
        """
        try:
            if name not in _OWN:
                quirks = quirks_of([run.agent, client])
                # That quirk's reply may name the run, which must then be in the journal.
                early = early and Quirk.REJECTS_BARE_JSON not in quirks
                reply = await self._replies.direct(run, early=early)
                reply = self._with_instructions(reply, name, run.agent)
                return adapted(reply, quirks, run.id)
            if name == "call_tool":
                return await self._replies.by_call_tool(run)
            text, blobs = await run.output()
        except OutputWithheldError as error:
            return Reply.of(str(error), True)
        except WorkbenchError as error:
            return self.text_reply(str(error), is_error=True)
        return run_reply(text, blobs, run.status, run.limits.output_tokens)

    async def journalled_reply(self, run_id: str) -> Reply | None:
        """Return the output of an agent's run from the journal, or None while the run goes on."""
        record = await in_thread(lambda: self._runs.get(self._runs.latest_id(run_id)))
        if self._caller.is_agent and record.agent is None:
            raise PermissionDeniedError(f"Run {record.id} is a person's, so no agent can read it.")
        if record.status.live:
            return None
        # A run whose process died has no output.
        budget = self._config.settings.limits.output_tokens
        text = record.output or compose(record, budget, None).text
        return Reply.of(text, record.status is not RunStatus.OK)

    def text_reply(self, text: str, *, is_error: bool = False) -> Reply:
        """Mask and shorten text that is not a run's output."""
        try:
            text = self._redactor.text_for(text, agent=self._caller.is_agent)
        except StorageError as error:  # What cannot be masked is withheld.
            text, is_error = str(error), True
        text = shorten_text(text, self._config.settings.limits.output_tokens)
        return Reply.of(self._with_hint(text), is_error)

    def approval_question(self, run: RunHandle, waiting: Waiting) -> str:
        """Word a waiting call for the user. It is masked, since the agent's client shows it."""
        arguments, source = waiting.call.arguments, waiting.source
        if self._redactor.masks(agent=False, recorded=run.privacy):
            arguments, source = self._redactor.masker.mask([arguments, source])
        whole = as_text(argument_fields(arguments))
        lines = [f"Allow {run.agent} to call {waiting.call.tool}?"]
        lines.append(shown := shorten_text(whole, _QUESTION_TOKENS))
        if shown != whole:
            lines.append(f"That is shortened. For the whole: mcp-workbench runs show {run.id}")
        # Earlier writes' arguments are cut short, and half of a value could not be masked.
        if context := context_fields(replace(waiting, source=source), with_arguments=False):
            lines += ["", as_text(context)]
        return visible("\n".join(lines))

    async def warm_up(self) -> None:
        """Load what a first call would wait for. It starts no server and no worker."""

        def load() -> None:
            counting.load()
            self._redactor.masker.mask_text("Compiles the detectors.")
            self._tools.warm_up()

        await asyncio.sleep(counting.START_SECONDS)
        try:
            await asyncio.gather(self._runs.build_sandbox(), in_thread(load))
        except WorkbenchError:  # The call that needs the part will report it.
            _log.info("Could not warm up", exc_info=True)

    def release_memory(self) -> None:
        """Stop the tokenizer, which is half of a gateway's memory. The next count starts it."""
        counting.unload()
        gc.collect()
        return_free_memory()

    async def _start_direct(self, name: str, given: Json | str, options: RunRequest) -> RunHandle:
        with checking_once():
            if not (tool_id := self.direct.id_of(name)):
                raise no_such_tool(name)
            arguments = given if isinstance(given, dict) else as_object(name, given)
            return await self._start_call(tool_id, arguments, None, options)

    async def _start_call(
        self, tool_id: str, arguments: Json, timeout: float | None, options: RunRequest
    ) -> RunHandle:
        timeout = self._config.call_seconds(tool_id) if timeout is None else timeout
        return await self._runs.start_call(
            tool_id,
            arguments,
            replace(options, timeout=timeout),
            journal_later=not self.answer_within,
        )

    def _with_instructions(self, reply: Reply, name: str, agent: str | None) -> Reply:
        tool = self.direct.listed_as(name) or self._tools.catalog.get(name)
        missed = tool and self._search.instructions.missed(tool.server, agent)
        return replace(reply, content=[*reply.content, text_block(missed)]) if missed else reply

    def _with_hint(self, text: str) -> str:
        budget = self._config.settings.limits.output_tokens
        masked = self._redactor.masks(agent=self._caller.is_agent)
        hint = masked and self._redactor.take_reveal_hint(text, budget)
        return f"{shorten_text(text, budget - HINT_TOKENS)}\n{hint}" if hint else text

    async def _save_skill(self, run_id: str, name: str, description: str, dry_run: bool) -> str:
        if dry_run:
            raise WorkbenchError("This gateway makes dry runs only, so it saves no skill.")
        skill = (await self._skills.save_draft(run_id, name, description)).skill
        signature = skill.signature.text if skill.signature else "()"
        return (
            f'Saved "{skill.name}" as a draft: skills.{skill.module}.run{signature}\n'
            "You can use it once the user has approved it, "
            f"in the app or with `mcp-workbench skills approve {skill.name}`."
        )
