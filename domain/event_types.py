"""The one table of event types. Every list of event names is made from it.

An event's fields are on its class in `events.py`. They are kept apart so that reading needs no pydantic.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple, TypeGuard

if TYPE_CHECKING:
    from skilltrail.domain.events import AnyEvent, AnyLanded, AnyOffered

Status = Literal["absent", "active", "archived", "deleted", "moved"]


class EventType(NamedTuple):
    """What an event does. The aggregate, the views, filters, signals and disclosure all go by this."""

    # It brings a proposal's content.
    offers: bool = False
    # It takes its proposal out of the queue.
    closes: bool = False
    # It lands a change, and leaves its skill in this status.
    status: Status | None = None
    # It makes a revision. Without a status, that is one which was never in use here.
    revises: bool = False
    # It points a channel at a revision, or at none.
    points: bool = False
    # It erases blobs.
    erases: bool = False
    # Readers and agents get its texts and files, whoever's it is.
    is_public: bool = False
    # The first format version that has it.
    format: int = 1


_REVISION = EventType(closes=True, status="active", revises=True, is_public=True)

EVENT_TYPES = {
    "proposed": EventType(offers=True),
    "candidate_proposed": EventType(offers=True),
    "amended": EventType(offers=True),
    "revised": EventType(offers=True, format=2),
    "commented": EventType(format=2),
    "changes_requested": EventType(format=2),
    "checked": EventType(format=2),
    "approved": EventType(),
    "approval_failed": EventType(),
    "rejected": EventType(closes=True),
    "superseded": EventType(closes=True),
    "withdrawn": EventType(closes=True, format=2),
    "created": _REVISION,
    "imported": _REVISION,
    "edited": _REVISION,
    "patched": _REVISION,
    "file_written": _REVISION,
    "file_removed": _REVISION,
    "rolled_back": _REVISION,
    "moved": _REVISION._replace(format=2),
    "moved_away": EventType(closes=True, status="moved", is_public=True, format=2),
    "commit_imported": EventType(revises=True, format=2),
    "archived": EventType(closes=True, status="archived", is_public=True),
    "restored": EventType(closes=True, status="active", is_public=True),
    "deleted": EventType(closes=True, status="deleted", erases=True, is_public=True),
    "suspended": EventType(closes=True, status="active", is_public=True, format=2),
    "resumed": EventType(closes=True, status="active", is_public=True, format=2),
    "promoted": EventType(closes=True, points=True, is_public=True, format=2),
    "demoted": EventType(closes=True, points=True, is_public=True, format=2),
    "purged": EventType(erases=True, is_public=True),
    "published": EventType(is_public=True, format=2),
    "policy_set": EventType(is_public=True),
    "tools_declared": EventType(is_public=True),
    "sources_tracked": EventType(format=2),
    "token_created": EventType(format=2),
    "token_revoked": EventType(format=2),
    "person_registered": EventType(format=2),
    "entry_imported": EventType(),
}
# An event about one of these actions, or with one of these fields, needs format 2, whatever its type.
_FORMAT_2_ACTIONS = ("move", "resume", "promote", "demote")
_FORMAT_2_FIELDS = ("evidence", "channels")
# These go to the usage log, not to the history.
USAGE_EVENTS = ("invoked", "completed", "trajectory_observed")

OFFERING = tuple(name for name, kind in EVENT_TYPES.items() if kind.offers)
CLOSING = tuple(name for name, kind in EVENT_TYPES.items() if kind.closes)
LANDING = tuple(name for name, kind in EVENT_TYPES.items() if kind.status)
POINTING = tuple(name for name, kind in EVENT_TYPES.items() if kind.points)
TAKING_EFFECT = (*LANDING, *POINTING)
REVISING = tuple(name for name, kind in EVENT_TYPES.items() if kind.revises)
ERASING = tuple(name for name, kind in EVENT_TYPES.items() if kind.erases)
# As the bus and followers call them.
TOPICS = tuple(f"skill:{name}" for name in (*EVENT_TYPES, *USAGE_EVENTS))


def offers(event: AnyEvent) -> TypeGuard[AnyOffered]:
    """Whether the event brings a proposal's content."""
    return EVENT_TYPES[event.type].offers


def lands(event: AnyEvent) -> TypeGuard[AnyLanded]:
    """Whether the event is a change that took effect."""
    return EVENT_TYPES[event.type].status is not None


def closed_proposal(event: AnyEvent) -> str | None:
    """The id of the proposal that the event takes out of the queue."""
    return getattr(event, "id", None) if EVENT_TYPES[event.type].closes else None


def format_of(event: AnyEvent) -> int:
    """The oldest format version that can hold the event."""
    fields = event.fields()
    is_new = fields.get("action") in _FORMAT_2_ACTIONS or any(map(fields.get, _FORMAT_2_FIELDS))
    return max(EVENT_TYPES[event.type].format, 2 if is_new else 1)
