"""Processes that are killed. `python -m benchmarks.kills` does the same a thousand times."""

import os

import pytest

from benchmarks import kills
from skilltrail import SkillRepository
from skilltrail.domain import commands
from skilltrail.projections.folders.manifest import Manifest
from skilltrail.service.delivery.syncing import stop_syncing, sync_skills
from skilltrail.service.folder_sync import FolderSync
from tests.faults.probes import apart, command
from tests.support import files_holding


class Killed(BaseException):
    pass


@pytest.fixture
def killed_at(monkeypatch):
    def run(owner, method, work):
        def kill(*_):
            raise Killed

        with SkillRepository() as repository, monkeypatch.context() as patch:
            patch.setattr(owner, method, kill)
            with pytest.raises(Killed):
                work(repository)

    return run


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork()")
def test_kills_at_random_moments_lose_nothing_and_leave_nothing_half_done(tmp_path):
    result = apart(kills.run, tmp_path, 30)
    assert (result.problems, result.kills.total()) == ([], 30)


def test_the_next_open_finishes_a_hard_delete(stocked, tmp_path, killed_at):
    killed_at(FolderSync, "scrub_erased", lambda it: it.delete("spare", hard=True, approve=True))
    assert files_holding(tmp_path, "Kept in reserve")
    command("list")
    assert not files_holding(tmp_path, "Kept in reserve")


def test_the_next_open_fills_a_folder_whose_first_sync_was_killed(stocked, tmp_path, killed_at):
    killed_at(FolderSync, "check", lambda it: sync_skills(it, tmp_path / "new"))
    command("list")
    assert (tmp_path / "new/deploy/SKILL.md").exists()


def test_a_folder_that_a_killed_sync_made_does_not_pass_for_someone_elses(stocked, tmp_path, killed_at):
    killed_at(Manifest, "place", lambda it: sync_skills(it, tmp_path / "new"))
    with SkillRepository() as repository:
        stop_syncing(repository, tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_a_killed_write_is_no_edit_to_a_process_that_has_moved_on(stocked, repository, killed_at):
    killed_at(Manifest, "place", lambda it: it._library.run(commands.Approve(id=stocked)))
    repository._library.run(commands.Edit(scope="user", name="deploy", content="Newer still.", mode="direct"))
    assert repository.pending() == []
    assert command("verify").status == 0
