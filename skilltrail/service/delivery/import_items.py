"""What an import takes in, and what it says of each skill afterwards."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from skilltrail.domain.tree import Files
from skilltrail.projections.skills import SkillView

ImportStatus = Literal[
    "imported",
    "moved",
    "archived",
    "pending",
    "conflict",
    "unchanged",
    "rejected",
    "waiting",
    "queue_full",
    "failed",
    "unreachable",
]
ImportChange = Literal["new", "changed", "renamed", "removed"]


class Incoming(NamedTuple):
    """A skill as a source has it."""

    name: str
    # Where it is in the source, for messages.
    place: str
    files: Files
    # Why it cannot be imported, if that is known already.
    problem: str | None = None
    # The address to record, where that is not the source's as it was given.
    address: str | None = None
    # Why a person must look at it first, whatever was asked for.
    caution: str | None = None
    # The source's version that the skill began as, where its record names another address.
    ancestor: Files | None = None
    # Those of the source's commits since the last import, the newest first.
    subjects: Sequence[str] = ()
    # Whether it is an installed copy that has nothing which the history lacks.
    is_known_copy: bool = False


class Departure(NamedTuple):
    """A skill that is no longer at the address that it was imported from."""

    # What the source called it.
    name: str
    skill: SkillView
    address: str
    has_local_changes: bool
    # Whether this import takes in all of that address, and so may archive the skill.
    is_covered: bool
    # Whether it was surely removed, and is not merely unreadable or left out of a download.
    is_certain: bool


class Source(NamedTuple):
    """Where skills are imported from."""

    # The same for every version: a folder's path, or a repository's URL.
    address: str
    # A commit, or an archive's digest.
    version: str | None = None

    def __str__(self) -> str:
        version = self.version
        return f"{self.address} at {version[: version.find(':') + 13]}" if version else self.address


class ImportResult(NamedTuple):
    """A `conflict` is pending too, but stale. What is `waiting` comes in with a later import."""

    name: str
    place: str
    status: ImportStatus
    id: str | None = None
    message: str | None = None
    # What the source did to the skill, if anything, and the name that it gave it.
    change: ImportChange | None = None
    to: str | None = None
