"""A script's text as people save or paste it, made ready to compile with its lines unmoved."""

import json
import re
import textwrap
from typing import Any

from workbench.errors import WorkbenchError
from workbench.files import MB
from workbench.text import Json, compact, well_formed

LARGEST_MB = 4
_FENCE = re.compile(r"\A\s*(`{3,}|~{3,})[ \t]*[\w+.-]*[^\n`]*\n")


def clean(code: str) -> str:
    if len(code) > LARGEST_MB * MB:
        raise WorkbenchError(f"The script is larger than {LARGEST_MB} MB. Keep data in a file.")
    code = well_formed(code).lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if opening := _FENCE.match(code):
        # The fence gives way to a blank line, so that line numbers are still the file's.
        body = code[opening.end() :]
        closings = list(re.finditer(rf"^[ \t]*{opening[1]}[`~]*[ \t]*$", body, re.MULTILINE))
        code = "\n" * opening[0].count("\n") + (body[: closings[-1].start()] if closings else body)
    first = re.search(r"^([ \t]*)[^\s#]", code[:10_000], re.MULTILINE)
    return textwrap.dedent(code) if first and first[1] else code


def plain(arguments: Any, what: str) -> Json:
    """A caller's arguments as plain JSON data, which is all that a guest or a server can take."""
    if not isinstance(arguments, dict):
        raise WorkbenchError(f"{what} must be a JSON object.")
    try:
        data: Json = json.loads(compact(arguments), parse_constant=str) if arguments else {}
    except (TypeError, ValueError, RecursionError) as error:
        raise WorkbenchError(f"{what} must be JSON: {error}.") from None
    return data
