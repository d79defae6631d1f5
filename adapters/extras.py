"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager

from skilltrail.domain.errors import MissingExtraError


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wraps the imports that need an extra, so that its absence gives the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").startswith("skilltrail"):
            raise
        raise MissingExtraError(f"This needs {how_to_get(extra)}.") from error


def how_to_get(extra: str) -> str:
    """The words that name an extra, and the command that installs it."""
    return (
        f'the {extra} extra; in a checkout of Skilltrail, run: pip install ".[{extra}]" '
        f'(the requirement is "skilltrail[{extra}]")'
    )
