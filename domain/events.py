"""The events of the history, which are the stored format. Each has a row in `event_types.py`."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from skilltrail.domain.actors import Role
from skilltrail.domain.results import Action
from skilltrail.domain.review import CheckVerdict

# The sha256 of a blob. Free text and content live in blobs, so that they can be erased.
Digest = str
ForeignEvent = Literal["proposed", "approved", "approval_failed", "rejected"]


class Frozen(BaseModel):
    """An immutable model that refuses unknown fields."""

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
    # For a move: the new `SCOPE/NAME`.
    destination: str | None = None
    # For a promotion: the channel, which is to serve revision `to` in place of `base`.
    channel: str | None = None


class Event(Frozen):
    """Something that happened to a skill, or to the whole library."""

    # The fields that name blobs. A blob that no event names is not stored.
    tree_fields: ClassVar[tuple[str, ...]] = ()
    text_fields: ClassVar[tuple[str, ...]] = ()

    def fields(self) -> dict[str, Any]:
        """Its values by name, on one level."""
        return vars(self)

    def trees(self) -> dict[str, Digest]:
        """The trees that it names, by field."""
        return self._given(self.tree_fields)

    def texts(self) -> dict[str, Digest]:
        """The free texts that it names, by field."""
        return self._given(self.text_fields)

    def erasures(self) -> tuple[Digest, ...]:
        """The blobs that it erases."""
        return vars(self).get("erased") or ()

    def _given(self, names: tuple[str, ...]) -> dict[str, Digest]:
        if not names:
            return {}
        fields = self.fields()
        return {name: fields[name] for name in names if fields[name]}


class Offered(Event):
    """A proposal got its content."""

    tree_fields = ("base", "tree")
    text_fields: ClassVar[tuple[str, ...]] = ("source", "source_version")

    id: str
    change: Change
    # The revision that was live when the change was made.
    revision: int | None = None

    def fields(self) -> dict[str, Any]:
        return {**vars(self.change), **vars(self)}


class Proposed(Offered):
    """A change joined the queue."""

    type: Literal["proposed"] = "proposed"
    # For an edit on disk: the actor whose process found it.
    seen_by: str | None = None


class CandidateProposed(Offered):
    """A learned skill joined the queue."""

    text_fields = ("candidate",)

    type: Literal["candidate_proposed"] = "candidate_proposed"
    candidate: Digest


class Amended(Offered):
    """A reviewer replaced a proposal's content."""

    type: Literal["amended"] = "amended"


class ProposalRevised(Offered):
    """A proposal's author replaced its content, which voids its approvals."""

    type: Literal["revised"] = "revised"


class Verdict(Event):
    """Someone's answer to a proposal."""

    id: str
    action: Action


class Commented(Verdict):
    """Someone wrote about a proposal, or a line of it as `tree` has it. The record's reason is the text."""

    text_fields = ("path",)

    type: Literal["commented"] = "commented"
    tree: Digest
    path: Digest | None = None
    line: int | None = None


class ChangesRequested(Verdict):
    """A reviewer wants the proposed tree changed. The record's reason says how."""

    type: Literal["changes_requested"] = "changes_requested"
    tree: Digest


class Checked(Verdict):
    """A check ran on a tree. The record's reason is its summary."""

    text_fields = ("report",)

    type: Literal["checked"] = "checked"
    tree: Digest
    check: str
    verdict: CheckVerdict
    report: Digest | None = None


class Approved(Verdict):
    """A person approved a tree."""

    type: Literal["approved"] = "approved"
    tree: Digest
    # None while the policy asks for more approvals.
    revision: int | None = None
    # By check, the verdict that counted for the tree at that moment.
    evidence: dict[str, CheckVerdict] = Field(default_factory=dict)


class ApprovalFailed(Verdict):
    """An approval was refused. The record's reason says why."""

    type: Literal["approval_failed"] = "approval_failed"


class Rejected(Verdict):
    """A person turned a proposal down."""

    type: Literal["rejected"] = "rejected"


class Superseded(Verdict):
    """A proposal left the queue without a decision on its merits."""

    type: Literal["superseded"] = "superseded"


class Withdrawn(Verdict):
    """A proposal's author took it back."""

    type: Literal["withdrawn"] = "withdrawn"


class Landed(Event):
    """A change took effect. Its actor is its author; a direct write has no id and no approvers."""

    tree_fields: ClassVar[tuple[str, ...]] = ("tree",)

    action: Action
    revision: int
    tree: Digest
    id: str | None = None
    approved_by: tuple[str, ...] = ()
    edited_by: tuple[str, ...] = ()

    def effect(self) -> dict[str, Any]:
        """The fields that it sets on its skill, in the aggregate and in the view alike."""
        return {"revision": self.revision, "tree": self.tree}


_NO_SOURCE = {"source": None, "upstream": None}
_NOT_SUSPENDED = {"suspended": False}


class Revised(Landed):
    """A change that made a new revision."""

    # Where one step back leads.
    previous: int | None = None

    def effect(self) -> dict[str, Any]:
        return super().effect() | {"previous": self.previous}


class Created(Revised):
    """A skill was written anew, and follows no source."""

    type: Literal["created"] = "created"

    def effect(self) -> dict[str, Any]:
        return super().effect() | _NO_SOURCE


class Imported(Revised):
    """A version of a source landed."""

    tree_fields = ("tree", "upstream")
    text_fields = ("source", "source_version")

    type: Literal["imported"] = "imported"
    source: Digest | None = None
    source_version: Digest | None = None
    # The source's own tree, which is the base for merging its next version.
    upstream: Digest | None = None

    def effect(self) -> dict[str, Any]:
        return super().effect() | {"source": self.source, "upstream": self.upstream}


class Edited(Revised):
    """SKILL.md was replaced, or the folder was edited on disk."""

    type: Literal["edited"] = "edited"


class Patched(Revised):
    """Some text in one file was replaced."""

    type: Literal["patched"] = "patched"


class FileWritten(Revised):
    """A file was added or replaced."""

    type: Literal["file_written"] = "file_written"


class FileRemoved(Revised):
    """A file was removed."""

    type: Literal["file_removed"] = "file_removed"


class RolledBack(Revised):
    """The revision `to` landed again, as a new one."""

    type: Literal["rolled_back"] = "rolled_back"
    to: int
    # Those that served what it takes back, and now serve this revision.
    channels: tuple[str, ...] = ()


class Moved(Revised):
    """A skill arrived under a new name or in a new scope. Its past is under `origin`."""

    tree_fields = ("tree", "upstream")
    text_fields = ("source",)

    type: Literal["moved"] = "moved"
    origin: str
    # Those that served it under its old name, and now serve this revision.
    channels: tuple[str, ...] = ()
    source: Digest | None = None
    upstream: Digest | None = None

    def effect(self) -> dict[str, Any]:
        return super().effect() | {"source": self.source, "upstream": self.upstream}


class MovedAway(Landed):
    """A skill left this name, and goes on at `destination`."""

    type: Literal["moved_away"] = "moved_away"
    destination: str

    def effect(self) -> dict[str, Any]:
        return super().effect() | _NO_SOURCE


class Archived(Landed):
    """A skill left use, and can be restored."""

    text_fields = ("source",)

    type: Literal["archived"] = "archived"
    # Set where the skill is archived because this source no longer has it.
    source: Digest | None = None

    def effect(self) -> dict[str, Any]:
        return super().effect() | _NOT_SUSPENDED | (_NO_SOURCE if self.source else {})


class Restored(Landed):
    """An archived skill came back."""

    type: Literal["restored"] = "restored"


class Deleted(Landed):
    """A skill was removed for good, with the content that nothing else uses."""

    type: Literal["deleted"] = "deleted"
    erased: tuple[Digest, ...]

    def effect(self) -> dict[str, Any]:
        return super().effect() | _NOT_SUSPENDED | _NO_SOURCE


class Suspended(Landed):
    """A skill is served to nobody until it is resumed. It can be changed meanwhile."""

    type: Literal["suspended"] = "suspended"

    def effect(self) -> dict[str, Any]:
        return super().effect() | {"suspended": True}


class Resumed(Landed):
    """A suspended skill is served again."""

    type: Literal["resumed"] = "resumed"

    def effect(self) -> dict[str, Any]:
        return super().effect() | _NOT_SUSPENDED


class Pointed(Event):
    """A channel serves `revision` of a skill from now on, in place of `previous`. None is no revision."""

    tree_fields = ("tree",)

    action: Action
    channel: str
    revision: int | None = None
    tree: Digest | None = None
    previous: int | None = None
    id: str | None = None
    approved_by: tuple[str, ...] = ()


class Promoted(Pointed):
    """A revision was promoted to a channel."""

    type: Literal["promoted"] = "promoted"


class Demoted(Pointed):
    """A channel's last promotion was taken back."""

    type: Literal["demoted"] = "demoted"


class Purged(Event):
    """Blobs were erased."""

    type: Literal["purged"] = "purged"
    erased: tuple[Digest, ...]


class Published(Event):
    """A scope's landed changes were added to a git repository, where no purge reaches them."""

    text_fields = ("repository",)

    type: Literal["published"] = "published"
    repository: Digest
    # The position of the last change that the repository has.
    through: int


class Configured(Event):
    """A setting of the library or of a scope was stated. The latest value holds."""

    text_fields = ("value",)

    value: Digest


class PolicySet(Configured):
    """The team's policy was stated."""

    type: Literal["policy_set"] = "policy_set"


class ToolsDeclared(Configured):
    """An agent's tools were stated."""

    type: Literal["tools_declared"] = "tools_declared"


class SourcesTracked(Configured):
    """The sources that a scope's skills are updated from were stated."""

    type: Literal["sources_tracked"] = "sources_tracked"


class TokenChanged(Event):
    """Something happened to a token of the server. Neither its secret nor that secret's hash is here."""

    token_id: str
    bearer: str
    role: Role
    issuer: str
    channel: str | None = None
    expires_at: str | None = None


class TokenCreated(TokenChanged):
    """A token was issued: by an admin, by an identity provider for a sign-in, or by its own bearer."""

    type: Literal["token_created"] = "token_created"


class TokenRevoked(TokenChanged):
    """A token was revoked, and with it those that its bearer made with it."""

    type: Literal["token_revoked"] = "token_revoked"


class PersonRegistered(Event):
    """Someone first signed in through an identity provider. The name is theirs for good."""

    type: Literal["person_registered"] = "person_registered"
    person: str
    # OpenID Connect's `iss` and `sub`.
    provider: str
    subject: str


class CommitImported(Event):
    """A revision from before the skill came here, as git has it. It is neither approved nor served."""

    tree_fields = ("base", "tree")
    text_fields = ("source", "commit_author")

    type: Literal["commit_imported"] = "commit_imported"
    revision: int
    # The tree of the commit before.
    base: Digest | None = None
    tree: Digest
    source: Digest
    commit: str
    commit_author: Digest
    committed_at: str


class EntryImported(Event):
    """A line of another tool's audit log. It is kept for the record and changes nothing."""

    type: Literal["entry_imported"] = "entry_imported"
    event: ForeignEvent
    occurred_at: str
    id: str | None = None
    action: str | None = None


AnyOffered = Proposed | CandidateProposed | Amended | ProposalRevised
AnyFeedback = Commented | ChangesRequested | Checked
AnyVerdict = AnyFeedback | Approved | ApprovalFailed | Rejected | Superseded | Withdrawn
AnyRevised = Created | Imported | Edited | Patched | FileWritten | FileRemoved | RolledBack | Moved
AnyLanded = AnyRevised | MovedAway | Archived | Restored | Deleted | Suspended | Resumed
AnyApplied = AnyLanded | Promoted | Demoted
AnyConfigured = PolicySet | ToolsDeclared | SourcesTracked
AnyNoted = (
    Purged | Published | TokenCreated | TokenRevoked | PersonRegistered | CommitImported | EntryImported
)
AnyEvent = Annotated[
    AnyOffered | AnyVerdict | AnyApplied | AnyConfigured | AnyNoted, Field(discriminator="type")
]
