"""Reads each agent's settings into the `Permissions` of one server."""

import glob
import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from workbench.agents.config_file import ConfigFile
from workbench.agents.permissions.model import Action, Applies, Permissions, Rule
from workbench.agents.registry import Agent
from workbench.catalog.tools.schemas import as_dict
from workbench.project.documents import as_number, read_config
from workbench.project.settings.model import ToolHints
from workbench.servers.config.dialects import allow_list, is_switched_off, project_part, raw_entries
from workbench.servers.config.self_reference import NAME
from workbench.text import Json

_ACTIONS: tuple[Action, ...] = ("deny", "ask", "allow")  # Strictest first.
_CODEX_ASKS = {"auto": Applies.TO_RISKY, "writes": Applies.TO_WRITES}  # By approval mode.


@dataclass(frozen=True)
class AgentSettings:
    """One agent's files for one project, read once. A broken file raises ConfigError."""

    agent: Agent
    root: Path

    def paths(self) -> list[Path]:
        """Return the files that hold its servers and permissions. A later one overrides."""
        agent, root, folder = self.agent, self.root, self.agent.user_file.parent
        if agent.name == "opencode":  # It merges all of these.
            names = ("opencode.json", "opencode.jsonc")
            own = [folder / name for name in ("config.json", *names)]
            own += map(Path, filter(None, [os.environ.get("OPENCODE_CONFIG")]))
            return [*own, *(place / name for place in (root, root / ".opencode") for name in names)]
        claude = Path(agent.logs).parent
        others = {
            "claude-code": [
                claude / "settings.json",
                root / ".claude/settings.json",
                root / ".claude/settings.local.json",
            ],
            "cursor": [folder / "cli-config.json", root / ".cursor/cli.json"],
            "gemini": [
                folder / "mcp-server-enablement.json",
                *sorted(folder.glob("policies/*.toml")),
            ],
        }
        project = [root / agent.project_file] if agent.project_file else []
        return [agent.user_file, *project, *others.get(agent.name, ())]

    @cached_property
    def documents(self) -> dict[Path, Json]:
        return {path: ConfigFile.read(path).document() for path in self.paths()}

    @cached_property
    def entries(self) -> dict[str, Json]:
        """The agent's own entries for servers, as written, by name."""
        parts = [*self.documents.values()]
        parts.append(project_part(parts[0], self.root))
        merged: dict[str, Json] = {}
        for part in parts:
            for keys, raw in raw_entries(part, self.agent.name).items():
                merged[keys[-1]] = merged.get(keys[-1], {}) | as_dict(raw)
        return merged

    def find(self, *keys: str) -> Iterator[tuple[Path, Any]]:
        """Yield each file's value at a path of keys."""
        for path, value in self.documents.items():
            found: Any = value
            for key in keys:
                found = as_dict(found).get(key)
            if found is not None:
                yield path, found

    def last(self, *keys: str) -> Any:
        """Return the value in force at a path of keys, or None."""
        return [None, *(value for _, value in self.find(*keys))][-1]

    def names(self, *keys: str) -> Iterator[tuple[str, str]]:
        """Yield each name in the lists at a path of keys, with where it stands."""
        for path, names in self.find(*keys):
            yield from ((name, f"{'.'.join(keys)} in {path}") for name in _names(names))

    def permissions(self, server: str, moved: Json | None = None) -> Permissions:
        """Return what the agent allows of a server. `moved` is its entry from before a move."""
        entry = self.entries.get(server, moved)
        if is_switched_off(entry):
            return Permissions(refusal="is switched off")
        return _READERS.get(self.agent.name, _by_entry)(self, server, entry)


def _by_entry(settings: AgentSettings, server: str, entry: Json | None) -> Permissions:
    entry = entry or {}
    if entry.get("sandboxEnabled"):
        return Permissions(refusal="runs in the editor's sandbox, which the gateway does not have")
    where = f"the entry for {server}"
    return Permissions(
        rules=(
            *_exactly(entry, "disabledTools", "deny", where),
            *_exactly(entry, "alwaysAllow", "allow", where),
            *_exactly(entry, "autoApprove", "allow", where),
        )
    )


def _claude_code(settings: AgentSettings, server: str, entry: Json | None) -> Permissions:
    project = ("projects", str(settings.root))
    lists = [("disabledMcpjsonServers",), (*project, "disabledMcpjsonServers")]
    for keys in (*lists, (*project, "disabledMcpServers")):
        for name, where in settings.names(*keys):
            if name == server:
                return Permissions(refusal=f"is rejected by {where}")
    for path, denied in settings.find("deniedMcpServers"):
        if any(as_dict(item).get("serverName") == server for item in _list(denied)):
            return Permissions(refusal=f"is rejected by deniedMcpServers in {path}")
    prefix, rules = settings.agent.prefix(server), []
    for action in _ACTIONS:
        for written, where in settings.names("permissions", action):
            name, conditional, _ = written.partition("(")
            if not (conditional and action == "allow"):
                rules.append(Rule(f"{prefix}*" if f"{name}__" == prefix else name, action, where))
    return Permissions(prefix, tuple(rules))


def _codex(settings: AgentSettings, server: str, entry: Json | None) -> Permissions:
    if entry is None:
        return Permissions()
    where = f"Codex's entry for {server}"
    rules = [*_exactly(entry, "disabled_tools", "deny", where)]
    # With full access and no approvals, Codex asks before nothing.
    never_asks = settings.last("approval_policy") == "never" and (
        settings.last("sandbox_mode") == "danger-full-access"
    )
    listed = entry.get("enabled_tools")
    default = entry.get("default_tools_approval_mode")
    modes = {
        name: as_dict(own).get("approval_mode") for name, own in as_dict(entry.get("tools")).items()
    }
    for name in [*modes, None] if listed is None else _names(listed):
        mode = "approve" if never_asks else str(modes.get(name or "") or default or "auto")
        pattern = "*" if name is None else glob.escape(name)
        origin = f'the approval mode "{mode}" in {where}' if mode != "auto" else ""
        if mode != "approve":
            rules.append(Rule(pattern, "ask", origin, _CODEX_ASKS.get(mode, Applies.ALWAYS)))
        rules.append(Rule(pattern, "allow", origin if mode == "approve" else ""))
    if listed is not None:
        rules.append(Rule("*", "deny", f"enabled_tools in {where}"))
    return Permissions(rules=tuple(rules))


def _cursor(settings: AgentSettings, server: str, entry: Json | None) -> Permissions:
    rules = [
        Rule(written[4:-1], "deny", where)
        for written, where in settings.names("permissions", "deny")
        if written.startswith("Mcp(")
    ]
    return Permissions(f"{server}:", tuple(rules))


def _gemini(settings: AgentSettings, server: str, entry: Json | None) -> Permissions:
    for name, where in settings.names("mcp", "excluded"):
        if name.lower() == server.lower():
            return Permissions(refusal=f"is rejected by {where}")
    for path, document in settings.documents.items():
        if as_dict(document.get(server.lower())).get("enabled") is False:
            return Permissions(refusal=f"is switched off in {path}")
        if entry and server not in (allow_list(document) or [server]):
            return Permissions(refusal=f"is not in mcp.allowed in {path}")
    prefix, where = settings.agent.prefix(server), f"Gemini CLI's entry for {server}"

    qualified = partial(_gemini_name, prefix, server)
    policies = []
    for path, listed in settings.find("rule"):
        for policy in map(as_dict, _list(listed)):
            own = _gemini_policy_rules(policy, prefix, server, f"a rule in {path}")
            if not policy.keys() & {"argsPattern", "toolAnnotations", "modes", "subagent"}:
                policies += [(as_number(policy.get("priority")), rule) for rule in own]
            elif any(rule.action != "allow" for rule in Permissions(prefix, own).relevant()):
                return Permissions(refusal=f"has a rule with a condition in {path}")

    def listed_in(key: str, action: Action) -> list[Rule]:
        # A bare name may be a built-in tool's, so it restricts this server's and grants nothing.
        return [
            Rule(qualified(name), action, at)
            for name, at in settings.names("tools", key)
            if action != "allow" or name.startswith(("mcp_", f"{server}__"))
        ]

    excluded = _names((entry or {}).get("excludeTools"))
    rules = [Rule(qualified(name), "deny", f"excludeTools in {where}") for name in excluded]
    rules += listed_in("exclude", "deny")
    rules += [rule for _, rule in sorted(policies, key=lambda pair: pair[0], reverse=True)]
    rules += [*listed_in("confirmationRequired", "ask"), *listed_in("allowed", "allow")]
    if entry is not None:
        trusted = entry.get("trust") is True
        rules.append(Rule("*", "allow", f"trust in {where}") if trusted else Rule("*", "ask"))
    permissions = Permissions(prefix, tuple(rules))
    if entry and (included := entry.get("includeTools")) is not None:
        only = [
            Rule(qualified(name), rule.action, rule.origin)
            for name in _names(included)
            for rule in rules
            if permissions.matches(rule.pattern, qualified(name).removeprefix(prefix))
        ]
        return Permissions(prefix, (*only, Rule("*", "deny", f"includeTools in {where}")))
    return permissions


def _gemini_name(prefix: str, server: str, name: str) -> str:
    """Return Gemini CLI's full name for a tool, which a setting may write in several ways."""
    bare = name.partition("(")[0].removeprefix(f"{server}__")
    return bare if bare.startswith("mcp_") else prefix + bare


def _gemini_policy_rules(policy: Json, prefix: str, server: str, origin: str) -> tuple[Rule, ...]:
    """Convert one `[[rule]]` of a policy file, as far as it may concern this server."""
    names = _names(policy.get("toolName", "*"))
    if "mcpName" not in policy:
        patterns = [name for name in names if name.startswith(("mcp_", "*"))]
    elif policy["mcpName"] in (server, "*"):
        patterns = [_gemini_name(prefix, server, name) for name in names]
    else:
        patterns = []
    return tuple(Rule(pattern, _action(policy.get("decision")), origin) for pattern in patterns)


def _opencode(settings: AgentSettings, server: str, entry: Json | None) -> Permissions:
    if settings.last("mcp", server, "enabled") is False:
        return Permissions(refusal="is switched off")
    prefix = settings.agent.prefix(server)

    def rules_at(*keys: str) -> list[Rule]:
        """Return the rules of `tools` and `permission`, of which the last that matches decides."""
        rules = []
        for key in ("tools", "permission"):
            for path, table in settings.find(*keys, key):
                pairs = {"*": table} if isinstance(table, str) else as_dict(table)
                origin = f"{'.'.join([*keys, key])} in {path}"
                rules += [Rule(name, _action(value), origin) for name, value in pairs.items()]
        return rules[::-1]

    roles = {name for _, table in settings.find("agent") for name in as_dict(table)}
    for role in sorted(roles):
        for rule in Permissions(prefix, tuple(rules_at("agent", role))).relevant():
            if rule.pattern != "*":  # That also applies to the gateway's own tools.
                return Permissions(refusal=f"has rules for one of its agents, in {rule.origin}")
    for folder in (settings.agent.user_file.parent, settings.root / ".opencode"):
        for path in sorted(folder.glob("agent*/*.md")):
            header = read_config(path, limit_mb=1).partition("\n---")[0]
            if prefix in header or f"{server}*" in header:
                return Permissions(refusal=f"has rules for one of its agents, in {path}")
    return Permissions(prefix, (*rules_at(), *([Rule("*", "allow")] if entry is not None else [])))


def _zed(settings: AgentSettings, server: str, entry: Json | None) -> Permissions:
    for path, section in settings.find("agent"):
        profiles = map(as_dict, as_dict(as_dict(section).get("profiles")).values())
        in_profile = any(server in as_dict(profile.get("context_servers")) for profile in profiles)
        if in_profile or f"mcp:{server}:" in json.dumps(section):
            return Permissions(refusal=f'has tool rules under "agent" in {path}')
    return Permissions()


def blocks_gateway(settings: AgentSettings) -> str | None:
    """Return the setting that keeps the agent from using the gateway's tools, if one does."""
    rule = settings.permissions(NAME, {}).rule_for("run_script", ToolHints())
    return rule.origin if rule and rule.action == "deny" else None


def distrusts_folder(settings: AgentSettings) -> bool:
    """Whether the agent ignores the project's own settings until its user trusts the folder."""
    agent, folders = settings.agent, [settings.root, *settings.root.parents]
    if agent.name == "codex":
        projects = as_dict(settings.documents[agent.user_file].get("projects"))
        own = (as_dict(projects.get(str(folder))) for folder in folders)
        return not any(project.get("trust_level") == "trusted" for project in own)
    if agent.name != "gemini" or settings.last("security", "folderTrust", "enabled") is False:
        return False
    levels = ConfigFile.read(agent.user_file.with_name("trustedFolders.json")).document()
    trusted = [Path(path) for path, level in levels.items() if level == "TRUST_FOLDER"]
    trusted += [Path(path).parent for path, level in levels.items() if level == "TRUST_PARENT"]
    return not set(trusted) & set(folders)


_READERS: dict[str, Callable[[AgentSettings, str, Json | None], Permissions]] = {
    "claude-code": _claude_code,
    "codex": _codex,
    "cursor": _cursor,
    "gemini": _gemini,
    "opencode": _opencode,
    "zed": _zed,
}


def _action(value: Any) -> Action:
    """Read a rule's decision. Of a table of patterns take the strictest, and if in doubt ask."""
    values = list(value.values()) if isinstance(value, dict) else [value]
    written = (str(value).strip().lower() for value in values)
    words = [{"true": "allow", "false": "deny"}.get(word, word) for word in written]
    return next((action for action in _ACTIONS if action in words), "ask")


def _exactly(entry: Json, key: str, action: Action, where: str) -> list[Rule]:
    return [Rule(glob.escape(name), action, f"{key} in {where}") for name in _names(entry.get(key))]


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _names(value: Any) -> list[str]:
    return [name.strip() for name in _list(value) if isinstance(name, str)]
