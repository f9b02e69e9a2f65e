"""Words the notes that explain an install to the user."""

import json
from collections.abc import Iterator, Sequence

from workbench.agents.install_log import MovedServer
from workbench.agents.permissions.readers import AgentSettings, blocks_gateway
from workbench.agents.registry import DIRECT_NAME_LENGTH, Agent
from workbench.servers.config.self_reference import NAME
from workbench.text import Json, one_line


def choice_notes(
    settings: AgentSettings, entry: Json, globs: Sequence[str], *, by_user: bool
) -> Iterator[str]:
    """Say what was chosen for this agent, and why."""
    agent = settings.agent
    if by_user:
        reason = "as you chose"
    elif agent.defers_definitions:
        reason = f"since {agent.name} loads a definition only when it needs it. See --no-direct"
    else:
        reason = f"since {agent.name} loads every definition at once. See --direct"
    yield one_line(f"Direct tools: {', '.join(globs) or 'none'}, {reason}.")
    if needs := [*agent.needs, *(agent.timeout_key or ())[:1]]:
        values = ", ".join(f"{key} = {json.dumps(entry[str(key)])}" for key in needs)
        yield f"The entry has {values}, so that {agent.name} runs scripts and waits for them."
    if agent.lifts_prompt:
        yield (
            f"Where {agent.name} asked before a tool, the gateway asks: answer in the "
            "mcp-workbench app, or add the tool to `allow` under [policy]."
        )
    if agent.answer_within:
        yield f"{agent.name} gives up on a call after about a minute, hence --answer-within."
    if blocked := blocks_gateway(settings):
        yield one_line(f"The gateway's own tools are denied by {blocked}. Allow them there.")


def name_notes(
    agent: Agent, gateway: str, moved: list[MovedServer], globs: Sequence[str]
) -> Iterator[str]:
    """Say what follows from the names that the agent gives to the gateway's tools."""
    prefix = agent.prefix(gateway)
    if globs and len(prefix) + DIRECT_NAME_LENGTH > agent.name_length:
        yield f"Direct tools' names may be too long for {agent.name}. Name the entry {NAME}."
    if agent.name == "claude-code" and any(server.allowed for server in moved):
        yield (
            "Its `permissions.allow` has the moved tools under their old names. "
            f'Add "{prefix}*" there, or {agent.name} asks before them again.'
        )
