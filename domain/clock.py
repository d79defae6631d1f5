"""How times are written in the history and the usage log."""

from datetime import UTC, datetime


def timestamp(moment: datetime) -> str:
    """UTC with microseconds, always of one length, so that text order is time order."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds")[:-6] + "Z"


def now() -> str:
    """The present as a timestamp."""
    return timestamp(datetime.now(UTC))
