"""The library, a skill's text, files and history, and rolling it back or restoring it."""

from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

from starlette.responses import Response

from skilltrail.adapters.web.auth import Page
from skilltrail.adapters.web.context import RequestContext
from skilltrail.adapters.web.diffs import diff_view
from skilltrail.adapters.web.filters import parts_of, rendered, skill_link
from skilltrail.adapters.web.state import Flash
from skilltrail.domain.actors import Permission
from skilltrail.domain.errors import ErasedError, InvalidInputError, NotFoundError
from skilltrail.domain.event_types import LANDING, Status
from skilltrail.domain.findings import findings
from skilltrail.domain.scopes import USER
from skilltrail.domain.text.display import readable_text, visible
from skilltrail.domain.text.document import Document, read_document
from skilltrail.domain.text.lines import bare_lines
from skilltrail.domain.tree import Tree, document_path, is_document
from skilltrail.types import Counts, SkillView

_MOST_MATCHES = 100


def active(context: RequestContext) -> Response:
    """The approved skills."""
    return _listing(context, archived=False)


def archived(context: RequestContext) -> Response:
    """The archived skills."""
    return _listing(context, archived=True)


def _listing(context: RequestContext, *, archived: bool) -> Response:
    repository, text = context.repository, context.query("q")
    status: Status = "archived" if archived else "active"
    part = "-".join(text.lower().split())
    if text and not archived:
        # Names are matched too: that finds half a word, and the skills of other projects and agents.
        named = repository.page(status, part, _MOST_MATCHES)
        matches = list(dict.fromkeys([*named, *context.state.analyzer.similar.search(text, _MOST_MATCHES)]))
        paging = context.paging(PAGE, len(matches))
        skills = matches[paging.offset :][:PAGE]
    else:
        paging = context.paging(PAGE, repository.count(status, part))
        skills = repository.page(status, part, PAGE, paging.offset)
    return context.page(
        "library.html",
        archived=archived,
        text=text,
        skills=[(it, repository.usage_of(it.key).counts.use_count) for it in skills],
        counts={"active": repository.count("active"), "archived": repository.count("archived")},
        paging=paging,
    )


PAGE = 50
_LINES = 1_000
_BARS = 12


class Bar(NamedTuple):
    """One revision's uses. The widths are percentages of the longest bar."""

    revision: int | None
    counts: Counts
    succeeded: float
    failed: float
    whole: float


def text(context: RequestContext) -> Response:
    """A skill's rendered SKILL.md, and its uses."""
    skill = _skill(context)
    document = _document(context, skill)
    parts = parts_of(document.body if document else "")
    paging = context.paging(1, len(parts))
    usage = context.repository.usage_of(skill.key)
    return _tab(
        context,
        skill,
        "text",
        document=document,
        body=rendered(parts[paging.offset]),
        paging=paging,
        latest=context.repository.trail.revision_entry(skill.key, skill.revision),
        usage=usage.counts,
        bars=_bars(usage.revisions),
    )


def files(context: RequestContext) -> Response:
    """A skill's files, and the text of one."""
    skill = _skill(context)
    tree = _tree(context, skill)
    path = _chosen_path(context, tree)
    content = context.repository.contents().read(tree[path].digest)
    lines = bare_lines(readable_text(content))
    paging = context.paging(_LINES, len(lines))
    return _tab(
        context,
        skill,
        "files",
        tree=dict(sorted(tree.items(), key=lambda item: (not is_document(item[0]), item[0]))),
        path=path,
        length=len(content),
        lines=list(enumerate(map(visible, lines[paging.offset :][:_LINES]), paging.offset + 1)),
        paging=paging,
    )


def timeline(context: RequestContext) -> Response:
    """A skill's events, newest first."""
    skill = _skill(context)
    latest = context.repository.history(str(skill.key), before=context.number("before"), last=PAGE + 1)
    entries = list(latest)[::-1]
    older = entries[PAGE - 1].position if entries[PAGE:] else None
    # A change that landed names its proposer and approvers itself.
    landed = {entry.id for entry in entries if entry.event in LANDING}
    shown = [entry for entry in entries[:PAGE] if entry.event in LANDING or entry.id not in landed - {None}]
    return _tab(context, skill, "timeline", entries=shown, older=older)


def blame(context: RequestContext) -> Response:
    """Who wrote and approved each line of a file."""
    skill = _skill(context)
    path = _chosen_path(context, _tree(context, skill))
    lines = context.repository.blame(str(skill.key), path)
    paging = context.paging(_LINES, len(lines))
    runs = groupby(lines[paging.offset :][:_LINES], lambda line: line.entry.position)
    return _tab(context, skill, "blame", path=path, runs=[list(run) for _, run in runs], paging=paging)


def revision(context: RequestContext) -> Response:
    """What one revision changed."""
    skill, trail = _skill(context), context.repository.trail
    number = context.number("number") or 0
    entry = trail.revision_entry(skill.key, number)
    earlier = [it.digest for it in trail.revisions(skill.key) if (it.revision or 0) < number]
    before = earlier[-1] if earlier else None
    change = None
    with suppress(ErasedError):
        sides = context.repository.differing_files(before, entry.digest)
        change = diff_view(*sides, whole=bool(context.query("whole")))
    return _tab(context, skill, "revision", entry=entry, diff_view=change)


def rollback_preview(context: RequestContext) -> Response:
    """What rolling back would change."""
    skill, trail = _skill(context), context.repository.trail
    number = context.number("to") or trail.revision(skill.key, skill.revision).previous
    if number is None or skill.status != "active":
        raise NotFoundError(f"'{skill.name}' has no step to go back to; its timeline lists the revisions.")
    sides = context.repository.differing_files(skill.tree, trail.revision(skill.key, number).tree)
    change = diff_view(*sides, findings(*sides), whole=bool(context.query("whole")))
    return _tab(context, skill, "rollback", number=number, diff_view=change)


def rollback(context: RequestContext) -> Response:
    """Rolls back, unless the skill has changed since the preview."""
    skill, number = _skill(context), context.number("to")
    if context.form.get("digest") != skill.tree:
        why = f"Not rolled back: {skill.name} changed meanwhile. This is what rolling back would do now."
        return context.go_to(skill_link(skill.key, "rollback", to=number), Flash("warning", why))
    outcome = context.repository.rollback(str(skill.key), to=number, approve=True, reason=context.reason())
    return context.report(outcome, skill_link(skill.key))


def restore(context: RequestContext) -> Response:
    """Restores, unless the skill has changed since it was shown."""
    skill = _skill(context)
    if context.form.get("digest") != skill.tree:
        why = f"Not restored: {skill.name} changed meanwhile. This is how it stands now."
        return context.go_to(skill_link(skill.key), Flash("warning", why))
    return context.report(context.repository.restore(str(skill.key), approve=True), skill_link(skill.key))


def _skill(context: RequestContext) -> SkillView:
    name, scope = context.part("name"), context.query("scope")
    named = context.repository.named(name)
    skill = next(
        (it for it in named if it.scope == (scope or USER)), named[0] if named and not scope else None
    )
    if skill is None or not skill.revision:
        raise NotFoundError(
            f"No skill named {name[:80]!r} has been approved; the library lists those that have."
        )
    # The views keep no description of an archived skill.
    document = _document(context, skill) if skill.status == "archived" else None
    return skill._replace(description=document.description) if document else skill


def _tab(context: RequestContext, skill: SkillView, tab: str, **values: object) -> Response:
    proposals = context.repository.pending_ids(str(skill.key))
    previous = (
        skill.status == "active" and context.repository.trail.revision(skill.key, skill.revision).previous
    )
    return context.page(
        f"skill_{tab}.html", 200, skill=skill, tab=tab, proposals=proposals, previous=previous, **values
    )


def _tree(context: RequestContext, skill: SkillView) -> Tree:
    with suppress(ErasedError):
        return context.repository.contents().tree(skill.tree)
    return {}


def _document(context: RequestContext, skill: SkillView) -> Document | None:
    tree = _tree(context, skill)
    with suppress(InvalidInputError, ErasedError):
        return read_document(context.repository.contents().read(tree[document_path(tree)].digest), skill.name)
    return None


def _chosen_path(context: RequestContext, tree: Tree) -> str:
    if not tree:
        raise ErasedError("This skill's files were erased; its timeline says by whom.")
    path = context.request.query_params.get("path") or document_path(tree)
    if path not in tree:
        raise NotFoundError(f"This skill has no file {path[:120]!r}; its Files tab lists them.")
    return path


def _bars(revisions: dict[int | None, Counts]) -> list[Bar]:
    """The latest revisions, newest first."""
    latest = sorted(revisions.items(), key=lambda item: -(item[0] or 0))[:_BARS]
    lengths = [max(counts.use_count, counts.succeeded + counts.failed) for _, counts in latest]
    scale = 100 / max(1, *lengths)
    return [
        Bar(number, counts, counts.succeeded * scale, counts.failed * scale, length * scale)
        for (number, counts), length in zip(latest, lengths, strict=True)
    ]


# Each page's method and address, and the permission that it takes.
ROUTES: list[tuple[str, str, Page, Permission]] = [
    ("GET", "/skills", active, "read"),
    ("GET", "/archive", archived, "read"),
    ("GET", "/skills/{name}", text, "read"),
    ("GET", "/skills/{name}/files", files, "read"),
    ("GET", "/skills/{name}/timeline", timeline, "read"),
    ("GET", "/skills/{name}/blame", blame, "read"),
    ("GET", "/skills/{name}/revisions/{number}", revision, "read"),
    ("GET", "/skills/{name}/rollback", rollback_preview, "decide"),
    ("POST", "/skills/{name}/rollback", rollback, "decide"),
    ("POST", "/skills/{name}/restore", restore, "decide"),
]
