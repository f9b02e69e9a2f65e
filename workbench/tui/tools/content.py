"""Browses a server's resources, templates and prompts, and fetches the one that is chosen."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from workbench.errors import WorkbenchError
from workbench.runs.model.request import RunRequest
from workbench.servers.output.details import content_text, prompt_arguments, prompt_signature
from workbench.text import Json, plural
from workbench.tokens.counting import count
from workbench.tui.dialogs.basic import Dialog, Viewer
from workbench.tui.dialogs.picker import Choice, Picker, matching
from workbench.tui.tools.actions import result_dialog, returned
from workbench.tui.tools.arguments_form import Argument, ArgumentsForm, Values
from workbench.tui.view import Connected
from workbench.tui.widgets.styled_text import Part


async def resources(node: Connected, server: str) -> None:
    servers = node.bench.servers
    listed = await node.bridge.call(servers.list_resources(server))
    templates = await node.bridge.call(servers.list_resource_templates(server))

    async def read(entry: Json, values: Values) -> Dialog[None] | None:
        uri = entry.get("uri")
        if template := entry.get("uriTemplate"):
            variables = servers.template_variables(template)
            arguments = [Argument(name, required) for name, required in variables.items()]
            ref = {"type": "ref/resource", "uri": template}
            if not await _fill_in(node, server, template, entry, ref, arguments, values):
                return None
            uri = servers.fill_template(template, values)
        # As a script, so that the result is decoded as a script would get it.
        request = RunRequest(f"await read_resource({server!r}, {uri!r})")
        record = await node.bridge.call(node.bench.run(request))
        return await result_dialog(f"{uri}: {returned(record)}", record, "result.txt")

    choices = [
        Choice(entry, entry["uri"], _text(entry, "name"), _text(entry, "mimeType"))
        for entry in listed
    ]
    choices += [
        Choice(entry, entry["uriTemplate"], _text(entry, "name"), "template") for entry in templates
    ]
    await _browse(node, "resources", server, choices, read)


async def prompts(node: Connected, server: str) -> None:
    servers = node.bench.servers

    async def render(prompt: Json, values: Values) -> Dialog[None] | None:
        name, ref = prompt["name"], {"type": "ref/prompt", "name": prompt["name"]}
        arguments = [
            Argument(field["name"], bool(field.get("required")), _text(field, "description"))
            for field in prompt_arguments(prompt)
        ]
        if not await _fill_in(node, server, name, prompt, ref, arguments, values):
            return None
        result = await node.bridge.call(servers.get_prompt(server, name, dict(values)))
        messages = [
            (message["role"], content_text(message["content"])) for message in result["messages"]
        ]
        tokens = await asyncio.to_thread(lambda: sum(count(text) for _, text in messages))
        parts = [
            part
            for role, text in messages
            for part in (Part(f"{role}\n", "bold blue"), Part(f"{text}\n\n"))
        ]
        title = f"{name}: {plural(len(messages), 'message')}, {plural(tokens, 'token')}"
        return Viewer(title, *parts, file_name="prompt.txt")

    listed = await node.bridge.call(servers.list_prompts(server))
    choices = [
        Choice(entry, prompt_signature(entry), _text(entry, "description")) for entry in listed
    ]
    await _browse(node, "prompts", server, choices, render)


async def _browse(
    node: Connected,
    kind: str,
    server: str,
    choices: list[Choice[Json]],
    fetch: Callable[[Json, Values], Awaitable[Dialog[None] | None]],
) -> None:
    """Offer the entries until the list is closed. Each keeps the values last typed for it."""
    if not choices:
        raise WorkbenchError(f'"{server}" has no {kind}.')
    title, typed = f"{kind.capitalize()} of {server}", dict[int, Values]()
    while entry := await node.app.push_screen_wait(Picker(title, partial(matching, choices))):
        try:
            dialog = await fetch(entry, typed.setdefault(id(entry), {}))
        except WorkbenchError as error:
            dialog = Viewer("That failed", Part(str(error), "red"))
        if dialog:
            await node.app.push_screen_wait(dialog)


async def _fill_in(
    node: Connected,
    server: str,
    title: str,
    entry: Json,
    ref: Json,
    arguments: list[Argument],
    values: Values,
) -> bool:
    """Let the user edit `values`, if there are arguments. Return False if they cancel."""

    async def complete(name: str, text: str, others: Values) -> list[str]:
        argument, context = {"name": name, "value": text}, {"arguments": others} if others else None
        found = await node.bridge.call(node.bench.servers.complete(server, ref, argument, context))
        return list(found["values"])

    if not arguments:
        return True
    form = ArgumentsForm(title, _text(entry, "description"), arguments, values, complete)
    if (filled := await node.app.push_screen_wait(form)) is not None:
        values.clear()
        values.update(filled)
    return filled is not None


def _text(entry: Json, key: str) -> str:
    return str(entry.get(key) or "")
