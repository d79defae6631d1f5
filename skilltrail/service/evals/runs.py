"""Making an eval's runs, and keeping them so that none is paid for twice."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from skilltrail.domain.errors import SkillError
from skilltrail.domain.evals.cases import Case
from skilltrail.domain.evals.exam import ExamCase
from skilltrail.domain.evals.report import MAX_TEXT_LENGTH, EvalRun, stopped_after
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.domain.tree import Files, digest_of, digest_of_files
from skilltrail.lazy import orjson
from skilltrail.projections.folders.atomic import write_whole

# Is told how many runs have been made, and the most that will be. The first call comes before any run.
EvalProgress = Callable[[int, int], None]


class RunError(SkillError):
    """A run gave no answer, or its answer got no grade."""


class Runner(Protocol):
    """The agent under test."""

    # Tells its runs from another runner's.
    identity: str
    # Whether the agent itself decides when to use the skill.
    chooses_skill: bool

    async def answer(self, entry: ExamCase, name: str, skill: Files) -> EvalRun:
        """The answer to one case, in a clean context. `skill` is empty for no skill."""


class Judge(Protocol):
    """What scores an answer. It is never told which side gave it."""

    identity: str
    # What to call it when it fails.
    role: str
    needs_criteria: bool

    async def grade(self, case: Case, run: EvalRun) -> EvalRun:
        """The run with its score."""


class RunRequest(NamedTuple):
    """One run that an eval may need. Requests with the same key are the same run."""

    key: str
    entry: ExamCase
    name: str
    skill: Files


class RunPool:
    """The runs of one runner and judge. Those that finish are kept in `folder`; the others are tried anew."""

    def __init__(self, folder: Path, runner: Runner, judge: Judge, *, jobs: int, timeout: float) -> None:
        self.runner = runner
        self.judge = judge
        self.made = 0
        self._folder = folder
        self._slots = asyncio.Semaphore(jobs)
        self._timeout = timeout
        self._runs: dict[str, EvalRun] = {}

    def requests(
        self, name: str, skill: Files, entries: Iterable[ExamCase], count: int
    ) -> list[list[RunRequest]]:
        """For each case, its first `count` runs with this skill."""
        side = [name, digest_of_files(skill), self.runner.identity, self.judge.identity]
        cases = ((entry, [*entry.case, digest_of_files(entry.inputs)]) for entry in entries)
        return [
            [RunRequest(digest_of(orjson.dumps([side, case, n])), entry, name, skill) for n in range(count)]
            for entry, case in cases
        ]

    def load(self, requests: Iterable[RunRequest]) -> None:
        """Takes up what earlier evals kept. A file that is damaged only costs its run again."""
        for request in requests:
            with suppress(OSError, ValueError):
                self._runs[request.key] = EvalRun.model_validate_json(
                    (self._folder / request.key).read_bytes()
                )

    def discard(self, requests: Iterable[RunRequest]) -> None:
        """Has later evals make these anew."""
        for request in requests:
            (self._folder / request.key).unlink(missing_ok=True)

    def missing(self, requests: Iterable[RunRequest]) -> list[RunRequest]:
        """Those that have yet to be made, each once."""
        return list({it.key: it for it in requests if it.key not in self._runs}.values())

    def results(self, requests: Sequence[RunRequest]) -> list[EvalRun]:
        """The runs, which must have been loaded or made."""
        return [self._runs[request.key] for request in requests]

    async def make(self, requests: Iterable[RunRequest], on_run: Callable[[], None]) -> None:
        """Makes the missing ones in parallel."""

        async def make_one(request: RunRequest) -> None:
            async with self._slots:
                run = self._runs[request.key] = await self._run(request)
            if run.error is None:
                self._folder.mkdir(parents=True, exist_ok=True)
                write_whole(str(self._folder / request.key), run.model_dump_json().encode())
            self.made += 1
            on_run()

        try:
            async with asyncio.TaskGroup() as tasks:
                for request in self.missing(requests):
                    tasks.create_task(make_one(request))
        except ExceptionGroup as errors:  # Such as a full disk. Callers catch errors, not groups.
            raise errors.exceptions[0] from None

    async def _run(self, request: RunRequest) -> EvalRun:
        run, stage, start = EvalRun(), "runner", time.monotonic()
        try:
            async with asyncio.timeout(self._timeout):
                run = await self.runner.answer(request.entry, request.name, request.skill)
            run = run.model_copy(update={"seconds": round(time.monotonic() - start, 3)})
            stage = self.judge.role
            async with asyncio.timeout(self._timeout):
                run = await self.judge.grade(request.entry.case, run)
        except TimeoutError:
            run = run.model_copy(update={"error": f"The {stage} {stopped_after(self._timeout)}"})
        except RunError as error:
            run = run.model_copy(update={"error": f"The {stage} failed: {error}"})
        return _redacted(run).shortened(MAX_TEXT_LENGTH)


def _redacted(run: EvalRun) -> EvalRun:
    """Before any text is cut, as half of a secret is no longer known for one."""
    grades = tuple(
        it.model_copy(update={"assertion": redact_text(it.assertion), "evidence": redact_text(it.evidence)})
        for it in run.grades
    )
    error = run.error and redact_text(run.error)
    return run.model_copy(update={"answer": redact_text(run.answer), "grades": grades, "error": error})
