"""How large things may be. Sizes are in bytes."""

from typing import NamedTuple

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.tree import is_document

MAX_FILES = 2_000
MAX_SKILL_BYTES = 64 * 2**20
MAX_REASON_LENGTH = 10_000
MAX_RUN_ID_LENGTH = 256
DEFAULT_MAX_PENDING = 100
# Pending edits on disk, for one skill.
MAX_DISK_EDITS = 100
# Comments and revisions of one proposal, beyond which only reviewers can add any.
MAX_THREAD_LENGTH = 500


class SizeLimits(NamedTuple):
    """The largest size of SKILL.md, and of any other file."""

    document: int
    file: int

    def check(self, path: str, size: int, size_before: int = 0) -> None:
        """Refuses a file that is too large. One that is already over its limit may stay so, but not grow."""
        limit = self.document if is_document(path) else self.file
        if size > max(limit, size_before):
            raise InvalidInputError(
                f"{path} has {size:,} bytes, over the limit of {limit:,}; shorten it or split it up."
            )


WRITTEN = SizeLimits(document=100_000, file=2**20)
# Skills that exist elsewhere come in whole, fonts and schemas too.
IMPORTED = SizeLimits(document=2**20, file=16 * 2**20)


def check_totals(files: int, size: int) -> None:
    """Refuses a skill with too many files or bytes."""
    if files > MAX_FILES:
        raise InvalidInputError(f"The skill has more than {MAX_FILES:,} files; move some out of it.")
    if size > MAX_SKILL_BYTES:
        raise InvalidInputError(f"The skill has more than {MAX_SKILL_BYTES:,} bytes; move some files out.")
