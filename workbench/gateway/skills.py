"""Serves the approved skills by the skills extension (SEP-2640), with their files as resources."""

import base64
import logging
from typing import Any
from urllib.parse import unquote

from mcp import MCPError, types
from mcp.extensions.skills import types as sep
from mcp.extensions.skills.catalog import SkillCatalog
from mcp.server import Server

from workbench.errors import NotFoundError, WorkbenchError
from workbench.gateway.agent_inputs import Context
from workbench.services.skills import SkillService
from workbench.skills.model.folder import Files
from workbench.skills.model.skill import MANIFEST, SkillStatus
from workbench.threads import in_thread

_SCHEME = "skill://"
_PAGE = 200

_log = logging.getLogger(__name__)


class Skills:
    """A gateway has one. Every request looks at the files and the approvals as they are then."""

    def __init__(self, skills: SkillService) -> None:
        self._skills = skills
        self._catalogs: dict[str, tuple[Files, SkillCatalog]] = {}

    def register(self, server: Server[Any]) -> None:
        server.extensions[sep.EXTENSION_ID] = {"directoryRead": True}
        server.add_request_handler(sep.LIST_SKILLS.name, sep.ListSkillsRequestParams, self._list)
        server.add_request_handler(sep.GET_SKILL.name, sep.GetSkillRequestParams, self._get)
        server.add_request_handler(
            sep.READ_RESOURCE_DIRECTORY.name, sep.ReadResourceDirectoryRequestParams, self._folder
        )

    def has(self, uri: str) -> bool:
        """Return whether the URI is inside one of the skills that are served."""
        return uri.startswith(_SCHEME) and self._catalog_at(uri) is not None

    async def read(self, uri: str) -> types.ReadResourceResult | None:
        """Return a skill's file, or None if the URI is not inside a skill that is served."""
        if not (uri.startswith(_SCHEME) and (catalog := await in_thread(self._catalog_at, uri))):
            return None
        content = catalog.files.get(unquote(uri.removeprefix(_SCHEME)))
        if content is None:
            raise NotFoundError(f'The skill has no file "{uri}".')
        kind = catalog.resources[uri].mime_type if uri in catalog.resources else None
        if isinstance(content, str):
            text = types.TextResourceContents(uri=uri, mime_type=kind, text=content)
            return types.ReadResourceResult(contents=[text])
        blob = base64.b64encode(content).decode()
        return types.ReadResourceResult(
            contents=[types.BlobResourceContents(uri=uri, mime_type=kind, blob=blob)]
        )

    async def _list(
        self, context: Context, params: sep.ListSkillsRequestParams
    ) -> sep.ListSkillsResult:
        """List the skills in use, the project's first. A deprecated one can still be fetched."""

        def page() -> sep.ListSkillsResult:
            listed = (
                skill for skill in self._skills.summaries() if skill.status is SkillStatus.ACTIVE
            )
            # A cursor is the last key sent, so a skill that comes or goes shifts no other.
            keys = sorted(f"{int(skill.bundled)}{skill.name}" for skill in listed)
            rest = [key for key in keys if key > (params.cursor or "")]
            entries = (self._entry(f"{_SCHEME}{key[1:]}/{MANIFEST}") for key in rest[:_PAGE])
            cursor = rest[_PAGE - 1] if len(rest) > _PAGE else None
            return sep.ListSkillsResult(skills=list(filter(None, entries)), next_cursor=cursor)

        if params.cursor and params.cursor[0] not in "01":
            raise MCPError(types.INVALID_PARAMS, "That cursor is not from this server.")
        return await in_thread(page)

    async def _get(self, context: Context, params: sep.GetSkillRequestParams) -> sep.GetSkillResult:
        if entry := await in_thread(self._entry, params.uri):
            return sep.GetSkillResult(skill=entry)
        raise NotFoundError(f'There is no approved skill at "{params.uri[:200]}".')

    async def _folder(
        self, context: Context, params: sep.ReadResourceDirectoryRequestParams
    ) -> sep.ReadResourceDirectoryResult:
        catalog = await in_thread(self._catalog_at, params.uri)
        if catalog and params.uri in catalog.directories:
            return sep.ReadResourceDirectoryResult(resources=list(catalog.directories[params.uri]))
        raise NotFoundError(f'No approved skill has the folder "{params.uri[:200]}".')

    def _entry(self, uri: str) -> sep.Skill | None:
        catalog = self._catalog_at(uri)
        return catalog.skills.get(uri) if catalog else None

    def _catalog_at(self, uri: str) -> SkillCatalog | None:
        name = uri.removeprefix(_SCHEME).partition("/")[0]
        try:
            files = self._skills.served_files(name)
            if name not in self._catalogs or self._catalogs[name][0] is not files:
                catalog = SkillCatalog({f"{name}/{path}": data for path, data in files.items()})
                self._catalogs[name] = files, catalog
        except (WorkbenchError, ValueError) as error:
            _log.info("A skill is not served: %s", type(error).__name__)
            return None
        return self._catalogs[name][1]
