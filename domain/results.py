"""How a change is asked for, and how it came out."""

from typing import Literal, NamedTuple

from skilltrail.domain.scopes import SkillKey

Action = Literal[
    "create",
    "import",
    "edit",
    "patch",
    "write_file",
    "remove_file",
    "rollback",
    "archive",
    "delete",
    "restore",
    "move",
    "suspend",
    "resume",
    "promote",
    "demote",
]

REMOVALS = ("archive", "delete")
# These only take something out of use.
TAKING_OUT = (*REMOVALS, "demote")
# These change whether a skill is live, and make no revision.
STATUS_CHANGES = (*REMOVALS, "restore", "resume")
# These point a channel at a revision, and leave the skill as it is.
CHANNEL_CHANGES = ("promote", "demote")
# These bring no text of their own, so there is nothing in them to merge or to edit.
TEXTLESS = (*STATUS_CHANGES, *CHANNEL_CHANGES, "rollback", "move")

# "approve" proposes and approves in one commit; "direct" writes with no approval on record.
Mode = Literal["propose", "approve", "direct"]
OutcomeStatus = Literal["pending", "applied", "unchanged", "rejected", "superseded", "withdrawn"]


class Outcome(NamedTuple):
    """How a command came out."""

    status: OutcomeStatus
    action: str
    scope: str
    name: str
    id: str | None = None
    revision: int | None = None
    # The tree that landed, or that approving would land.
    digest: str | None = None
    replacements: int | None = None
    # Why a change is still pending although it was to be approved or written.
    note: str | None = None
    # Where a move takes the skill, as `SCOPE/NAME`.
    destination: str | None = None

    @property
    def key(self) -> SkillKey:
        return SkillKey(self.scope, self.name)

    @property
    def affected(self) -> list[SkillKey]:
        """The skills that it concerns. The last is where the skill ends up."""
        return [self.key, *map(SkillKey.parse, filter(None, [self.destination]))]


class Revision(NamedTuple):
    """One of a skill's revisions."""

    number: int
    tree: str
    # Where one step back leads.
    previous: int | None
