"""The skill and the revision that an address names, and the frame that all of its pages share."""

from contextlib import suppress
from typing import NamedTuple

from starlette.responses import Response

from skilltrail.adapters.web.context import RequestContext
from skilltrail.adapters.web.filters import skill_link
from skilltrail.domain.errors import (
    ConflictError,
    ErasedError,
    InvalidInputError,
    NotAllowedError,
    NotFoundError,
)
from skilltrail.domain.scopes import USER, SkillKey
from skilltrail.domain.text.document import Document, read_document
from skilltrail.domain.tree import Tree, document_path
from skilltrail.types import HistoryEntry, SkillView


class ShownSkill(NamedTuple):
    """A skill as it stands, and one of its revisions."""

    skill: SkillView
    # The one that made the revision.
    entry: HistoryEntry
    # Empty if it was erased, or is withheld.
    tree: Tree
    document: Document | None
    # The entry that took the skill out of use, while it is so.
    stop: HistoryEntry | None
    is_withheld: bool

    @property
    def is_latest(self) -> bool:
        return self.entry.revision == self.skill.revision

    @property
    def destination(self) -> SkillKey | None:
        """Where the skill went, if it has left this name."""
        moved = self.stop and self.stop.detail("destination")
        return SkillKey.parse(moved) if moved else None

    def link(self, tab: str = "", **query: str | int | None) -> str:
        """The address of another page of this revision."""
        return skill_link(
            self.skill.key, tab, revision=None if self.is_latest else self.entry.revision, **query
        )


def skill_of(context: RequestContext) -> SkillView:
    """The skill that the address names. With no scope, that is the user's, or else the one changed last."""
    name, scope = context.part("name"), context.query("scope")
    named = context.repository.named(name)
    skill = next(
        (it for it in named if it.scope == (scope or USER)), named[0] if named and not scope else None
    )
    if skill is None or not skill.revision:
        raise NotFoundError(
            f"No skill named {name[:80]!r} has been approved; the library lists those that have."
        )
    return skill


def revision_of(context: RequestContext, skill: SkillView, number: int) -> HistoryEntry:
    """The entry that made a revision, if it is one that this person may see."""
    try:
        return context.repository.trail.revision_entry(skill.key, number)
    except NotFoundError:
        raise NotFoundError(f"'{skill.name}' has no revision {number}; its timeline lists them.") from None


def revisions_of(context: RequestContext, skill: SkillView) -> list[HistoryEntry]:
    """The entry for each revision, newest first. An imported commit that was then approved counts once."""
    return list({it.revision: it for it in context.repository.trail.revisions(skill.key)}.values())[::-1]


def shown_skill(context: RequestContext) -> ShownSkill:
    """The skill, at the address's `revision` or else at its latest."""
    skill, contents = skill_of(context), context.repository.contents()
    entry = revision_of(context, skill, context.number("revision") or skill.revision)
    tree: Tree = {}
    document = None
    if not (withheld := context.repository.is_withheld(skill.key)):
        with suppress(InvalidInputError, ErasedError):
            tree = contents.tree(entry.digest)
            document = read_document(contents.read(tree[document_path(tree)].digest), skill.name)
    return ShownSkill(skill, entry, tree, document, _stop(context, skill), withheld)


def readable_skill(context: RequestContext) -> ShownSkill:
    """`shown_skill`, for a page that is nothing but its text."""
    if (shown := shown_skill(context)).is_withheld:
        raise NotAllowedError(f"'{shown.skill.name}' is suspended, so only those who review can read it.")
    return shown


def active_skill(context: RequestContext) -> ShownSkill:
    """`shown_skill`, for a page that changes it."""
    if (shown := readable_skill(context)).skill.status != "active":
        raise ConflictError(f"'{shown.skill.name}' is {shown.skill.status}, so it cannot be changed.")
    return shown


def skill_page(context: RequestContext, shown: ShownSkill, tab: str, **values: object) -> Response:
    """Renders `skill_TAB.html`, under the skill's heading and tabs."""
    skill = shown.skill
    return context.page(
        f"skill_{tab}.html",
        200,
        shown=shown,
        skill=skill,
        tab=tab,
        proposals=context.repository.pending_ids(str(skill.key)),
        may_change=context.identity.may("propose") and skill.status == "active",
        restores_at_once=skill.status == "archived"
        and not context.repository.would_need(skill.name, "restore"),
        **values,
    )


def _stop(context: RequestContext, skill: SkillView) -> HistoryEntry | None:
    if skill.suspended:
        return context.repository.suspension(skill.key)
    return None if skill.status == "active" else context.repository.trail.landed(skill.key)
