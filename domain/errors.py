"""Every failure that a caller can cause or mend. A message gives the cause, a semicolon and the way out."""


class SkillError(Exception):
    """The base of all of Skilltrail's errors."""


class InvalidInputError(SkillError):
    """The request is malformed, or past a limit."""


class CredentialError(InvalidInputError):
    """The content holds an unmistakable credential."""


class NotFoundError(SkillError):
    """There is no such skill, revision, file or proposal."""


class ErasedError(NotFoundError):
    """The content was erased from the history on purpose."""


class ConflictError(SkillError):
    """The request does not fit the present state of the skill."""


class StaleError(ConflictError):
    """The skill has moved on in a way that the proposal cannot be merged with."""


class AlreadyDecidedError(ConflictError):
    """The proposal is no longer pending."""


class QueueFullError(ConflictError):
    """The pending cap is reached."""


class NotAllowedError(SkillError):
    """The actor may not do this."""


class StoreError(SkillError):
    """The store cannot be reached, written or understood."""


class UnreachableError(StoreError):
    """A shared store does not answer. `uncertain`: a write may have reached it all the same."""

    def __init__(self, message: str, uncertain: bool = False) -> None:
        super().__init__(message)
        self.uncertain = uncertain


class UnwritableError(StoreError):
    """The store is locked, read-only or out of space. What it holds can still be read."""


class DamagedError(StoreError):
    """A file of the store is corrupt."""


class MissingExtraError(SkillError):
    """The feature needs an extra that is not installed."""


# What a read can meet at any moment through no fault of its caller: an outage, or a token that was revoked.
NO_ACCESS = (StoreError, NotAllowedError)


def without_command(refusal: SkillError | str) -> str:
    """A refusal for someone who has no terminal: only its cause, if the way out is a command to type."""
    cause, _, way_out = (message := str(refusal)).rpartition("; ")
    is_quoted = '"' in way_out  # Then that semicolon is in someone's own words.
    return f"{cause}." if cause and "`skilltrail " in way_out and not is_quoted else message
