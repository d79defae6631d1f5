"""An eval from start to end: rounds of runs until the verdict is clear, then the report and the check."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from skilltrail.domain import commands
from skilltrail.domain.errors import InvalidInputError, NotFoundError
from skilltrail.domain.evals.exam import Exam, NoCasesError, set_exam, without_evals
from skilltrail.domain.evals.report import EvalReport
from skilltrail.domain.evals.verdict import Ruling, decide
from skilltrail.domain.review import EVALS, CheckResult
from skilltrail.service.evals.reports import CaseRuns, deciding, report_of
from skilltrail.service.evals.runs import EvalProgress, Judge, Runner, RunPool, RunRequest
from skilltrail.service.evals.subjects import Pairing, pair_target
from skilltrail.service.library import Library
from skilltrail.service.review.threads import check_report, state_of

MAX_RUNS = 20
_WAY_OUT = "The policy requires this check, so add cases to the skill, or narrow that rule."


class EvalLimits(NamedTuple):
    """The most runs of a case on each side, how many run at once, and the seconds that each may take."""

    runs: int
    jobs: int
    timeout: float

    def check(self) -> None:
        if not (1 <= self.runs <= MAX_RUNS and self.jobs >= 1 and self.timeout > 0):
            raise InvalidInputError(f"An eval takes 1 to {MAX_RUNS} runs, and jobs and a timeout above 0.")


class Evaluation:
    """One eval of a proposal, or of a skill against no skill. Making it starts no run."""

    def __init__(
        self, library: Library, target: str, runner: Runner, judge: Judge, limits: EvalLimits
    ) -> None:
        limits.check()
        self._library = library
        self._pairing = pair_target(library, target)
        self._limit = 1 if self._pairing.sides_are_equal else limits.runs
        self._review = None
        if proposal := self._pairing.subject.proposal:
            library.actor.require("check", "record a check")
            self._review = state_of(library, proposal)
        # In the cache, which is emptied on every machine whenever any content is erased.
        folder = Path(library.workspace.cache_folder, "evals")
        self._pool = RunPool(folder, runner, judge, jobs=limits.jobs, timeout=limits.timeout)

    async def run(self, progress: EvalProgress, *, fresh: bool = False) -> EvalReport:
        """Runs it, and records the check if it is of a proposal. `fresh` makes kept runs anew."""
        pairing, pool = self._pairing, self._pool
        try:
            exam = set_exam(
                *(pairing.subject.name, pairing.approved, pairing.subject.files),
                judged=pool.judge.needs_criteria,
                negatives=pool.runner.chooses_skill,
            )
        except NoCasesError as error:
            if not (self._review and EVALS in self._review.rules.checks):
                raise
            report = self._not_run(f"{error} {_WAY_OUT}")
        except InvalidInputError as error:
            if not self._review:
                raise
            report = self._not_run(str(error))
        else:
            report = await self._run_rounds(exam, progress, fresh)
        if report.proposal:
            self._record(report.proposal, report)
        return report

    async def _run_rounds(self, exam: Exam, progress: EvalProgress, fresh: bool) -> EvalReport:
        pool, erasures = self._pool, self._library.views.erasures.last_position()
        plan = _Plan(self._pairing, exam, pool)
        (pool.discard if fresh else pool.load)(plan.requests(MAX_RUNS))
        # A lower limit must not set aside what is already known.
        first = max(1, plan.finished_rounds(), *self._rounds_of_failures())
        last = max(first, self._limit)
        most = len(pool.missing(plan.requests(last)))
        progress(0, most)
        try:
            for rounds in range(first, last + 1):
                await pool.make(plan.requests(rounds), lambda: progress(pool.made, most))
                cases = plan.results(rounds)
                ruling = decide([case.scores for case in deciding(cases)], rounds, last)
                if ruling.is_final:
                    break
        finally:
            if self._library.views.erasures.last_position() != erasures:
                self._library.scrub_erased()  # Runs that ended after a purge may quote what it erased.
        if ruling.fails_runs:
            # Only the failures would be tried again, so a few more evals would hide how often it fails.
            pool.discard(chain.from_iterable(plan.proposed))
        return report_of(self._pairing, pool, cases, ruling, exam.notes)

    def _rounds_of_failures(self) -> Iterator[int]:
        """How many rounds each eval that failed on this content took, wherever it ran."""
        for result in self._review.checks if self._review else ():
            if (result.check, result.verdict) == (EVALS, "failed"):
                with suppress(NotFoundError):
                    yield min(MAX_RUNS, recorded_report(self._library, result.position).rounds)

    def _not_run(self, cause: str) -> EvalReport:
        return report_of(self._pairing, self._pool, [], Ruling("unclear", True, cause))

    def _record(self, proposal: str, report: EvalReport) -> None:
        command = commands.RecordCheck(
            id=proposal,
            check=EVALS,
            verdict="passed" if report.passed else "failed",
            digest=report.digest,
            reason=report.summary,
            report=report.model_dump_json(),
        )
        self._library.run(command)


class _Plan:
    """Every run that an eval could make: for each side, by case and then by round."""

    def __init__(self, pairing: Pairing, exam: Exam, pool: RunPool) -> None:
        self._exam, self._pool = exam, pool
        self.baseline, self.proposed = (
            pool.requests(pairing.subject.name, without_evals(files), exam.cases, MAX_RUNS)
            for files in (pairing.baseline, pairing.subject.files)
        )

    def requests(self, rounds: int) -> Iterator[RunRequest]:
        """The sides take turns, so that a provider's bad minute falls on both."""
        for baseline, proposed in zip(self.baseline, self.proposed, strict=True):
            for pair in zip(baseline[:rounds], proposed[:rounds], strict=True):
                yield from pair

    def finished_rounds(self) -> int:
        """How many rounds the kept runs make up, on both sides."""
        return next((n for n in range(MAX_RUNS) if self._pool.missing(self.requests(n + 1))), MAX_RUNS)

    def results(self, rounds: int) -> list[CaseRuns]:
        return [
            CaseRuns(entry, self._pool.results(baseline[:rounds]), self._pool.results(proposed[:rounds]))
            for entry, baseline, proposed in zip(self._exam.cases, self.baseline, self.proposed, strict=True)
        ]


def recorded_report(library: Library, position: int) -> EvalReport:
    """The report of the `checked` event at a position."""
    result = CheckResult(EVALS, "passed", "", position=position)
    try:
        return EvalReport.model_validate_json(check_report(library, result) or "")
    except ValueError:
        raise NotFoundError("This check has no eval's report; it may have been purged.") from None
