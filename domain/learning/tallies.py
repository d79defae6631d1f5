"""Reduces runs to a bounded table of counts, so that no cost of learning grows with the history.

A pattern is 2 to 8 steps. A stretch is as many adjacent, succeeded calls of one turn as there are:
only within one can a skill stand in for calls. The table has a tally for each pattern and each stretch.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from operator import add, attrgetter
from typing import NamedTuple

import orjson

from skilltrail.domain.learning.runs import Run, RunStep, Steps

MIN_STEPS = 2
MAX_STEPS = 8
MAX_STRETCH_STEPS = 32  # a longer stretch is tallied in pieces
MAX_CALLS_TALLIED = 1000  # of one run
MAX_SAMPLES = 3
MAX_TALLIES = 5000  # of one agent

# A failed run still shows which calls go together, but says less about what is worth repeating.
_WEIGHT_OF_SUCCESS = 3
_WEIGHT_OF_FAILURE = 1


class Evidence(NamedTuple):
    """The runs that took some steps within one turn, whether or not the calls worked.

    A run is among the `successes` if it succeeded and so did a call of every step.
    `samples` are the ids of the latest runs.
    """

    runs: int
    successes: int
    calls_saved: int
    samples: tuple[str, ...]

    @property
    def success_rate(self) -> float:
        return self.successes / self.runs if self.runs else 0.0

    def plus(self, later: Evidence) -> Evidence:
        """The sum of both, with the latest samples."""
        return Evidence(
            self.runs + later.runs,
            self.successes + later.successes,
            self.calls_saved + later.calls_saved,
            (self.samples + later.samples)[-MAX_SAMPLES:],
        )


NO_EVIDENCE = Evidence(0, 0, 0, ())


class Tally(NamedTuple):
    """One row of an agent's table, keyed by `steps`.

    The last three fields cover only the times when the steps were a whole stretch: in how many runs,
    how often, and with how many calls at each step. The last two are weighted by the runs' outcomes.
    """

    steps: Steps
    evidence: Evidence
    stretch_runs: int
    stretch_weight: int
    stretch_calls: tuple[int, ...]

    def plus(self, later: Tally) -> Tally:
        """The sum of two tallies of the same steps."""
        return Tally(
            self.steps,
            self.evidence.plus(later.evidence),
            self.stretch_runs + later.stretch_runs,
            self.stretch_weight + later.stretch_weight,
            tuple(map(add, self.stretch_calls, later.stretch_calls)),
        )

    def to_json(self) -> bytes:
        """The form in which it is stored."""
        return orjson.dumps(self, default=tuple)

    @classmethod
    def from_json(cls, data: bytes | str) -> Tally:
        """Reads what `to_json` wrote."""
        steps, (runs, successes, saved, samples), stretch_runs, weight, calls = orjson.loads(data)
        evidence = Evidence(runs, successes, saved, tuple(samples))
        return cls(tuple(steps), evidence, stretch_runs, weight, tuple(calls))


def tally_run(run: Run) -> list[Tally]:
    """What one run adds to its agent's table: at most one tally for each key."""
    calls = run.calls[:MAX_CALLS_TALLIED]
    stretches = _stretches(calls)
    saved = _calls_saved(stretches)
    weight = _WEIGHT_OF_SUCCESS if run.succeeded else _WEIGHT_OF_FAILURE
    tallies = []
    for steps, worked in (dict.fromkeys(stretches, True) | _attempts(calls)).items():
        evidence = Evidence(1, int(run.succeeded and worked), saved.get(steps, 0), (run.id,))
        times = stretches.get(steps, [])
        totals = tuple(weight * sum(step) for step in zip(*times, strict=True)) or (0,) * len(steps)
        tallies.append(Tally(steps, evidence, min(len(times), 1), weight * len(times), totals))
    return tallies


def should_wake(runs: int, runs_when_mined: int, threshold: int) -> bool:
    """Mining is due when a pattern reaches `threshold` runs, and when it has grown by half since."""
    return runs >= threshold and (runs_when_mined < threshold or 2 * runs >= 3 * runs_when_mined)


def to_forget(latest_first: Sequence[Tally]) -> list[Steps]:
    """The keys to delete from a table that has passed MAX_TALLIES rows, leaving room for many runs.

    The most frequent rows stay, and so do the latest, which gives a new habit time to show.
    """
    if len(latest_first) <= MAX_TALLIES:
        return []
    frequent = sorted(latest_first, key=lambda tally: -tally.evidence.runs)[: MAX_TALLIES // 3]
    stretches = islice((tally for tally in latest_first if tally.stretch_runs), MAX_TALLIES // 10)
    kept = {tally.steps for tally in (*frequent, *stretches, *latest_first[: MAX_TALLIES // 3])}
    return [tally.steps for tally in latest_first if tally.steps not in kept]


def spans(length: int) -> Iterator[tuple[int, int]]:
    """The start and end of every place that a pattern can take among so many steps, earliest end first."""
    for end in range(MIN_STEPS, length + 1):
        for start in range(max(0, end - MAX_STEPS), end - MIN_STEPS + 1):
            yield start, end


def _merge_repeats(calls: Iterable[RunStep]) -> tuple[Steps, list[list[RunStep]]]:
    repeats = [list(same) for _, same in groupby(calls, attrgetter("tool"))]
    return tuple(same[0].tool for same in repeats), repeats


def _attempts(calls: Sequence[RunStep]) -> dict[Steps, bool]:
    """Every pattern that was tried, and whether all its steps ever worked."""
    attempts: dict[Steps, bool] = {}
    for _, turn in groupby(calls, attrgetter("turn")):
        steps, repeats = _merge_repeats(turn)
        worked = [any(call.succeeded for call in same) for same in repeats]
        for start, end in spans(len(steps)):
            pattern = steps[start:end]
            attempts[pattern] = attempts.get(pattern) or all(worked[start:end])
    return attempts


def _stretches(calls: Sequence[RunStep]) -> dict[Steps, list[list[int]]]:
    """For each stretch, the number of calls at each step, each time that it occurs."""
    found: dict[Steps, list[list[int]]] = {}
    for (_, succeeded), stretch in groupby(calls, attrgetter("turn", "succeeded")):
        if succeeded:
            steps, repeats = _merge_repeats(stretch)
            for start in range(0, len(steps) - 1, MAX_STRETCH_STEPS):
                piece = slice(start, start + MAX_STRETCH_STEPS)
                found.setdefault(steps[piece], []).append([len(same) for same in repeats[piece]])
    return found


def _calls_saved(stretches: dict[Steps, list[list[int]]]) -> dict[Steps, int]:
    """What each pattern would save if it were the only skill."""
    saved: dict[Steps, int] = {}
    for steps, times in stretches.items():
        free_from: dict[Steps, int] = {}
        for start, end in spans(len(steps)):
            pattern = steps[start:end]
            if start >= free_from.get(pattern, 0):
                free_from[pattern] = end
                saved[pattern] = saved.get(pattern, 0) + sum(sum(calls[start:end]) - 1 for calls in times)
    return saved
