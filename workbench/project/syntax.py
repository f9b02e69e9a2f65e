"""Names the slip behind a JSON or TOML syntax error, without quoting the line: it may be secret."""

import re

# Each is looked for in the line where the parser stopped, with its plain strings taken out.
_SLIPS = {
    r"^\s*(```|~~~)": "Remove the Markdown fence, and the one that closes it.",
    r"^(<{7}|={7}|>{7})": "Resolve the merge conflict.",
    "[\u201c\u201d\u201e\u2018\u2019]": 'Replace the curly quotes with plain ones (").',
    "[\u00a0\u2000-\u200b\u202f\u3000]": "Retype the spaces in that line: one is no plain space.",
    r'"[^"]*\\': "Write each backslash twice, or use /.",
    r"\b(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
}
_STRING = re.compile(r'"(?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+"')


def advice(text: str, line: int) -> str:
    """A sentence, with a space before it; or nothing. Lines count from 1."""
    bare = _STRING.sub("", "".join(text.split("\n")[line - 1 : line])[:10_000])
    return next((f" {said}" for slip, said in _SLIPS.items() if re.search(slip, bare)), "")
