"""Turns a run that is one call into the reply of a direct tool, or of `call_tool`."""

from dataclasses import dataclass, replace
from functools import partial

from workbench.privacy.redactor import HINT_TOKENS, Redactor
from workbench.runs.active.recorder import offload_if_large
from workbench.runs.model import results
from workbench.runs.model.record import RunStatus
from workbench.runs.output.preview import MAX_TOKENS
from workbench.runs.output.text import Blob, Save, split_blobs
from workbench.services.dispatch import content
from workbench.services.dispatch.reply import Reply, run_reply, text_block
from workbench.services.runs import RunHandle
from workbench.threads import in_thread
from workbench.tokens.budget import fits, shorten_text
from workbench.tokens.counting import count


@dataclass
class CallReplies:
    _redactor: Redactor
    _save: Save

    async def direct(self, run: RunHandle, *, early: bool = False) -> Reply:
        """Return the server's own result, masked, or if that is too large, as `call_tool` would."""
        notes: tuple[str, ...] = ()
        if not (early and (result := await run.early_result())):
            result, notes = await run.call_result()
            if result is None or not (run.status is RunStatus.OK or "content" in result):
                return await self._failure(run)
        sent = content.as_reply(result)
        if notes:
            lines = "\n".join([*notes, f"[run {run.id}: {run.status}]"])
            sent = replace(sent, content=[*sent.content, text_block(lines)])
        size = len(results.text_blocks_of(result))
        reply = await offload_if_large(size, self._whole, run, sent)
        if reply is None:
            return await self.by_call_tool(run)
        if hint := run.reveal_hint or self._take_hint(run, content.readable(reply)):
            return replace(reply, content=[*reply.content, text_block(hint)])
        return reply

    async def by_call_tool(self, run: RunHandle) -> Reply:
        """Return the run's output, and the content that came beside its structured value."""
        (text, blobs), (result, _) = await run.output(), await run.call_result()
        reply = partial(run_reply, status=run.status, budget=run.limits.output_tokens)
        if not result or result.get("structuredContent") is None:
            return reply(text, blobs)
        sent = content.as_reply(result)
        size = len(sent.text)
        beside = await offload_if_large(
            size, content.beside_structured, sent.content, sent.structured
        )
        if run.status is not RunStatus.OK:  # The error's message has the text.
            beside = [block for block in beside if block["type"] != "text"]
        if not beside:
            return reply(text, blobs)
        more, more_blobs = await in_thread(self._beside, run, Reply(beside), text)
        body, _, footer = text.rpartition("\n")
        hint = self._take_hint(run, more)
        return reply("\n".join(filter(None, [body, more, hint, footer])), [*blobs, *more_blobs])

    async def _failure(self, run: RunHandle) -> Reply:
        """Reply for a call that the server gave no result for, with the details of its error."""
        (text, _), (result, _) = await run.output(), await run.call_result()
        reply = Reply.of(text, run.status is not RunStatus.OK)
        data = result.get("structuredContent") if result else None
        if isinstance(data, dict) and (whole := self._whole(run, Reply([], True, data))):
            return replace(reply, structured=whole.structured)
        return reply

    def _whole(self, run: RunHandle, sent: Reply) -> Reply | None:
        """Return the reply masked, or None if it is over the budget before or after that."""
        budget = run.limits.output_tokens
        if not fits(content.readable(sent), budget):
            return None
        masked = self._masked(run, sent)
        return masked if masked == sent or fits(content.readable(masked), budget) else None

    def _beside(self, run: RunHandle, beside: Reply, output: str) -> tuple[str, list[Blob]]:
        """Return the text and the binary data of these blocks, masked and within the budget."""
        masked = self._masked(run, beside)
        others = [block for block in masked.content if block["type"] != "text"]
        decoded = results.as_json(results.decode({"content": others}, "blocks"))
        described, blobs = split_blobs(decoded)
        text = "\n".join(filter(None, [masked.text, *map(content.as_text, described)]))
        room = run.limits.output_tokens - count(output) - HINT_TOKENS - 2
        if fits(text, room):
            return text, blobs
        path = self._save(f"{run.id}.text.txt", text) if run.writes_workspace else None
        where = f"[Shortened. Whole text: {path or f'`mcp-workbench runs show {run.id}`'}]"
        room = min(room, max(MAX_TOKENS - count(output), 100)) - count(where) - 1
        return (f"{shorten_text(text, room)}\n{where}" if room > 0 else ""), blobs

    def _masked(self, run: RunHandle, reply: Reply) -> Reply:
        redactor = self._redactor
        hide = redactor.mask_result if self._masks(run) else redactor.redact
        return content.masked(reply, hide, redactor.rewrites)

    def _take_hint(self, run: RunHandle, text: str) -> str:
        budget = run.limits.output_tokens
        return self._redactor.take_reveal_hint(text, budget) if self._masks(run) else ""

    def _masks(self, run: RunHandle) -> bool:
        return self._redactor.masks(agent=False, recorded=run.privacy)
