"""How times are written in the history and the usage log."""

from datetime import UTC, datetime


def timestamp(moment: datetime) -> str:
    """UTC with microseconds, always of one length, so that text order is time order."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds")[:-6] + "Z"


def now() -> str:
    """The present as a timestamp."""
    return timestamp(datetime.now(UTC))


def seconds_since(then: str) -> float:
    """The age of a timestamp. One from a clock that runs ahead has none."""
    return max(0.0, (datetime.now(UTC) - datetime.fromisoformat(then)).total_seconds())
