"""What approving a proposal would do, as things stand now."""

from __future__ import annotations

from typing import NamedTuple

from skilltrail.domain.actors import AGENT_PREFIX, DISK, byline
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import ErasedError, StaleError
from skilltrail.domain.landing import REMOVALS, Standing, Status, base_of, landing, merged_tree
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import Files, changed_paths, digest_of, find_document
from skilltrail.projections.views import PendingView, Views


class _Standing(NamedTuple):
    name: str
    status: Status = "absent"
    tree: str | None = None
    source: str | None = None
    upstream: str | None = None


class PendingProposal(NamedTuple):
    id: str
    action: str
    scope: str
    name: str
    actor: str
    created_at: str
    reason: str | None
    permanent: bool
    # The tree that approving now would land. None if the proposal is stale.
    digest: str | None
    stale_because: str | None
    # For a learned skill: its candidate, as JSON.
    candidate: str | None
    # For an edit on disk: the actor whose process found it.
    seen_by: str | None
    # Changes whenever what a reviewer is shown of it does. Give it to a decision as `shown`.
    version: str

    @property
    def author(self) -> str:
        return byline(self.actor, self.seen_by)

    @property
    def stale(self) -> bool:
        return self.digest is None

    @property
    def key(self) -> SkillKey:
        return SkillKey(self.scope, self.name)

    def as_dict(self) -> dict[str, object]:
        shown = {field: value for field, value in self._asdict().items() if field != "candidate"}
        return {**shown, "status": "pending", "stale": self.stale}


class Preview(NamedTuple):
    """`before` and `after` hold the files that differ, and SKILL.md.

    For a stale proposal they show what was asked for, against the revision that it was made from.
    """

    proposal: PendingProposal
    before: Files
    after: Files
    # The files of a stale proposal that overlap a later change, with conflict markers.
    conflicts: Files
    # The digest of what an edit would start from: what would land, or the merge that has those conflicts.
    seen: str | None


def version_of(view: PendingView, views: Views) -> str:
    """Names a proposal's content and then, after a dot, what a learned skill is known to be able to do."""
    parts: list[object] = [(view.id, view.base, view.tree)]
    if view.scope.startswith(AGENT_PREFIX):
        from skilltrail.service.learning.candidacy import as_candidate

        if (it := as_candidate(views, view)) and all(tool.permissions is not None for tool in it.tools):
            parts.append((it.is_destructive, it.needs_confirmation, it.required_permissions))
    return ".".join(digest_of(repr(part).encode())[:20] for part in parts)


def assess(view: PendingView, views: Views, contents: Contents) -> PendingProposal:
    digest = because = None
    try:
        digest = landing(_standing(view, views), view, contents)
    except StaleError as error:
        because = str(error)
    reason, candidate = contents.text(view.reason), contents.text(view.candidate)
    return PendingProposal(
        view.id,
        view.action,
        *view.key,
        view.actor,
        view.created_at,
        reason,
        bool(view.permanent),
        digest,
        because,
        candidate,
        view.proposer if view.actor == DISK else None,
        version_of(view, views),
    )


def preview(view: PendingView, views: Views) -> Preview:
    contents = Contents(views.blob)
    proposal = assess(view, views, contents)
    skill = _standing(view, views)
    before: str | None
    after: str | None
    if view.action in REMOVALS:
        before, after = view.tree, None
    elif view.action == "restore" or view.base is None:
        before, after = None, view.tree
    else:
        before, after = (base_of(skill, view), view.tree) if proposal.stale else (skill.tree, proposal.digest)
    conflicts: Files = {}
    seen = proposal.digest
    try:
        old_files, new_files = differing_files(before, after, contents)
        if proposal.stale and before and after and skill.status == "active" and view.action != "rollback":
            tree, paths = merged_tree(skill, view, contents)
            seen = contents.add_tree(tree)
            conflicts = contents.files(seen, paths)
    except ErasedError:
        old_files, new_files = {}, contents.files(after)
    return Preview(proposal, old_files, new_files, conflicts, seen)


def differing_files(before: str | None, after: str | None, contents: Contents) -> tuple[Files, Files]:
    """From each of two trees, the files that differ, and SKILL.md."""
    old, new = contents.tree(before), contents.tree(after)
    paths = sorted({*changed_paths(old, new), *filter(None, map(find_document, (old, new)))})
    return contents.files(before, paths), contents.files(after, paths)


def _standing(view: PendingView, views: Views) -> Standing:
    return views.skill(view.key) or _Standing(view.name)
