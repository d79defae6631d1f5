"""What an eval found: the value that is printed, recorded with the check, and shown on the page."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Annotated, Self

from pydantic import Field

from skilltrail.domain.evals.exam import ExamCase
from skilltrail.domain.evals.verdict import CaseScores, Verdict, finished
from skilltrail.domain.events import Frozen
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.domain.text.display import counted

MAX_REPORT_BYTES = 500_000
MAX_TEXT_LENGTH = 8_000

Score = Annotated[float, Field(ge=0, le=1)]


class Grade(Frozen):
    """A judge's pass or fail for one assertion, and what in the answer shows it."""

    assertion: str
    passed: bool
    evidence: str


class EvalRun(Frozen):
    """One run of one case. It has a score, or else the error that kept it from finishing."""

    answer: str = ""
    score: Score | None = None
    grades: tuple[Grade, ...] = ()
    error: str | None = None
    seconds: float = 0
    # None where the runner does not say.
    tokens: int | None = None

    def shortened(self, length: int) -> Self:
        """With no text over `length` characters, and with fewer grades once that is very short."""
        grades = tuple(
            Grade(assertion=_cut(it.assertion, length), passed=it.passed, evidence=_cut(it.evidence, length))
            for it in self.grades[: length // 4]
        )
        error = self.error and _cut(self.error, length)
        return self.model_copy(update={"answer": _cut(self.answer, length), "grades": grades, "error": error})


class CaseSide(Frozen):
    """A case's runs on one side: every score, and the run with the median score in full."""

    scores: tuple[Score | None, ...]
    mean: Score | None
    run: EvalRun

    @classmethod
    def of(cls, runs: Sequence[EvalRun]) -> Self:
        ranked = sorted((run for run in runs if run.score is not None), key=lambda run: run.score or 0)
        scores = tuple(run.score for run in runs)
        return cls(
            scores=scores, mean=_mean(scores), run=ranked[(len(ranked) - 1) // 2] if ranked else runs[0]
        )


class CaseResult(Frozen):
    """One case on both sides."""

    id: str
    prompt: str
    added: bool
    broke: bool
    baseline: CaseSide
    proposed: CaseSide

    @classmethod
    def of(cls, entry: ExamCase, baseline: Sequence[EvalRun], proposed: Sequence[EvalRun]) -> Self:
        before, after = CaseSide.of(baseline), CaseSide.of(proposed)
        return cls(
            id=entry.case.id,
            prompt=redact_text(entry.case.prompt),
            added=entry.is_added,
            broke=CaseScores(before.scores, after.scores).broke,
            baseline=before,
            proposed=after,
        )

    def shortened(self, length: int) -> Self:
        """With no text over `length` characters."""
        sides = {
            name: side.model_copy(update={"run": side.run.shortened(length)})
            for name, side in (("baseline", self.baseline), ("proposed", self.proposed))
        }
        return self.model_copy(update={"prompt": _cut(self.prompt, length), **sides})


class SideSummary(Frozen):
    """One side over the cases that the verdict rests on. Time and tokens are those of a mean run."""

    label: str
    score: Score | None
    finished: int
    failed: int
    seconds: float | None
    tokens: float | None

    @classmethod
    def of(cls, label: str, runs: Sequence[EvalRun], means: Iterable[float | None]) -> Self:
        done = [run for run in runs if run.score is not None]
        return cls(
            label=label,
            score=_mean(means),
            finished=len(done),
            failed=len(runs) - len(done),
            seconds=_mean(run.seconds for run in done),
            tokens=_mean(run.tokens for run in done),
        )


class EvalReport(Frozen):
    """An eval's verdict and all that it rests on. `proposal` is None for a skill against no skill."""

    name: str
    proposal: str | None
    digest: str
    verdict: Verdict
    passed: bool
    # Why the check fails though the verdict is not `worse`.
    fault: str | None
    runner: str
    judge: str
    # How often each case ran on each side, and how many of all those runs were made now.
    rounds: int
    runs: int
    baseline: SideSummary
    proposed: SideSummary
    cases: tuple[CaseResult, ...]
    # Those that the proposal brought.
    added: tuple[CaseResult, ...]
    broken: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def sides(self) -> tuple[SideSummary, SideSummary]:
        return self.baseline, self.proposed

    @property
    def headline(self) -> str:
        """The verdict, any fault, and the cases that broke."""
        if not self.rounds:
            return f"Not run: {self.fault}"
        before, after = self.baseline.score, self.proposed.score
        scores = "no score" if before is None else f"{percent(before)} to {percent(after)}"
        cases = counted(len(self.cases), "case") if self.cases else counted(len(self.added), "added case")
        verdict = f"{self.verdict.capitalize()}: {scores} on {cases}, {counted(self.rounds, 'run')} a side."
        broken = f"Cases that broke: {', '.join(self.broken)}." if self.broken else None
        return " ".join(filter(None, [verdict, self.fault, broken]))

    @property
    def summary(self) -> str:
        """The headline and the notes, as the check records them."""
        return _cut(" ".join([self.headline, *self.notes]), MAX_TEXT_LENGTH)

    def fitted(self) -> Self:
        """The report with its texts cut evenly, as far as it takes to fit MAX_REPORT_BYTES."""
        length = MAX_TEXT_LENGTH
        while True:
            cases, added = (tuple(it.shortened(length) for it in part) for part in (self.cases, self.added))
            report = self.model_copy(update={"cases": cases, "added": added})
            if not length or len(report.model_dump_json().encode()) <= MAX_REPORT_BYTES:
                return report
            length //= 2


def percent(score: float | None) -> str:
    """A score for people to read."""
    return "no score" if score is None else f"{score:.0%}"


def stopped_after(seconds: float) -> str:
    """The end of a sentence about what ran out of time."""
    return f"was stopped after {seconds:g} second{'s' * (seconds != 1)}."


def _mean(values: Iterable[float | None]) -> float | None:
    known = finished(values)
    return round(fmean(known), 4) if known else None


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[:length] + "…"
