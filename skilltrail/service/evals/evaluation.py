"""An eval from start to end: rounds of runs until the verdict is clear, then the report and the check."""

from collections.abc import Iterator, Sequence
from itertools import chain
from math import ceil
from pathlib import Path
from typing import NamedTuple

from skilltrail.domain import commands
from skilltrail.domain.errors import InvalidInputError, NotFoundError
from skilltrail.domain.evals.exam import Exam, ExamCase, set_exam, without_evals
from skilltrail.domain.evals.report import CaseResult, EvalReport, EvalRun, SideSummary
from skilltrail.domain.evals.verdict import CaseScores, Ruling, decide
from skilltrail.domain.review import EVALS, CheckResult
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.domain.text.display import counted
from skilltrail.service.evals.runs import EvalProgress, Judge, Runner, RunPool, RunRequest
from skilltrail.service.evals.subjects import Pairing, pair_target
from skilltrail.service.library import Library
from skilltrail.service.review.threads import check_report

MAX_RUNS = 20
# Runs a side that catch a fall from 80% to 50% nine times in ten: see `benchmarks/verdicts.py`.
_ENOUGH_RUNS = 50
_FEW_CASES = 5


class EvalLimits(NamedTuple):
    """The most runs of a case on each side, how many run at once, and the seconds that each may take."""

    runs: int
    jobs: int
    timeout: float

    def check(self) -> None:
        if not (1 <= self.runs <= MAX_RUNS and self.jobs >= 1 and self.timeout > 0):
            raise InvalidInputError(f"An eval takes 1 to {MAX_RUNS} runs, and jobs and a timeout above 0.")


class _CaseRuns(NamedTuple):
    entry: ExamCase
    baseline: list[EvalRun]
    proposed: list[EvalRun]

    @property
    def scores(self) -> CaseScores:
        return CaseScores([run.score for run in self.baseline], [run.score for run in self.proposed])


class Evaluation:
    """One eval of a proposal, or of a skill against no skill. Making it starts no run."""

    def __init__(
        self, library: Library, target: str, runner: Runner, judge: Judge, limits: EvalLimits
    ) -> None:
        self._library = library
        limits.check()
        self._pairing = pairing = pair_target(library, target)
        subject = pairing.subject
        self._most_rounds = 1 if pairing.sides_are_equal else limits.runs
        if subject.proposal:
            library.actor.require("check", "record a check")
        self._exam = set_exam(
            *(subject.name, pairing.approved, subject.files),
            judged=judge.needs_criteria,
            negatives=runner.chooses_skill,
        )
        # In the cache, which is emptied on every machine whenever any content is erased.
        folder = Path(library.workspace.cache_folder, "evals")
        self._pool = RunPool(folder, runner, judge, jobs=limits.jobs, timeout=limits.timeout)
        self._baseline, self._proposed = (
            self._pool.requests(subject.name, without_evals(files), self._exam.cases, self._most_rounds)
            for files in (pairing.baseline, subject.files)
        )

    async def run(self, progress: EvalProgress, *, fresh: bool = False) -> EvalReport:
        """Runs it, and records the check if it is of a proposal. `fresh` makes kept runs anew."""
        pool, erasures = self._pool, self._library.views.erasures.last_position()
        if not fresh:
            pool.load(self._requests(self._most_rounds))
        most = len(pool.missing(self._requests(self._most_rounds)))
        progress(0, most)
        try:
            for rounds in range(1, self._most_rounds + 1):
                await pool.make(self._requests(rounds), lambda: progress(pool.made, most))
                cases = self._results(rounds)
                ruling = decide([case.scores for case in _deciding(cases)], rounds, self._most_rounds)
                if ruling.is_final:
                    break
        finally:
            if self._library.views.erasures.last_position() != erasures:
                self._library.scrub_erased()  # Runs that ended after a purge may quote what it erased.
        if ruling.fails_runs:
            # Only the failures would be tried again, so a few more evals would hide how often it fails.
            pool.discard(chain.from_iterable(self._proposed))
        report = _report(self._pairing, self._exam, pool, cases, ruling).fitted()
        if report.proposal:
            self._record(report.proposal, report)
        return report

    def _requests(self, rounds: int) -> Iterator[RunRequest]:
        """The sides take turns, so that a provider's bad minute falls on both."""
        for baseline, proposed in zip(self._baseline, self._proposed, strict=True):
            for pair in zip(baseline[:rounds], proposed[:rounds], strict=True):
                yield from pair

    def _results(self, rounds: int) -> list[_CaseRuns]:
        return [
            _CaseRuns(entry, self._pool.results(baseline[:rounds]), self._pool.results(proposed[:rounds]))
            for entry, baseline, proposed in zip(
                self._exam.cases, self._baseline, self._proposed, strict=True
            )
        ]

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


def recorded_report(library: Library, position: int) -> EvalReport:
    """The report of the `checked` event at a position."""
    result = CheckResult(EVALS, "passed", "", position=position)
    try:
        return EvalReport.model_validate_json(check_report(library, result) or "")
    except ValueError:
        raise NotFoundError("This check has no eval's report; it may have been purged.") from None


def _deciding(cases: list[_CaseRuns]) -> list[_CaseRuns]:
    """The exam. Where there is none, added cases can still show that a proposal does harm."""
    return [case for case in cases if not case.entry.is_added] or cases


def _report(
    pairing: Pairing, exam: Exam, pool: RunPool, cases: list[_CaseRuns], ruling: Ruling
) -> EvalReport:
    results, deciding = [CaseResult.of(*case) for case in cases], _deciding(cases)
    rounds, notes = len(cases[0].baseline), list(exam.notes)
    if pairing.sides_are_equal:
        notes.append("The agent gets the same files on both sides, so each case ran once, for both.")
    elif deciding[0].entry.is_added:
        notes.append("The approved revision has no cases, and a proposal's own cannot show it to be better.")
        ruling = ruling._replace(verdict="unclear") if ruling.verdict == "better" else ruling
    elif not ruling.fault:
        notes += _advice(ruling, len(deciding), rounds)
    # A case that finished on one side only would tilt that side's mean.
    paired = [it for it in results[: len(deciding)] if None not in (it.baseline.mean, it.proposed.mean)]
    before = [run for case in deciding for run in case.baseline]
    after = [run for case in deciding for run in case.proposed]
    return EvalReport(
        name=pairing.subject.name,
        proposal=pairing.subject.proposal,
        digest=pairing.subject.digest,
        verdict=ruling.verdict,
        passed=ruling.passed,
        fault=ruling.fault,
        runner=redact_text(pool.runner.identity)[:1_000],
        judge=redact_text(pool.judge.identity)[:1_000],
        rounds=rounds,
        runs=pool.made,
        baseline=SideSummary.of(pairing.baseline_label, before, (it.baseline.mean for it in paired)),
        proposed=SideSummary.of(pairing.label, after, (it.proposed.mean for it in paired)),
        cases=tuple(it for it in results if not it.added),
        added=tuple(it for it in results if it.added),
        broken=tuple(it.id for it in results if it.broke and not it.added),
        notes=(*notes, *_failures([*before, *after])),
    )


def _advice(ruling: Ruling, cases: int, rounds: int) -> Iterator[str]:
    if ruling.verdict == "unclear" and cases * rounds < _ENOUGH_RUNS:
        more_cases, runs = ceil(_ENOUGH_RUNS / rounds) - cases, ceil(_ENOUGH_RUNS / cases)
        yield (
            f"There are too few cases to rule out a large fall; add {counted(more_cases, 'case')}"
            + (f", or use --runs {runs}." if runs <= MAX_RUNS else ".")
        )
    elif cases < _FEW_CASES:
        yield "So few cases say little about other tasks; ten is a good number."


def _failures(runs: Sequence[EvalRun]) -> Iterator[str]:
    if errors := [run.error for run in runs if run.error]:
        commonest = " ".join(max(errors, key=errors.count).split())[:400]
        yield f"{len(errors)} of {counted(len(runs), 'run')} did not finish. {commonest}"
