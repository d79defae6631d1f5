"""Importing and syncing work the same on every store."""

import json
from pathlib import Path

import pytest

from skilltrail import import_skills, sync_skills
from tests.support import BODY, files_holding, write_skill
from tests.team.places import SHARED, place_of


@pytest.fixture(params=SHARED)
def people(request, home):
    with place_of(request.param, home) as place:
        yield place.open("user:ada"), place.open("user:bob")


def test_an_import_reaches_a_synced_folder_once_someone_approves_it(people):
    ada, bob = people
    source = write_skill("theirs", "deploy")
    assert import_skills(ada, source, dry_run=True).counts() == {"pending": 1}
    (result,) = import_skills(ada, source).results
    assert sync_skills(ada, "out")[0].skills == []
    bob.approve(result.id)
    assert sync_skills(ada)[0].skills == ["deploy"]


def test_an_edit_in_a_synced_folder_reaches_a_colleague_as_a_proposal(people):
    ada, bob = people
    bob.approve(ada.create("deploy", BODY).id)
    sync_skills(ada, "out")
    Path("out/deploy/notes.md").write_text("Mind the gap.")
    sync_skills(ada)
    assert files_holding("out", "Mind the gap.") == []
    assert "notes.md" in bob.preview("deploy").after


def test_what_praisonai_archived_is_never_left_where_an_approval_would_make_it_live(people):
    ada, bob = people
    write_skill("home/skills", "deploy")
    write_skill("home/skills_archive", "old")
    line = {"event": "proposed", "timestamp": 1.5, "name": "deploy"}
    Path("home/skills/.skill_audit.log").write_text(json.dumps(line))
    assert [import_skills(ada, "home").audit_entries for _ in range(2)] == [1, 0]
    assert ([proposal.name for proposal in bob.pending()], bob.active()) == (["deploy"], [])


def test_a_skill_put_in_a_write_path_is_proposed_by_disk_and_names_who_saw_it(people):
    ada, bob = people
    write_skill(ada._library.layout().libraries["user"], "dropped")
    ada.check_folders()
    assert [(it.name, it.actor, it.seen_by) for it in bob.pending()] == [("dropped", "disk", "user:ada")]
    assert bob.approve("dropped").status == "applied"
