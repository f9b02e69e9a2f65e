"""Starts each installed gateway entry as its agent would, and says what is wrong with it."""

import asyncio
import json
import logging
import os
import shutil
import subprocess
import tempfile
from collections.abc import AsyncIterator, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from workbench.agents.config_file import ConfigFile
from workbench.agents.gateway_entry import is_confirmed, option_values
from workbench.agents.install_log import InstallRecord, read_log
from workbench.agents.launch import Launch, launch_of
from workbench.agents.permissions.readers import AgentSettings, blocks_gateway, distrusts_folder
from workbench.agents.registry import Agent, actual_path, agents
from workbench.errors import ConfigError, WorkbenchError
from workbench.servers.config.dialects import normalise, raw_entries
from workbench.servers.config.secrets import secrets_of
from workbench.servers.config.self_reference import is_gateway
from workbench.text import Json, one_line, plural, redacted
from workbench.threads import in_thread

_log = logging.getLogger(__name__)

_START_SECONDS = 120
_SERVERS_SECONDS = 300


@dataclass(frozen=True)
class Remark:
    """One result of a check. Without a remedy, it says that all is well."""

    message: str
    remedy: str | None = None
    fatal: bool = True


@dataclass(frozen=True)
class _Installed:
    agent: Agent
    root: Path
    path: Path
    raw: Json
    entry: Json  # In the common form.
    record: InstallRecord | None
    confirmed: bool

    @property
    def in_project(self) -> bool:
        return self.path != actual_path(self.agent.user_file)

    @property
    def reinstall(self) -> str:
        user = " --user" * bool(self.agent.project_file and not self.in_project)
        return f"Run `mcp-workbench install {self.agent.name}{user}`"


async def check_entries(
    root: Path, failing: Collection[str], output_tokens: int
) -> AsyncIterator[tuple[str, Remark]]:
    """Yield remarks with their agent's name. `failing` are the servers known to fail anywhere."""
    log = read_log()
    for agent in agents():
        project_files = [root / agent.project_file] if agent.project_file else []
        for path in dict.fromkeys(map(actual_path, [*project_files, agent.user_file])):
            record = log.get(str(path))
            try:
                found = list(_entries(agent, root, path, record))
            except ConfigError as error:
                if record:
                    yield agent.name, Remark(str(error), "Fix that file.")
                continue
            if record and record.moved and not found:
                message = f"{path} lacks the gateway, and its servers were moved behind it."
                yield agent.name, Remark(message, "Run `install` again, or `uninstall`.")
            for installed in found:
                async for remark in _check(installed, failing):
                    yield agent.name, remark
            if found and agent.result_tokens and output_tokens > agent.result_tokens:
                message = f"It cuts a result at about {agent.result_tokens:,} tokens by default."
                remedy = f"Lower limits.output_tokens from {output_tokens:,}, or raise its limit."
                yield agent.name, Remark(message, remedy, fatal=False)


def _entries(
    agent: Agent, root: Path, path: Path, record: InstallRecord | None
) -> Iterator[_Installed]:
    file = ConfigFile.read(path)
    document, own_file = file.document(), path == actual_path(agent.user_file)
    for keys, raw in raw_entries(document, str(path)).items():
        entry = normalise(keys[-1], raw, document, path)
        if is_gateway(keys[-1], entry) and "url" not in entry:
            confirmed = own_file or is_confirmed(agent, raw, file, record)
            yield _Installed(agent, root, path, raw, entry, record, confirmed)


async def _check(installed: _Installed, failing: Collection[str]) -> AsyncIterator[Remark]:
    path, entry, again = installed.path, installed.entry, f"{installed.reinstall} again."
    if "problem" in entry:
        yield Remark(f"The entry in {path} {entry['problem']}", again)
        return
    if "disabled" in entry:
        yield Remark(f"The entry in {path} is switched off.", "Switch it on there.", fatal=False)
        return
    for remark in _check_settings(installed):
        yield remark
    launch = launch_of(installed.agent, entry, installed.root)
    if fault := _missing_file(launch):
        yield Remark(one_line(f"The entry in {path} {fault}"), again)
    elif not installed.confirmed:
        message = f"The entry in {path} was not started: `install` did not write it as it is."
        yield Remark(message, f"{installed.reinstall}, which shows what it runs.", fatal=False)
    elif fault := await _start(launch):
        fault = redacted(fault, secrets_of({"env": launch.env}, {}))
        yield Remark(one_line(f"The entry in {path} does not start: {fault}"), again)
    else:
        yield Remark(f"the entry in {path} starts")
        for remark in await in_thread(_check_servers, installed, launch, failing):
            yield remark


def _check_settings(installed: _Installed) -> Iterator[Remark]:
    agent, path = installed.agent, installed.path
    if lacking := [key for key in agent.needs if key not in installed.raw]:
        message = f"The entry in {path} lacks {', '.join(lacking)}, which {agent.name} needs."
        yield Remark(message, f"{installed.reinstall} to bring it up to date.")
    settings = AgentSettings(agent, installed.root)
    try:
        if blocked := blocks_gateway(settings):
            yield Remark(f"The gateway's tools are denied by {blocked}.", "Allow them there.")
        if installed.in_project and distrusts_folder(settings):
            message = f"{agent.name} has not trusted this folder, so it ignores {path}."
            yield Remark(message, f"Start {agent.name} here, and trust the folder.", fatal=False)
    except WorkbenchError as error:
        yield Remark(str(error), f"Until it is fixed, each call by {agent.name} needs approval.")


def _missing_file(launch: Launch) -> str | None:
    """Return what the entry names that is not there, as the rest of a sentence about it."""
    program = launch.argv[0]
    if not launch.cwd.is_dir():
        return f"runs in {launch.cwd}, which is not a folder."
    if os.sep in program and not shutil.which(launch.cwd / program):
        return f"runs {program}, which is not a program."
    if os.sep not in program and not shutil.which(program, path=launch.env.get("PATH")):
        return f"runs {program}, which is not on the agent's PATH."
    for folder in option_values({"args": launch.argv}, "--project"):
        if not (launch.cwd / folder).is_dir():
            return f"names the project {folder}, which is not a folder."
    return None


async def _start(launch: Launch) -> str | None:
    """Connect and list the tools. Return the cause if that fails."""
    from mcp import Client, StdioServerParameters, stdio_client

    program, *args = launch.argv
    parameters = StdioServerParameters(command=program, args=args, env=launch.env, cwd=launch.cwd)
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        try:
            async with (
                asyncio.timeout(_START_SECONDS),
                Client(stdio_client(parameters, errlog=log), mode="legacy") as client,
            ):
                await client.list_tools()
        except TimeoutError:
            return f"it gave no answer in {_START_SECONDS} s."
        except Exception as error:  # The SDK raises many types, some of them in groups.
            log.seek(0)
            return _last_lines(log.read()) or f"it ended with no message ({type(error).__name__})."
    return None


def _check_servers(installed: _Installed, launch: Launch, failing: Collection[str]) -> list[Remark]:
    """Start the servers in the gateway's environment, and report those that fail only there."""
    if (command := launch.servers_command()) is None:
        return []
    if (states := _server_states(command, launch)) is None:
        message = f"The servers could not be listed for {installed.agent.name}."
        return [Remark(message, f"{installed.reinstall} again.", fatal=False)]
    name, again = installed.agent.name, f"{installed.reinstall} again"
    advice = f"{again}, from a shell in which the server works."
    remarks = [
        Remark(f"For {name}, the server {server} fails: {state['error']}", advice)
        for server, state in states.items()
        if state["error"] and state["status"] != "disabled" and server not in failing
    ]
    moved = installed.record.moved if installed.record else ()
    here = [server.name for server in moved if server.is_for(installed.root)]
    lost = [server for server in here if server not in states]
    if lost and not option_values(installed.raw, "--config"):
        message = f"For {name}, the gateway lacks {plural(len(lost), 'moved server')}: "
        remarks.append(Remark(f"{message}{', '.join(lost)}.", f"{again}, or `uninstall`.", False))
    return remarks


def _server_states(command: list[str], launch: Launch) -> dict[str, Json] | None:
    try:
        done = subprocess.run(
            command,
            env=launch.env,
            cwd=launch.cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SERVERS_SECONDS,
        )
        return {state["name"]: state for state in json.loads(done.stdout)}
    except (subprocess.TimeoutExpired, ValueError) as error:
        _log.warning("cannot list a gateway's servers: %s", type(error).__name__)
        return None


def _last_lines(log: str) -> str:
    return " ".join(line.strip()[:300] for line in log.strip().splitlines()[-2:])
