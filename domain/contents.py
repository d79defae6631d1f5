"""Blobs, as one decision sees them: those that are stored, and those that it adds."""

from collections.abc import Callable, Iterable

from skilltrail.domain.errors import ErasedError, InvalidInputError, StoreError
from skilltrail.domain.secrets.redaction import redact, redact_text
from skilltrail.domain.tree import (
    File,
    Files,
    Tree,
    TreeEntry,
    decode_tree,
    digest_of,
    document_path,
    encode_tree,
)
from skilltrail.lazy import orjson

ERASED = "[erased]"


class Contents:
    """A reader and collector of blobs. It remembers what it reads, so it must not outlive an erasure."""

    def __init__(self, fetch: Callable[[str], bytes | None]) -> None:
        self._fetch = fetch
        self._trees: dict[str, Tree] = {}
        # One decision reads the same file several times in a row.
        self._last: tuple[str | None, bytes | None] = None, None
        self.added: dict[str, bytes] = {}

    def find(self, digest: str) -> bytes | None:
        """A blob, checked against its digest, or None if it is not there."""
        if digest in self.added:
            return self.added[digest]
        if digest == self._last[0]:
            return self._last[1]
        content = self._fetch(digest)
        if content is not None and digest_of(content) != digest:
            raise StoreError(
                f"The stored content {digest[:12]} was altered; `skilltrail verify` says how to mend that."
            )
        self._last = digest, content
        return content

    def read(self, digest: str) -> bytes:
        """A blob that must be there."""
        content = self.find(digest)
        if content is None:
            raise ErasedError("That content was erased from the history; choose another revision.")
        return content

    def text(self, digest: str | None) -> str | None:
        """A free text, or ERASED."""
        if digest is None:
            return None
        content = self.find(digest)
        return ERASED if content is None else content.decode()

    def tree(self, digest: str | None) -> Tree:
        """The tree of a digest. None is the empty tree."""
        if digest is None:
            return {}
        if digest not in self._trees:
            self._trees[digest] = decode_tree(self.read(digest))
        return self._trees[digest]

    def files(self, digest: str | None, paths: Iterable[str] | None = None) -> dict[str, File]:
        """The files of a tree, or those of `paths` that it has."""
        tree = self.tree(digest)
        return {
            path: File(self.read(tree[path].digest), tree[path].executable)
            for path in (tree if paths is None else paths)
            if path in tree
        }

    def document(self, digest: str) -> bytes:
        """The SKILL.md of a tree."""
        tree = self.tree(digest)
        return self.read(tree[document_path(tree)].digest)

    def reachable(self, trees: Iterable[str]) -> set[str]:
        """The trees and their files. The files of an erased tree are no longer known."""
        digests = set(trees)
        for tree in tuple(digests):
            try:
                digests.update(entry.digest for entry in self.tree(tree).values())
            except ErasedError:
                continue
        return digests

    def add(self, content: bytes) -> str:
        """Keeps a blob, and returns its digest."""
        digest = digest_of(content)
        self.added[digest] = content
        return digest

    def add_text(self, text: str) -> str:
        """Keeps a free text, redacted. With `add_json`, it is such text's only way into the history."""
        return self.add(redact_text(text).encode())

    def add_json(self, text: str) -> str:
        """Keeps a JSON text, redacted value by value. Redacting it whole could take quotes along."""
        try:
            return self.add(orjson.dumps(redact(orjson.loads(text))))
        except orjson.JSONDecodeError as error:
            raise InvalidInputError(f"That is not valid JSON: {error.msg}.") from None

    def add_file(self, file: File) -> TreeEntry:
        """Keeps a file's content, and returns its entry for a tree."""
        return TreeEntry(self.add(file.content), file.executable)

    def add_tree(self, tree: Tree) -> str:
        """Keeps a tree, and returns its digest."""
        digest = self.add(encode_tree(tree))
        self._trees[digest] = tree
        return digest

    def add_files(self, files: Files, onto: Tree | None = None) -> str:
        """Keeps the files, and returns the digest of `onto` with them in it."""
        return self.add_tree({**(onto or {}), **{path: self.add_file(file) for path, file in files.items()}})
