"""What approving a proposal would do, as things stand now."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from skilltrail.domain.actors import AGENT_PREFIX, DISK, actor_meant, actor_named, byline
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import AlreadyDecidedError, ErasedError, StaleError
from skilltrail.domain.landing import ChangeLike, base_of, landing, merged_tree
from skilltrail.domain.results import REMOVALS, TEXTLESS, Action, Outcome
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.text.diff import unified
from skilltrail.domain.text.document import decode
from skilltrail.domain.text.text_box import is_editable
from skilltrail.domain.tree import Files, changed_paths, digest_of, find_document, is_document
from skilltrail.projections.entries import WITHHELD
from skilltrail.projections.proposals import ProposalView
from skilltrail.projections.skills import SkillView
from skilltrail.projections.views import Views
from skilltrail.service.disclosure import check_may_see, may_see_proposal, may_see_tree
from skilltrail.service.last_seen import ShownProposal
from skilltrail.service.library import Library

if TYPE_CHECKING:
    from skilltrail.domain.findings import Finding
    from skilltrail.domain.learning.candidate import Candidate


class PendingProposal(NamedTuple):
    """A proposal that waits for a decision."""

    id: str
    action: Action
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
    # The tree as it was proposed, or last edited in review.
    tree: str
    # Where a move takes the skill, as `SCOPE/NAME`.
    destination: str | None
    # The channel of a promotion, and the revision that it or a rollback leads to.
    channel: str | None = None
    to: int | None = None

    @property
    def author(self) -> str:
        return byline(self.actor, self.seen_by)

    @property
    def stale(self) -> bool:
        return self.digest is None

    @property
    def key(self) -> SkillKey:
        return SkillKey(self.scope, self.name)

    @property
    def final_key(self) -> SkillKey:
        """The skill's key once this has landed, which only a move changes."""
        return SkillKey.parse(self.destination) if self.destination else self.key

    def as_dict(self) -> dict[str, object]:
        """Ready for JSON."""
        shown = {
            field: value for field, value in self._asdict().items() if field not in ("candidate", "tree")
        }
        return {**shown, "status": "pending", "stale": self.stale}


class Preview(NamedTuple):
    """A proposal with the files that differ, and SKILL.md, `before` and `after` approving it.

    For a stale proposal they show what was asked for, against the revision that it was made from.
    """

    proposal: PendingProposal
    before: Files
    after: Files
    # The files of a stale proposal that did not merge with a later change. Overlaps have conflict markers.
    conflicts: Files
    # The digest of what an edit would start from: what would land, or the merge that has those conflicts.
    seen: str | None
    # Its skill is suspended, so it has no files for this actor.
    is_withheld: bool = False

    def as_dict(self, findings: Iterable[Finding]) -> dict[str, object]:
        """The proposal with its diff and findings, ready for JSON."""
        return {
            **self.proposal.as_dict(),
            "diff": f"{WITHHELD}\n" if self.is_withheld else unified(self.before, self.after),
            "conflicts": {path: decode(file.content, "replace") for path, file in self.conflicts.items()},
            "findings": [finding._asdict() for finding in findings],
        }

    def editable_files(self) -> dict[str, bytes]:
        """The text files that a reviewer can edit, SKILL.md first. Of a stale proposal, those in conflict."""
        files = (
            {} if self.proposal.action in TEXTLESS else self.conflicts if self.proposal.stale else self.after
        )
        paths = sorted(files, key=lambda path: (not is_document(path), path))
        return {path: files[path].content for path in paths if is_editable(files[path].content)}


def queue(library: Library, name: str | None = None) -> list[ProposalView]:
    """The proposals that the actor may see, oldest first. `name` can be `SCOPE/NAME`."""
    views, (scope, bare) = library.views, library.key_meant(name or "")
    return [
        view
        for view in views.proposals.all(name and bare)
        if scope in ("", view.scope) and may_see_proposal(library.actor, views, view.id)
    ]


def pending(library: Library, name: str | None = None, by: str | None = None) -> list[PendingProposal]:
    """The same, or those of one actor, each with what approving it would do."""
    waiting, views = queue(library, name), library.store.views
    if by is not None:
        proposers = {it.proposer for it in waiting}
        author = actor_meant(
            by if by == DISK else actor_named(by).name,
            lambda it: it in proposers or views.audit.knows_actor(it),
        )
        waiting = [it for it in waiting if author in (it.actor, it.proposer)]
    with views.database.read():
        current = filter(None, (views.proposals.get(view.id) for view in waiting))
        return [_assessed(view, views, views.contents()) for view in current]


def preview(library: Library, proposal: str) -> Preview:
    """What approving would do. `proposal` is an id, or the name of a skill that has one."""
    if (key := library.views.proposals.find(proposal).key).is_source:
        library.check_folder_of(key)
    views = library.store.views
    with views.database.read():
        view = views.proposals.find(proposal)
        check_may_see(library.actor, views, view.id)
        shown = preview_of(view, views)
        if library.is_withheld(key):
            return Preview(shown.proposal, {}, {}, {}, shown.seen, is_withheld=True)
        if shown.proposal.stale and not may_see_tree(library.actor, views.audit, key, view.base):
            return shown._replace(before={})
        return shown


def note_shown(library: Library, proposal: PendingProposal) -> None:
    """The actor has seen this version, so a decision of theirs holds only for it."""
    shown = ShownProposal(proposal.id, proposal.version, str(proposal.digest))
    library.seen.note_proposal(library.actor, proposal.name, shown)


def note_own_version(library: Library, outcome: Outcome) -> None:
    """People have seen what they wrote into a proposal, unless someone else has changed it again."""
    with suppress(AlreadyDecidedError):
        if (now := preview(library, str(outcome.id)).proposal).digest == outcome.digest:
            note_shown(library, now)


def preview_of(view: ProposalView, views: Views) -> Preview:
    """A proposal's preview, whoever may see it."""
    contents, skill = views.contents(), skill_of(view, views)
    proposal = _assessed(view, views, contents)
    before: str | None
    after: str | None
    if view.action in REMOVALS or (view.channel and not view.to):
        before, after = view.tree, None
    elif view.channel:
        before, after = view.base, view.tree
    elif view.action == "restore" or view.base is None:
        before, after = None, view.tree
    else:
        before, after = (base_of(skill, view), view.tree) if proposal.stale else (skill.tree, proposal.digest)
    conflicts: Files = {}
    seen = proposal.digest
    try:
        old_files, new_files = differing_files(before, after, contents)
        if proposal.stale and before and after and skill.status == "active" and view.action not in TEXTLESS:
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


def learned_skill_in(views: Views, key: SkillKey, proposal_id: str, change: ChangeLike) -> Candidate | None:
    """The learned skill that a proposal would leave an agent with, and the tools that the agent has now."""
    if not key.scope.startswith(AGENT_PREFIX) or change.action in REMOVALS:
        return None
    # Most readers never meet a learned skill.
    from skilltrail.service.learning.learned_skills import candidate_in

    return candidate_in(views, key, proposal_id, change.tree)


def content_version(proposal_id: str, position: int) -> str:
    """Names the content that a proposal got at a position."""
    return _short_digest((proposal_id, position))


def version_of(views: Views, view: ProposalView) -> str:
    """Names a proposal's content and then, after a dot, what a learned skill is known to be able to do."""
    version = content_version(view.id, view.content_position)
    learned = learned_skill_in(views, view.key, view.id, view)
    if learned and all(tool.permissions is not None for tool in learned.tools):
        abilities = learned.is_destructive, learned.needs_confirmation, learned.required_permissions
        return f"{version}.{_short_digest(abilities)}"
    return version


def unseen(views: Views, view: ProposalView, shown: str | None) -> str | None:
    """The refusal for a decision that was made on another version."""
    if not shown or f"{version_of(views, view)}.".startswith(f"{shown}."):
        return None
    return (
        f"You have not been shown {view.id} ({view.name}) as it stands: it was changed, or it replaced "
        f"another proposal; read it with `skilltrail diff {view.id}`, then decide."
    )


def _short_digest(value: object) -> str:
    return digest_of(repr(value).encode())[:20]


def _assessed(view: ProposalView, views: Views, contents: Contents) -> PendingProposal:
    digest = because = None
    try:
        digest = landing(skill_of(view, views), view, contents)
    except StaleError as error:
        because = str(error)
    return PendingProposal(
        *(view.id, view.action, view.scope, view.name, view.actor, view.created_at),
        reason=contents.text(view.reason),
        permanent=bool(view.permanent),
        digest=digest,
        stale_because=because,
        candidate=contents.text(view.candidate),
        seen_by=view.proposer if view.actor == DISK else None,
        version=version_of(views, view),
        tree=view.tree,
        destination=view.destination,
        channel=view.channel,
        to=view.to,
    )


def skill_of(view: ProposalView, views: Views) -> SkillView:
    """The skill that a proposal is for, which may not be there yet."""
    return views.skills.get(view.key) or SkillView(*view.key)
