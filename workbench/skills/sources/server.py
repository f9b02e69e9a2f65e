"""Reads the skills that a server offers by the skills extension (SEP-2640)."""

import base64
import stat
from collections.abc import Awaitable, Callable, Sequence
from urllib.parse import unquote

from mcp.extensions.skills import types
from mcp.extensions.skills.client import verify_file
from pydantic import ValidationError

from workbench.errors import WorkbenchError
from workbench.skills.model.origin import SERVER_PREFIX, Offer
from workbench.skills.sources.tree import FileInfo, Tree
from workbench.text import Json

_DYNAMIC = "The server lists no files or digests for it, so it cannot be copied."


class ServerTree(Tree):
    """A server's skills. Each file is checked against its digest as it is read, and has no mode."""

    def __init__(
        self, server: str, entries: Sequence[Json], read: Callable[[str], Awaitable[Json]]
    ) -> None:
        self._read_resource = read
        self._owners: dict[str, tuple[types.Skill, str]] = {}  # With the file's URI, by its path.
        self.offers: list[Offer] = []
        source, files = SERVER_PREFIX + server, {}
        for entry in entries:
            folder = _path(str(entry.get("uri"))).rpartition("/")[0]
            name = folder.rpartition("/")[2]
            try:
                skill = types.Skill.model_validate(entry)
            except ValidationError as error:
                problem = f"Its entry is invalid: {error.errors()[0]['msg'][:300]}."
                self.offers.append(Offer(source, name, folder, problem=problem))
                continue
            listed = [] if skill.resources == "dynamic" else skill.resources
            offer = Offer(source, name, folder, skill.description, None if listed else _DYNAMIC)
            self.offers.append(offer)
            for file in listed:
                files[_path(file.uri)] = FileInfo(stat.S_IFREG | 0o644, file.size)
                self._owners[_path(file.uri)] = skill, file.uri
        super().__init__(source, server, files)

    async def read(self, paths: Sequence[str]) -> dict[str, bytes]:
        return {path: await self._read(*self._owners[path]) for path in paths}

    async def _read(self, skill: types.Skill, uri: str) -> bytes:
        try:
            match (await self._read_resource(uri))["contents"]:
                case [{"text": str(text)}]:
                    content = text.encode()
                case [{"blob": str(blob)}]:
                    content = base64.b64decode(blob)
                case _:
                    raise ValueError(f"{uri!r} came as no single text or blob")
            verify_file(skill, uri, content)
        except ValueError as error:
            raise WorkbenchError(f"The server sent a wrong file: {error}.") from None
        return content


def _path(uri: str) -> str:
    return unquote(uri.partition("://")[2]).lstrip("/")
