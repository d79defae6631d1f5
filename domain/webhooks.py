"""Webhooks: where a server sends the history's events, and which of them."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from skilltrail.domain.event_types import EVENT_TYPES, OFFERING

# What a Slack channel hears of by default: something waits for a person, or was taken out of use.
_NEED_A_PERSON = {*OFFERING, "changes_requested", "suspended", "rolled_back", "demoted"} - {"amended"}


class Webhook(NamedTuple):
    """What is shown of a webhook, which is neither its secret nor its whole URL."""

    id: str
    # The URL's scheme and host. The rest is often a credential.
    address: str
    slack: bool
    # Globs. With none, it gets the default events.
    events: tuple[str, ...]
    created_at: str
    created_by: str
    # Every event up to here has been delivered, or was not wanted.
    position: int
    # How many events of the history come after that, and the age of the first.
    lag: int
    lag_seconds: float
    # The attempts that have failed since the last delivery, and why the latest did.
    failures: int
    error: str | None
    retry_at: str | None
    # When its receiver answered that it is gone for good.
    ended_at: str | None

    @property
    def status(self) -> str:
        return "ended" if self.ended_at else "failing" if self.failures else "active"

    def as_dict(self) -> dict[str, Any]:
        """Its fields and its status, for JSON."""
        return {**self._asdict(), "events": list(self.events), "status": self.status}


class SendResult(NamedTuple):
    """What became of one attempt to send."""

    # None if the receiver did not answer.
    http_status: int | None
    # None if it took the message.
    error: str | None = None
    # The seconds that it asked to be left alone for.
    retry_after: int = 0

    def as_dict(self) -> dict[str, Any]:
        """Its fields, for JSON."""
        return {"delivered": self.error is None, **self._asdict()}


def topics_like(glob: str) -> set[str]:
    """The history's topics that match a glob, which may leave out `skill:`."""
    return {
        f"skill:{name}"
        for name in EVENT_TYPES
        if fnmatchcase(f"skill:{name}", glob) or fnmatchcase(name, glob)
    }


def wanted_topics(globs: Sequence[str], *, slack: bool) -> set[str]:
    """What a webhook is sent. By default a program gets every event, and people those that concern them."""
    return {topic for glob in globs or (_NEED_A_PERSON if slack else ["*"]) for topic in topics_like(glob)}
