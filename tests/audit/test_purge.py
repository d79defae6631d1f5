import io
from pathlib import Path

import pytest

from skilltrail import SkillError, SkillManager
from skilltrail.domain import commands
from skilltrail.domain.errors import ConflictError, ErasedError
from skilltrail.domain.leaks import Leak
from skilltrail.domain.policy import Policy
from skilltrail.domain.tree import File
from skilltrail.service.upkeep.purge_plans import plan_purge
from skilltrail.service.upkeep.purging import purge
from tests.support import BODY, files_holding, made_up_token, skill_text, skilltrail, write_skill

# No rule knows this for a secret, which is how a leak gets in.
LEAK = "velvet walrus tango"


@pytest.fixture
def leaked(cli):
    Path("leak.txt").write_text(f"\ufeff{LEAK}\r\n")
    return lambda *more: cli("purge", "--text-file", "leak.txt", *more)


def is_sound(cli):
    return [cli(command).status for command in ("verify", "rebuild", "verify", "log")] == [0] * 4


def test_one_command_takes_leaked_text_out_of_everything(repository, bot, agent, home, cli, leaked):
    repository.create("deploy", f"Say {LEAK} first.", reason=f"Uses {LEAK}.", approve=True)
    repository.write_file("deploy", "references/a.txt", f"{LEAK}\n".encode("utf-16"), approve=True)
    repository.reject(bot.create("refused", LEAK).id, reason=f"Has {LEAK}.")
    bot.create("waiting", LEAK)
    harmless = bot.create("harmless", BODY, reason=LEAK).id
    files = {"SKILL.md": File(skill_text("old").encode())}
    repository._library.run(
        commands.Import(name="old", files=files, source=LEAK, source_version=LEAK, mode="direct")
    )
    (home / "skills/old/SKILL.md").write_text(skill_text("old", f"{LEAK} {made_up_token()}"))
    agent.discover()
    agent.search("walrus")
    agent.get_instructions("deploy", run_id=LEAK)
    for number in range(6):
        agent.observe(
            "bot", [{"tool": "a"}, {"tool": "b"}, {"tool": "c"}], task=LEAK, run_id=f"{LEAK}{number}"
        )
    assert agent.learn("bot")
    assert list((home / "set-aside").iterdir())

    assert leaked("--yes", "--reason", f"Leaked {LEAK}.").status == 0
    assert files_holding(home, "walrus") == files_holding(home, "\0".join(LEAK)) == []
    assert ([p.id for p in repository.pending()], agent.usage("deploy")["use_count"]) == ([harmless], 1)
    assert "Say (erased) first." in cli("show", "deploy").out
    assert cli("log", "--json").json_lines[-1]["event"] == "purged"
    assert is_sound(cli)


def test_the_text_can_be_piped_in(repository, home):
    repository.create("deploy", f"Say {LEAK}.", approve=True)
    assert (skilltrail("purge", "--text", "--yes", input=LEAK).status, files_holding(home, LEAK)) == (0, [])


@pytest.mark.parametrize(("answer", "events"), [("", 3), ("n\n", 3), ("y\n", 7)])
def test_nothing_is_purged_without_a_yes(repository, leaked, monkeypatch, answer, events):
    repository.create("deploy", f"Say {LEAK}.", approve=True)
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    ran = leaked()
    assert (repository._library.views.position(), LEAK in ran.out + ran.err) == (events, False)


def test_a_dry_run_changes_nothing(repository, leaked):
    repository.create("deploy", f"Say {LEAK}.", approve=True)
    assert ("user/deploy" in leaked("--dry-run").out, repository._library.views.position()) == (True, 3)


def test_a_purge_does_no_more_than_was_confirmed(repository):
    plan = plan_purge(repository, Leak(LEAK))
    repository.create("deploy", LEAK, approve=True)
    with pytest.raises(ConflictError, match="than was confirmed"):
        purge(repository, Leak(LEAK), confirmed=plan)


def test_a_purge_does_not_get_round_the_policy(repository, leaked, cli, home):
    repository.create("deploy", f"Say {LEAK}.", approve=True)
    repository._library.run(commands.SetPolicy(policy=Policy(approvals={"*": 2})))
    refusal, (proposal,) = leaked("--yes").err, repository.pending()
    assert f"after the approval of {proposal.id}" in refusal
    cli("--actor", "user:bob", "approve", proposal.id)
    assert (leaked("--yes").status, files_holding(home, LEAK)) == (0, [])


def test_text_of_several_lines_is_found_with_either_line_end(repository, home):
    repository.create("deploy", BODY, approve=True)
    repository.write_file("deploy", "assets/k", b"first half\r\nsecond half\r\n", approve=True)
    purge(repository, Leak("first half\nsecond half"))
    assert files_holding(home, "second half") == []


def test_what_cannot_be_erased_is_reported(repository, home):
    repository.create("velvet-walrus", BODY, approve=True)
    repository.archive("velvet-walrus", approve=True)
    write_skill(home / "skills", "dropped", "velvet-walrus")
    first, second = purge(repository, Leak("velvet-walrus")).kept
    assert ("in a name" in first, "dropped" in second) == (True, True)


def test_text_short_enough_to_match_by_chance_is_refused():
    with pytest.raises(SkillError, match="by chance"):
        Leak("the")


def test_a_purged_revision_reads_as_erased_and_cannot_come_back(story, cli, home):
    assert cli("purge", "deploy@1", "--yes").status == 0
    assert (files_holding(home, "30 seconds"), "erased" in cli("show", "deploy@1").err) == ([], True)
    with pytest.raises(ErasedError):
        story.rollback("deploy", to=1)
    assert all(line["or_earlier"] for line in cli("blame", "deploy", "--json").json)
    assert "[erased]" in cli("log", "-p").out
    assert is_sound(cli)


def test_the_active_revision_is_refused_with_the_next_command(story, cli):
    assert "`skilltrail rollback deploy`" in cli("purge", "deploy@3", "--yes").err


def test_a_file_is_purged_in_all_its_versions(story, cli, home):
    story.write_file("deploy", "scripts/run.sh", "echo again\n", approve=True)
    story.write_file("deploy", "scripts/run.sh", "echo maybe\n")
    assert cli("purge", "deploy", "scripts/run.sh", "--yes").status == 0
    assert (files_holding(home, "echo "), list(story.files("deploy")), story.pending()) == (
        [],
        ["SKILL.md"],
        [],
    )
    assert is_sound(cli)


def test_a_skill_is_purged_with_its_reasons_and_spares_what_others_share(story, cli, home):
    story.create("other", "Other.", approve=True)
    story.write_file("other", "scripts/run.sh", "echo hi\n", approve=True)
    story.patch("deploy", "90", "5")
    assert "same in another skill" in cli("purge", "deploy", "--yes").out
    assert files_holding(home, "seconds") == files_holding(home, "Asked for") == []
    assert story.files("other")["scripts/run.sh"].content == b"echo hi\n"
    assert is_sound(cli)


def test_a_skill_that_was_only_proposed_can_be_purged(bot, cli, home):
    bot.create("spam", LEAK)
    assert (cli("purge", "spam", "--yes").status, files_holding(home, LEAK)) == (0, [])


def test_a_source_skill_is_mended_in_its_own_folder(leaked, home):
    folder = write_skill(".claude/skills", "mine", f"Say {LEAK}. Wait.")
    with SkillManager(write_approval=False) as manager:
        manager.patch_skill("mine", "Wait.", "Go.")
    assert "in its own folder" in leaked("--yes").out
    assert files_holding(home, LEAK) == files_holding(folder, LEAK) == []


def test_shared_content_goes_with_the_last_skill_that_has_it(repository, home):
    for name in ("one", "two"):
        repository.create(name, BODY, approve=True)
        repository.write_file(name, "assets/a", LEAK, approve=True)
    repository.delete("one", hard=True, approve=True)
    assert repository.files("two")["assets/a"].content == LEAK.encode()
    repository.delete("two", hard=True, approve=True)
    assert files_holding(home, LEAK) == []


def test_a_hard_delete_reads_only_the_events_since_the_last(repository, monkeypatch):
    for name in ("one", "two"):
        repository.create(name, BODY, approve=True)
    repository.delete("one", hard=True, propose=False)
    event_store, read = repository._library.store.event_store, []
    records = event_store.records
    monkeypatch.setattr(
        event_store, "records", lambda after=0: (read.append(r.position) or r for r in records(after))
    )
    repository.delete("two", hard=True, propose=False)
    assert read == [7]


def test_a_source_can_be_imported_again_after_a_purge(repository, cli, leaked):
    write_skill("source", "deploy", f"Say {LEAK}.")
    cli("import", "source", "--approve")
    leaked("--yes")
    fixed = write_skill("source", "deploy", "Say nothing.")
    cli("import", "source", "--approve")
    repository.amend("deploy", {"SKILL.md": (fixed / "SKILL.md").read_bytes()})
    repository.approve("deploy")
    assert "Say nothing." in cli("show", "deploy").out


def test_an_erasure_keeps_only_the_part_of_the_search_index_that_never_saw_the_content(repository, home, cli):
    def segments():
        cli("search", "anything")
        return set((home / "cache/search").iterdir())

    repository.create("kept", BODY, approve=True)
    kept = segments()
    repository.create("gone", LEAK, approve=True)
    assert segments() > kept
    assert cli("delete", "gone", "--hard", "--approve").status == 0
    assert set((home / "cache/search").iterdir()) == kept


def test_a_store_passes_the_database_check_after_an_erasure(repository, cli):
    repository.create("deploy", BODY, reason="Needed.", approve=True)
    repository.create("gone", LEAK, approve=True)
    cli("delete", "gone", "--hard", "--approve")
    assert repository._library.store.database.value("PRAGMA quick_check") == "ok"
