"""What the pages share for as long as the server runs: templates and background jobs."""

import threading
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Generic, Literal, NamedTuple, TypeVar

import jinja2

from skilltrail.adapters.web import filters
from skilltrail.adapters.web.diffs import cell, conflict_lines
from skilltrail.adapters.web.markdown import rendered
from skilltrail.domain.clock import now
from skilltrail.domain.errors import SkillError
from skilltrail.domain.event_types import REVISING, TAKING_EFFECT
from skilltrail.domain.limits import MAX_REASON_LENGTH
from skilltrail.repository import SkillRepository
from skilltrail.types import Verification


class Flash(NamedTuple):
    """A message for the next page. With "done", the browser drops its draft of the form that was sent."""

    tone: Literal["done", "warning"]
    text: str
    link: str | None = None


_T = TypeVar("_T")


class JobResult(NamedTuple, Generic[_T]):
    """When a background job ended, and its result or error."""

    at: str
    result: _T | None
    error: str | None = None


class BackgroundJob(Generic[_T]):
    """Work that runs in a thread, one run at a time, and how its last run ended."""

    def __init__(self, work: Callable[[], _T]) -> None:
        self.last: JobResult[_T] | None = None
        self._work = work
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._ended = float("-inf")
        # How long the last run took.
        self.seconds = 0.0

    @property
    def running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    @property
    def age(self) -> float:
        """The seconds since the last run ended."""
        return time.monotonic() - self._ended

    def start(self, *, unless_within: float = 0) -> None:
        """Starts a run, unless one is under way or ended within so many seconds."""
        with self._lock:
            if not self.running and self.age >= unless_within:
                self._thread = threading.Thread(target=self._run, daemon=True)
                self._thread.start()

    def wait(self, seconds: float | None = None) -> None:
        """Blocks until the run ends, or for so many seconds."""
        with self._lock:
            thread = self._thread
        if thread:
            thread.join(seconds)

    def _run(self) -> None:
        started = time.monotonic()
        try:
            result = self._work()
            self.last = JobResult(now(), result)
        except (SkillError, OSError) as error:
            self.last = JobResult(now(), None, str(error))
        finally:
            self._ended = time.monotonic()
            self.seconds = self._ended - started


Reopen = Callable[[], SkillRepository]
_WARMED = 100
# After this long, a verification says how things stood, and no longer how they stand.
VERIFIED_FOR_SECONDS = 60
FOLDER = Path(__file__).parent


class AppState:
    """The repository, the templates and the background jobs of one server."""

    def __init__(self, repository: SkillRepository, reopen: Reopen | None, origin: str | None) -> None:
        self.repository = repository
        # That of the public URL.
        self.origin = origin
        self.analyzer = repository.analyzer()
        self.search = repository.library_search()
        self.templates = _templates()
        self.warm_up = BackgroundJob(self._warm)
        self.folder_check = BackgroundJob(repository.check_folders)
        self.verification = BackgroundJob(self._verify)
        self._reopen = reopen

    def version(self) -> str:
        """A text that changes whenever an open page may be out of date."""
        job = self.verification
        verified = job.running, job.last and job.last.at, job.age < VERIFIED_FOR_SECONDS
        return " ".join(map(str, (self.repository.trail.position(), *verified)))

    def wait(self) -> None:
        """Until nothing runs in the background."""
        for job in (self.warm_up, self.folder_check, self.verification):
            job.wait()

    def _verify(self) -> Verification:
        with self._reopen() if self._reopen else nullcontext(self.repository) as repository:
            return repository.verify()

    def _warm(self) -> None:
        """Does ahead of time what would make the first pages slow."""
        for name in self.templates.list_templates():
            self.templates.get_template(name)
        rendered("*warm*")
        self.analyzer.similar.search("skill", 1)
        self.repository.check_folders()
        for proposal_id in self.repository.pending_ids()[:_WARMED]:
            with suppress(SkillError):
                self.analyzer.findings(self.repository.preview(proposal_id, shown=False))
        self.search.search("skill", limit=1)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER / "templates"),
        autoescape=True,
        finalize=filters.shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {function.__name__: function for function in (*filters.ALL, cell, conflict_lines)}
    templates.globals |= {
        "MAX_REASON_LENGTH": MAX_REASON_LENGTH,
        "REVISING": REVISING,
        "TAKING_EFFECT": TAKING_EFFECT,
    }
    return templates
