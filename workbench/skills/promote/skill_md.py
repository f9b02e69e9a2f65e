"""Drafts the text of a SKILL.md, and rewrites its generated parts when the code changes.

A part is one paragraph, table or code block of a section. It counts as generated for as long as its
hash is in the metadata, so a part that a person has edited is never rewritten.
"""

import hashlib
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from workbench.catalog.tools.annotations import literal
from workbench.catalog.tools.result_shapes import shape_of
from workbench.runs.model.record import RunRecord
from workbench.runs.output import meter
from workbench.skills.model.manifest import Manifest, fenced, longest_ticks
from workbench.skills.model.signature import Parameter, Signature
from workbench.skills.model.skill import GENERATED, module_of
from workbench.text import Json

Parts = dict[str, list[str]]  # By the section's title: its main part, then any remarks.

PARAMETERS, RETURNS, EXAMPLE, TOOLS = "Parameters", "Returns", "Example", "Tools it needs"
_WHEN, _TOKENS = "When to use it", "Tokens"
_LONGEST_VALUE = 80
_PART = re.compile(r"(?m)^(`{3,})[^\n]*\n(?s:.*?)^\1$|^#+ .*|^.+(?:\n(?!`{3}|#+ ).+)*")
_REMARK = re.compile(r"It (prints its findings|also prints|writes `.*` in the workspace)\.")


def parts_for(
    name: str,
    signature: Signature | None,
    args: Json,
    outcome: Json | None,
    tools: Sequence[str],
    scrub: Callable[[str], str] = str,
) -> Parts:
    """Write the parts that follow the code. `outcome` has the form of `Case.expected`."""
    parts = {}
    if signature:
        parts[PARAMETERS] = [scrub(_parameters(signature.parameters))]
    if outcome is not None:
        parts[RETURNS] = _returns(outcome, scrub)
    if signature:
        parts[EXAMPLE] = [_example(module_of(name), signature, args)]
    return parts | {TOOLS: ["\n".join(f"- {_code(tool)}" for tool in tools) or "None."]}


def run_parts(description: str, record: RunRecord | None) -> Parts:
    """Write the parts that only a promotion knows."""
    tokens = {_TOKENS: [f"The run that it came from: {meter.describe(record)}."]} if record else {}
    return {_WHEN: [description]} | tokens


def draft(manifest: Manifest, parts: Parts) -> Manifest:
    """Return the manifest with a new body that has only these parts."""
    lead = {EXAMPLE: ["As a script for mcp-workbench's `run_script`:"]}
    titles = [
        title for title in (_WHEN, PARAMETERS, RETURNS, EXAMPLE, TOOLS, _TOKENS) if title in parts
    ]
    sections = (
        "\n\n".join([f"## {title}", *lead.get(title, ()), *parts[title]]) for title in titles
    )
    body = "\n\n".join([f"# {manifest.name}", *sections])
    return _marked(replace(manifest, body=body), hashes_of(parts))


def hashes_of(parts: Parts) -> set[str]:
    return {_hash(title, texts[0]) for title, texts in parts.items()}


def generated_parts(manifest: Manifest, also: Collection[str]) -> dict[str, re.Match[str]]:
    """Find each section's generated part. `also` has hashes that the metadata may lack."""
    known = {*also, *manifest.metadata.get(GENERATED, "").split()}
    found: dict[str, re.Match[str]] = {}
    for title, parts in sections_of(manifest.body).items():
        for part in parts:
            is_tokens = title == _TOKENS and part[0].startswith("The run that it came from: ")
            if is_tokens or _hash(title, part[0]) in known:
                found.setdefault(title, part)
    return found


def rewritten(manifest: Manifest, parts: Parts, also: Collection[str]) -> Manifest:
    """Replace the generated parts with these. All other text stays as it is."""
    body, sections = manifest.body, sections_of(manifest.body)
    found = generated_parts(manifest, also)
    hashes = set()
    for title, part in sorted(found.items(), key=lambda item: -item[1].start()):
        end, texts = part.end(), parts.get(title, [part[0]])
        for later in sections[title] if title in parts else ():
            if later.start() == end + 2 and _REMARK.fullmatch(later[0]):
                end = later.end()
        body = body[: part.start()] + "\n\n".join(texts) + body[end:]
        hashes.add(_hash(title, texts[0]))
    return manifest if body == manifest.body else _marked(replace(manifest, body=body), hashes)


def sections_of(body: str) -> Mapping[str, list[re.Match[str]]]:
    sections: dict[str, list[re.Match[str]]] = {}
    current: list[re.Match[str]] = []
    for part in _PART.finditer(body):
        if heading := re.fullmatch(r"#+ (.*)", part[0]):
            current = sections.setdefault(heading[1].strip(), [])
        else:
            current.append(part)
    return sections


def _marked(manifest: Manifest, hashes: Collection[str]) -> Manifest:
    return manifest.with_metadata({GENERATED: " ".join(sorted(hashes))})


def _hash(title: str, text: str) -> str:
    return hashlib.sha256(f"{title}\n{text}".encode(errors="replace")).hexdigest()[:6]


def _parameters(parameters: Sequence[Parameter]) -> str:
    if not parameters:
        return "None."
    rows = [["Name", "Type", "Default"], ["---"] * 3]
    for p in parameters:
        kind, default = p.type, "required" if p.default is None else _code(_short(p.default, ""))
        if p.default == "None":
            kind, default = kind.removesuffix(" | None"), ""
        kind = "any" if kind in ("", "object") else kind
        rows.append([_code(p.name), _code(kind), default or "optional"])
    return "\n".join("| " + " | ".join(c.replace("|", "\\|") for c in row) + " |" for row in rows)


def _example(module: str, signature: Signature, args: Json) -> str:
    given = {p.name: p.default or "..." for p in signature.parameters if p.default != "None"}
    names = {p.name for p in signature.parameters}
    given |= {
        key: literal(value) for key, value in args.items() if signature.open_ended or key in names
    }
    arguments = ", ".join(f"{key}={_short(source, '...')}" for key, source in given.items())
    wait = "await " if signature.is_async else ""
    return fenced(f"from skills import {module}\n\n{wait}{module}.run({arguments})")


def _returns(outcome: Json, scrub: Callable[[str], str]) -> list[str]:
    value = outcome.get("value")
    paragraphs = ["Nothing." if value is None else fenced(scrub(shape_of(value)))]
    if outcome.get("prints"):
        paragraphs.append("It prints its findings." if value is None else "It also prints.")
    if written := list(outcome.get("writes", ())):
        paragraphs.append(f"It writes {', '.join(map(_code, written[:5]))} in the workspace.")
    return paragraphs


def _short(source: str, instead: str) -> str:
    return source if len(source) <= _LONGEST_VALUE else instead


def _code(text: str) -> str:
    ticks = "`" * (longest_ticks(text) + 1)
    text = " ".join(text.splitlines())
    return text and (f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`")
