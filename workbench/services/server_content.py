"""The part of `bench.servers` that offers prompts, resources, templates and completions."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from workbench.errors import CallError, CallErrorKind, WorkbenchError
from workbench.privacy.redactor import Redactor
from workbench.runs.model import policy
from workbench.runs.model.policy import PolicyAction
from workbench.runs.model.record import RunStatus
from workbench.runs.model.request import CallTarget, RunRequest
from workbench.servers.model import Change, ErrorAnswer, ListKind, ResourceChanged
from workbench.servers.pool import ServerPool
from workbench.services.caller import Caller
from workbench.services.config import ConfigService
from workbench.services.dispatch import content
from workbench.services.resource_owners import owner_of
from workbench.services.runs import RunHandle, RunService
from workbench.text import Json, did_you_mean
from workbench.threads import in_thread

if TYPE_CHECKING:
    from mcp.shared.uri_template import UriTemplate

NOTES = "mcp-workbench/notes"  # In a result's `_meta`: what was declined on the way to it.


@dataclass
class ServerContent:
    """Use it on the core's loop. Entries are in the protocol's form.

    An agent gets them masked, and without what the policy denies. Getting a prompt or reading a
    resource is a run of one call, so that the policy and the journal apply.
    """

    _caller: Caller
    _pool: ServerPool
    _redactor: Redactor
    _config: ConfigService
    _runs: RunService

    def __post_init__(self) -> None:
        self._watched: dict[tuple[str, str], str] = {}  # As given, by server and real URI.

    async def list_prompts(self, name: str) -> list[Json]:
        return await self._list(name, ListKind.PROMPTS)

    async def list_resources(self, name: str) -> list[Json]:
        return await self._list(name, ListKind.RESOURCES)

    async def list_resource_templates(self, name: str) -> list[Json]:
        return await self._list(name, ListKind.TEMPLATES)

    async def entries_to_show(self, name: str, kind: ListKind) -> list[Json]:
        """Fetch a list to print, with secrets hidden in its URIs for a person too."""
        entries = await self._list(name, kind)
        return entries if self._caller.is_agent else await self._shown(name, kind, entries)

    async def cached_entries(self, name: str, kind: ListKind) -> list[Json]:
        """Return a list as last fetched. It starts no server."""
        entries = self._pool.entries(name, kind)
        return await self._shown(name, kind, entries) if entries else []

    def is_cached(self, name: str, kind: ListKind) -> bool:
        return self._pool.entries(name, kind) is not None

    def lists_version(self, kind: ListKind) -> object:
        """Return a value that stays equal for as long as all the `cached_entries` do."""
        self._config.reload()
        lists = [(name, self._pool.entries(name, kind)) for name in self._pool.names()]
        return self._config.settings, lists

    async def cache_entries(self, name: str, *, keep_running: bool = True) -> None:
        """Fetch all of a server's lists. Raises if it cannot be reached."""
        await self._pool.cache_entries(name, keep_running=keep_running)

    def is_hidden(self, name: str, kind: ListKind) -> bool:
        """Whether the policy keeps this whole list from the caller."""
        return self._denied(f"{name}__{kind.method}") or self._denied(f"{name}__{kind.read_method}")

    async def get_prompt(self, name: str, prompt: str, arguments: Json | None = None) -> Json:
        """Return a prompt's `messages` and `description`, or raise a CallError."""
        return await self.result_of(await self.start_prompt(name, prompt, arguments or {}))

    async def read_resource(self, name: str, uri: str) -> Json:
        """Return a resource's `contents`, or raise a CallError."""
        return await self.result_of(await self.start_read(name, uri))

    async def start_prompt(
        self, name: str, prompt: str, arguments: Json, options: RunRequest | None = None
    ) -> RunHandle:
        given = {"name": prompt, "arguments": arguments}
        return await self._start(CallTarget.PROMPT, name, given, options)

    async def start_read(self, name: str, uri: str, options: RunRequest | None = None) -> RunHandle:
        return await self._start(CallTarget.RESOURCE, name, {"uri": uri}, options)

    async def result_of(self, run: RunHandle) -> Json:
        """Wait for a run of `start_prompt` or `start_read`. Return its result, masked and whole."""
        result, notes = await run.call_result()
        masks = self._redactor.masks(agent=self._caller.is_agent, recorded=run.privacy)
        hide = self._redactor.mask_result if masks else self._redactor.redact
        if result is not None and run.status is RunStatus.OK:
            return await in_thread(self._masked_result, result, notes, hide)
        record, result = await run.wait(), result or {}
        cause = record.error.message if record.error else f"The run is {record.status}."
        message = " ".join([cause, *hide(list(notes))])
        kind = next((call.kind for call in record.calls if call.kind), CallErrorKind.UNKNOWN)
        data = hide(result.get("structuredContent"))
        if "code" in result:
            raise ErrorAnswer(kind, message, data, result["code"])
        raise CallError(kind, message, data)

    async def complete(
        self, name: str, ref: Json, argument: Json, context: Json | None = None
    ) -> Json:
        """Return a server's suggestions (`values`) for an argument of a prompt or a template.

        `ref`, `argument` and `context` have the protocol's form. There are none if the policy
        denies the prompt or the resource, or would ask first.
        """
        is_prompt = ref.get("type") == "ref/prompt"
        kind, method = ListKind.PROMPTS if is_prompt else ListKind.TEMPLATES, "completion/complete"
        ids = [f"{name}__{method}", f"{name}__{kind.read_method}"]
        ids += self._prompt_ids(name, ref) if is_prompt else []
        if any(self._action(rule_id) is not PolicyAction.ALLOW for rule_id in ids):
            return {"values": []}
        params = {"ref": ref, "argument": argument} | ({"context": context} if context else {})
        with self._masked_errors():
            found = await self._pool.complete(name, self._restore(f"{name}__{method}", params))
        values = found.get("values")
        texts = [str(value) for value in values] if isinstance(values, list) else []
        # Under the argument's name, which tells the masker what kind of value they are.
        [texts] = self._hide({str(argument.get("name")): texts}).values()
        return {key: found[key] for key in ("total", "hasMore") if key in found} | {"values": texts}

    @staticmethod
    def template_variables(template: str) -> dict[str, bool]:
        """Return the variables of a URI template (RFC 6570), and whether each is required."""
        parsed = _parse_template(template)
        return {name: name not in parsed.query_variable_names for name in parsed.variable_names}

    @classmethod
    def fill_template(cls, template: str, values: Mapping[str, str]) -> str:
        variables = cls.template_variables(template)
        if unknown := [name for name in values if name not in variables]:
            hint = did_you_mean(unknown[0], variables)
            raise WorkbenchError(f'{template} has no variable "{unknown[0]}".{hint}')
        if missing := [name for name, needed in variables.items() if needed and name not in values]:
            raise WorkbenchError(f"{template} needs a value for {', '.join(missing)}.")
        return _parse_template(template).expand(values)

    def resource_owner(self, uri: str, *, guess: bool) -> str | None:
        """Return the server that has this URI or template, by the cached lists. See `owner_of`."""
        names = self._pool.names()
        offered = [name for name in names if not self.is_hidden(name, ListKind.RESOURCES)]
        real = self._redactor.masker.restore(uri) if self._masks() else uri
        return owner_of(str(real), self._pool, offered, guess=guess)

    async def watch_resource(self, name: str, uri: str, *, wanted: bool = True) -> None:
        """Have a resource's changes reported to `on_change`, or stop that."""
        rule = f"{name}__{ListKind.RESOURCES.read_method}"
        if wanted and self._action(rule) is PolicyAction.DENY:
            raise CallError(CallErrorKind.DENIED, f"{rule} is denied under [policy].")
        real = str(self._restore(rule, uri))
        self._watched[name, real] = uri
        with self._masked_errors():
            await self._pool.watch_resource(name, real, wanted=wanted)

    def on_change(self, listener: Callable[[Change], None]) -> None:
        """Call `listener` when a list other than the tools, or a watched resource, has changed."""

        def report(change: Change) -> None:
            if not isinstance(change, ResourceChanged):
                listener(change)
            elif given := self._watched.get((change.server, change.uri)):
                listener(replace(change, uri=given))

        self._pool.on_change.append(report)

    async def _start(
        self, target: CallTarget, name: str, arguments: Json, options: RunRequest | None
    ) -> RunHandle:
        seconds = self._config.settings.limits.call_seconds
        options = replace(options or RunRequest(""), timeout=seconds)
        return await self._runs.start_call(name, arguments, options, target=target)

    async def _list(self, name: str, kind: ListKind) -> list[Json]:
        if self.is_hidden(name, kind):
            return []
        with self._masked_errors():
            entries = await self._pool.list_entries(name, kind)
        return await self._shown(name, kind, entries) if self._caller.is_agent else entries

    async def _shown(self, name: str, kind: ListKind, entries: list[Json]) -> list[Json]:
        if self.is_hidden(name, kind):
            return []
        if kind is not ListKind.PROMPTS:
            return list(await in_thread(self._hide, entries))
        allowed = [
            entry for entry in entries if not any(map(self._denied, self._prompt_ids(name, entry)))
        ]
        return await in_thread(lambda: [self._hide_prose(entry) for entry in allowed])

    def _hide_prose(self, entry: Any) -> Any:
        """Mask a prompt, or one of its arguments. A name must stay as the server spells it."""
        if not isinstance(entry, dict):
            return self._hide(entry)
        shown = {
            key: value if key == "name" else self._hide(value)
            for key, value in entry.items()
            if key != "arguments"
        }
        if isinstance(arguments := entry.get("arguments"), list):
            shown["arguments"] = [self._hide_prose(argument) for argument in arguments]
        return shown

    def _masked_result(
        self, result: Json, notes: tuple[str, ...], hide: Callable[[Any], Any]
    ) -> Json:
        def masked(blocks: list[Json]) -> list[Json]:
            sent = content.as_reply({"content": blocks})
            return content.masked(sent, hide, self._redactor.rewrites).content

        meta = {"_meta": {NOTES: hide(list(notes))}} if notes else {}
        if "contents" in result:
            blocks = masked([{"type": "resource", "resource": part} for part in result["contents"]])
            return meta | {"contents": [block["resource"] for block in blocks]}
        prompt = dict(result["structuredContent"]["result"])
        messages = prompt.pop("messages")
        blocks = masked([message["content"] for message in messages])
        shown = [
            {"role": "assistant" if message["role"] == "assistant" else "user", "content": block}
            for message, block in zip(messages, blocks, strict=True)
        ]
        return {**meta, **hide(prompt), "messages": shown}

    @contextmanager
    def _masked_errors(self) -> Iterator[None]:
        try:
            yield
        except CallError as error:
            error.args, error.data = (self._hide(str(error)),), self._hide(error.data)
            raise

    def _masks(self) -> bool:
        return self._redactor.masks(agent=self._caller.is_agent)

    def _hide(self, value: Any) -> Any:
        return (self._redactor.mask_result if self._masks() else self._redactor.redact)(value)

    def _restore(self, tool_id: str, value: Any) -> Any:
        allowed = self._masks() and policy.matching(self._config.settings.privacy.restore, tool_id)
        return self._redactor.masker.restore(value) if allowed else value

    def _prompt_ids(self, server: str, prompt: Json) -> list[str]:
        return policy.prompt_ids(self._config.settings.policy, server, prompt.get("name"))

    def _action(self, tool_id: str) -> PolicyAction:
        rules, agent = self._config.settings.policy, self._caller.is_agent
        return policy.decide(rules, tool_id, read_only=True, destructive=None, agent=agent).action

    def _denied(self, tool_id: str) -> bool:
        return self._caller.is_agent and self._action(tool_id) is PolicyAction.DENY


def _parse_template(template: str) -> "UriTemplate":
    from mcp.shared.uri_template import InvalidUriTemplate, UriTemplate

    try:
        return UriTemplate.parse(template)
    except InvalidUriTemplate as error:
        raise WorkbenchError(f"The URI template cannot be filled in: {error}.") from None
