"""The calls that candidates save, and the time that `observe` takes, both through `SkillManager`.

    python -m benchmarks.learning DATA_DIR SCORER

SCORER is a Python file with `calls_saved(runs, learn, split_by, first)`. Without it, only the time is taken.
"""

from __future__ import annotations

import runpy
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from random import Random
from statistics import mean, median, quantiles
from typing import Any

from benchmarks.data import rows
from skilltrail import SkillManager

Runs = list[dict[str, Any]]

SPLITS: dict[str, dict[str, object]] = {
    "recurring tasks": {},
    "new tasks": {"split_by": "task_group"},
    "after 30 runs": {"first": 30},
}
STORED = (1_000, 10_000, 100_000)
TIMED = 2_000


def observe(manager: SkillManager, run: dict[str, Any]) -> None:
    answer = manager.observe(run["agent"], run["calls"], succeeded=run["succeeded"], task=run["task"])
    assert answer["success"], answer


def learn(runs: Runs) -> list[list[str]]:
    with SkillManager(store=":memory:") as manager:
        for run in runs:
            observe(manager, run)
        manager.learn(runs[0]["agent"])
        return [candidate["steps"] for candidate in manager.candidates(runs[0]["agent"])]


def learn_shuffled(runs: Runs) -> list[list[str]]:
    """The control: the same calls, in no order that could be learned."""
    random = Random(0)

    def shuffled(calls: Runs) -> Runs:
        others = random.sample(calls, len(calls))
        return [{**other, "turn": call["turn"]} for call, other in zip(calls, others, strict=True)]

    return learn([{**run, "calls": shuffled(run["calls"])} for run in runs])


def print_calls_saved(runs: Runs, scorer: str) -> None:
    calls_saved = runpy.run_path(scorer)["calls_saved"]
    print(f"{'Calls saved':<18}{'learned':>9}{'shuffled':>10}")
    for label, split in SPLITS.items():
        real, control = (calls_saved(runs, learner, **split) for learner in (learn, learn_shuffled))
        print(f"{label:<18}{real:>8.1f}%{control:>9.1f}%")


def print_times(runs: Runs) -> None:
    """On disk, with the mining that a run sets off counted in its time."""
    endless = cycle(Random(0).sample(runs, len(runs)))
    times: list[float] = []
    print(f"{'observe, in ms':<18}{'median':>9}{'mean':>10}{'99%':>9}")
    with tempfile.TemporaryDirectory() as home, SkillManager(home=home, store="local") as manager:
        for stored in STORED:
            for run in islice(endless, stored + TIMED - len(times)):
                started = time.perf_counter()
                observe(manager, run)
                times.append((time.perf_counter() - started) * 1000)
            last = times[-TIMED:]
            figures = f"{median(last):>9.3f}{mean(last):>10.3f}{quantiles(last, n=100)[-1]:>9.3f}"
            print(f"{f'{stored:,} stored':<18}{figures}")


def main() -> None:
    runs = list(rows(Path(sys.argv[1]), "runs"))
    if sys.argv[2:]:
        print_calls_saved(runs, sys.argv[2])
    print_times(runs)


if __name__ == "__main__":
    main()
