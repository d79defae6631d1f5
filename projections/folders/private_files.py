"""Which files in a skill's folder belong to the machine, and so are never read, stored or moved."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from skilltrail.domain.contents import Contents
from skilltrail.domain.limits import WRITTEN
from skilltrail.domain.paths import PRIVATE_FOLDER_MARKS, is_ignored, is_private
from skilltrail.domain.text.document import decode
from skilltrail.domain.tree import Tree, digest_of, is_document
from skilltrail.projections.folders.markers import tracked_paths

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

IGNORE_FILE = ".gitignore"
# Starts the name of the folder into which a repository or an archive is unpacked. Its files were published.
UNPACKED_PREFIX = "skilltrail-import-"


class PrivateFiles:
    """The rules for one folder: private names, and the skill's `.gitignore` files.

    `approved` are the revisions that the folder may hold. Their files are never private, and in a
    `generated` folder only their `.gitignore` files count, so an edit cannot hide itself.
    """

    def __init__(
        self,
        folder: str,
        approved: Iterable[Tree] = (),
        contents: Contents | None = None,
        *,
        generated: bool = False,
    ) -> None:
        self.folder = folder
        self.generated = generated
        self._was_stored: Callable[[str], bool] | None = None
        # The digest of each, which is empty if its revision was erased.
        self.approved = {path: entry.digest for tree in approved for path, entry in tree.items()}
        self._read_blob: Callable[[str], bytes | None] = contents.find if contents else lambda _: None
        self._is_unpacked = not generated and f"{os.sep}{UNPACKED_PREFIX}" in folder
        self._specs: dict[str, GitIgnoreSpec | None] = {}

    def note_erased(self, paths: Iterable[str], was_stored: Callable[[str], bool]) -> None:
        """The folder holds these paths of an erased revision. `was_stored` knows its `.gitignore`."""
        self.approved = dict.fromkeys(paths, "") | self.approved
        self._was_stored = was_stored

    def include(self, path: str, *, is_folder: bool = False) -> bool:
        """Whether a file is private, or a folder is with all that is in it."""
        if is_ignored(path.rpartition("/")[2]):
            return True
        if path in self.approved or is_document(path) or path == IGNORE_FILE:
            return False
        if is_folder and _holds(path, self.approved):
            return False
        if any(map(is_private, path.split("/"))) or (is_folder and self._is_marked(path)):
            return True
        if self._is_unpacked or not self._is_git_ignored(f"{path}/" if is_folder else path):
            return False
        return not (path in self._tracked or (is_folder and _holds(path, self._tracked)))

    def _is_marked(self, path: str) -> bool:
        return any(os.path.lexists(f"{self.folder}/{path}/{mark}") for mark in PRIVATE_FOLDER_MARKS)

    def _is_git_ignored(self, path: str) -> bool:
        """As in git, the deepest `.gitignore` that has a rule for the path decides."""
        for parent in _parents(path):
            if parent not in self._specs:
                rules = self._rules_at(parent + IGNORE_FILE)
                self._specs[parent] = _compile(rules) if rules else None
            spec = self._specs[parent]
            if spec and (verdict := spec.check_file(path.removeprefix(parent)).include) is not None:
                return verdict
        return False

    def _rules_at(self, path: str) -> bytes | None:
        if (self._was_stored or not self.generated) and os.path.isfile(place := f"{self.folder}/{path}"):
            with suppress(OSError), open(place, "rb") as file:
                rules = file.read(WRITTEN.file)
                if not self.generated or (self._was_stored and self._was_stored(digest_of(rules))):
                    return rules
        return self._read_blob(digest) if (digest := self.approved.get(path)) else None

    @cached_property
    def _tracked(self) -> frozenset[str]:
        return frozenset() if self.generated else tracked_paths(os.path.realpath(self.folder))


class NoPrivateFiles(PrivateFiles):
    """For a folder that holds only what was picked for it."""

    def include(self, path: str, *, is_folder: bool = False) -> bool:
        return is_ignored(path.rpartition("/")[2])


def _holds(folder: str, paths: Iterable[str]) -> bool:
    return any(path.startswith(f"{folder}/") for path in paths)


def _parents(path: str) -> Iterator[str]:
    """The deepest first, each ending in a slash, and last the empty path."""
    while path:
        parent, slash, _ = path.rstrip("/").rpartition("/")
        yield (path := parent + slash)


@lru_cache(maxsize=256)
def _compile(rules: bytes) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for line in decode(rules, "replace").splitlines():
        with suppress(ValueError):  # Git passes over a malformed line too.
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(patterns)
