"""Measures masking on a developer's data: source trees, lock files, manifests and git logs."""

import json
import re
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from workbench.privacy.detect.detector import Detector
from workbench.privacy.spans import Span
from workbench.project.settings.model import PrivacySettings

COMMITS = 300
MAX_BYTES = 300_000  # Larger files are generated code or data.
ROWS = [
    {"name": name, "email": "someone@example.org"}
    for name in ("Test User", "Will May", "Mark Down", "Max Size", "Grant Access", "Page Turner")
]
LOG_FORMATS = ("medium", "fuller", "raw", "email", "format:%h %an <%ae> %s", "format:%H|%an|%ae|%s")
GROUPS = {
    "lock files": re.compile(r".*(\.lock|-lock\.(json|yaml)|go\.sum|requirements.*\.txt)"),
    "manifests": re.compile(r"package\.json|pyproject\.toml|Cargo\.toml|METADATA|.*\.gemspec"),
    "source": re.compile(r".*\.(py|js|ts|go|rs|rb|c|h|sh|ya?ml|toml|md|rst)"),
}


def new_detector(*seen: object) -> Detector:
    detector = Detector(PrivacySettings())
    for value in seen:
        detector.locate(value)
    return detector


def finds(text: str, detector: Detector) -> list[Span]:
    return detector.locate(text)[0].get(("", text), [])


def git_log(folder: Path, form: str) -> str:
    if not (folder / ".git").exists():
        return ""
    command = ["git", "-C", folder, "log", "--no-mailmap", f"-{COMMITS}", f"--pretty={form}"]
    return subprocess.check_output(command, text=True, errors="replace")


def texts(folder: Path) -> Iterator[tuple[str, str]]:
    """Yield each file's group and text, and then the git log."""
    for path in sorted(folder.rglob("*")):
        group = next((name for name, files in GROUPS.items() if files.fullmatch(path.name)), None)
        if group and path.is_file() and path.stat().st_size <= MAX_BYTES:
            yield group, path.read_text(errors="replace")
    yield "git logs", git_log(folder, "medium")


def report_finds(folders: Sequence[Path], *, listing: bool) -> None:
    """Count what is masked in each text alone, and what more once some names have been seen."""
    sizes: Counter[str] = Counter()
    counts: dict[str, Counter[str]] = {}

    def count(label: str, text: str, spans: list[Span]) -> None:
        counts.setdefault(label, Counter()).update(span.kind for span in spans)
        for start, end, kind, _ in spans if listing else ():
            around = text[max(0, start - 30) : start], text[start:end], text[end : end + 30]
            print(label, kind, *map(json.dumps, around), sep="\t")

    for folder in folders:
        plain_finds = []
        for group, text in texts(folder):
            sizes[group] += len(text)
            count(group, text, spans := finds(text, new_detector()))
            if group == "source":
                plain_finds.append((text, spans))
        # A detector also remembers what it finds in the files, so that part is subtracted.
        base, *others = map(new_detector, ("", ROWS, git_log(folder, "medium")))
        for text, _ in plain_finds:
            known = set(finds(text, base))
            for label, detector in zip(("six rows", "the git log"), others, strict=True):
                more = [span for span in finds(text, detector) if span not in known]
                count(f"more in source, after {label}", text, more)
    for label, kinds in counts.items():
        size = f" ({sizes[label] / 1e6:.1f} MB)" if label in sizes else ""
        print(f"masked, {label}{size}: {dict(kinds.most_common())}")


def report_authors(folders: Sequence[Path]) -> None:
    """Count the authors, as git names them, whose name is gone from beside their address."""
    for form in LOG_FORMATS:
        for label, show in (("", str), (", as JSON", json.dumps)):
            hidden = total = 0
            for folder in folders:
                text = show(git_log(folder, form))
                spans = finds(text, new_detector())
                ends, starts = [0, *(it.end for it in spans)], [*(it.start for it in spans), None]
                left = "\0".join(text[a:b] for a, b in zip(ends, starts, strict=True))
                authors = set(git_log(folder, "format:%an").splitlines())
                names = [show(name).strip('"') for name in authors if not name.endswith("[bot]")]
                names = [name for name in names if name in text]
                total += len(names)
                hidden += sum(not re.search(rf"{re.escape(it)}( <|\|)", left) for it in names)
            print(f"authors masked, --pretty={form}{label}: {hidden}/{total}")
