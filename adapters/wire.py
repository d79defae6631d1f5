"""What a team server and its clients agree on: the size of a request, and how each answer is encoded."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from skilltrail.domain import errors
from skilltrail.domain.errors import SkillError, UnreachableError
from skilltrail.domain.results import Outcome
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.service.ports import Page, Receipt

MAX_BODY_BYTES = 32 * 2**20
MAX_COMMANDS = 1_000
MAX_USAGE_EVENTS = 2_000

Named = TypeVar("Named", bound=tuple[Any, ...])


class TooLargeError(errors.InvalidInputError):
    """The request's body is past the limit."""

    def __init__(self, limit: int) -> None:
        super().__init__(
            f"The request is larger than the {limit:,} bytes that a server takes; send less at "
            "once, or import directly into the server's store."
        )


class NoTokenError(errors.NotAllowedError):
    """The request has no token that is in force."""

    def __init__(self) -> None:
        super().__init__(
            "The token is missing, unknown, expired or revoked; an admin can run `skilltrail token create`."
        )


class TooManyRequestsError(SkillError):
    """A token is past its rate, and may try again in `retry_after` seconds."""

    def __init__(self, message: str, retry_after: float) -> None:
        super().__init__(message)
        self.retry_after = retry_after


_STATUSES: dict[type[SkillError], int] = {
    NoTokenError: 401,
    TooLargeError: 413,
    TooManyRequestsError: 429,
    UnreachableError: 503,
    errors.InvalidInputError: 400,
    errors.NotAllowedError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.MissingExtraError: 501,
}


def from_fields(kind: type[Named], fields: Mapping[str, Any]) -> Named:
    """A named tuple from an answer. A later server's may have more fields, and an earlier one's fewer."""
    return kind(**{name: fields[name] for name in vars(kind)["_fields"] if name in fields})


def encode_refusal(error: SkillError) -> tuple[int, dict[str, Any]]:
    """The HTTP status and the redacted body that answer a request which failed."""
    fields = encode_error(error) | {"message": redact_text(str(error))}
    if isinstance(error, TooManyRequestsError):
        fields["retry_after"] = error.retry_after
    elif isinstance(error, UnreachableError):
        # The cause names the database, and no token may have been checked yet.
        fields["message"] = "The server cannot reach its database; try again shortly."
        fields["uncertain"] = error.uncertain
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500), fields


def encode_error(error: SkillError) -> dict[str, Any]:
    """An error's message, and the nearest of its classes that `domain.errors` has."""
    kind = next(
        kind
        for kind in type(error).__mro__
        if kind.__module__ == errors.__name__ and kind is not UnreachableError
    )
    return {"error": kind.__name__, "message": str(error)}


def decode_error(fields: dict[str, Any]) -> SkillError:
    """The reverse of `encode_error`."""
    kind: type[SkillError] = getattr(errors, fields["error"], SkillError)
    return kind(fields["message"])


def encode_receipt(receipt: Receipt) -> dict[str, Any]:
    """A receipt, as a server answers it and as a store keeps it."""
    return {
        "results": [
            encode_error(r) if isinstance(r, SkillError) else _encode_outcome(r) for r in receipt.results
        ],
        "first": receipt.positions.start,
        "position": receipt.positions.stop - 1,
        "erased": receipt.erased,
    }


def _encode_outcome(outcome: Outcome) -> dict[str, Any]:
    """Only a move has a destination."""
    return {key: value for key, value in outcome._asdict().items() if value or key != "destination"}


def decode_receipt(fields: dict[str, Any]) -> Receipt:
    """The reverse of `encode_receipt`."""
    results = [decode_error(r) if "error" in r else from_fields(Outcome, r) for r in fields["results"]]
    return Receipt(results, range(fields["first"], fields["position"] + 1), fields["erased"])


def encode_page(page: Page) -> dict[str, Any]:
    """A page of the history, as a server answers it."""
    return {
        "anchor": page.anchor,
        "records": [state.decode() for state in page.states],
        "blobs": {digest: b64encode(content).decode() for digest, content in page.blobs.items()},
        "more": page.more,
    }


def decode_page(fields: dict[str, Any]) -> Page:
    """The reverse of `encode_page`."""
    blobs = {digest: b64decode(content) for digest, content in fields["blobs"].items()}
    return Page(fields["anchor"], [state.encode() for state in fields["records"]], blobs, fields["more"])


def framed(parts: Iterable[bytes]) -> bytes:
    """Binary parts as one body: each after its length, in four bytes."""
    return b"".join(piece for part in parts for piece in (len(part).to_bytes(4), part))


def frames(read: Callable[[int], bytes]) -> Iterator[bytes]:
    """The reverse of `framed`. It leaves out a part that was cut short."""
    while (size := int.from_bytes(read(4))) and len(part := read(size)) == size:
        yield part
