"""Times the runs of one revision in a period, on the command line and on the page, over a large usage log.

    python -m benchmarks.incident [--uses 1000000] [--store local postgres server]

Forty agents use 50 skills over 90 days, each use in a run of its own and with an outcome. One use in ten is
of `skill-0`, whose second revision is live for two days. The log is filled in batches, as by many clients.
Each command is a new process, and each figure a median. The goal is 300 ms.
"""

import argparse
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import urlencode

from benchmarks.cluster import Cluster
from benchmarks.machine import Machine, milliseconds, print_table
from benchmarks.pages import Browser
from skilltrail import SkillRepository
from skilltrail.domain.clock import timestamp
from skilltrail.service.tracing import Use, record_use

SKILLS, AGENTS, DAYS = 50, 40, 90
START = datetime(2025, 1, 1, tzinfo=UTC)
LIVE = START + timedelta(days=60), START + timedelta(days=62)
PERIOD = {"since": timestamp(LIVE[0]), "until": timestamp(LIVE[1])}
ROUNDS = 7
STORES = ("local", "postgres", "server")


def fill(repository: SkillRepository, uses: int) -> None:
    for number in range(SKILLS):
        repository.create(f"skill-{number}", "# Steps\n\nWait 30 seconds.\n", approve=True)
    repository.patch("skill-0", "30", "0", approve=True)
    repository.rollback("skill-0", approve=True)
    events = usage_events(repository, uses)
    while batch := list(islice(events, 2_000)):
        repository._library.store.usage.deliver(batch[0]["run_id"], batch)


def usage_events(repository: SkillRepository, uses: int) -> Iterator[dict[str, Any]]:
    trees = {(it.name, it.revision): str(it.digest) for it in repository.history() if it.approved_by}
    chance = random.Random(1)
    for number in range(uses):
        moment = START + timedelta(days=DAYS * number / uses)
        name = "skill-0" if number % 10 == 0 else f"skill-{chance.randrange(1, SKILLS)}"
        revision = 1 + sum(moment >= end for end in LIVE) if name == "skill-0" else 1
        agent, run_id = f"agent:worker-{chance.randrange(AGENTS)}", f"{chance.getrandbits(128):032x}"
        use = Use(name, "user", revision, trees[name, revision], agent, run_id, f"{number:016x}")
        fields = {"timestamp": timestamp(moment), **use.as_event()}
        outcome = "succeeded" if chance.random() < 0.9 else "failed"
        yield {"type": "skill:invoked", **fields}
        yield {"type": "skill:completed", **fields, "outcome": outcome, "duration_ms": 1.0}


@contextmanager
def serving(machine: Machine) -> Iterator[str]:
    """Yields the link that signs in."""
    command = [sys.executable, "-m", "skilltrail", "serve", "--port", "0"]
    with subprocess.Popen(
        command,
        env=machine.variables,
        cwd=machine.work,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as server:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\S+", line) for line in server.stdout or ())
            yield next(filter(None, found))[0]
        finally:
            server.terminate()


def visit(link: str, address: str) -> float:
    with closing(Browser(link)) as browser:
        return browser.visit(address)


def timed(job: Callable[[], object]) -> float:
    started = time.perf_counter()
    job()
    return 1000 * (time.perf_counter() - started)


def typical_ms(job: Callable[[], float]) -> str:
    """The first round does not count."""
    return milliseconds(median([job() for _ in range(ROUNDS + 1)][1:]))


def measure(kind: str, uses: int, folder: Path) -> dict[str, str]:
    host = asker = Machine(folder / kind, folder / "bytecode")
    host.compile()
    with ExitStack() as stack:
        store = stack.enter_context(Cluster(fsync=False)).url() if kind == "postgres" else "local"
        host.variables["SKILLTRAIL_STORE"] = store
        repository = stack.enter_context(SkillRepository(home=host.home, store=store, actor="user:ada"))
        fill(repository, uses)
        link = stack.enter_context(serving(host))
        if kind == "server":
            asker = Machine(folder / "client", folder / "bytecode")
            asker.variables["SKILLTRAIL_STORE"] = link.partition("/?")[0]
            asker.variables["SKILLTRAIL_TOKEN"] = repository.tokens.issue("user:grace", "reviewer")[1]
        question = "uses skill-0@2 --runs --since {since} --until {until}".format(**PERIOD)
        page = "/audit/uses?" + urlencode({"by": "run", "name": "skill-0@2", **PERIOD})
        figures = {
            "Runs in the answer": f"{len(repository.runs('skill-0@2')):,}",
            "`uses NAME@REV --runs`, ms": typical_ms(lambda: asker.run(question).ms),
            "The same with `--json`, ms": typical_ms(lambda: asker.run(f"{question} --json").ms),
            "The page, ms": typical_ms(lambda: visit(link, page)),
            "Its CSV, ms": typical_ms(lambda: visit(link, f"{page}&format=csv")),
            "`uses` with no filter, ms": milliseconds(asker.run("uses").ms),
        }
        skill, library = repository.find("skill-1"), repository._library
        times = [timed(lambda: record_use(library, skill.key, 1, skill.tree)) for _ in range(4_096)]
        if kind != "server":
            figures["Recording a use, median and mean, ms"] = (
                f"{median(times):.3f}, {sum(times) / len(times):.3f}"
            )
        return figures


def main(uses: int, stores: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        columns = [measure(kind, uses, Path(scratch)) for kind in stores]
    titles = dict.fromkeys(title for column in columns for title in column)
    print_table(
        (f"{uses:,} uses", *stores), ((it, *(column.get(it, "") for column in columns)) for it in titles)
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--uses", type=int, default=1_000_000)
    parser.add_argument("--store", nargs="+", choices=STORES, default=STORES)
    arguments = parser.parse_args()
    main(arguments.uses, arguments.store)
