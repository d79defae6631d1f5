"""The MCP Skills extension, over the approved skills. Each skill is judged alone, and lists come in pages."""

from __future__ import annotations

import mimetypes
from base64 import b64encode
from bisect import bisect_right
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

from anyio.to_thread import run_sync
from mcp.extensions.skills._frontmatter import parse_frontmatter
from mcp.extensions.skills.catalog import SkillCatalog
from mcp.extensions.skills.server import Skills
from mcp.extensions.skills.types import (
    MAX_RESOURCES_PER_SKILL,
    MAX_TOTAL_SIZE,
    GetSkillRequestParams,
    GetSkillResult,
    ListSkillsRequestParams,
    ListSkillsResult,
    Skill,
    SkillResource,
)
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types import (
    INVALID_PARAMS,
    BlobResourceContents,
    ReadResourceRequestParams,
    ReadResourceResult,
    TextResourceContents,
)
from pydantic import ValidationError

from skilltrail.adapters.agents.tool_backend import ToolBackend, offered, readable_paths
from skilltrail.domain.errors import InvalidInputError, NotFoundError, SkillError
from skilltrail.domain.tree import DOCUMENT, digest_of, is_document
from skilltrail.logs import log

if TYPE_CHECKING:
    from skilltrail.types import Catalog, Listing

Context = ServerRequestContext[Any, Any]

SCHEME = "skill://"
PAGE = 200
# The official client gives up after 100 pages, so the pages of a very large library grow.
MOST_PAGES = 80


def uri_of(name: str, path: str = DOCUMENT) -> str:
    """A file's URI. Hosts also build these from links in SKILL.md, so only what must be escaped is."""
    return SCHEME + quote(f"{name}/{path}", safe="/!$&'()*+,;=:@")


class ApprovedSkills(Skills):
    """The extension's `skills/list` and `skills/get`, and each file as a resource."""

    def __init__(self, backend: ToolBackend) -> None:
        super().__init__(list_skills=self._list, get_skill=self._get)
        self._backend = backend
        # By name: the tree that was judged, and its entry if it can be listed.
        self._entries: dict[str, tuple[str, Skill | None]] = {}

    async def read_resource(
        self, ctx: Context, params: ReadResourceRequestParams
    ) -> ReadResourceResult | None:
        if not params.uri.startswith(SCHEME):
            return None
        try:
            return ReadResourceResult(contents=[await run_sync(self._read, params.uri)])
        except SkillError as error:
            raise MCPError(INVALID_PARAMS, str(error), {"uri": params.uri}) from error

    async def list_in_pages(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        """Middleware, since the SDK would put all of an extension's resources on one page."""
        result = await call_next(ctx)
        if ctx.method != "resources/list" or not isinstance(result, dict):
            return result
        skills, cursor = _page(
            await run_sync(self._backend.current_catalog), (ctx.params or {}).get("cursor")
        )
        resources = [
            {
                "uri": uri_of(it.name),
                "name": it.name,
                "description": it.description,
                "mimeType": "text/markdown",
            }
            for it in skills
        ]
        return result | {"resources": resources} | ({"nextCursor": cursor} if cursor else {})

    async def _list(self, _: Context, params: ListSkillsRequestParams) -> ListSkillsResult:
        def page() -> ListSkillsResult:
            catalog = self._backend.current_catalog()
            skills, cursor = _page(catalog, params.cursor)
            entries = [entry for skill in skills if (entry := self._listed(catalog, skill))]
            return ListSkillsResult(skills=entries, next_cursor=cursor)

        return await run_sync(page)

    async def _get(self, _: Context, params: GetSkillRequestParams) -> GetSkillResult:
        def entry() -> Skill:
            catalog, (name, path) = self._backend.current_catalog(), _parts_of(params.uri)
            if params.uri != uri_of(name):
                raise NotFoundError(f"There is no skill at {path[:120]!r}; a skill is skill://NAME/SKILL.md.")
            try:
                return _entry(name, _files(catalog, offered(catalog, name)))
            except ValueError as error:
                cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
                why = " ".join(cause.removeprefix("Value error, ").split())
                raise InvalidInputError(
                    f"The Skills extension refuses '{name}' ({why}); read it with skill_view."
                ) from None

        try:
            return GetSkillResult(skill=await run_sync(entry))
        except SkillError as error:
            raise MCPError(INVALID_PARAMS, str(error), {"uri": params.uri}) from error

    def _listed(self, catalog: Catalog, skill: Listing) -> Skill | None:
        """Some hosts reject a whole list for one untidy field, so the SDK's strictest rules apply here."""
        tree, entry = self._entries.get(skill.name, ("", None))
        if tree != skill.version:
            try:
                files = {f"{skill.name}/{path}": content for path, content in _files(catalog, skill).items()}
                entry = SkillCatalog(files).skills[uri_of(skill.name)]
            except (ValueError, SkillError) as error:
                entry = None
                log.info("Left out of skills/list: %r", str(error))
            self._entries[skill.name] = skill.version, entry
        return entry

    def _read(self, uri: str) -> TextResourceContents | BlobResourceContents:
        catalog, (name, path) = self._backend.current_catalog(), _parts_of(uri)
        skill = offered(catalog, name)
        if path != DOCUMENT and path not in readable_paths(catalog, skill):
            raise NotFoundError(f"'{name}' has no file {path[:120]!r}.")
        content = catalog.hand_out(skill, path)
        if is_document(path):
            catalog.record_use(skill)
        kind = "text/markdown" if path.lower().endswith(".md") else mimetypes.guess_type(path)[0]
        # Clients check the digest, so what is not plain UTF-8 travels as its bytes.
        text = content.decode(errors="replace")
        if "\0" not in text and text.encode() == content:
            return TextResourceContents(uri=uri, mime_type=kind or "text/plain", text=text)
        blob = b64encode(content).decode()
        return BlobResourceContents(uri=uri, mime_type=kind or "application/octet-stream", blob=blob)


def _files(catalog: Catalog, skill: Listing) -> dict[str, bytes]:
    paths = [DOCUMENT, *(path for path in readable_paths(catalog, skill) if not is_document(path))]
    too_large = ValueError(f"{skill.name}: hosts take {MAX_RESOURCES_PER_SKILL} files and 16 MiB at most")
    if len(paths) > MAX_RESOURCES_PER_SKILL:
        raise too_large
    files = {path: catalog.read(skill, path).content for path in paths}
    if sum(map(len, files.values())) > MAX_TOTAL_SIZE:
        raise too_large
    return files


def _entry(name: str, files: dict[str, bytes]) -> Skill:
    """Held only to what the protocol itself checks. The frontmatter is read as the client will read it."""
    resources = [
        SkillResource(uri=uri_of(name, path), digest=f"sha256:{digest_of(content)}", size=len(content))
        for path, content in files.items()
    ]
    return Skill(uri=uri_of(name), frontmatter=parse_frontmatter(files[DOCUMENT]), resources=resources)


def _page(catalog: Catalog, cursor: str | None) -> tuple[list[Listing], str | None]:
    """A cursor is the last name given, so changes between pages neither repeat nor skip a skill."""
    skills = list(catalog.offer.skills.values())
    start = bisect_right(skills, cursor or "", key=lambda skill: skill.name)
    end = start + max(PAGE, len(skills) // MOST_PAGES + 1)
    return skills[start:end], skills[end - 1].name if end < len(skills) else None


def _parts_of(uri: str) -> tuple[str, str]:
    name, _, path = uri.removeprefix(SCHEME).partition("/")
    return unquote(name), unquote(path)
