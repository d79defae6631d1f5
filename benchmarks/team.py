"""A shared store on loopback: commands and uses a second, and how soon followers see an approval.

    python -m benchmarks.team [commands] [uses] [followers]

It starts a PostgreSQL of its own, with fsync on, and `skilltrail serve`. Every client is a process, a
home stands for a machine, and all of them share this machine's cores with the store.
"""

from __future__ import annotations

import gc
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from typing import Any

from benchmarks.cluster import Cluster, free_port
from skilltrail import SkillManager, SkillRepository
from skilltrail.domain.actors import is_agent
from skilltrail.domain.scopes import USER, SkillKey
from skilltrail.service.audit.follower import Follower
from skilltrail.service.team.tokens import Tokens
from skilltrail.service.tracing import record_use

COMMANDS = 1_200
USES = 20_000
FOLLOWERS = 50
APPROVALS = 40
BODY = "".join(f"Step {number}: do the next thing, and check that it worked.\n" for number in range(40))

Settings = dict[str, Any]
_forking = multiprocessing.get_context("fork")
_numbers = count()


class Team:
    def __init__(
        self, folder: str, store: str, tokens: Tokens | None = None, server_process: int = 0
    ) -> None:
        self._folder, self.store, self._tokens = folder, store, tokens
        self.server_process = server_process

    def member(self, actor: str) -> Settings:
        token = self._tokens and self._tokens.issue(actor, "agent" if is_agent(actor) else "reviewer")[1]
        return {
            "home": f"{self._folder}/{next(_numbers)}",
            "store": self.store,
            "actor": actor,
            "token": token,
        }

    def land(self, name: str) -> None:
        with (
            SkillRepository(**self.member("agent:a")) as author,
            SkillRepository(**self.member("user:b")) as reviewer,
        ):
            reviewer.approve(author.create(name, BODY).id or "")


@contextmanager
def team_on(cluster: Cluster, *, served: bool) -> Iterator[Team]:
    cluster.run("DROP SCHEMA IF EXISTS skilltrail CASCADE")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        yield stack.enter_context(serving(folder, cluster.url())) if served else Team(folder, cluster.url())


@contextmanager
def serving(folder: str, store: str = "local", home: str | None = None) -> Iterator[Team]:
    home, url = home or f"{folder}/server", f"http://127.0.0.1:{(port := free_port())}"
    command = [sys.executable, "-m", "skilltrail", "serve", "--port", str(port), "--public-url", url]
    settings = os.environ | {"SKILLTRAIL_HOME": home, "SKILLTRAIL_STORE": store}
    with (
        SkillRepository(home=home if store == "local" else f"{folder}/admin", store=store) as admin,
        open(f"{folder}/log", "wb") as log,
        subprocess.Popen(command, env=settings, stdout=log, stderr=log) as server,
    ):
        try:
            _await_health(url)
            yield Team(folder, url, admin.tokens, server.pid)
        finally:
            server.terminate()


def _await_health(url: str) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(600):
        with suppress(OSError), direct.open(f"{url}/health", timeout=30):
            return
        time.sleep(0.05)
    raise RuntimeError("The server did not start.")


def together(
    work: Callable[..., Any], jobs: Sequence[tuple[Any, ...]], meanwhile: Callable[[], None] | None = None
) -> list[Any]:
    """Each job in a process. `work` calls its first argument when it is ready, and all then start at once."""
    barrier, results = _forking.Barrier(len(jobs) + 1), _forking.Queue()
    workers = [
        _forking.Process(target=lambda job=job: results.put(work(barrier.wait, *job)), daemon=True)
        for job in jobs
    ]
    # Else each child's first collection would copy the whole heap that it shares with the others.
    gc.freeze()
    for worker in workers:
        worker.start()
    barrier.wait(300)
    if meanwhile:
        meanwhile()
    gathered = [results.get(timeout=300) for _ in workers]
    for worker in workers:
        worker.join()
    return gathered


def propose_and_approve(
    ready: Callable[[], object], author: Settings, reviewer: Settings, name: str, pairs: int
) -> tuple[float, float]:
    with SkillRepository(**author) as agent, SkillRepository(**reviewer | {"home": author["home"]}) as person:
        ready()
        start = time.monotonic()
        for number in range(pairs):
            old = f"Step 7: {number}." if number else "Step 7:"
            proposal = agent.patch(name, old, f"Step 7: {number + 1}.")
            assert person.approve(proposal.id or "").status == "applied"
        return start, time.monotonic()


def commands(team: Team, label: str) -> None:
    """Each machine also copies the others' events and writes their folders, here on the same cores."""
    for writers, machines in ((1, 1), (4, 1), (4, 4)):
        authors = [team.member("agent:a") for _ in range(writers)]
        jobs = []
        for number, author in enumerate(authors):
            team.land(name := f"skill-{writers}-{machines}-{number}")
            at_home = author | {"home": authors[number % machines]["home"]}
            jobs.append((at_home, team.member("user:b"), name, COMMANDS // 2 // writers))
        rate = _rate(COMMANDS, together(propose_and_approve, jobs))
        print(f"{label}, {writers} writing from {machines} home(s): {rate} commands a second")


def read_skill(ready: Callable[[], object], settings: Settings, times: int) -> tuple[float, float]:
    os.environ.update({f"SKILLTRAIL_{name.upper()}": value or "" for name, value in settings.items()})
    with SkillManager() as manager:
        ready()
        start = time.monotonic()
        for _ in range(times):
            assert manager.get_instructions("used")
    return start, time.monotonic()


def record_uses(ready: Callable[[], object], settings: Settings, times: int) -> tuple[float, float]:
    with SkillRepository(**settings) as repository:
        skill = repository.find("used")
        ready()
        start = time.monotonic()
        for _ in range(times):
            record_use(repository._library, skill.key, skill.revision, skill.tree)
    return start, time.monotonic()


def uses(team: Team, label: str) -> None:
    """The clock stops when the last use is in the shared store."""
    team.land("used")
    for work, what in ((record_uses, "recorded"), (read_skill, "read with get_instructions and recorded")):
        spans = together(work, [(team.member(f"agent:{number}"), USES // 2) for number in range(2)])
        print(f"{label}, 2 agents: {_rate(USES, spans)} uses a second {what}")
    with SkillRepository(**team.member("user:b")) as reader:
        assert (
            sum(totals.uses for totals in reader._library.store.usage.totals(SkillKey(USER, "used")))
            == 2 * USES
        )


def follow(ready: Callable[[], object], settings: Settings) -> list[float]:
    """When each approved change had reached this agent's views and its SKILL.md on disk."""
    with SkillRepository(**settings) as repository:
        follower, seen = Follower(repository._library, pattern="skill:patched"), []
        ready()
        for _ in follower:
            seen.append(time.monotonic())
            if len(seen) == APPROVALS:
                break
        time.sleep(1)  # Exiting would take the cores from those who have not seen the last one yet.
        return seen


def followers(team: Team, label: str) -> None:
    """From just before the reviewer's call to `approve`."""
    team.land("followed")
    asked: list[float] = []
    author, reviewer = team.member("agent:a"), team.member("user:b")

    def approve() -> None:
        with SkillRepository(**author) as agent, SkillRepository(**reviewer) as person:
            ids = [agent.patch("followed", f"Step {n}:", f"Stage {n}:").id or "" for n in range(APPROVALS)]
            time.sleep(3)
            for proposal in ids:
                time.sleep(0.5)
                asked.append(time.monotonic())
                person.approve(proposal)

    seen = together(follow, [(team.member(f"agent:{number}"),) for number in range(FOLLOWERS)], approve)
    delays = [1000 * (then - start) for times in seen for start, then in zip(asked, times, strict=True)]
    median, worst = (statistics.quantiles(delays, n=100)[index] for index in (49, 98))
    print(f"{label}, {FOLLOWERS} followers: median {median:.0f} ms, 99th percentile {worst:.0f} ms")


def _rate(done: int, spans: Sequence[tuple[float, float]]) -> str:
    return f"{done / (max(end for _, end in spans) - min(start for start, _ in spans)):,.0f}"


def main(chosen: Sequence[str]) -> None:
    parts = [part for part in (commands, uses, followers) if part.__name__ in chosen] or [
        commands,
        uses,
        followers,
    ]
    with Cluster(fsync=True) as cluster:
        for part in parts:
            for label, served in (("PostgreSQL", False), ("server on PostgreSQL", True)):
                with team_on(cluster, served=served) as team:
                    part(team, label)


if __name__ == "__main__":
    main(sys.argv[1:])
