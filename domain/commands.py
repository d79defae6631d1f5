"""What can be asked of the history. A command is plain data, so it can also travel to a server."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AwareDatetime, ConfigDict, Field, StrictBool, StrictInt, ValidationError

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.events import Digest, ForeignEvent, Frozen
from skilltrail.domain.limits import MAX_REASON_LENGTH
from skilltrail.domain.policy import CheckName, Policy
from skilltrail.domain.results import Mode
from skilltrail.domain.review import CheckVerdict
from skilltrail.domain.scopes import LIBRARY, SCOPE_PATTERN, USER, SkillKey
from skilltrail.domain.tree import File

# The constraint makes pydantic look at the text, and so refuse lone surrogates.
Text = Annotated[str, Field(min_length=0)]
Note = Annotated[str, Field(max_length=MAX_REASON_LENGTH)]
Json = Annotated[str, Field(max_length=2**20)]
# Bounded, since a time at the calendar's edge has no spelling in UTC.
Moment = Annotated[
    AwareDatetime, Field(ge=datetime(2, 1, 1, tzinfo=UTC), lt=datetime(9999, 1, 1, tzinfo=UTC))
]
Scope = Annotated[str, Field(pattern=SCOPE_PATTERN)]


class Command(Frozen):
    """A request to the history. Each has a handler in `service/handlers`."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    reason: Note | None = None

    @property
    def key(self) -> SkillKey:
        """The stream that its events go to."""
        return LIBRARY

    if not TYPE_CHECKING:

        def __init__(self, /, **fields: Any) -> None:
            try:
                super().__init__(**fields)
            except ValidationError as error:
                raise invalid_input(error) from None

        # Keeps pydantic from calling this while it validates JSON, where bytes are base64.
        __init__.__pydantic_base_init__ = True


def invalid_input(error: ValidationError) -> InvalidInputError:
    """The first problem as one sentence, without the value, which may be a secret."""
    problem = error.errors(include_input=False)[0]
    field = ".".join(map(str, problem["loc"])) or "the request"
    return InvalidInputError(f"Cannot use {field}: {problem['msg'][0].lower()}{problem['msg'][1:]}.")


class SkillCommand(Command):
    """A command about one skill."""

    scope: Scope = USER
    name: Text

    @property
    def key(self) -> SkillKey:
        return SkillKey(self.scope, self.name)


class ChangeCommand(SkillCommand):
    """A change to a skill, which passes the gate."""

    mode: Mode = "propose"
    allow_secrets: StrictBool = False
    # The pending proposal that brings the skill in, for a change that is to wait behind it.
    after: Text | None = None
    # A pending proposal of the actor's own, which the change goes into, on top of what it holds now.
    revises: Text | None = None
    # It takes something back, as a purge's changes do, so a full queue does not stop a person's.
    urgent: StrictBool = False


class Create(ChangeCommand):
    """Makes a new skill."""

    type: Literal["create"] = "create"
    content: Text
    description: Text | None = None
    category: Text | None = None
    # False marks the skill, in its metadata, as not an agent's own work.
    agent_created: StrictBool = True
    # For a learned skill: the candidate, as JSON.
    candidate: Json | None = None


class FileCommand(ChangeCommand):
    """Replaces or removes a whole file, and so could undo what its author has not seen."""

    # The revision that the author started from. What has landed since is merged with the change.
    base: StrictInt | None = None


class Edit(FileCommand):
    """Replaces SKILL.md, its description, or both."""

    type: Literal["edit"] = "edit"
    # None keeps the text.
    content: Text | None = None
    description: Text | None = None


class Patch(ChangeCommand):
    """Replaces some text in one file."""

    type: Literal["patch"] = "patch"
    old_string: Text
    new_string: Text
    file_path: Text | None = None
    replace_all: StrictBool = False
    # The revision that has the text, if that is not the latest. What has landed since is merged with it.
    base: StrictInt | None = None


class Binary(Frozen):
    """Bytes, which travel as base64."""

    model_config = Command.model_config

    base64: bytes


class WriteFile(FileCommand):
    """Adds or replaces a file."""

    type: Literal["write_file"] = "write_file"
    file_path: Text
    content: Text | Binary
    # None keeps the mode that the file has.
    executable: StrictBool | None = None


class RemoveFile(FileCommand):
    """Removes a file other than SKILL.md."""

    type: Literal["remove_file"] = "remove_file"
    file_path: Text


class Archive(ChangeCommand):
    """Takes a skill out of use."""

    type: Literal["archive"] = "archive"
    # The source that the skill was imported from, where the reason is that it has left there.
    gone_from: Note | None = None


class Delete(ChangeCommand):
    """Archives a skill or, if `hard`, removes it for good."""

    type: Literal["delete"] = "delete"
    hard: StrictBool = False


class Restore(ChangeCommand):
    """Brings an archived skill back."""

    type: Literal["restore"] = "restore"


class Rollback(ChangeCommand):
    """Goes one step back, or `to` a revision."""

    type: Literal["rollback"] = "rollback"
    to: StrictInt | None = None


class Suspend(SkillCommand):
    """Stops serving a skill, at once."""

    type: Literal["suspend"] = "suspend"


class Resume(ChangeCommand):
    """Serves a suspended skill again."""

    type: Literal["resume"] = "resume"


class Promote(ChangeCommand):
    """Points a channel at a revision, by default the latest."""

    type: Literal["promote"] = "promote"
    channel: Text
    revision: StrictInt | None = None


class Demote(ChangeCommand):
    """Takes a channel's last promotion back."""

    type: Literal["demote"] = "demote"
    channel: Text
    # Takes all of them back, so that the skill leaves the channel.
    entirely: StrictBool = False


class Import(ChangeCommand):
    """Brings in a source's version of a skill."""

    type: Literal["import"] = "import"
    files: dict[str, File]
    source: Note
    source_version: Note | None = None
    # The version of this source that the skill began as, where its record names another, such as a copy.
    ancestor: dict[str, File] | None = None


class Move(ChangeCommand):
    """Gives a skill another name, another scope, or both."""

    type: Literal["move"] = "move"
    # As `SCOPE/NAME`.
    destination: Text


class RecordDiskEdit(ChangeCommand):
    """A skill's folder as it was found, and the tree that was last known to be there."""

    type: Literal["record_disk_edit"] = "record_disk_edit"
    files: dict[str, File]
    base: Digest | None = None


class ProposalCommand(Command):
    """A command about one pending proposal."""

    # A proposal's id, or the name of a skill with one proposal.
    id: Text
    # The proposal's skill as `SCOPE/NAME`, where the sender has looked that up already.
    skill: Text | None = None

    @property
    def key(self) -> SkillKey:
        return SkillKey.parse(self.skill or "")

    def resolved(self, proposal_id: str, key: SkillKey) -> Self:
        """The command for this very proposal."""
        return self.model_copy(update={"id": proposal_id, "skill": str(key)})


class ReviewCommand(ProposalCommand):
    """A reviewer's act, which holds only for what they saw."""

    # The digest of what would land.
    expect: Text | None = None
    # The proposal's `version` when it was shown. Empty: whichever it has now.
    shown: Text | None = None


class Approve(ReviewCommand):
    """Approves a proposal."""

    type: Literal["approve"] = "approve"
    # What the caller knows to stand in the way, such as a folder of that name. The approval then fails.
    obstacle: Note | None = None


class Reject(ReviewCommand):
    """Rejects a proposal."""

    type: Literal["reject"] = "reject"


class RequestChanges(ReviewCommand):
    """Holds a proposal until it changes. The reason says how."""

    type: Literal["request_changes"] = "request_changes"


class Comment(ReviewCommand):
    """Adds the reason to a proposal's thread, where it can be about a file or a line."""

    type: Literal["comment"] = "comment"
    path: Note | None = None
    line: StrictInt | None = None


class RecordCheck(ProposalCommand):
    """A check's verdict on the `digest` that a proposal would land. The reason is its summary."""

    type: Literal["record_check"] = "record_check"
    check: CheckName
    verdict: CheckVerdict
    digest: Text
    report: Json | None = None


class Supersede(ProposalCommand):
    """Closes a candidate in favour of a better one."""

    type: Literal["supersede"] = "supersede"


class Withdraw(ProposalCommand):
    """Takes back a proposal of one's own."""

    type: Literal["withdraw"] = "withdraw"


class Amend(ReviewCommand):
    """A reviewer's or the author's new text for some of a proposal's files. None removes a file."""

    type: Literal["amend"] = "amend"
    files: Mapping[str, bytes | None]
    allow_secrets: StrictBool = False


class Purge(Command):
    """Erases blobs."""

    type: Literal["purge"] = "purge"
    digests: tuple[Digest, ...]


class SetPolicy(Command):
    """Replaces the policy."""

    type: Literal["set_policy"] = "set_policy"
    policy: Policy
    # The digest of the policy that this one was made from, "" for none, so that no change is lost.
    replaces: Text | None = None


class DeclareTools(Command):
    """States all the tools that an agent has."""

    type: Literal["declare_tools"] = "declare_tools"
    scope: Scope
    tools: Json

    @property
    def key(self) -> SkillKey:
        return SkillKey(self.scope, "")


class TrackSources(Command):
    """States all the sources that a scope's skills are updated from."""

    type: Literal["track_sources"] = "track_sources"
    scope: Scope
    sources: Json
    # The digest of the list that this one was made from, "" for none, so that no change is lost.
    replaces: Text | None = None

    @property
    def key(self) -> SkillKey:
        return SkillKey(self.scope, "")


class ImportCommit(SkillCommand):
    """Adds a commit to the past of a skill that has not been in use here. The reason is its subject."""

    type: Literal["import_commit"] = "import_commit"
    files: dict[str, File]
    source: Note
    commit: Annotated[str, Field(pattern=r"^(?:[0-9a-f]{40}|[0-9a-f]{64})$")]
    author: Note
    committed_at: Moment


class RecordPublication(Command):
    """Notes that a git repository has a scope's changes, up to the position `through`."""

    type: Literal["record_publication"] = "record_publication"
    scope: Scope
    repository: Note
    through: Annotated[StrictInt, Field(gt=0)]

    @property
    def key(self) -> SkillKey:
        return SkillKey(self.scope, "")


class ImportEntry(SkillCommand):
    """A line of another tool's audit log."""

    type: Literal["import_entry"] = "import_entry"
    event: ForeignEvent
    occurred_at: Moment
    # These are kept in the event itself, so they must be too short and plain to hold a secret.
    id: Annotated[str, Field(pattern=r"^skl-[0-9a-f]{1,16}$")] | None = None
    action: Annotated[str, Field(pattern=r"^[a-z_]{1,16}$")] | None = None


AnyChange = (
    Create
    | Edit
    | Patch
    | WriteFile
    | RemoveFile
    | Archive
    | Delete
    | Restore
    | Rollback
    | Resume
    | Promote
    | Demote
    | Import
    | Move
    | RecordDiskEdit
)
AnyProposalCommand = Approve | Reject | RequestChanges | Comment | RecordCheck | Supersede | Withdraw | Amend
AnySetting = SetPolicy | DeclareTools | RecordPublication | TrackSources
AnyCommand = AnyChange | AnyProposalCommand | AnySetting | Suspend | Purge | ImportCommit | ImportEntry
