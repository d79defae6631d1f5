"""The verdict on an eval's scores: better, worse or unclear, and whether more runs are worth making."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from skilltrail.domain.evals.permutation import p_values

Verdict = Literal["better", "worse", "unclear"]
# Each run's score from 0 to 1, or None for a run that did not finish.
Scores = Sequence[float | None]

# Each look at the scores is another chance of a false verdict. So the looks before the last share a
# stricter bound, and all together stay under 5% in each direction: see `benchmarks/verdicts.py`.
_LAST_BOUND = 0.033
_EARLY_BOUNDS = 0.034
# Fewer looks overlap less, so they cannot spend it all.
_LOOSEST_EARLY_BOUND = 0.0085
_BREAKING_FALL = 0.5


class CaseScores(NamedTuple):
    """The scores of one case on both sides."""

    baseline: Scores
    proposed: Scores

    @property
    def broke(self) -> bool:
        """Whether it lost half of all points, scored lower in every run, or no longer finishes."""
        before, after = finished(self.baseline), finished(self.proposed)
        if not (before and after):
            return any(before) and bool(self.proposed)
        return fmean(before) - fmean(after) >= _BREAKING_FALL or max(after) < min(before)


class Ruling(NamedTuple):
    """What the runs so far say."""

    verdict: Verdict
    # Whether to stop here.
    is_final: bool
    # Why the check fails though the verdict is not `worse`.
    fault: str | None = None
    # Whether that fault is that the change makes runs fail.
    fails_runs: bool = False

    @property
    def passed(self) -> bool:
        return self.verdict != "worse" and self.fault is None


def decide(cases: Sequence[CaseScores], rounds: int, most_rounds: int) -> Ruling:
    """The ruling after `rounds` runs of each case on each side. An unfinished run is no win and no loss."""
    is_last = rounds >= most_rounds
    bound = _LAST_BOUND if is_last else min(_LOOSEST_EARLY_BOUND, _EARLY_BOUNDS / (most_rounds - 1))
    scores = p_values((finished(case.baseline), finished(case.proposed)) for case in cases)
    if scores.lower <= bound:
        return Ruling("worse", True)

    runs = len(cases) * rounds
    done_before = sum(len(finished(case.baseline)) for case in cases)
    done_after = sum(len(finished(case.proposed)) for case in cases)
    counts = f"{done_before} of {runs} finished on the baseline, and {done_after} on the proposed side"
    if p_values((_endings(case.baseline), _endings(case.proposed)) for case in cases).lower <= bound:
        return Ruling("unclear", True, f"Clearly more runs fail with the change: {counts}.", fails_runs=True)
    if min(done_before, done_after) < runs / 2:
        is_hopeless = done_before == done_after == 0
        return Ruling("unclear", is_last or is_hopeless, f"Too few runs finished: {counts}.")
    # A change that crashes on the cases it would lose looks better at first, so that waits for the end.
    if scores.higher <= bound and (is_last or done_after >= done_before):
        return Ruling("better", True)
    return Ruling("unclear", is_last)


def finished(scores: Iterable[float | None]) -> list[float]:
    """The scores of the runs that finished."""
    return [score for score in scores if score is not None]


def _endings(scores: Scores) -> list[float]:
    return [float(score is not None) for score in scores]
