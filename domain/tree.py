"""A revision's content: files named by path, and identified by digest."""

from collections.abc import Collection, Iterable, Mapping
from hashlib import sha256
from typing import NamedTuple

from skilltrail.domain.errors import InvalidInputError, NotFoundError
from skilltrail.lazy import orjson

DOCUMENT = "SKILL.md"


class File(NamedTuple):
    """A file's bytes and its executable bit."""

    content: bytes
    executable: bool = False


class TreeEntry(NamedTuple):
    """A file as a tree lists it."""

    digest: str
    executable: bool = False


# Paths are relative to the skill's folder, with forward slashes.
Files = Mapping[str, File]
Tree = Mapping[str, TreeEntry]


def digest_of(content: bytes) -> str:
    """The name of a blob: its sha256."""
    return sha256(content).hexdigest()


def tree_of(files: Files) -> dict[str, TreeEntry]:
    """The tree that lists these files."""
    return {path: TreeEntry(digest_of(file.content), file.executable) for path, file in files.items()}


def encode_tree(tree: Tree) -> bytes:
    """The one spelling of a tree. Its digest identifies a revision's content."""
    return orjson.dumps([[path, *tree[path]] for path in sorted(tree)])


def digest_of_files(files: Files) -> str:
    """That of a revision with these files."""
    return digest_of(encode_tree(tree_of(files)))


def decode_tree(encoded: bytes) -> dict[str, TreeEntry]:
    """Reads what `encode_tree` wrote."""
    return {path: TreeEntry(digest, executable) for path, digest, executable in orjson.loads(encoded)}


def changed_paths(before: Tree | Files, after: Tree | Files) -> list[str]:
    """The paths that were added, removed or changed, in order."""
    return sorted(path for path in before.keys() | after.keys() if before.get(path) != after.get(path))


def executables_of(files: Tree | Files) -> set[str]:
    """The paths of the executable files."""
    return {path for path, file in files.items() if file.executable}


def find_document(paths: Iterable[str]) -> str | None:
    """The path of SKILL.md, in whichever case it was saved."""
    return min((path for path in paths if is_document(path)), default=None)


def document_path(paths: Iterable[str]) -> str:
    """The path of SKILL.md, which must be there."""
    if path := find_document(paths):
        return path
    raise InvalidInputError(f"A skill must keep its {DOCUMENT}; archive the skill to remove it.")


def path_in(paths: Iterable[str], typed: str) -> str:
    """A path that someone typed, as a skill with these files would spell it."""
    path = typed.removeprefix("./")
    return document_path(paths) if path == DOCUMENT else path


def existing_path(paths: Collection[str], typed: str, holder: str) -> str:
    """The same, for a file that must be there. `holder` is what the refusal calls the skill."""
    if (path := path_in(paths, typed)) not in paths:
        raise NotFoundError(f"{holder} has no file {path[:120]!r}; it has {', '.join(sorted(paths)[:10])}.")
    return path


def is_document(path: str) -> bool:
    """Whether the path is SKILL.md, in any case."""
    return path.lower() == "skill.md"
