"""Kills a process at random moments of its work, and checks the home after every kill.

Run as `python -m benchmarks.kills [KILLS] [SEED]`. It needs fork() and SIGKILL.
"""

from __future__ import annotations

import logging
import multiprocessing
import os
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from skilltrail import SkillRepository
from skilltrail.adapters.sources.imports import import_skills
from skilltrail.domain.leaks import Leak
from skilltrail.projections.audit import Selection
from skilltrail.projections.folders.scan import has_exactly
from skilltrail.service.delivery.syncing import stop_syncing, sync_skills
from skilltrail.service.tracing import record_use
from skilltrail.service.upkeep.purging import purge
from skilltrail.service.upkeep.verifying import verify

NAMES = ("alpha", "beta", "gamma")
# A home is checked whole after each kill, so it is replaced before that gets slow.
KILLS_PER_HOME = 10


class Job(NamedTuple):
    """One step of an activity. `reason` is its own, so the history shows how often it was applied."""

    repository: SkillRepository
    place: Path
    number: int

    @property
    def reason(self) -> str:
        return f"step {self.number}"

    def release(self) -> Path:
        """A version of the skills that changes, adds and removes several files of each."""
        source = self.place / "source"
        shutil.rmtree(source, ignore_errors=True)
        for name in NAMES:
            (source / name / "assets").mkdir(parents=True)
            (source / name / "SKILL.md").write_text(
                f"---\nname: {name}\ndescription: A skill.\n---\n\n{self.reason}\n"
            )
            for file in ("a", "b", f"only-{self.number}"):
                (source / name / "assets" / file).write_text(f"{name} {file} {self.reason}")
        return source


def writing(job: Job) -> None:
    repository = job.repository
    if any(skill.name == "written" for skill in repository.archived()):
        repository.restore("written", approve=True, reason=job.reason)
    elif job.number % 4 == 0:
        repository.archive("written", approve=True, reason=job.reason)
    else:
        proposal = repository.write_file("written", f"assets/{job.number % 3}", job.reason)
        repository.approve(str(proposal.id), reason=job.reason)


def syncing(job: Job) -> None:
    target = job.place / "second" / "skills"
    for only in (NAMES[:1], (), NAMES[1:]):
        sync_skills(job.repository, target, only=only)
    stop_syncing(job.repository, target)


def importing(job: Job) -> None:
    report = import_skills(job.repository, job.release(), approve=True, reason=job.reason)
    if report.counts() != {"imported": len(NAMES)}:
        raise RuntimeError(report)


def purging(job: Job) -> None:
    repository, name = job.repository, f"leaky-{job.number}"
    key = repository.create(name, f"Use {_secret(job.number)} here.", approve=True).key
    if job.number % 2:
        repository.delete(name, hard=True, approve=True, reason=job.reason)
    else:
        record_use(repository._library, key, 1, None, run_id=_secret(job.number))
        purge(repository, Leak(_secret(job.number)), reason=job.reason)


def rebuilding(job: Job) -> None:
    job.repository.rebuild()


# Each activity, and the approvals that one step of it makes.
Activity = Callable[[Job], None]
ACTIVITIES: dict[Activity, int] = {writing: 1, syncing: 0, importing: len(NAMES), purging: 1, rebuilding: 0}


class Result(NamedTuple):
    kills: Counter[str]
    acknowledged: int
    problems: list[str]


def run(folder: Path, kills: int, seed: int = 0) -> Result:
    """Call it in a process that has no other threads."""
    rng, done, acknowledged, problems = random.Random(seed), Counter[str](), 0, []
    for first in range(0, kills, KILLS_PER_HOME):
        trial = _Trial(Path(folder, str(first)).resolve())
        for number in range(first, min(first + KILLS_PER_HOME, kills)):
            activity = list(ACTIVITIES)[number % len(ACTIVITIES)]
            trial.kill(activity, rng)
            done[activity.__name__] += 1
            if problem := trial.problem():
                problems.append(f"Kill {number}, while {activity.__name__}: {problem}")
                break
        acknowledged += len(trial.acknowledged)
        shutil.rmtree(trial.place)
    return Result(done, acknowledged, problems)


class _Trial:
    def __init__(self, place: Path) -> None:
        self.place = place
        self.acknowledged: dict[int, Activity] = {}
        self._cut_short: dict[int, Activity] = {}
        self._seconds: dict[Activity, float] = {}
        with self._open() as repository:
            repository.create("written", "Changes all the time.", approve=True)
            sync_skills(repository, place / "first" / "skills")
        for activity in (importing, *ACTIVITIES):
            started = time.perf_counter()
            self._step(activity, number := self._next())
            self._seconds[activity] = time.perf_counter() - started
            self.acknowledged[number] = activity

    def kill(self, activity: Activity, rng: random.Random) -> None:
        """The worker never stops of itself, so every kill cuts something short."""
        forking = multiprocessing.get_context("fork")
        ours, theirs = forking.Pipe(duplex=False)
        worker = forking.Process(target=self._work, args=(activity, theirs))
        worker.start()
        theirs.close()
        with ours:
            ours.recv()
            time.sleep(rng.uniform(0, 2.5 * self._seconds[activity]))
            worker.kill()
            worker.join()
            with suppress(EOFError):
                while True:
                    self.acknowledged[ours.recv()] = activity
        if (worker.exitcode or 0) >= 0:
            raise RuntimeError(f"A process failed while {activity.__name__}, before it was killed.")
        self._cut_short[self._next()] = activity

    def problem(self) -> str | None:
        """One ordinary open must be enough to put everything right."""
        self._open().close()
        files = {path: path.read_bytes() for path in self.place.rglob("*") if path.is_file()}
        with self._open(as_found=True) as repository:
            problem = (
                verify(repository).problem or self._trace(repository, files) or self._miscount(repository)
            )
            repository.check_folders()
            if repository.trail.entries(Selection(actor="disk")) or (self.place / "home/set-aside").exists():
                return "its own half-done work was taken for an edit"
            return problem or self._stray_folder(repository)

    def _miscount(self, repository: SkillRepository) -> str | None:
        approvals = Counter(entry.reason for entry in repository.trail.entries(Selection(event="approved")))
        for number, activity in (self.acknowledged | self._cut_short).items():
            whole = ACTIVITIES[activity]
            if (found := approvals[f"step {number}"]) not in (whole, whole * (number in self.acknowledged)):
                return f"step {number} has {found} approvals, not {whole}"
        return None

    def _trace(self, repository: SkillRepository, files: dict[Path, bytes]) -> str | None:
        for event in ("purged", "deleted"):
            for entry in repository.trail.entries(Selection(event=event)):
                secret = _secret(int(str(entry.reason).removeprefix("step "))).encode()
                for path, content in files.items():
                    if secret in content:
                        return f"what was {event} is still in {path}"
        return None

    def _stray_folder(self, repository: SkillRepository) -> str | None:
        active = {skill.name for skill in repository.active()}
        for top in ("home", "first", "second"):
            for folder in self.place.glob(f"{top}/skills/[!.]*"):
                if folder.name not in active or not has_exactly(str(folder), repository.files(folder.name)):
                    return f"{folder} is no approved skill"
        return None

    def _work(self, activity: Activity, line: Connection) -> None:
        line.send("ready")
        for number in count(self._next()):
            self._step(activity, number)
            line.send(number)

    def _step(self, activity: Activity, number: int) -> None:
        with self._open() as repository:
            activity(Job(repository, self.place, number))

    def _next(self) -> int:
        return len(self.acknowledged) + len(self._cut_short)

    def _open(self, *, as_found: bool = False) -> SkillRepository:
        return SkillRepository(
            True, home=self.place / "home", store="local", actor="user:ada", as_found=as_found
        )


def _secret(number: int) -> str:
    return f"the word plugh{number}xyzzy"


def main(kills: str = "1000", seed: str = "0") -> None:
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        result = run(Path(folder), int(kills), int(seed))
    print(f"{result.kills.total()} kills {dict(result.kills)}, {result.acknowledged} steps acknowledged")
    print(*result.problems, f"{len(result.problems)} problems", sep="\n")
    sys.exit(bool(result.problems))


if __name__ == "__main__":
    main(*sys.argv[1:])
