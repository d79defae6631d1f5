"""The events of the history. This is the stored format: change it only together with FORMAT."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from skilltrail.domain.landing import Action

# The sha256 of a blob. Free text and content live in blobs, so that they can be erased.
Digest = str
ForeignEvent = Literal["proposed", "approved", "approval_failed", "rejected"]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Change(Frozen):
    """A request resolved to a whole tree, against the tree that it was made from."""

    action: Action
    base: Digest | None = None
    tree: Digest
    permanent: bool = False
    # For a rollback: the revision to return to, and the one a further step back.
    to: int | None = None
    previous: int | None = None
    replacements: int | None = None
    # For an import: where it is from, and that source's own version, such as a commit.
    source: Digest | None = None
    source_version: Digest | None = None
    # The source's own tree, once a reviewer's edit has replaced `tree`.
    upstream: Digest | None = None


class Event(Frozen):
    def trees(self) -> tuple[Digest | None, ...]:
        """The trees that this event names."""
        return ()

    def texts(self) -> tuple[Digest | None, ...]:
        """The other blobs that this event names."""
        return ()

    def erasures(self) -> tuple[Digest, ...]:
        return ()


class ProposalEvent(Event):
    id: str


class Offered(ProposalEvent):
    change: Change
    # The revision that the change was made against.
    revision: int | None = None

    def trees(self) -> tuple[Digest | None, ...]:
        return self.change.base, self.change.tree

    def texts(self) -> tuple[Digest | None, ...]:
        return self.change.source, self.change.source_version


class Proposed(Offered):
    type: Literal["proposed"] = "proposed"
    # For an edit on disk: the actor whose process found it.
    seen_by: str | None = None


class CandidateProposed(Offered):
    type: Literal["candidate_proposed"] = "candidate_proposed"
    candidate: Digest

    def texts(self) -> tuple[Digest | None, ...]:
        return (self.candidate,)


class Amended(Offered):
    """A reviewer replaced a proposal's content."""

    type: Literal["amended"] = "amended"


class Verdict(ProposalEvent):
    action: Action


class Approved(Verdict):
    type: Literal["approved"] = "approved"
    tree: Digest
    # None while the policy asks for more approvals.
    revision: int | None = None


class ApprovalFailed(Verdict):
    type: Literal["approval_failed"] = "approval_failed"


class Rejected(Verdict):
    type: Literal["rejected"] = "rejected"


class Superseded(Verdict):
    """A proposal left the queue without a decision on its merits."""

    type: Literal["superseded"] = "superseded"


class Landed(Event):
    """A change took effect. Its actor is its author; a direct write has no id and no approvers."""

    action: Action
    revision: int
    tree: Digest
    id: str | None = None
    approved_by: tuple[str, ...] = ()
    edited_by: tuple[str, ...] = ()

    def trees(self) -> tuple[Digest | None, ...]:
        return (self.tree,)


class Revised(Landed):
    """A change that made a new revision."""

    # Where one step back leads.
    previous: int | None = None


class Created(Revised):
    type: Literal["created"] = "created"


class Imported(Revised):
    type: Literal["imported"] = "imported"
    source: Digest | None = None
    source_version: Digest | None = None
    # The source's own tree, which is the base for merging its next version.
    upstream: Digest | None = None

    def trees(self) -> tuple[Digest | None, ...]:
        return self.tree, self.upstream

    def texts(self) -> tuple[Digest | None, ...]:
        return self.source, self.source_version


class Edited(Revised):
    type: Literal["edited"] = "edited"


class Patched(Revised):
    type: Literal["patched"] = "patched"


class FileWritten(Revised):
    type: Literal["file_written"] = "file_written"


class FileRemoved(Revised):
    type: Literal["file_removed"] = "file_removed"


class RolledBack(Revised):
    type: Literal["rolled_back"] = "rolled_back"
    to: int


class Archived(Landed):
    type: Literal["archived"] = "archived"
    # Set where the skill is archived because this source no longer has it.
    source: Digest | None = None

    def texts(self) -> tuple[Digest | None, ...]:
        return (self.source,)


class Restored(Landed):
    type: Literal["restored"] = "restored"


class Deleted(Landed):
    type: Literal["deleted"] = "deleted"
    erased: tuple[Digest, ...]

    def erasures(self) -> tuple[Digest, ...]:
        return self.erased


class Purged(Event):
    type: Literal["purged"] = "purged"
    erased: tuple[Digest, ...]

    def erasures(self) -> tuple[Digest, ...]:
        return self.erased


class Configured(Event):
    """A setting of the library or of a scope. The latest value holds."""

    value: Digest

    def texts(self) -> tuple[Digest | None, ...]:
        return (self.value,)


class PolicySet(Configured):
    type: Literal["policy_set"] = "policy_set"


class ToolsDeclared(Configured):
    type: Literal["tools_declared"] = "tools_declared"


class EntryImported(Event):
    """A line of another tool's audit log. It is kept for the record and changes nothing."""

    type: Literal["entry_imported"] = "entry_imported"
    event: ForeignEvent
    occurred_at: str
    id: str | None = None
    action: str | None = None


AnyEvent = Annotated[
    Proposed
    | CandidateProposed
    | Amended
    | Approved
    | ApprovalFailed
    | Rejected
    | Superseded
    | Created
    | Imported
    | Edited
    | Patched
    | FileWritten
    | FileRemoved
    | RolledBack
    | Archived
    | Restored
    | Deleted
    | Purged
    | PolicySet
    | ToolsDeclared
    | EntryImported,
    Field(discriminator="type"),
]
