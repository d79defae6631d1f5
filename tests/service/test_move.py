"""A move is one proposal, and the skill's past goes with it."""

import codecs

import pytest

from skilltrail import SkillError, SkillRepository
from skilltrail.domain.moves import renamed
from tests.support import BODY, files_holding


@pytest.fixture
def deploy(repository):
    repository.create("deploy", BODY, approve=True)
    repository.patch("deploy", "30", "60", approve=True)


def text(repository, name):
    return repository.files(name)["SKILL.md"].content.decode()


def test_nothing_moves_until_the_one_proposal_is_approved(repository, deploy, home):
    before = text(repository, "deploy")
    proposed = repository.move("deploy", "ship")
    assert (proposed.status, proposed.destination) == ("pending", "user/ship")
    assert [skill.name for skill in repository.active()] == ["deploy"]

    assert repository.approve(proposed.id).revision == 3
    assert [skill.name for skill in repository.active()] == ["ship"]
    assert [path.name for path in (home / "skills").glob("[!.]*")] == ["ship"]
    assert (home / "skills/ship/SKILL.md").read_text() == before.replace("name: deploy", "name: ship")
    with pytest.raises(SkillError, match="was already approved"):
        repository.approve(proposed.id)


def test_log_blame_diff_and_rollback_reach_back_through_two_moves(repository, deploy, cli):
    repository.move("deploy", "ship", approve=True)
    repository.move("ship", "release", approve=True)
    repository.create("deploy", "Another skill.", approve=True)

    landed = [(it.event, it.name) for it in repository.history("release") if it.approved_by]
    assert landed == [
        *[("created", "deploy"), ("patched", "deploy")],
        *[("moved_away", "deploy"), ("moved", "ship"), ("moved_away", "ship"), ("moved", "release")],
    ]
    assert [it.event for it in repository.history("release", last=2)] == ["moved_away", "moved"]
    blamed = {line["text"]: line["revision"] for line in cli("blame", "release", "--json").json}
    assert (blamed["name: release"], blamed["---"]) == (4, 1)
    assert {revision for line, revision in blamed.items() if "60" in line} == {2}
    assert "-name: deploy\n+name: release" in cli("diff", "release@2", "release@4").out

    repository.rollback("release", approve=True)
    assert "name: release" in text(repository, "release")
    assert "30" in text(repository, "release")
    assert cli("verify").status == 0


def test_a_skill_can_move_back(repository, deploy):
    before = text(repository, "deploy")
    repository.move("deploy", "ship", approve=True)
    assert repository.move("ship", "deploy", approve=True).revision == 4
    assert text(repository, "deploy") == before
    assert [it.revision for it in repository.trail.revisions(repository.find("deploy").key)] == [1, 2, 3, 4]


def test_uses_follow_and_a_running_agent_gets_the_new_name(repository, deploy, agent, cli):
    agent.reload()
    agent.invoke("deploy")
    repository.move("deploy", "ship", approve=True)
    agent.reload()
    assert agent.skill_names == ["ship"]
    agent.invoke("ship")
    assert [(it.key.name, it.revision) for it in repository.uses("ship")] == [("deploy", 2), ("ship", 3)]
    assert [(it["name"], it["use_count"]) for it in cli("stats", "--json").json] == [("ship", 2)]


def test_the_old_name_says_where_the_skill_went(repository, deploy, cli):
    repository.move("deploy", "ship", approve=True)
    for command in (["show"], ["blame"], ["archive"], ["patch", "a", "b"]):
        assert "was moved to 'user/ship'" in cli(command[0], "deploy", *command[1:]).err
    assert "60" in cli("show", "deploy@2").out


def test_a_projects_skill_moves_to_the_user_and_back(cli, home, tmp_path):
    cli("init")
    cli("create", "deploy", "--content", BODY, "--approve")
    assert cli("move", "deploy", "user", "--approve", "--json").json["path"] == str(home / "skills/deploy")
    assert (
        cli("move", "deploy", "project/ship", "--approve", "--json")
        .json["destination"]
        .startswith("project:")
    )
    assert not (home / "skills/deploy").exists()
    assert "There is no scope 'team'" in cli("move", "ship", "team/ship").err


@pytest.mark.parametrize("pattern", ["deploy", "ship"])
def test_the_stricter_policy_of_the_two_names_applies(repository, deploy, pattern):
    repository.change_policy(lambda policy: policy.requiring(pattern, 2).locking(pattern))
    with SkillRepository(actor="agent:bot") as bot, pytest.raises(SkillError, match=f"'{pattern}' is locked"):
        bot.move("deploy", "ship")
    assert repository.move("deploy", "ship", propose=False).status == "pending"
    assert repository.approve("deploy").status == "pending"
    with SkillRepository(actor="user:other") as other:
        assert other.approve("deploy").status == "applied"


def test_a_move_takes_nobodys_name_and_leaves_no_proposal_behind(repository, deploy):
    move, patch = repository.move("deploy", "ship"), repository.patch("deploy", "60", "90")
    with pytest.raises(SkillError, match=f"would leave {patch.id} behind"):
        repository.approve(move.id)
    repository.reject(patch.id)
    repository.create("ship", "Another skill.", approve=True)
    with pytest.raises(SkillError, match="taken by an active skill"):
        repository.approve(move.id)
    repository.archive("ship", approve=True)
    with pytest.raises(SkillError, match="taken by an archived skill"):
        repository.move("deploy", "ship")
    assert repository.move("deploy", "sail").id != move.id


def test_deleting_for_good_erases_what_the_old_name_held(repository, home):
    repository.create("deploy", "Only-in-the-first-revision.", approve=True)
    repository.edit("deploy", "Later.", description="Later.", approve=True)
    repository.create("other", "Other.", approve=True)
    repository.delete("other", hard=True, approve=True)  # So the view of references has seen the old name.
    repository.move("deploy", "ship", approve=True)
    repository.delete("ship", hard=True, approve=True)
    assert files_holding(home, "Only-in-the-first-revision") == []


def test_a_move_is_the_first_event_of_format_2(repository, deploy):
    repository.move("deploy", "ship")
    assert [record.format for record in repository._library.store.event_store.records()][-2:] == [1, 2]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("mark", [b"", codecs.BOM_UTF8])
@pytest.mark.parametrize("stated", ["name: deploy", 'name: "deploy"', "name:   'deploy' # Its name"])
def test_renaming_changes_one_line(line_end, mark, stated):
    def document(name):
        return mark + line_end.join(["---", "description: d", name, "---", "name: deploy", ""]).encode()

    assert renamed(document(stated), "ship") == document("name: ship")
    assert renamed(document(stated), "2024") == document("name: '2024'")


def test_a_name_that_cannot_be_replaced_is_refused():
    with pytest.raises(SkillError, match="as one line"):
        renamed(b"---\n{name: deploy, description: d}\n---\nText.\n", "ship")


def test_purging_a_file_reaches_the_old_name(repository, deploy, home, cli):
    repository.write_file("deploy", "assets/key", "Only-under-the-old-name.", approve=True)
    repository.remove_file("deploy", "assets/key", approve=True)
    repository.move("deploy", "ship", approve=True)
    assert "was moved to" in cli("purge", "deploy", "--yes").err
    assert cli("purge", "ship", "assets/key", "--yes").status == 0
    assert files_holding(home, "Only-under-the-old-name") == []


def test_an_edit_on_disk_is_not_left_behind(repository, deploy, home):
    move = repository.move("deploy", "ship")
    document = home / "skills/deploy/SKILL.md"
    document.write_text(document.read_text() + "Typed by hand.\n")
    with pytest.raises(SkillError, match="would leave skl-"):
        repository.approve(move.id)


def test_a_skill_that_takes_a_used_name_takes_none_of_its_past(repository, deploy, agent, cli):
    repository.create("other", "Another skill.", approve=True)
    agent.reload()
    agent.invoke("deploy")
    repository.move("deploy", "old", approve=True)
    repository.move("other", "deploy", approve=True)
    repository.create("other", "A third.", approve=True)

    assert "Another skill." in cli("show", "deploy@1").out
    assert "has no revision 2" in cli("rollback", "deploy", "--to", "2").err
    (use,) = repository.uses("old")
    assert use.entry.approved_by
    assert "60" in cli("show", use.reference).out
    counts = {it["name"]: it["use_count"] for it in cli("stats", "--json").json}
    assert counts == {"old": 1, "deploy": 0, "other": 0}


def test_a_new_skill_under_the_old_name_has_none_of_the_uses(repository, deploy, agent, cli):
    agent.reload()
    agent.invoke("deploy")
    repository.move("deploy", "ship", approve=True)
    repository.create("deploy", "Another skill.", approve=True)
    assert {it["name"]: it["use_count"] for it in cli("stats", "--json").json} == {"ship": 1, "deploy": 0}


def test_a_folder_that_selects_a_skill_keeps_it_through_moves(repository, deploy, tmp_path, cli):
    folder = tmp_path / "synced"
    repository.create("other", "Another skill.", approve=True)
    repository.sync(folder, only=["deploy"])
    for old, new in (("deploy", "ship"), ("ship", "release")):
        repository.move(old, new, approve=True)
        assert [path.name for path in folder.glob("[!.]*")] == [new]
    repository.patch("release", "60", "90", approve=True)
    assert "90" in (folder / "release/SKILL.md").read_text()
    (synced,) = repository.sync()
    assert (synced.skills, synced.missing, cli("verify").status) == (["release"], [], 0)


def test_a_name_that_was_left_leads_to_where_the_skill_is_now(repository, deploy, cli):
    repository.move("deploy", "ship", approve=True)
    repository.move("ship", "release", approve=True)
    assert "was moved to 'user/release'" in cli("show", "deploy").err
