"""Replay, verify and queries on a large history: python -m benchmarks.history DATA_DIR [--events N]

It needs no data. Each figure is taken in a process of its own, so that its peak memory is its own.
"""

from __future__ import annotations

import argparse
import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta
from pathlib import Path

from benchmarks.synthetic import START, build_store, skill_name
from skilltrail import SkillManager, SkillRepository
from skilltrail.adapters.backups import backup, load
from skilltrail.service.audit.inquiring import selection_of
from skilltrail.service.upkeep.verifying import verify


def rebuild_views(repository: SkillRepository) -> None:
    """Reads and validates every event, and writes, indexes and commits every view."""
    repository._library.store.rebuild_views()


def verify_all(repository: SkillRepository) -> None:
    assert verify(repository).ok


def stream_log(repository: SkillRepository) -> None:
    deque(repository.trail.stream(selection_of(repository)), maxlen=0)


def back_up(repository: SkillRepository) -> None:
    backup(repository, Path(repository._library.workspace.home).with_name("backup.jsonl"))


def load_backup(repository: SkillRepository) -> None:
    home = Path(repository._library.workspace.home)
    with SkillRepository(home=home.with_name("loaded"), store="local") as empty:
        load(empty, home.with_name("backup.jsonl"))


WHOLE = {work.__name__: work for work in (verify_all, stream_log, rebuild_views, back_up, load_backup)}


def throughput(home: Path, name: str) -> str:
    with SkillRepository(home=home, store="local") as repository:
        events = repository._library.views.position()
        started, cpu = time.perf_counter(), time.process_time()
        WHOLE[name](repository)
        elapsed, cpu = time.perf_counter() - started, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return (
        f"{name:<16}{events / elapsed:>9,.0f} events/s ({events / cpu:,.0f} by CPU time), peak {peak:.0f} MB"
    )


def queries(home: Path) -> str:
    with SkillManager(home=home, store="local", approved_only=True) as manager:
        library = manager.repository
        events = library._library.views.position()
        middle = START + timedelta(seconds=events // 2)

        def newest(**filters: object) -> Callable[[int], object]:
            return lambda _: library.trail.entries(
                selection_of(library, **filters), limit=100, newest_first=True
            )

        asked: dict[str, Callable[[int], object]] = {
            "one skill's log": lambda n: manager.history(skill_name(n)),
            "newest 100 by actor": newest(actor="agent:a3"),
            "newest 100 by event": newest(event="created"),
            "newest 100 by time": newest(until=middle),
            "actor and event, no match": newest(actor="agent:a3", event="approved"),
            "at(middle), one read": lambda n: manager.at(middle).get_instructions(skill_name(n)),
        }
        return "\n".join(f"{name:<28}{_median_ms(ask):>8.1f} ms" for name, ask in asked.items())


def _median_ms(ask: Callable[[int], object]) -> float:
    timings = []
    for number in range(9):
        started = time.perf_counter()
        ask(number)
        timings.append(time.perf_counter() - started)
    return statistics.median(timings) * 1000


def alone(work: Callable[..., object], *arguments: object) -> object:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="Not used.")
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--home", type=Path, help="Keep the store here, or use the one that is here.")
    parser.add_argument("--only", nargs="+", choices=["queries", *WHOLE], default=["queries", *WHOLE])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = options.home or Path(scratch, "home")
        if not home.exists():
            alone(build_store, home, options.events, max(10, options.events // 100))
        for name in options.only:
            print(alone(queries, home) if name == "queries" else alone(throughput, home, name), flush=True)


if __name__ == "__main__":
    main()
