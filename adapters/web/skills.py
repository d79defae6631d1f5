"""A skill: its text, files and history, and rolling it back or restoring it."""

from __future__ import annotations

from contextlib import suppress
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from starlette.responses import Response

from skilltrail.adapters.web.diffs import spread
from skilltrail.adapters.web.filters import skill_link
from skilltrail.adapters.web.markdown import parts_of, rendered
from skilltrail.adapters.web.sessions import Notice
from skilltrail.adapters.web.visit import Visit
from skilltrail.domain.errors import ErasedError, InvalidInputError, NotFoundError
from skilltrail.domain.event_types import LANDING
from skilltrail.domain.findings import findings
from skilltrail.domain.scopes import USER
from skilltrail.domain.text.document import Document, read_document
from skilltrail.domain.text.showing import readable_text, visible
from skilltrail.domain.tree import Tree, document_path, is_document

if TYPE_CHECKING:
    from skilltrail.projections.skills import SkillView
    from skilltrail.service.audit.statistics import Counts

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


def text(visit: Visit) -> Response:
    skill = _skill(visit)
    document = _document(visit, skill)
    parts = parts_of(document.body if document else "")
    paging = visit.paging(1, len(parts))
    usage = visit.repository.usage_of(skill.key)
    return _tab(
        visit,
        skill,
        "text",
        document=document,
        body=rendered(parts[paging.offset]),
        paging=paging,
        latest=visit.repository.trail.revision_entry(skill.key, skill.revision),
        usage=usage.counts,
        bars=_bars(usage.revisions),
    )


def files(visit: Visit) -> Response:
    skill = _skill(visit)
    tree = _tree(visit, skill)
    path = _chosen_path(visit, tree)
    content = visit.repository.contents().read(tree[path].digest)
    readable = readable_text(content)
    lines = readable.replace("\r\n", "\n").removesuffix("\n").split("\n") if readable else []
    paging = visit.paging(_LINES, len(lines))
    return _tab(
        visit,
        skill,
        "files",
        tree=dict(sorted(tree.items(), key=lambda item: (not is_document(item[0]), item[0]))),
        path=path,
        length=len(content),
        lines=list(enumerate(map(visible, lines[paging.offset :][:_LINES]), paging.offset + 1)),
        paging=paging,
    )


def timeline(visit: Visit) -> Response:
    skill = _skill(visit)
    entries = [*visit.repository.history(str(skill.key), before=visit.number("before"), last=PAGE + 1)][::-1]
    older = entries[PAGE - 1].position if entries[PAGE:] else None
    # A change that landed names its proposer and approvers itself.
    landed = {entry.id for entry in entries if entry.event in LANDING}
    shown = [entry for entry in entries[:PAGE] if entry.event in LANDING or entry.id not in landed - {None}]
    return _tab(visit, skill, "timeline", entries=shown, older=older)


def blame(visit: Visit) -> Response:
    skill = _skill(visit)
    path = _chosen_path(visit, _tree(visit, skill))
    lines = visit.repository.blame(str(skill.key), path)
    paging = visit.paging(_LINES, len(lines))
    runs = groupby(lines[paging.offset :][:_LINES], lambda line: line.entry.position)
    return _tab(visit, skill, "blame", path=path, runs=[list(run) for _, run in runs], paging=paging)


def revision(visit: Visit) -> Response:
    skill, trail = _skill(visit), visit.repository.trail
    number = visit.number("number") or 0
    entry = trail.revision_entry(skill.key, number)
    before = trail.revision(skill.key, number - 1).tree if number > 1 else None
    change = None
    with suppress(ErasedError):
        sides = visit.repository.differing_files(before, entry.digest)
        change = spread(*sides, whole=bool(visit.query("whole")))
    return _tab(visit, skill, "revision", entry=entry, spread=change)


def rollback_preview(visit: Visit) -> Response:
    skill, trail = _skill(visit), visit.repository.trail
    number = visit.number("to") or trail.revision(skill.key, skill.revision).previous
    if number is None or skill.status != "active":
        raise NotFoundError(f"'{skill.name}' has no step to go back to; its timeline lists the revisions.")
    sides = visit.repository.differing_files(skill.tree, trail.revision(skill.key, number).tree)
    change = spread(*sides, findings(*sides), whole=bool(visit.query("whole")))
    return _tab(visit, skill, "rollback", number=number, spread=change)


def rollback(visit: Visit) -> Response:
    skill, number = _skill(visit), visit.number("to")
    if visit.form.get("digest") != skill.tree:
        why = f"Not rolled back: {skill.name} changed meanwhile. This is what rolling back would do now."
        return visit.go_to(skill_link(skill.key, "rollback", to=number), Notice("warning", why))
    outcome = visit.repository.rollback(str(skill.key), to=number, approve=True, reason=visit.reason())
    return visit.report(outcome, skill_link(skill.key))


def restore(visit: Visit) -> Response:
    skill = _skill(visit)
    if visit.form.get("digest") != skill.tree:
        why = f"Not restored: {skill.name} changed meanwhile. This is how it stands now."
        return visit.go_to(skill_link(skill.key), Notice("warning", why))
    return visit.report(visit.repository.restore(str(skill.key), approve=True), skill_link(skill.key))


def _skill(visit: Visit) -> SkillView:
    name, scope = visit.part("name"), visit.query("scope")
    named = visit.repository.named(name)
    skill = next(
        (it for it in named if it.scope == (scope or USER)), named[0] if named and not scope else None
    )
    if skill is None or not skill.revision:
        raise NotFoundError(
            f"No skill named {name[:80]!r} has been approved; the library lists those that have."
        )
    # The views keep no description of an archived skill.
    document = _document(visit, skill) if skill.status == "archived" else None
    return skill._replace(description=document.description) if document else skill


def _tab(visit: Visit, skill: SkillView, tab: str, **values: object) -> Response:
    proposals = visit.repository.pending_ids(str(skill.key))
    previous = (
        skill.status == "active" and visit.repository.trail.revision(skill.key, skill.revision).previous
    )
    return visit.page(
        f"skill_{tab}.html", 200, skill=skill, tab=tab, proposals=proposals, previous=previous, **values
    )


def _tree(visit: Visit, skill: SkillView) -> Tree:
    with suppress(ErasedError):
        return visit.repository.contents().tree(skill.tree)
    return {}


def _document(visit: Visit, skill: SkillView) -> Document | None:
    tree = _tree(visit, skill)
    with suppress(InvalidInputError, ErasedError):
        return read_document(visit.repository.contents().read(tree[document_path(tree)].digest), skill.name)
    return None


def _chosen_path(visit: Visit, tree: Tree) -> str:
    if not tree:
        raise ErasedError("This skill's files were erased; its timeline says by whom.")
    path = visit.request.query_params.get("path") or document_path(tree)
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
