"""Counts a run's tokens, and what the same calls would have cost if made directly."""

import functools

from workbench.catalog.tools.tool import Detail, Tool, definition_text
from workbench.registry import ToolRegistry
from workbench.runs.model.record import RunRecord, Tokens
from workbench.runs.output import gateway_tools
from workbench.text import compact
from workbench.tokens.counting import count, count_each


def tokens_of(record: RunRecord, registry: ToolRegistry, *, cut: bool) -> Tokens:
    catalog = registry.catalog
    called = [tool for name in {call.tool for call in record.calls} if (tool := catalog.get(name))]
    results = sum(call.tokens for call in record.calls)
    sent = (compact(call.arguments) for call in record.calls)
    script, output, *arguments = count_each([record.code, record.output, *sent])
    traffic = results + sum(arguments)
    signatures = sum(catalog.entry(tool, Detail.FULL).tokens for tool in called)
    return Tokens(
        script=script,
        output=output,
        results=results,
        direct=registry.definition_tokens + traffic,
        direct_lean=sum(map(_definition_tokens, called)) + traffic,
        code=gateway_tools.tokens(tuple(catalog.modules)) + signatures + script + output,
        cut=cut,
    )


@functools.lru_cache(maxsize=256)
def _definition_tokens(tool: Tool) -> int:
    return count(definition_text(tool.listed))
