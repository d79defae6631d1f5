import shutil
import subprocess
from pathlib import Path

import pytest

from skilltrail import SkillManager
from tests.support import BODY, files_under, write_skill


def seen_by(manager):
    texts = {name: manager.get_instructions(name) for name in manager.skill_names}
    pending = [(proposal["id"], proposal["digest"]) for proposal in manager.list_pending()]
    return texts, manager.to_prompt(), pending, manager.list_archived_skills(), manager.history()


def test_the_past_reads_as_it_did_then_at_every_position(manager):
    steps = [
        lambda: manager.create_skill("deploy", BODY),
        lambda: manager.approve("deploy"),
        lambda: manager.create_skill("notes", "Write notes.", propose=False),
        lambda: manager.patch_skill("deploy", "30", "90"),
        lambda: manager.edit_skill("notes", "---\nname: notes\ndescription: New.\n---\nMore.", propose=False),
        lambda: manager.reject("deploy"),
        lambda: manager.archive_skill("deploy", propose=False),
        lambda: manager.restore_skill("deploy", propose=False),
        lambda: manager.rollback_skill("notes", propose=False),
    ]
    moments = {0: seen_by(manager)}
    for step in steps:
        assert step()["success"]
        moments[len(manager.history())] = seen_by(manager)
    assert {position: seen_by(manager.at(position)) for position in moments} == moments


def test_pages_and_counts_of_the_past_are_as_they_were_then(repository):
    def listed(then):
        pages = [("active", "", 9), ("active", "deploy", 1), ("active", "", 1, 1), ("archived", "", 9)]
        names = [[skill.name for skill in then.page(*page)] for page in pages]
        return names, then.count("active"), then.count("active", "auto"), then.count("archived")

    moments = {}
    for name in ("deploy", "auto-deploy", "notes"):
        repository.create(name, BODY, propose=False)
        moments[repository.trail.position()] = listed(repository)
    repository.archive("deploy", propose=False)
    moments[repository.trail.position()] = listed(repository)
    assert {position: listed(repository.at(position)) for position in moments} == moments


def test_a_time_means_the_last_event_by_then(manager, set_clock):
    for day in (2, 4):
        set_clock(f"2026-03-0{day}T12:00")
        manager.create_skill(f"day-{day}", BODY, propose=False)
    moments = "2026-02-01", "2026-03-02T12:00Z", "now"
    assert [manager.at(when).skill_names for when in moments] == [[], ["day-2"], ["day-2", "day-4"]]


def test_the_past_changes_nothing_and_records_no_use(story, manager):
    proposal, heard = story.patch("deploy", "90", "5").id, []
    manager.bus.subscribe("*", heard.append)
    with manager.at(8) as past:
        answers = [
            past.create_skill("new", BODY),
            past.patch_skill("deploy", "90", "1"),
            past.approve(proposal),
            past.reject(proposal),
            past.delete_skill("deploy"),
            past.observe("bot", [{"tool": "x"}]),
        ]
        assert past.get_instructions("deploy")
    assert [answer["success"] for answer in answers] == [False] * 6
    assert (heard, story._library.store.usage.read(), len(manager.history())) == ([], [], 8)


def test_the_past_stays_put_through_a_reload(story, manager):
    past = manager.at(3)
    write_skill(".claude/skills", "mine")
    past.discover()
    assert (past.skill_names, "30 seconds" in past.get_instructions("deploy")) == (["deploy"], True)


def test_usage_in_the_past_leaves_out_later_uses(manager, set_clock):
    set_clock("2026-03-01T12:00")
    manager.create_skill("deploy", BODY, propose=False)
    for day in (2, 4):
        set_clock(f"2026-03-0{day}T12:00")
        manager.get_instructions("deploy")
    then = manager.at("2026-03-03T00:00Z").usage("deploy")
    assert (then["use_count"], then["last_used"][:10]) == (1, "2026-03-02")
    assert manager.at("2026-03-03T00:00Z").repository._library.store.usage.uses_by_name() == {"deploy": 1}


@pytest.mark.parametrize("when", [8, -1, True, None, 1.5, "03/04/2026", "soon"])
def test_a_moment_that_is_not_one_is_refused(story, manager, when):
    assert manager.at(when)["success"] is False


def test_closing_the_past_leaves_the_present_open():
    with SkillManager(write_approval=False, store=":memory:") as manager:
        manager.create_skill("deploy", BODY)
        manager.at(0).close()
        assert len(manager.history()) == 1


def test_checkout_overwrites_nothing(story, cli):
    mine = write_skill("out", "deploy", "Mine.")
    assert (cli("checkout", "out").status, b"Mine." in files_under(mine)["SKILL.md"][0]) == (1, True)


def test_checkout_refuses_a_mistyped_scope_but_not_one_that_was_still_empty(story, cli):
    ran = cli("checkout", "out", "--scope", "usr")
    assert (ran.status, "name one of user" in ran.err, Path("out").exists()) == (1, True, False)
    assert "Wrote 0 skills" in cli("checkout", "out", "--scope", "user", "--at", 1).out


def test_checkout_says_what_was_erased(story, cli):
    story.delete("deploy", hard=True, approve=True)
    ran = cli("checkout", "out", "--at", 3)
    assert (ran.status, "erased: deploy" in ran.err, files_under("out")) == (1, True, {})


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_a_git_history_checks_out_as_git_has_it_at_every_commit(cli, repository):
    def commit():
        for command in ("add -A", "-c user.name=A -c user.email=a@example.com commit -qm step"):
            subprocess.run(["git", "-C", "repo", *command.split()], check=True)
        assert cli("import", "repo", "--approve").status == 0
        commits[repository._library.views.position()] = files_under("repo/skills")

    commits = {}
    subprocess.run(["git", "init", "-q", "repo"], check=True)
    one = write_skill("repo/skills", "one", files={"logo.png": bytes(range(256)), "run.sh": "a\r\n"})
    commit()
    (one / "run.sh").chmod(0o755)
    write_skill("repo/skills", "two")
    commit()
    (one / "logo.png").rename(one / "icon.png")
    commit()
    for position, files in commits.items():
        cli("checkout", f"at-{position}", "--at", position)
        assert files_under(Path(f"at-{position}")) == files
    assert len(commits) == 3
