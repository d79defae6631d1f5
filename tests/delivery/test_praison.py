"""Importing a home that the real praisonaiagents package has written."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest

from skilltrail import SkillRepository
from skilltrail.adapters.sources.imports import import_skills
from skilltrail.domain.errors import StaleError
from skilltrail.projections.entries import Selection
from skilltrail.service.upkeep.verifying import verify
from tests.support import BODY, files_under, write_skill

LIVING = """
from praisonaiagents.skills import SkillManager

skills = SkillManager()
skills.approve(skills.create_skill("deploy", "Build it.\\nWait 30 seconds.\\nShip it.")["id"])
skills.patch_skill("deploy", "Build", "Compile", propose=False)
skills.reject(skills.create_skill("spam", "No.")["id"])
for name, text in (("report", "First."), ("report", "Second."), ("notes", "Old notes.")):
    skills.create_skill(name, text, propose=False)
    skills.archive_skill(name)
skills.create_skill("notes", "New notes.", propose=False)

skills.create_skill("triage", "Sort the tickets.", category="support")
skills.patch_skill("deploy", "30", "60")
skills.patch_skill("deploy", "30", "60")
skills.write_skill_file("deploy", "scripts/run.sh", "echo run")
skills.edit_skill("notes", "Newer notes.")
skills.delete_skill("notes")
"""
QUEUE = [
    ("create", "triage"),
    ("patch", "deploy"),
    ("write_file", "deploy"),
    ("edit", "notes"),
    ("delete", "notes"),
]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    if not find_spec("praisonaiagents"):
        pytest.skip("praisonaiagents is not installed.")
    user = tmp_path_factory.mktemp("praison")
    (user / "work").mkdir()
    quiet = {"PRAISONAI_TELEMETRY_DISABLED": "true", "DO_NOT_TRACK": "true", "PATH": os.defpath}
    places = {"HOME": str(user), "PRAISONAI_HOME": str(user / "data")}
    subprocess.run([sys.executable, "-c", LIVING], cwd=user / "work", env=quiet | places, check=True)
    return user / "data"


@pytest.fixture
def praison(written, tmp_path):
    return shutil.copytree(written, tmp_path / "praison")


def queue(repository):
    return [(proposal.action, proposal.name) for proposal in repository.pending()]


def text_of(repository, name, revision=None):
    return repository.files(name, revision)["SKILL.md"].content.decode()


@pytest.mark.parametrize("inner", ["", "skills"])
def test_each_skill_keeps_its_standing_and_the_home_is_untouched(repository, praison, home, inner):
    before = files_under(praison)
    import_skills(repository, praison / inner, approve=True)
    assert set(files_under(home / "skills")) == {"deploy/SKILL.md", "notes/SKILL.md"}
    assert [skill.name for skill in repository.archived()] == ["report"]
    assert queue(repository) == QUEUE
    assert files_under(praison) == before


def test_every_archived_copy_is_a_revision_and_the_newest_comes_back(repository, praison):
    import_skills(repository, praison, approve=True)
    repository.restore("report", approve=True)
    assert ("First." in text_of(repository, "report", 1), "Second." in text_of(repository, "report")) == (
        True,
        True,
    )
    assert ("Old notes" in text_of(repository, "notes", 1), "New notes" in text_of(repository, "notes")) == (
        True,
        True,
    )


def test_a_proposal_can_be_approved_here_and_a_later_import_does_not_undo_it(repository, praison):
    import_skills(repository, praison, approve=True)
    for proposal in repository.pending()[:3]:
        repository.approve(proposal.id)
    import_skills(repository, praison, approve=True)
    assert f"Compile it.{os.linesep}Wait 60 seconds." in text_of(repository, "deploy")
    assert "Sort the tickets." in text_of(repository, "triage")


def test_the_audit_log_comes_in_marked_and_with_its_own_times(repository, praison):
    with (praison / "skills/.skill_audit.log").open("a") as log:
        log.write('{"event": "approved", "timestamp": "2026-06-24T11:05:00Z", "name": "old"}\n{"event": "app')
    report = import_skills(repository, praison)
    entries = [entry for entry in repository.trail.entries(Selection()) if entry.imported]
    assert [entry.event for entry in entries[:4]] == ["proposed", "approved", "proposed", "rejected"]
    assert (len(entries), entries[-1].details["occurred_at"]) == (11, "2026-06-24T11:05:00.000000Z")
    assert [remark.path[-7:] for remark in report.remarks] == ["line 12"]


@pytest.mark.parametrize("approve", [True, False])
def test_importing_again_doubles_nothing_not_even_what_was_rejected(repository, praison, approve):
    write_skill(praison / "skills/pending", "draft")
    import_skills(repository, praison, approve=approve)
    repository.reject("triage")
    position = repository._library.views.position()
    import_skills(repository, praison, approve=approve)
    assert repository._library.views.position() == position


def test_without_approve_nothing_is_live_and_changes_are_pending_behind_their_skills(repository, praison):
    import_skills(repository, praison)
    assert (repository.active(), queue(repository)) == (
        [],
        [("import", "deploy"), ("import", "notes"), *QUEUE],
    )
    ids = [proposal.id for proposal in repository.pending()]
    with pytest.raises(StaleError, match=f"not approved yet. Approve {ids[0]} first"):
        repository.approve(ids[3])
    for proposal in ids[:6]:
        repository.approve(proposal)
    assert f"Compile it.{os.linesep}Wait 60 seconds." in text_of(repository, "deploy")
    assert "Newer notes." in text_of(repository, "notes")
    assert verify(repository).ok


def test_a_change_never_brings_in_a_skill_that_was_rejected(repository, praison):
    import_skills(repository, praison)
    arrival, patch, _ = repository.pending("deploy")
    repository.reject(arrival.id)
    with pytest.raises(StaleError, match="Reject it"):
        repository.approve(patch.id)


@pytest.mark.parametrize(("approve", "cap"), [(True, 100), (False, 100), (False, 4), (True, 2)])
def test_a_dry_run_foretells_the_import(praison, monkeypatch, approve, cap):
    monkeypatch.setenv("SKILL_MAX_PENDING", str(cap))
    with SkillRepository() as repository:
        foretold = import_skills(repository, praison, approve=approve, dry_run=True)
        assert repository._library.views.position() == 0
        done = import_skills(repository, praison, approve=approve)
    assert (foretold.counts(), foretold.audit_entries) == (done.counts(), done.audit_entries)
    assert ("queue_full" in done.counts()) == (cap < 100)


def test_a_broken_queue_is_reported_and_stops_nothing_else(repository, praison):
    (praison / "skills/.pending_skills.json").write_text('{"skl-1": ')
    counts = import_skills(repository, praison, approve=True).counts()
    assert counts == {"failed": 1, "archived": 3, "imported": 2}


def test_a_pending_folder_counts_only_with_a_skill_md(repository, tmp_path):
    pending = tmp_path / "theirs/skills/pending"
    write_skill(pending.parent, "deploy")
    write_skill(pending, "deploy", BODY.replace("30", "60"), files={".proposal.json": '{"action": "edit"}'})
    write_skill(pending, "bare")
    write_skill(pending, "malformed", files={".proposal.json": "{", "scripts/run.sh": "echo"})
    for name in ("stray", "notes-only"):
        (pending / name).mkdir()
    (pending / "notes-only/.proposal.json").write_text("{")

    import_skills(repository, tmp_path / "theirs", approve=True)

    assert queue(repository) == [("import", "bare"), ("edit", "deploy"), ("import", "malformed")]
    for proposal in repository.pending():
        repository.approve(proposal.id)
    assert import_skills(repository, tmp_path / "theirs", approve=True).counts() == {"unchanged": 4}
    assert set(repository.files("malformed")) == {"SKILL.md", "scripts/run.sh"}
