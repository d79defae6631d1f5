"""What a revision holds: its text, its files, who wrote each line, and downloads."""

from itertools import groupby
from urllib.parse import quote

from markupsafe import Markup
from starlette.responses import Response

from skilltrail.adapters.web.context import Paging, RequestContext, Routes
from skilltrail.adapters.web.markdown import FileLinks, parts_of, rendered
from skilltrail.adapters.web.skills.skill_page import ShownSkill, readable_skill, shown_skill, skill_page
from skilltrail.adapters.web.skills.uses import uses_chart
from skilltrail.domain.errors import ErasedError, InvalidInputError
from skilltrail.domain.text.display import readable_text, visible
from skilltrail.domain.text.document import find_frontmatter, with_lf
from skilltrail.domain.text.lines import bare_lines
from skilltrail.domain.text.references import is_markdown
from skilltrail.domain.tree import DOCUMENT, existing_path, is_document

_LINES = 1_000
_CHARTED = 5


def text(context: RequestContext) -> Response:
    """The rendered SKILL.md, with the skill's uses and details."""
    shown = shown_skill(context)
    body, paging = _markdown(context, shown, "", shown.document.body if shown.document else "")
    chart = uses_chart(context.repository.usage_of(shown.skill.key), shown.skill, most=_CHARTED)
    # They name folders of the server's machine, so they are for those who can do something about them.
    has_copies = shown.skill.suspended and context.may_decide
    copies = context.repository.unreached_copies(str(shown.skill.key)) if has_copies else []
    return skill_page(context, shown, "text", body=body, paging=paging, chart=chart, copies=copies)


def files(context: RequestContext) -> Response:
    """The files, and one of them. Markdown is rendered, unless its `source` is asked for."""
    shown = readable_skill(context)
    path = _chosen_path(context, shown)
    content = context.repository.contents().find(shown.tree[path].digest)
    text = readable_text(content or b"") or ""
    frontmatter, body, lines = "", None, []
    if is_markdown(path) and text.strip() and not context.query("source"):
        frontmatter, rest = _split_frontmatter(with_lf(text))
        body, paging = _markdown(context, shown, path, rest)
    else:
        paging = context.paging(_LINES, len(every_line := bare_lines(text)))
        lines = list(enumerate(map(visible, every_line[paging.offset :][:_LINES]), paging.offset + 1))
    return skill_page(
        context,
        shown,
        "files",
        paths=sorted(shown.tree, key=lambda it: (not is_document(it), it)),
        path=path,
        is_document=is_document(path),
        is_markdown=is_markdown(path),
        length=None if content is None else len(content),
        has_text=bool(text),
        frontmatter=frontmatter,
        body=body,
        lines=lines,
        paging=paging,
    )


def blame(context: RequestContext) -> Response:
    """Who wrote and approved each line of a file."""
    shown = readable_skill(context)
    path = _chosen_path(context, shown)
    lines = context.repository.blame(str(shown.skill.key), path, shown.entry.revision)
    paging = context.paging(_LINES, len(lines))
    runs = groupby(lines[paging.offset :][:_LINES], lambda it: (it.entry, it.restored))
    return skill_page(context, shown, "blame", path=path, runs=[list(run) for _, run in runs], paging=paging)


def download(context: RequestContext) -> Response:
    """The bytes of the file at `path` or, without one, the whole revision as a zip."""
    shown = readable_skill(context)
    if "path" not in context.request.query_params:
        name = f"{shown.entry.name}-{shown.entry.revision}.zip"
        return _attachment(context.repository.pack(shown.entry), name)
    path = _chosen_path(context, shown)
    return _attachment(context.repository.contents().read(shown.tree[path].digest), path.rpartition("/")[2])


def _attachment(content: bytes, name: str) -> Response:
    """Never with the file's own type: a browser would run a skill's HTML or script as one of our pages."""
    headers = {"content-disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
    return Response(content, media_type="application/octet-stream", headers=headers)


def _markdown(context: RequestContext, shown: ShownSkill, path: str, text: str) -> tuple[Markup, Paging]:
    parts = parts_of(text)
    paging = context.paging(1, len(parts))
    return rendered(parts[paging.offset], FileLinks(path, frozenset(shown.tree), shown.link("files"))), paging


def _split_frontmatter(text: str) -> tuple[str, str]:
    try:
        body_start = find_frontmatter(text).body_start
    except InvalidInputError:
        return "", text
    return text[:body_start].strip(), text[body_start:]


def _chosen_path(context: RequestContext, shown: ShownSkill) -> str:
    if not shown.tree:
        raise ErasedError("These files were erased; the skill's timeline says by whom.")
    return existing_path(shown.tree, context.request.query_params.get("path") or DOCUMENT, "This revision")


ROUTES: Routes = (
    ("GET", "/skills/{name}", text, "read"),
    ("GET", "/skills/{name}/files", files, "read"),
    ("GET", "/skills/{name}/blame", blame, "read"),
    ("GET", "/skills/{name}/download", download, "read"),
)
