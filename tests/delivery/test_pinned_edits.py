"""Pinned folders through follow-up edits, merges and reused names."""

import shutil

import pytest

from skilltrail import SkillManager
from skilltrail.domain.leaks import Leak
from skilltrail.projections.folders.lock import read_lock, write_lock
from tests.delivery import test_pinned
from tests.delivery.test_pinned import DEPLOY, LOCK, SKILLS, change, problems, revisions
from tests.delivery.with_git import commit_all, git
from tests.support import files_holding

project, stranger = test_pinned.project, test_pinned.stranger


def propose(cli, *changes):
    for old, new in changes:
        change(DEPLOY, old, new)
    commit_all(".")
    cli("sync")


def add_skill(name):
    (SKILLS / name).mkdir()
    (SKILLS / name / "SKILL.md").write_text(f"---\nname: {name}\ndescription: Audits.\n---\nAudit it.\n")


@pytest.mark.parametrize("is_merged", [False, True])
def test_a_further_edit_starts_from_the_one_that_landed(cli, repository, project, is_merged):
    if is_merged:
        repository.patch("deploy", "deploy team", "whole crew", approve=True)
    for changes in (
        [("the image.\nWait 30", "the cake.\nWait 5")],
        [("Wait 5", "Wait 30")],
        [("cake.\nW", "pie.\nW")],
    ):
        propose(cli, *changes)
        repository.approve("deploy")
    assert (cli("sync", "--update").status, problems(cli), repository.pending()) == (0, {}, [])
    assert "the pie.\nWait 30" in DEPLOY.read_text()
    assert ("whole crew" in DEPLOY.read_text()) == is_merged


def test_going_back_by_a_hold_is_no_edit(cli, repository, project):
    propose(cli, ("30", "5"))
    repository.approve("deploy")
    for selector in ("deploy@latest", "deploy@1"):
        cli("sync", "--to", SKILLS, "--skill", selector)
        commit_all(".")
    assert cli("sync", "--to", SKILLS, "--skill", "deploy@latest").status == 0
    assert (repository.pending(), revisions()["deploy"]) == ([], 2)


def test_a_further_edit_replaces_its_pending_proposal_and_no_other_branchs(cli, repository, project):
    git(".", "switch", "--create", "other")
    propose(cli, ("logs", "metrics"))
    git(".", "switch", "main")
    propose(cli, ("30", "5"))
    other, first = (it.id for it in repository.pending())
    propose(cli, ("Wait 5", "Wait 7"))
    kept, second = repository.pending()
    assert (kept.id, second.reason.endswith(f"It follows {first}.")) == (other, True)


@pytest.mark.parametrize("is_moved", [False, True])
@pytest.mark.parametrize("is_edited", [False, True])
def test_a_reused_name_revives_no_pin(cli, repository, project, home, is_moved, is_edited):
    repository.move("deploy", "ship", approve=True) if is_moved else repository.archive(
        "deploy", approve=True
    )
    repository.create("deploy", "Unrelated.", approve=True)
    assert "earlier skill" in problems(cli)["deploy"]
    with SkillManager(home=home) as manager:
        manager.discover([SKILLS])
        assert "Unrelated" in manager.get_instructions("deploy")
    if is_edited:
        propose(cli, ("30", "5"))
        assert (cli("sync", "--update").status, "Wait 5" in DEPLOY.read_text()) == (1, True)
        assert [it.name for it in repository.pending()] == ["ship"] * is_moved
        if not is_moved:
            return
        repository.approve("ship")
    assert (cli("sync", "--update").status, problems(cli), repository.pending()) == (0, {}, [])
    assert files_holding(SKILLS, "Unrelated") == ["deploy/SKILL.md"]
    assert files_holding(SKILLS, "Wait 5") == ["ship/SKILL.md"] * is_edited


def test_a_restore_revives_a_pin(cli, repository, project):
    repository.archive("deploy", approve=True)
    repository.restore("deploy", approve=True)
    repository.patch("deploy", "30", "60", approve=True)
    assert problems(cli) == {}


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_manager_reports_what_is_unreviewed_and_serves_none_of_it(project, home, is_damaged):
    change(DEPLOY, "30", "5")
    add_skill("audit")
    if is_damaged:
        LOCK.write_text(f"{LOCK.read_text()}<<<<<<< HEAD\n")
    with SkillManager(home=home) as manager:
        manager.discover([SKILLS])
        assert {it.name: it.revision for it in manager} == {"deploy": 1, "review": 1}
        assert "Wait 30" in manager.get_instructions("deploy")
        assert ("is damaged" if is_damaged else "not in the lock") in str(manager.discovery_report())


@pytest.mark.parametrize(("choice", "revision"), [("deploy@1", 1), ("deploy@latest", 2)])
def test_a_merge_drops_no_hold(cli, repository, project, choice, revision):
    repository.patch("deploy", "30", "60", approve=True)
    for branch, selector in (("hold", "deploy@1"), ("move", "deploy@latest")):
        git(".", "switch", "--create", branch, "main")
        cli("sync", "--to", SKILLS, "--skill", selector)
        commit_all(".")
    git(".", "merge", "--no-edit", "hold")
    assert (cli("sync", "--update").status, "held at revision 1" in problems(cli)["deploy"]) == (1, True)
    cli("sync", "--to", SKILLS, "--skill", choice)
    assert (revisions()["deploy"], problems(cli)) == (revision, {})


@pytest.mark.parametrize(("updated", "archived"), [("deploy", "review"), ("review", "deploy")])
def test_a_merge_revives_no_neighbour(cli, repository, project, updated, archived):
    git(".", "switch", "--create", "update")
    repository.patch(updated, "30", "60", approve=True)
    cli("sync", "--update")
    commit_all(".")
    git(".", "switch", "main")
    repository.archive(archived, approve=True)
    # As an update does that runs before the other skill's approval.
    lock = read_lock(str(SKILLS))
    write_lock(str(SKILLS), lock._replace(pins={updated: lock.pins[updated]}))
    shutil.rmtree(SKILLS / archived)
    commit_all(".")
    git(".", "merge", "--no-edit", "update")
    assert (revisions(), problems(cli)) == ({updated: 2}, {})


def test_an_added_skill_joins_the_selection_once_approved(cli, repository, project):
    cli("sync", "--to", SKILLS, "--skill", "deploy")
    add_skill("audit")
    cli("sync")
    repository.approve("audit")
    cli("sync", "--update")
    assert (revisions(), problems(cli)) == ({"audit": 1, "deploy": 1}, {})


def test_an_approved_edit_of_a_held_skill_stays(cli, repository, project):
    cli("sync", "--to", SKILLS, "--skill", "deploy@1")
    propose(cli, ("30", "5"))
    repository.approve("deploy")
    ran = cli("sync", "--update")
    assert (ran.status, "held at revision 1" in ran.err, "Wait 5" in DEPLOY.read_text()) == (1, True, True)
    cli("sync", "--to", SKILLS, "--skill", "deploy@latest")
    assert (revisions()["deploy"], problems(cli)) == (2, {})


def test_the_check_says_how_to_take_a_skill_out(cli, project):
    shutil.rmtree(DEPLOY.parent)
    assert "skilltrail archive deploy" in cli("sync", "--check").out


def test_an_update_keeps_no_purged_text(cli, repository, project, home):
    repository.purge(Leak("the deploy team"))
    cli("sync", "--update")
    assert files_holding(home, "deploy team") == []


def test_an_edit_in_a_converted_checkout_keeps_its_line_endings(
    cli, repository, project, stranger, home, monkeypatch
):
    (SKILLS / ".gitattributes").unlink()
    commit_all(".")
    stranger("--config=core.autocrlf=true")
    monkeypatch.setenv("SKILLTRAIL_HOME", str(home))
    (DEPLOY.parent / "notes.md").write_bytes(b"Notes.\r\n")
    propose(cli, ("30", "5"))
    repository.approve("deploy")
    repository.export("deploy", "exported")
    assert (files_holding("exported", "\r"), len(files_holding("exported", "Wait 5"))) == ([], 1)
    assert (cli("sync", "--update").status, problems(cli)) == (0, {})
