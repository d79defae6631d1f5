"""Kills a process at random moments of its work, and checks the home after every kill.

Run as `python -m benchmarks.kills [KILLS] [SEED]`. It needs git, fork() and SIGKILL.
`benchmarks.notifications` does the same to a server that sends webhooks.
"""

from __future__ import annotations

import logging
import multiprocessing
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import accumulate, count
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from skilltrail import SkillError, SkillRepository
from skilltrail.adapters.sources.imports import import_skills
from skilltrail.domain.leaks import Leak
from skilltrail.projections.entries import Selection
from skilltrail.projections.folders.scan import has_exactly
from skilltrail.service.delivery.syncing import stop_syncing, sync_skills
from skilltrail.service.tracing import record_use
from skilltrail.service.upkeep.purging import purge
from skilltrail.service.upkeep.verifying import verify

NAMES = ("alpha", "beta", "gamma")
CHANNEL = "production"
COMMITS = 3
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


def reviewing(job: Job) -> None:
    repository, reason = job.repository, job.reason
    proposal = str(repository.write_file("reviewed", f"assets/{job.number}", "A draft.").id)
    repository.comment(proposal, reason, path=f"assets/{job.number}", line=1)
    repository.request_changes(proposal, reason=reason)
    revised = repository.write_file(
        "reviewed", f"assets/{job.number}", reason, revises=proposal, reason=reason
    )
    repository.record_check(proposal, "smoke", passed=True, digest=str(revised.digest), summary=reason)
    repository.approve(proposal, reason=reason)


def releasing(job: Job) -> None:
    repository, reason = job.repository, job.reason
    if repository.suspended():
        repository.resume("staged", approve=True)
    repository.write_file("staged", "assets/a", reason, approve=True)
    repository.promote("staged", CHANNEL, approve=True, reason=reason)
    repository.suspend("staged", reason=reason)
    repository.resume("staged", approve=True, reason=reason)
    # Either one moves the channel back.
    repository.rollback("staged", channel=CHANNEL if job.number % 2 else None, approve=True, reason=reason)


def moving(job: Job) -> None:
    (name,) = (skill.name for skill in job.repository.active() if skill.name.startswith("moved"))
    job.repository.move(name, f"moved-{job.number}", approve=True, reason=job.reason)


def pinning(job: Job) -> None:
    job.repository.import_skills(job.release(), approve=True)
    job.repository.sync(job.place / "pinned", update=True)
    if differences := job.repository.check_pins(job.place / "pinned")[0].differences:
        raise RuntimeError(differences)


def importing_history(job: Job) -> None:
    """The commits have fixed times, so a step that is repeated finds the same ones."""
    source, name, stream = job.place / f"git-{job.number}", f"past-{job.number}", ""
    for commit in range(COMMITS):
        text = f"---\nname: {name}\ndescription: A skill.\n---\n\nCommit {commit}.\n"
        stream += (
            f"commit refs/heads/main\ncommitter Ada <ada@example.com> {commit} +0000\n"
            f"data {len(job.reason)}\n{job.reason}\nM 644 inline {name}/SKILL.md\ndata {len(text)}\n{text}\n"
        )
    shutil.rmtree(source, ignore_errors=True)
    subprocess.run(["git", "init", "--quiet", "--bare", "--initial-branch=main", source], check=True)
    subprocess.run(["git", "fast-import", "--quiet"], input=stream, text=True, cwd=source, check=True)
    job.repository.import_skills(source.as_uri(), history=True, approve=True, reason=job.reason)


# Each activity, and the events that one step of it must leave with its reason. Each list is one commit.
Activity = Callable[[Job], None]
ACTIVITIES: dict[Activity, list[list[str]]] = {
    writing: [["approved"]],
    syncing: [],
    importing: [["approved"] * len(NAMES)],
    purging: [["approved"]],
    rebuilding: [],
    reviewing: [["commented"], ["changes_requested"], ["revised"], ["checked"], ["approved"]],
    releasing: [["approved", "promoted"], ["suspended"], ["approved", "resumed"], ["approved"]],
    moving: [["approved", "moved_away", "moved"]],
    pinning: [],
    importing_history: [*[["commit_imported"]] * COMMITS, ["approved"]],
}
# No open finishes these. Running the command again must.
REPEATED = (pinning, importing_history)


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
            if problem := trial.problem() or (activity in REPEATED and trial.problem_on_repeating()):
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
            for name in ("written", "reviewed", "staged", "moved"):
                repository.create(name, "Changes all the time.", approve=True)
                repository.promote(name, CHANNEL, approve=True)
            sync_skills(repository, place / "first" / "skills")
            sync_skills(repository, place / CHANNEL / "skills", channel=CHANNEL)
            sync_skills(repository, place / "pinned", pin=True)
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
            assert worker.pid
            os.killpg(worker.pid, signal.SIGKILL)  # With any git that it has started.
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
            return problem or self._stray_folder()

    def problem_on_repeating(self) -> str | None:
        number, activity = self._cut_short.popitem()
        try:
            self._step(activity, number)
        except (SkillError, RuntimeError) as error:
            return f"step {number} cannot be repeated: {error}"
        self.acknowledged[number] = activity
        return self.problem()

    def _miscount(self, repository: SkillRepository) -> str | None:
        """An acknowledged step has all its commits, and one that was cut short has its first few, whole."""
        entries = list(repository.history())
        for number, activity in (self.acknowledged | self._cut_short).items():
            *partial, whole = accumulate(ACTIVITIES[activity], initial=list[str]())
            found = [it.event for it in entries if it.reason == f"step {number}" and it.event in whole]
            if found != whole and (number in self.acknowledged or found not in partial):
                return f"step {number} has the events {found}, not {whole}"
        return None

    def _trace(self, repository: SkillRepository, files: dict[Path, bytes]) -> str | None:
        for event in ("purged", "deleted"):
            for entry in repository.trail.entries(Selection(event=event)):
                secret = _secret(int(str(entry.reason).removeprefix("step "))).encode()
                for path, content in files.items():
                    if secret in content:
                        return f"what was {event} is still in {path}"
        return None

    def _stray_folder(self) -> str | None:
        for channel, tops in ((None, ("home", "first", "second")), (CHANNEL, (CHANNEL,))):
            with self._open(as_found=True, channel=channel) as repository:
                served = {
                    skill.name: repository.contents().files(skill.tree) for skill in repository.active()
                }
            for folder in (it for top in tops for it in self.place.glob(f"{top}/skills/[!.]*")):
                if folder.name not in served or not has_exactly(str(folder), served[folder.name]):
                    return f"{folder} is no skill that is served there"
        return None

    def _work(self, activity: Activity, line: Connection) -> None:
        os.setpgrp()
        # What a killed import leaves in a temporary folder then goes with the trial.
        tempfile.tempdir = str(self.place)
        line.send("ready")
        for number in count(self._next()):
            self._step(activity, number)
            line.send(number)

    def _step(self, activity: Activity, number: int) -> None:
        with self._open() as repository:
            activity(Job(repository, self.place, number))

    def _next(self) -> int:
        return len(self.acknowledged) + len(self._cut_short)

    def _open(self, *, as_found: bool = False, channel: str | None = None) -> SkillRepository:
        return SkillRepository(
            True,
            home=self.place / "home",
            store="local",
            actor="user:ada",
            as_found=as_found,
            channel=channel,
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
