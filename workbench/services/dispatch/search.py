"""Writes the reply of `search_tools`: whole entries while they fit, and what is missing and why."""

import hashlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

from workbench.catalog.tools import signatures
from workbench.catalog.tools.tool import Detail, Entry
from workbench.errors import WorkbenchError
from workbench.runs.model import policy
from workbench.runs.output.text import Output, Save
from workbench.servers.model import ServerStatus
from workbench.services.config import ConfigService
from workbench.services.dispatch.best_matches import BestMatches, is_ranked
from workbench.services.dispatch.observed import observed
from workbench.services.instructions import ServerInstructions
from workbench.services.servers import ServerService
from workbench.services.tools import ToolService
from workbench.text import joined_lines, plural
from workbench.threads import in_thread
from workbench.tokens.budget import fits, shorten_text
from workbench.tokens.counting import count

_DEFAULT_LIMIT = 10
_SMALL_TOKENS = 1000  # A shorter reply is not worth starting a thread for.
_UNAVAILABLE = (ServerStatus.FAILED, ServerStatus.UNTRUSTED, ServerStatus.NEEDS_LOGIN)
_MAX_PROBLEM_TOKENS = 400
_NO_SERVERS = (
    "No server is configured. The user can add some to .mcp.json, "
    "or run `mcp-workbench servers import`."
)


@dataclass
class ToolSearch:
    _tools: ToolService
    _servers: ServerService
    _config: ConfigService
    _mask: Callable[[str], str]
    _save: Save
    instructions: ServerInstructions

    async def search(
        self,
        query: str = "",
        detail: str = Detail.SUMMARY,
        server: str = "",
        limit: int | None = None,
        *,
        may_save: bool,
        agent: str | None = None,
    ) -> str:
        condensed = limit is None and detail == Detail.FULL
        limit = _DEFAULT_LIMIT if limit is None else limit
        if limit < 1:
            raise WorkbenchError(f"search_tools: limit must be 1 or more, not {limit}.")
        entries = await self._tools.search(query, Detail(detail), server or None, min(limit, 10**6))
        total = 0 if query.strip() else self._tools.count(server or None)
        if not entries:
            remark = (
                "Nothing matches. Try other words, or a server with no query to list its tools."
            )
        elif total > limit:
            remark = f"[Only the first {limit:,} of {total:,}. Give a query, or raise limit.]"
        else:
            remark = ""
        problems = self._problems(server)
        if condensed and is_ranked(query, entries):
            entries, remark = BestMatches(self._tools, self._text).choose(entries)
        elif query.strip():
            entries[1:] = [self._without_result_type(entry) for entry in entries[1:]]
        if sum(entry.tokens for entry in entries) < _SMALL_TOKENS:
            reply = self._compose(entries, remark, problems, may_save)
        else:
            reply = await in_thread(self._compose, entries, remark, problems, may_save)
        seen = observed()
        seen.found, seen.cut = len(entries), reply.cut
        best = self._tools.catalog.get(entries[0].id) if entries else None
        owner = best.server if best else self._tools.catalog.modules.get(server, server)
        return self.instructions.add_to(reply.text, owner, agent, again=bool(server and not query))

    def _without_result_type(self, entry: Entry) -> Entry:
        """Drop the result type, which can be half of an entry, for a hit other than the best."""
        tool = self._tools.catalog.get(entry.id)
        if tool is None or entry.detail is not Detail.SUMMARY:
            return entry
        return replace(entry, text=signatures.summary(tool, signatures.UNKNOWN_RESULT))

    def _problems(self, asked: str) -> str:
        """Say why tools may be missing. The user sees the gateway only through the agent."""
        states = self._servers.states()
        asked = self._tools.catalog.modules.get(asked, asked)
        by_cause = defaultdict(list)
        for state in states:
            wanted = state.name == asked if asked else state.status in _UNAVAILABLE
            if wanted and state.status in (*_UNAVAILABLE, ServerStatus.DISABLED):
                by_cause[shorten_text(state.error or state.status, 100)].append(state.name)
        lines = [f"Unavailable: {', '.join(names)}: {cause}" for cause, names in by_cause.items()]
        lines += self._config.broken()
        if lines:
            return "\n".join([*lines, "Tell the user; only they can mend this."])
        return "" if states else _NO_SERVERS

    def _compose(self, entries: list[Entry], remark: str, problems: str, may_save: bool) -> Output:
        budget = self._config.settings.limits.output_tokens
        problems = shorten_text(self._mask(problems), min(budget // 2, _MAX_PROBLEM_TOKENS))
        gap = "\n\n" if entries and entries[0].detail is Detail.FULL else "\n"
        # Masked as one text, which is much quicker than entry by entry.
        texts = self._mask("\n\0\n".join(self._text(entry) for entry in entries)).split("\n\0\n")
        listing = gap.join(texts)
        if fits(whole := joined_lines(listing, remark, problems), budget):
            return Output(whole, cut=False)

        name = f"search-{hashlib.sha256(listing.encode(errors='replace')).hexdigest()[:8]}.txt"
        path = self._save(name, listing) if may_save else None
        advice = "Narrow the search or lower the detail." + (f" Whole: {path}" if path else "")
        room = budget - count(joined_lines(advice, problems)) - 20
        kept, used = 0, 0
        while kept < len(texts) and (used := used + count(texts[kept]) + 1) <= room:
            kept += 1
        shown = gap.join(texts[:kept]) if kept else shorten_text(texts[0], max(room, 0))
        left = len(texts) - max(kept, 1)
        lack = f"{left:,} of {plural(len(texts), 'result')} left out" if left else "Shortened"
        text = shorten_text(joined_lines(shown, f"[{lack}. {advice}]", problems), budget)
        return Output(text, cut=True)

    def _text(self, entry: Entry) -> str:
        """Add the tool's id in full detail or where its path hides it, and any denial."""
        tool = self._tools.catalog.get(entry.id)
        if tool is None:  # A skill.
            return entry.text
        marks = []
        if entry.detail is Detail.FULL or tool.id != f"{tool.module}__{tool.function}":
            marks.append(f"id {tool.id}")
        if policy.denies(self._config.settings.policy, tool.id):
            marks.append("denied by the user's policy")
        first, newline, rest = entry.text.partition("\n")
        return f"{first} ({'; '.join(marks)}){newline}{rest}" if marks else entry.text
