"""A small made-up repository and knowledge graph, the same wherever and whenever it is built."""

import json
import os
import subprocess

from tests.support.real_servers import real_servers

# Not the servers' usual names, which no skill may count on.
NAMES = {"filesystem": "disk", "git": "repo", "memory": "notes", "time": "clock"}

_CART = "def load_cart(user):\n    return []  # TODO: read the database\n"
_README = "# Shop\n\nSee [setup](docs/setup.md#install-it) and [the API](docs/api.md).\n"
_SETUP = "# Setup\n\n## Install it\n\nCall `load_cart`. Back to [usage](../README.md#usage).\n"
_HISTORY = [
    ("web-team", "Start the shop", {"README.md": _README, "src/basket.py": _CART}),
    ("data-team", "Add the schema", {"schema.sql": "-- carts\nCREATE TABLE carts (id);\n"}),
    ("web-team", "refactor: rename the basket", {"src/basket.py": None, "src/cart.py": _CART}),
    ("web-team", "feat(cart): add totals", {"src/cart.py": f"{_CART}\n\nTAX = 20\n"}),
    ("data-team", "fix: round the tax\n\nIn carts.", {"src/cart.py": f"{_CART}\n\nTAX = 19\n"}),
    ("data-team", "feat!: drop guest carts", {"schema.sql": "CREATE TABLE carts (id, owner);\n"}),
    ("web-team", "Describe the setup", {"docs/setup.md": _SETUP}),
]
_ENTITIES = {
    "Checkout": ["Written in Go", "Owned by the web team"],
    "Payments API": ["Times out after 5 s"],
    "Ledger": ["Append-only"],
    "Search": [],
}
_RELATIONS = [("Checkout", "calls", "Payments API"), ("Payments API", "writes to", "Ledger")]


def git(folder, *words, author="web-team", day=1):
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    for role in ("AUTHOR", "COMMITTER"):
        env[f"GIT_{role}_NAME"] = author
        env[f"GIT_{role}_EMAIL"] = f"{author}@example.com"
        env[f"GIT_{role}_DATE"] = f"2025-03-{day:02}T12:00:00Z"
    done = subprocess.run(["git", *words], cwd=folder, env=env, capture_output=True, check=True)
    return done.stdout.decode()


def write(folder, files):
    """None deletes a file."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            (folder / name).unlink()
        else:
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def sample_servers(folder, kinds=tuple(NAMES)):
    """Builds the samples, and gives the `mcpServers` entries of the real servers at work there."""
    folder.mkdir(parents=True)
    entries = real_servers(kinds, folder)
    git(folder, "init", "--quiet")
    for day, (author, message, files) in enumerate(_HISTORY, 1):
        write(folder, files)
        git(folder, "add", "--all")
        git(folder, "commit", "--message", message, author=author, day=day)
    git(folder, "tag", "--annotate", "--message", "First", "v1.0.0", "HEAD~5")
    if "memory" in entries:
        graph = folder.with_name("graph.jsonl")
        graph.write_text("\n".join(map(json.dumps, _graph())))
        entries["memory"]["env"]["MEMORY_FILE_PATH"] = str(graph)
    return {NAMES[kind]: entry | {"cwd": str(folder)} for kind, entry in entries.items()}


def _graph():
    for name, facts in _ENTITIES.items():
        yield {"type": "entity", "name": name, "entityType": "service", "observations": facts}
    for start, verb, end in _RELATIONS:
        yield {"type": "relation", "from": start, "relationType": verb, "to": end}
