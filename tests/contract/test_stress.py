"""Several processes at once, and processes that are killed."""

import multiprocessing
import os
import random
import signal
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from skilltrail import SkillError, SkillManager, SkillRepository
from skilltrail.projections.entries import Selection
from skilltrail.projections.folders.scan import has_exactly
from tests.support import BODY, processes
from tests.systems import needs_fork

LINES = "".join(f"Step {number} is old.\n" for number in range(200))


def together(work, jobs):
    """Runs each job's arguments in a process of its own, from a common start."""
    context = processes()
    barrier, results = context.Barrier(len(jobs)), context.SimpleQueue()
    workers = [context.Process(target=report, args=(results, work, barrier, *job)) for job in jobs]
    for worker in workers:
        worker.start()
    gathered = [results.get() for _ in workers]
    for worker in workers:
        worker.join()
    assert not [result for result in gathered if isinstance(result, Exception)]
    return [item for result in gathered for item in result]


def report(results, work, barrier, *arguments):
    try:
        results.put(work(barrier, *arguments))
    except Exception as error:
        barrier.abort()
        results.put(error)


def propose(barrier, settings, names):
    barrier.wait()
    repository = SkillRepository(**settings)
    return [repository.create(name, BODY).id for name in names]


def decide(barrier, settings, verdict, ids):
    repository, succeeded = SkillRepository(**settings), []
    for proposal_id in ids:
        barrier.wait()
        with suppress(SkillError):
            succeeded.append(getattr(repository, verdict)(proposal_id).id)
    return succeeded


def use(barrier, settings, times):
    os.environ.update({f"SKILLTRAIL_{name.upper()}": value for name, value in settings.items()})
    manager = SkillManager()
    barrier.wait()
    bodies = [manager.get_instructions("steps") for _ in range(times)]
    manager.close()
    return bodies


def approve_until_killed(settings, connection):
    repository = SkillRepository(**settings)
    for proposal in repository._library.views.proposals.all():
        connection.send(("starting", proposal.id))
        repository.approve(proposal.id)
        connection.send(("approved", proposal.id))


def kill_approvers(_, author, reviewer):
    """In a process of its own, with no threads and with the store loaded, so that forks are quick."""
    author, forking = SkillRepository(**author), multiprocessing.get_context("fork")
    rng, acknowledged, proposed = random.Random(1), set(), []
    for _ in range(200):
        while len(author._library.views.proposals.all()) < 3:
            proposed.append(
                author.write_file("steps", f"assets/{len(proposed) % 150}", str(len(proposed))).id
            )
        ours, theirs = forking.Pipe()
        worker = forking.Process(target=approve_until_killed, args=(reviewer, theirs))
        worker.start()
        theirs.close()
        ours.recv()
        for _ in range(rng.randrange(150_000)):  # The moment of the kill: up to a few milliseconds in.
            pass
        with suppress(ProcessLookupError):
            os.kill(worker.pid, signal.SIGKILL)
        worker.join()
        with ours, suppress(EOFError, OSError):
            while True:
                stage, proposal_id = ours.recv()
                acknowledged |= {proposal_id} if stage == "approved" else set()
    return [(proposed, acknowledged)]


@pytest.fixture
def author(shared_place):
    return shared_place.open("agent:bot")


@pytest.fixture
def reviewer(shared_place):
    return shared_place.settings("user:ada")


@pytest.fixture
def steps(shared_place, author):
    return shared_place.open("user:ada").approve(author.create("steps", LINES).id).key


def patch(author, number):
    return author.patch("steps", f"Step {number} is old", f"Step {number} is new").id


def landed(repository):
    return Counter(entry.id for entry in repository.trail.entries(Selection(event="patched")))


def test_four_processes_that_find_no_store_lose_none_of_100_proposals(shared_place):
    settings = shared_place.settings("agent:bot")
    ids = together(propose, [(settings, [f"skill-{i}-{j}" for j in range(25)]) for i in range(4)])
    assert sorted(ids) == sorted(proposal.id for proposal in shared_place.open("user:ada").pending())
    assert len(ids) == 100


def test_four_processes_approve_100_patches_of_one_skill_and_lose_none(author, reviewer, steps):
    ids = [patch(author, number) for number in range(100)]
    done = together(decide, [(reviewer, "approve", ids[start::4]) for start in range(4)])
    assert sorted(done) == sorted(ids)
    author.check_folders()
    assert Path(author.folder_of(steps), "SKILL.md").read_text().count("is new.\n") == 100
    assert author.pending() == []


def test_one_id_approved_by_four_processes_is_applied_once(author, reviewer, steps):
    ids = [patch(author, number) for number in range(40)]
    done = together(decide, [(reviewer, "approve", ids)] * 4)
    assert Counter(done) == landed(author) == Counter(ids)


def test_when_approve_races_reject_exactly_one_succeeds(author, reviewer, steps):
    ids = [patch(author, number) for number in range(40)]
    done = together(decide, [(reviewer, "approve", ids), (reviewer, "reject", ids)])
    assert Counter(done) == Counter(ids)


def test_200_concurrent_uses_are_all_counted(shared_place, author, steps):
    together(use, [(shared_place.settings("agent:bot"), 50)] * 4)
    assert sum(totals.uses for totals in author._library.store.usage.totals(steps)) == 200


@needs_fork
def test_200_kills_while_approving_leave_nothing_applied_but_pending(shared_place, reviewer, steps):
    [(proposed, acknowledged)] = together(kill_approvers, [(shared_place.settings("agent:bot"), reviewer)])

    reopened = shared_place.open("user:ada")
    applied = Counter(entry.id for entry in reopened.trail.entries(Selection(event="file_written")))
    pending = [proposal.id for proposal in reopened.pending()]
    assert applied + Counter(pending) == Counter(proposed)
    assert acknowledged <= set(applied)
    assert has_exactly(reopened.folder_of(steps), reopened.files("steps"))
