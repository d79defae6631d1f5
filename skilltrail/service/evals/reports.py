"""Turning an eval's runs into its report."""

from collections.abc import Iterator, Sequence
from math import ceil
from typing import NamedTuple

from skilltrail.domain.evals.exam import ExamCase
from skilltrail.domain.evals.report import CaseResult, EvalReport, EvalRun, SideSummary
from skilltrail.domain.evals.verdict import CaseScores, Ruling
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.domain.text.display import counted
from skilltrail.service.evals.runs import RunPool
from skilltrail.service.evals.subjects import Pairing

# Runs a side that catch a fall from 80% to 50% nine times in ten: see `benchmarks/verdicts.py`.
_ENOUGH_RUNS = 50
_ENOUGH_CASES = 10
_FEW_CASES = 5


class CaseRuns(NamedTuple):
    """A case, and its runs so far on each side."""

    entry: ExamCase
    baseline: list[EvalRun]
    proposed: list[EvalRun]

    @property
    def scores(self) -> CaseScores:
        return CaseScores([run.score for run in self.baseline], [run.score for run in self.proposed])


def deciding(cases: Sequence[CaseRuns]) -> Sequence[CaseRuns]:
    """The exam. Where there is none, added cases can still show that a proposal does harm."""
    return [case for case in cases if not case.entry.is_added] or cases


def report_of(
    pairing: Pairing, pool: RunPool, cases: Sequence[CaseRuns], ruling: Ruling, notes: Sequence[str] = ()
) -> EvalReport:
    """An eval's report. With no cases, the eval could not run, and the ruling's fault says why."""
    results, exam = [CaseResult.of(*case) for case in cases], deciding(cases)
    if ruling.verdict == "better" and exam[0].entry.is_added:
        ruling = ruling._replace(verdict="unclear")
    # A case that finished on one side only would tilt that side's mean.
    paired = [it for it in results[: len(exam)] if None not in (it.baseline.mean, it.proposed.mean)]
    before = [run for case in exam for run in case.baseline]
    after = [run for case in exam for run in case.proposed]
    return EvalReport(
        name=pairing.subject.name,
        proposal=pairing.subject.proposal,
        digest=pairing.subject.digest,
        verdict=ruling.verdict,
        passed=ruling.passed,
        fault=ruling.fault,
        runner=redact_text(pool.runner.identity)[:1_000],
        judge=redact_text(pool.judge.identity)[:1_000],
        rounds=len(cases[0].baseline) if cases else 0,
        runs=pool.made,
        baseline=SideSummary.of(pairing.baseline_label, before, (it.baseline.mean for it in paired)),
        proposed=SideSummary.of(pairing.label, after, (it.proposed.mean for it in paired)),
        cases=tuple(it for it in results if not it.added),
        added=tuple(it for it in results if it.added),
        broken=tuple(it.id for it in results if it.broke and not it.added),
        notes=(*notes, *_caveats(pairing, exam, ruling), *_failures([*before, *after])),
    ).fitted()


def _caveats(pairing: Pairing, exam: Sequence[CaseRuns], ruling: Ruling) -> Iterator[str]:
    """What the verdict cannot show, and what would help."""
    if not exam or ruling.fault:
        return
    cases, rounds = len(exam), len(exam[0].baseline)
    if pairing.sides_are_equal:
        yield "The agent gets the same files on both sides, so they share their runs."
    elif exam[0].entry.is_added:
        yield "The approved revision has no cases, and a proposal's own cannot show it to be better."
    elif ruling.verdict == "unclear" and cases * rounds < _ENOUGH_RUNS:
        yield _advice(cases, rounds)
    elif cases < _FEW_CASES:
        yield "So few cases say little about other tasks; ten is a good number."


def _advice(cases: int, rounds: int) -> str:
    more_cases, runs = _ENOUGH_CASES - cases, ceil(_ENOUGH_RUNS / max(cases, _ENOUGH_CASES))
    steps = [f"add {counted(more_cases, 'case')}"] if more_cases > 0 else []
    steps += [f"use --runs {runs}"] if runs > rounds else []
    lacking = "cases" if more_cases > 0 else "runs"
    return f"There are too few {lacking} to rule out a large fall; {' and '.join(steps)}."


def _failures(runs: Sequence[EvalRun]) -> Iterator[str]:
    if errors := [run.error for run in runs if run.error]:
        commonest = " ".join(max(errors, key=errors.count).split())[:400]
        yield f"{len(errors)} of {counted(len(runs), 'run')} did not finish. {commonest}"
