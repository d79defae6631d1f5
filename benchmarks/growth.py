"""How commands grow with ten times the skills, the events, or one skill's revisions.

    python -m benchmarks.growth DATA_DIR [--only skills events revisions] [--cpu]

It needs no data. Each command is a new process. One that should cost the same is the median of three runs,
and is marked if it grows by more than half. Any other runs once, and is marked above fifteen times.
"""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.history import alone
from benchmarks.machine import Machine, milliseconds, print_table, typical
from benchmarks.synthetic import build_store, skill_name

SAME, LINEAR = 1.5, 15
ROUNDS = 3
EVENTS_IN_A_CHANGE = 3

# In each line {n} is the round.
ON_ONE_SKILL = (
    "show {skill}",
    "show {skill}@1",
    "diff {skill}@1",
    "log {skill} --limit 20",
    "log --limit 20",
    "export {skill} --force",
    "create new-{n} --content Anything.",
    "approve new-{n}",
    "patch {skill} 'part 1 ' 'part 1 again ' --approve",
    "rollback {skill} --approve",
)
ON_ITS_HISTORY = ("blame {skill}", "stats {skill}")
ON_THE_LIBRARY = ("status", "pending", "list", "search service", "search seconds")
ON_THE_HISTORY = ("verify", "rebuild", "delete {skill} --hard --approve")


class Axis(NamedTuple):
    """The larger store, and the commands that should cost the same there as in a tenth of it."""

    title: str
    events: int
    skills: int
    same: tuple[str, ...]
    linear: tuple[str, ...]


AXES = {
    "skills": Axis(
        "70,000 skills", 70_000 * EVENTS_IN_A_CHANGE, 70_000, ON_ONE_SKILL + ON_ITS_HISTORY, ON_THE_LIBRARY
    ),
    "events": Axis("1,000,000 events", 1_000_002, 10_000, ON_ONE_SKILL + ON_ITS_HISTORY, ON_THE_HISTORY),
    "revisions": Axis(
        "10,000 revisions", 10_000 * EVENTS_IN_A_CHANGE, 1, ON_ONE_SKILL, ON_ITS_HISTORY + ON_THE_HISTORY
    ),
}


def measure(axis: Axis, divisor: int, bytecode: Path, *, by_cpu: bool) -> list[float]:
    with tempfile.TemporaryDirectory() as scratch:
        machine = Machine(Path(scratch), bytecode)
        changes = axis.events // EVENTS_IN_A_CHANGE // divisor
        alone(build_store, machine.home, changes * EVENTS_IN_A_CHANGE, max(1, axis.skills // divisor))
        machine.compile()
        # Files that were just written are read again at the next look, and only then trusted.
        machine.run("pending")
        costs = [
            typical(machine.run(line.format(n=n, skill=skill_name(0))) for n in range(rounds))
            for lines, rounds in ((axis.same, ROUNDS), (axis.linear, 1))
            for line in lines
        ]
    return [cost.cpu_ms if by_cpu else cost.ms for cost in costs]


def compare(axis: Axis, small: list[float], large: list[float]) -> Iterator[list[str]]:
    for line, before, after in zip(axis.same + axis.linear, small, large, strict=True):
        ratio, limit = after / before, SAME if line in axis.same else LINEAR
        growth = f"**{ratio:.1f}x** (limit {limit}x)" if ratio > limit else f"{ratio:.1f}x"
        yield [f"`{line.format(n='N', skill='NAME')}`", milliseconds(before), milliseconds(after), growth]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="Not used.")
    parser.add_argument("--only", nargs="+", choices=list(AXES), default=list(AXES))
    parser.add_argument("--cpu", action="store_true", help="give CPU time, for a busy machine")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as bytecode:
        for axis in map(AXES.__getitem__, options.only):
            small, large = (measure(axis, divisor, Path(bytecode), by_cpu=options.cpu) for divisor in (10, 1))
            print_table(["ms", "a tenth", axis.title, "growth"], compare(axis, small, large))


if __name__ == "__main__":
    main()
