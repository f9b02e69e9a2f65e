"""The client that the conformance suite starts: a user of `ServerPool`, the same in each scenario.

It connects, calls the tools, reads the resources, accepts each form, and logs in when told to.
"""

import asyncio
import json
import os
import sys
import tempfile
import threading
import urllib.request
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from workbench.errors import CallError, CallErrorKind
from workbench.project.settings.model import Limits
from workbench.servers.client.errors import LoginNeeded
from workbench.servers.config.model import ServerConfig, Transport
from workbench.servers.model import ListKind, Question
from workbench.servers.pool import ServerPool
from workbench.text import Json

T = TypeVar("T")
NAME = "suite"
# The suite expects this id where its server takes a metadata document. Nothing fetches it.
METADATA_URL = "https://conformance-test.local/client-metadata.json"
SAMPLES = {"string": "text", "number": 2, "integer": 2, "boolean": True, "object": {}, "array": []}


def browse(url: str) -> None:
    """The suite's login page agrees at once, so following its redirects is all a person does."""
    threading.Thread(target=lambda: urllib.request.urlopen(url).close(), daemon=True).start()


async def accept(question: Question) -> Json:
    fields = (question.schema or {}).get("properties", {})
    return {name: SAMPLES[it["type"]] for name, it in fields.items() if "default" not in it}


def sample_call(tool: Json) -> Json:
    schema = tool["inputSchema"]
    types = {name: schema["properties"][name].get("type") for name in schema.get("required", [])}
    return {"name": tool["name"], "arguments": {name: SAMPLES.get(types[name]) for name in types}}


async def with_login(pool: ServerPool, step: Callable[[], Awaitable[T]]) -> T:
    """The pool never logs in unasked. This user does as it says twice, and then gives up."""
    for _ in range(2):
        try:
            return await step()
        except LoginNeeded:
            with suppress(LoginNeeded):
                await pool.login(NAME, browse)
    return await step()


async def call(pool: ServerPool, name: str, arguments: Json) -> None:
    try:
        await with_login(pool, partial(pool.call_tool, NAME, name, arguments))
    except CallError as error:
        # Some scenarios list tools that cannot be called.
        if error.kind is not CallErrorKind.INVALID:
            raise


async def use(url: str, context: Json) -> None:
    oauth = {key: context[key] for key in ("client_id", "client_secret") if key in context}
    oauth["client_metadata_url"] = METADATA_URL
    pool = ServerPool([ServerConfig(NAME, Transport.HTTP, "suite", url=url, oauth=oauth)], Limits())
    pool.on_question = accept
    try:
        listing = await with_login(pool, partial(pool.connect, NAME))
        for wanted in context.get("toolCalls") or map(sample_call, listing.tools):
            await call(pool, wanted["name"], wanted["arguments"])
        for resource in await pool.list_entries(NAME, ListKind.RESOURCES):
            await pool.read_resource(NAME, resource["uri"])
    finally:
        await pool.close()


def main() -> None:
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(HOME=home, XDG_DATA_HOME=home, XDG_CACHE_HOME=home)
        try:
            asyncio.run(use(sys.argv[-1], context))
        except CallError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
