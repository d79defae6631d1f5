"""Ties each use of a skill to the run and the tool that it happens in."""

from __future__ import annotations

import os
import re
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

from skilltrail.domain.errors import SkillError
from skilltrail.domain.text.document import body_of
from skilltrail.domain.tree import DOCUMENT

if TYPE_CHECKING:
    from skilltrail.repository import SkillRepository
    from skilltrail.types import Catalog, Listing

T = TypeVar("T")

# The tool that is loading a skill, for a subscriber that traces it.
TOOL: ContextVar[str | None] = ContextVar("tool", default=None)
# The run of an integration that is calling a tool, and will report how it ended.
RUN_USES: ContextVar[RunUses | None] = ContextVar("run_uses", default=None)

_WORDS_COMPARED = 20


@contextmanager
def bound(variable: ContextVar[T], value: T) -> Iterator[None]:
    """Sets a context variable for a block."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


class RunUses:
    """The skills that one run has used. Each version counts once, however often the agent reads it."""

    def __init__(self, repository: SkillRepository, catalog: Catalog, run_id: str) -> None:
        self._repository = repository
        self._catalog = catalog
        self._run_id = run_id
        self._succeeded = True
        self._used: set[tuple[str, str | None]] = set()
        self._outcomes = ExitStack()
        self._lock = threading.Lock()  # Frameworks call tools side by side.

    def add(self, skill: Listing) -> None:
        """Records a use of a skill that the catalog serves."""
        with self._lock:
            if self._is_new(skill.name, skill.version):
                use = self._outcomes.enter_context(self._catalog.use(skill, self._run_id))
                self._outcomes.callback(lambda: None if self._succeeded else use.fail())

    def add_files_read(self, arguments: object, result: str) -> None:
        """Records a use of each SKILL.md that a call names, if its result shows that it read the file."""
        for path in dict.fromkeys(_documents_in(arguments)):
            if file := next((it for it in self._places_of(path) if _shows(result, it)), None):
                self._add_folder(os.path.dirname(file))

    def finish(self, *, succeeded: bool) -> None:
        """Records the run's outcome for each use."""
        with self._lock:
            self._succeeded = succeeded
            self._outcomes.close()

    def _is_new(self, name: str, version: str | None) -> bool:
        is_new = (name, version) not in self._used
        self._used.add((name, version))
        return is_new

    def _places_of(self, path: str) -> Iterator[str]:
        """A file tool may have a root of its own, so that a path is only the end of the real one."""
        yield os.path.abspath(os.path.expanduser(path))
        ending = os.path.normpath(path).lstrip("/\\")
        yield os.path.abspath(ending)
        if skill := self._catalog.get(os.path.basename(os.path.dirname(ending))):
            location = os.path.join(skill.folder, skill.document)
            if location.endswith(os.sep + ending):
                yield location

    def _add_folder(self, folder: str) -> None:
        """The files say which revision was read: a copy may be pinned, on another channel, or edited."""
        repository, real = self._repository, os.path.realpath(folder)
        name, digest = os.path.basename(real), repository.digest_of_folder(real)
        served = self._catalog.get(name)
        if served and os.path.realpath(served.folder) == real and served.tree in (digest, None):
            self.add(served)
            return
        with self._lock:
            if self._is_new(name, digest):
                use, started = repository.record_folder_use(real, digest, self._run_id), time.perf_counter()

                @self._outcomes.callback
                def record_outcome() -> None:
                    duration_ms = round((time.perf_counter() - started) * 1000, 3)
                    repository.record_outcome(use, succeeded=self._succeeded, duration_ms=duration_ms)


def _documents_in(value: object) -> Iterator[str]:
    """The paths of SKILL.md files in a call's arguments: whole values, and the words of a command."""
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _documents_in(item)
    elif isinstance(value, str) and DOCUMENT in value:
        words = (value, *re.split("[\"']", value), *re.split(r"""[\s"'`;&|<>()]""", value))
        yield from (word for word in words if word.endswith(DOCUMENT))


def _shows(result: str, file: str) -> bool:
    """Whether a result has the start of a skill's body. Tools number lines, so it goes by words."""
    if os.path.isfile(file):
        with suppress(OSError, SkillError), open(file, "rb") as document:
            words = re.findall(r"\w+", body_of(document.read()))[:_WORDS_COMPARED]
            return bool(words) and all(it in result or ascii(it)[1:-1] in result for it in words)
    return False
