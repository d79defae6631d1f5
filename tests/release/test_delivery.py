"""Folders, harnesses, git and purges on a channel."""

import shutil
from functools import partial
from pathlib import Path

import pytest

from skilltrail import SkillRepository
from skilltrail.adapters.harnesses.hooks import handle
from skilltrail.domain.errors import ConflictError
from skilltrail.domain.leaks import Leak
from tests.delivery.published import git, paths, subjects, trailers
from tests.formats.test_released import STORED
from tests.support import BODY, files_holding

LEAK = "swordfish-1234"


def test_a_live_folder_keeps_its_channel_until_it_is_given_another(staged, cli, monkeypatch):
    assert "1 skill, channel production" in cli("sync", "--to", "live", "--channel", "production").out
    staged.patch("deploy", "60", "90", approve=True)
    cli("sync", "--to", "live", "--skill", "deploy", "--skill", "notes")
    assert (files_holding("live", "Wait 30"), Path("live/notes").exists()) == (["deploy/SKILL.md"], False)
    staged.promote("deploy@2", "production", approve=True)
    assert files_holding("live", "Wait 60") == ["deploy/SKILL.md"]
    monkeypatch.setenv("SKILLTRAIL_CHANNEL", "staging")
    assert "follows the channel production" in cli("sync", "--to", "live").err
    assert cli("sync", "--to", "live", "--channel", "latest", "--json").json[0]["skills"] == [
        "deploy",
        "notes",
    ]
    assert (files_holding("live", "Wait 90"), cli("verify").status) == (["deploy/SKILL.md"], 0)


def test_a_copied_project_stays_on_its_channel(staged, tmp_path, monkeypatch):
    staged.sync(".agents/skills", channel="production")
    monkeypatch.chdir(shutil.copytree(".", tmp_path / "copy"))
    assert [(it.channel, it.skills) for it in staged.sync()] == [("production", ["deploy"])] * 2


def test_a_lock_carries_its_channel_to_a_clone(staged, cli, tmp_path, monkeypatch):
    cli("sync", "--to", ".claude/skills", "--pin", "--channel", "production")
    cli("sync", "--to", ".claude/skills", "--remove")
    monkeypatch.chdir(shutil.copytree(".", tmp_path / "clone"))
    assert cli("sync", "--update", "--json").json[0]["skills"] == ["deploy"]
    assert cli("connect", "claude-code", "--json").json["channel"] == "production"
    staged.promote("deploy", "production", approve=True)
    assert (cli("sync", "--json").json[0]["behind"], cli("sync", "--check").status) == (["deploy"], 0)
    assert "only an update moves it" in cli("sync", "--to", ".claude/skills", "--channel", "latest").err
    (moved,) = cli("sync", "--update", "--channel", "latest", "--json").json
    assert (moved["channel"], moved["skills"]) == (None, ["deploy", "notes"])


def test_a_connected_harness_gets_the_channel_and_its_uses_name_the_revision_served(staged, cli):
    staged.patch("deploy", "60", "30", approve=True)  # The same files as revision 1.
    for options in (["--channel", "production"], []):
        cli("connect", "claude-code", *options)
        assert "export SKILLTRAIL_CHANNEL=production\n" in Path(".skilltrail-local/claude-code").read_text()
    use = {"hook_event_name": "PostToolUse", "tool_name": "Skill", "tool_input": {"skill": "deploy"}}
    handle("claude-code", use, partial(SkillRepository, actor="agent:claude-code"), lambda: None)
    assert [(it.revision, it.channel) for it in staged.uses()] == [(1, "production")]
    assert not Path(".claude/skills/notes").exists()
    cli("connect", "claude-code", "--channel", "latest")
    assert "CHANNEL" not in Path(".skilltrail-local/claude-code").read_text()
    assert Path(".claude/skills/notes").exists()


def test_a_skill_for_people_only_is_judged_at_the_channels_revision(repository):
    repository.create("wipe", "---\ndisable-model-invocation: true\n---\nWipe it.", approve=True)
    repository.promote("wipe", "production", approve=True)
    repository.patch("wipe", "invocation: true", "invocation: false", approve=True)
    (synced,) = repository.sync(".agents/skills", channel="production")
    assert (synced.skills, [it.kind for it in synced.notices]) == ([], ["left_out"])


def test_a_published_channel_has_a_commit_for_each_change_that_its_readers_saw(staged, cli, tmp_path):
    cli("publish", remote := tmp_path / "remote.git", "--channel", "production")
    staged.promote("notes", "staging", approve=True)
    staged.promote("deploy", "production", approve=True)
    staged.rollback("deploy", channel="production", approve=True)
    staged.suspend("deploy")
    staged.resume("deploy", approve=True)
    staged.publish(remote, channel="production")
    assert "Wait 30" in git(remote, "show", "HEAD:skills/deploy/SKILL.md")
    assert trailers(remote, "Skilltrail-Revision")[0] == "user/deploy@1"
    staged.promote("deploy", "production", approve=True)
    staged.move("deploy", "ship", approve=True)
    staged.publish(remote, channel="production")
    verbs = "Promote Promote Take Suspend Resume Promote Move"
    assert [subject.split()[0] for subject in subjects(remote)] == verbs.split()
    assert paths(remote) == ["skills/ship/SKILL.md"]
    with pytest.raises(ConflictError):
        staged.publish(remote)


def test_promotions_add_no_commit_where_no_channel_is_published(staged, tmp_path):
    staged.publish(remote := tmp_path / "remote.git")
    staged.promote("deploy", "production", approve=True)
    assert staged.publish(remote).commits == 0


@pytest.fixture
def leaked(staged):
    """Production serves revision 3, which has a leak."""
    staged.patch("deploy", "60", LEAK, approve=True)
    staged.promote("deploy", "production", approve=True)
    staged.sync("released", channel="production")
    return staged


def test_a_channel_gets_the_cleaned_revision_if_that_differs_in_nothing_else(leaked, production, home):
    leaked.purge(Leak(LEAK))
    production.reload()
    assert "Wait (erased)" in production.get_instructions("deploy")
    assert (files_holding(home, LEAK), files_holding(".", LEAK), leaked.verify().ok) == ([], [], True)


@pytest.mark.parametrize("target", [Leak(LEAK), "deploy@3"])
@pytest.mark.parametrize("is_archived", [False, True])
def test_a_purge_reaches_a_revision_that_only_a_channel_serves(leaked, production, home, target, is_archived):
    leaked.patch("deploy", LEAK, "90", approve=True)
    if is_archived:
        leaked.archive("deploy", approve=True)
    leaked.purge(target)
    if is_archived:
        leaked.restore("deploy", approve=True)
    production.reload()
    assert (production.skill_names, leaked.releases("deploy")[0].channels) == ([], {})
    assert (files_holding(home, LEAK), files_holding(".", LEAK), leaked.verify().ok) == ([], [], True)


def test_the_plan_says_what_a_channel_loses(leaked, cli):
    leaked.patch("deploy", LEAK, "90", approve=True)
    assert "Take user/deploy out of production" in cli("purge", "deploy@3", "--dry-run").out


def test_purging_a_revision_spares_the_files_that_a_channel_serves_in_another(repository):
    repository.create("deploy", BODY, approve=True)
    repository.promote("deploy", "production", approve=True)
    repository.write_file("deploy", "references/key.md", LEAK, approve=True)
    repository.remove_file("deploy", "references/key.md", approve=True)
    repository.patch("deploy", "30", "60", approve=True)
    assert repository.purge("deploy@2").kept == [
        "SKILL.md is the same in the revision that production serves."
    ]
    assert (repository.releases()[0].channels, repository.verify().ok) == ({"production": 1}, True)


def test_under_two_approvers_a_purge_waits_for_each_step_and_the_channel_keeps_the_skill(leaked):
    leaked.change_policy(lambda policy: policy.requiring("*", 2))
    with SkillRepository(actor="user:bob") as bob:
        for _ in range(2):
            with pytest.raises(ConflictError, match="Nothing is erased yet"):
                leaked.purge(Leak(LEAK))
            bob.approve("deploy")
    leaked.purge(Leak(LEAK))
    assert files_holding("released", "Wait (erased)") == ["deploy/SKILL.md"]


def test_the_check_reads_a_store_that_no_command_has_opened_since_the_upgrade(cli, home, tmp_path):
    for folder in (home, untouched := tmp_path / "untouched"):
        folder.mkdir()
        shutil.copy(STORED / "history.db", folder)
    cli("sync", "--to", "pinned", "--pin")
    assert cli("--home", untouched, "sync", "--check", "--to", "pinned", "--json").json[0]["approval_checked"]
