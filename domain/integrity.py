"""What makes a history whole: an unbroken chain, and every blob that it names."""

from array import array
from collections.abc import Callable, Iterable
from functools import lru_cache

from skilltrail.domain.chain import chain_hash, split_hash
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import InvalidInputError, StoreError
from skilltrail.domain.names import is_name
from skilltrail.domain.paths import check_path
from skilltrail.domain.records import Head, Record, read_record
from skilltrail.domain.tree import Tree, decode_tree, digest_of

# A forged row can have any number.
BEFORE_ANY_ROW = -(2**62)


class IntegrityError(StoreError):
    """The first thing that is wrong."""

    def __init__(self, part: str, message: str, position: int | None = None) -> None:
        super().__init__(message)
        self.part = part
        self.position = position


class ChainCheck:
    """Verifies the chain of hashes. Give it every stored event, in order."""

    def __init__(self) -> None:
        self.head = Head()
        self._versions: dict[str, int] = {}

    def follow(self, state: bytes, columns: tuple[int, str, int, str] | None = None) -> Record:
        """Checks the next event. `columns` are its row's position, stream, version and topic."""
        position = self.head.position + 1
        claimed, body = split_hash(state)
        is_linked = chain_hash(self.head.hash, body) == claimed
        try:
            record = read_record(state)
        except StoreError as error:
            if is_linked:
                raise  # It was written this way, as by a newer version.
            raise _broken(position, "was altered: it cannot be read") from error
        if record.position != position:
            raise _broken(position, f"was removed or moved: in its place is event {record.position}")
        if not is_linked:
            raise _broken(position, "was altered: its hash does not match its content and the event before")
        stream, version, time = f"{record.scope}/{record.name}", record.version, record.time
        is_named = _is_name(record.name) if record.name else not record.event.trees()
        if version != self._versions.get(stream, 0) + 1 or time < self.head.time or not is_named:
            raise _broken(position, "was forged: no command leads to its name, version or time")
        if columns and columns != (position, stream, version, record.topic):
            raise _broken(position, "has a row that was altered: its columns do not match it", "row")
        self._versions[stream] = version
        self.head = Head(position, claimed, time)
        return record


def _broken(position: int, how: str, part: str = "chain") -> IntegrityError:
    return IntegrityError(part, f"Event {position} {how}.", position)


class BlobCheck:
    """Verifies the blobs. Give it every record, then every blob.

    It keeps a 64-bit hash of each digest, which is what lets a million of them fit in memory. Python's is
    keyed at random, so nobody can aim for a collision.
    """

    def __init__(self) -> None:
        self._named_trees, self._named_texts = array("q"), array("q")
        self._unseen: set[int] = set()
        self._erased: set[int] = set()
        self.count = 0

    def note(self, record: Record, *, only_landed: bool = False) -> None:
        """Notes the blobs that a record needs. `only_landed` is for a reader's copy, which has fewer."""
        trees = record.event.trees()
        if only_landed:
            trees = {name: tree for name, tree in trees.items() if name == "tree"}
        self._named_trees.extend(map(hash, trees.values()))
        self._named_texts.extend(map(hash, record.texts()))
        if erased := record.event.erasures():
            self._erased.update(map(hash, erased))

    def check(self, blobs: Iterable[tuple[str, bytes]]) -> None:
        """Raises for a blob that was altered."""
        trees, needed, held = set(self._named_trees), self._named_texts, array("q")
        for digest, content in blobs:
            if digest_of(content) != digest:
                raise IntegrityError("blob", f"The blob {digest} was altered: it does not match its digest.")
            held.append(short := hash(digest))
            if short in trees:
                trees.remove(short)
                needed.extend([hash(entry.digest) for entry in _tree_in(digest, content).values()])
        self.count = len(held)
        trees.update(needed)
        trees.difference_update(held)
        self._unseen = trees

    def excuse(self, later: Iterable[Record]) -> None:
        """What events after the last one noted have erased is not missing."""
        for record in later:
            self._erased.update(map(hash, record.event.erasures()))

    def name_missing(self, records: Iterable[Record], fetch: Callable[[str], bytes | None]) -> None:
        """Raises for the first of the records that needs a blob which is neither there nor erased."""
        if lost := self._unseen - self._erased:
            for record in records:
                for digest in sorted(record.blobs(Contents(fetch))):
                    if hash(digest) in lost:
                        raise missing_blob(digest, f"event {record.position}", record.position)
            raise IntegrityError("blob", "A file of a revision is missing, and no event has erased it.")


def missing_blob(digest: str, needed_by: str, position: int | None = None) -> IntegrityError:
    """The error for a blob that is neither stored nor erased."""
    return IntegrityError("blob", f"The blob {digest} is missing, and {needed_by} needs it.", position)


def _tree_in(digest: str, content: bytes) -> Tree:
    """Anyone can make a chain that verifies, so a backup's paths must be checked before they are written."""
    try:
        tree = decode_tree(content)
        for path in tree:
            _check_path(path)
    except (ValueError, TypeError, AttributeError, InvalidInputError):
        raise IntegrityError(
            "blob", f"The blob {digest} was forged: it is not a skill's list of files."
        ) from None
    return tree


_check_path = lru_cache(maxsize=4096)(check_path)
_is_name = lru_cache(maxsize=16384)(is_name)
