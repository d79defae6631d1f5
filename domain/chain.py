"""The stored form of an event, and the hash that ties it to all before it."""

from hashlib import sha256

from skilltrail.domain.errors import StoreError

# The newest format that this release reads and writes.
FORMAT = 2
GENESIS = "0" * 64

# A stored event is one JSON object that starts with its hash. The hash covers the bytes after it.
_OPENING = b'{"hash":"'
_BODY_START = len(_OPENING) + len(GENESIS) + len(b'",')


def chain_hash(previous: str, body: bytes) -> str:
    """An event's hash. `body` is its JSON object without the hash."""
    return sha256(previous.encode() + body).hexdigest()


def with_hash(event_hash: str, body: bytes) -> bytes:
    """An event as it is stored: its body, with the hash as the first field."""
    return b'%s%s",%s' % (_OPENING, event_hash.encode(), body[1:])


def split_hash(state: bytes) -> tuple[str, bytes]:
    """The hash that a stored event claims, and the body that it must cover."""
    return state[len(_OPENING) : _BODY_START - 2].decode("latin-1"), b"{" + state[_BODY_START:]


def check_format(version: int) -> None:
    """Refuses a history that a later release wrote."""
    if version > FORMAT:
        raise StoreError(
            f"This history has format version {version}, and this Skilltrail reads up to {FORMAT}; "
            "upgrade Skilltrail."
        )
