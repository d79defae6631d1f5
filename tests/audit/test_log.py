import csv
import io
import os
import re
import time

import pytest

from benchmarks.synthetic import build_store
from skilltrail import SkillManager, SkillRepository
from skilltrail.projections.entries import Selection
from skilltrail.service.tracing import record_use
from tests.support import BODY, skill_text, write_skill
from tests.systems import IS_WINDOWS


@pytest.fixture(autouse=True)
def _in_utc(monkeypatch):
    if IS_WINDOWS:
        if time.timezone or time.daylight:
            pytest.skip("The local zone is not UTC, and cannot be set.")
        yield
        return
    monkeypatch.setenv("TZ", "UTC")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.fixture
def week(repository, bot, agent, set_clock):
    """Ada approves on Monday, the agent works on Tuesday, bob approves on Wednesday, and it works again."""
    set_clock("2026-03-02T09:00")
    repository.approve(bot.create("deploy", BODY).id)
    set_clock("2026-03-03T09:00")
    agent.reload()
    agent.get_instructions("deploy", run_id="run-1")
    set_clock("2026-03-04T09:00")
    with SkillRepository(actor="user:bob") as bob:
        bob.approve(bot.patch("deploy", "30 seconds", "90 seconds").id)
    agent.reload()
    agent.get_instructions("deploy", run_id="run-2")


def positions(entries):
    return [entry["position"] for entry in entries]


def test_one_command_says_who_approved_what_an_agent_followed_on_a_day(week, cli):
    (use,) = cli("uses", "--agent", "bot", "--on", "Tuesday 3 March 2026", "--json").json
    assert (use["name"], use["revision"], use["approved_by"]) == ("deploy", 1, ["user:ada"])
    assert "user:bob" in cli("uses", "--run", "run-2").out
    assert cli("uses", "--agent", "other", "--json").json == []


def test_the_approver_is_that_of_the_text_handed_out_not_of_the_latest(story, agent, cli):
    agent.reload()
    story.patch("deploy", "90 seconds", "5 seconds", approve=True)
    agent.get_instructions("deploy")
    assert [(use["revision"], use["approved_by"]) for use in cli("uses", "--json").json] == [(3, [])]


def test_a_use_leads_to_its_exact_bytes(week, cli, repository):
    use = repository._library.store.usage.read()[0]
    shown = cli("show", f"{use['scope']}/{use['skill']}@{use['digest']}", "--json").json
    assert ("30 seconds" in shown["content"], shown["approved_by"]) == (True, ["user:ada"])


def test_uses_says_when_pruning_took_part_of_the_answer(week, cli):
    assert cli("prune", "--before", "2026-03-04", "--json").json["pruned"] == 1
    assert "pruned" in cli("uses", "--on", "2026-03-03").err
    assert cli("uses", "--since", "2026-03-05").err == ""


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"actor": "bob"}, [5]),
        ({"event": "skill:approved"}, [2, 5]),
        ({"since": "3 March 2026"}, [4, 5, 6]),
        ({"until": "2026-03-02"}, [1, 2, 3]),
        ({"since": "2026-03-04 09:00", "until": "2026-03-04 09:00", "actor": "agent:bot"}, [4, 6]),
        ({"name": "user/deploy", "event": "created"}, [3]),
        ({"name": "other"}, []),
    ],
)
def test_the_history_is_filtered(week, manager, filters, expected):
    assert positions(manager.history(**filters)) == expected


@pytest.mark.parametrize(
    ("filters", "cause"),
    [
        ({"since": "03/04/2026"}, "could be"),
        ({"event": "aproved"}, "not an event"),
        ({"since": "today", "until": "yesterday"}, "swap"),
        ({"name": 3}, "text"),
    ],
)
def test_a_question_that_is_not_understood_is_refused_not_answered_with_nothing(manager, filters, cause):
    assert cause in manager.history(**filters)["error"]


def test_the_log_shows_what_nobody_approved(story, cli):
    assert "nobody" in cli("log", "-n", 1).out
    assert positions(cli("log", "-n", 2, "--json").json_lines) == [6, 7]


def test_the_log_gives_diffs_on_request(story, cli):
    story.archive("deploy", propose=False)
    diffs = [entry["diff"] for entry in cli("log", "--diff", "--json").json_lines]
    assert (diffs[3] == diffs[5], diffs[4]) == (True, None)
    assert "-Wait 30 seconds.\n+Wait 90 seconds.\n" in diffs[5]
    assert "-echo hi" in diffs[7]
    assert "+Wait 90 seconds." in cli("log", "-p").out


@pytest.mark.parametrize(
    "reason", ["=1+1", "+1", "-1", "@SUM(A1)", " \t=1", "\r=1", "\n=1", "a;=1", "\uff1d1"]
)
def test_no_reason_becomes_a_formula(repository, cli, reason):
    repository.create("deploy", BODY, reason=reason)
    (row,) = csv.DictReader(io.StringIO(cli("log", "--csv").out))
    assert not any(cell.lstrip().startswith(tuple("=+-@\uff1d")) for cell in row["reason"].split(";"))
    assert reason.strip()[-1] in row["reason"]


@pytest.mark.parametrize(
    "command",
    ["log", "log --csv", "log --json", "log -p", "blame deploy", "show deploy", "tail --no-follow"],
)
def test_no_text_reaches_the_terminal_as_an_escape(repository, cli, command):
    repository.create(
        "deploy", "Go \x1b[2J\x9b2J on, and on, and on.", reason="\x1b]0;x\x07\x9b", approve=True
    )
    ran = cli(*command.split())
    assert ran.out
    assert not set(ran.out) & set("\x1b\x9b\x07")


def test_blame_names_who_proposed_and_approved_each_line(story, cli):
    lines = {line["text"]: line for line in cli("blame", "deploy", "--json").json}
    who = [
        (lines[t]["revision"], lines[t]["proposed_by"], lines[t]["approved_by"]) for t in lines if "i" in t
    ]
    assert who[-2:] == [(1, "agent:bot", ["user:ada"]), (2, "agent:bot", ["user:bob"])]
    assert "nobody" in cli("blame", "deploy", "scripts/run.sh").out
    assert "user:bob" not in cli("blame", "deploy@1").out + cli("blame", "deploy", "--at", 5).out


def test_a_skill_made_anew_owes_no_line_to_the_old_one(story, cli):
    story.archive("deploy", approve=True)
    story.create("deploy", BODY, approve=True)
    assert {line["revision"] for line in cli("blame", "deploy", "--json").json} == {4}


def test_show_gives_the_exact_bytes_of_any_file(repository, capsysbinary):
    from skilltrail.adapters.cli.main import run

    repository.create("deploy", BODY, approve=True)
    repository.write_file("deploy", "assets/a.bin", content := bytes(range(256)), approve=True)
    assert (run(["show", "deploy@2", "assets/a.bin", "--raw"]), capsysbinary.readouterr().out) == (0, content)


def test_show_reads_a_source_skill_and_calls_it_unreviewed(cli):
    write_skill(os.path.join(".claude", "skills"), "mine", files={"notes.txt": "Hello."})
    assert (cli("show", "mine", "--json").json["digest"], cli("show", "mine", "notes.txt").out) == (
        "unreviewed",
        "Hello.\n",
    )


@pytest.mark.parametrize("arguments", ["deploy@9", "deploy@0", "deploy@x", "deploy@", "deploy ../x", "nope"])
def test_show_refuses_what_is_not_there_in_one_line(story, cli, arguments):
    ran = cli("show", *arguments.split())
    assert (ran.status, ran.out, ran.err.count("\n")) == (1, "", 1)


def test_any_two_revisions_can_be_compared(story, cli):
    assert "-Wait 90 seconds.\n+Wait 30 seconds." in cli("diff", "deploy@2", "deploy@1").out
    assert cli("diff", "deploy@1").out == cli("diff", "deploy@1", "@3").out != ""


@pytest.mark.parametrize(
    "selection",
    [
        Selection(actor="agent:a1"),
        Selection(event="patched"),
        Selection(name="skill-00001"),
        Selection(until="2026-01-01T00:01:00.000000Z"),
        Selection(actor="nobody"),
        Selection(event="rejected", since="2026-01-01T00:01:00.000000Z"),
    ],
)
def test_the_newest_entries_are_found_without_reading_the_rest(home, selection):
    steps = []
    with SkillManager(home=build_store(home, 1_500, 5)) as manager:
        with manager.repository._library.views.database.connection() as connection:
            connection.set_progress_handler(lambda: steps.append(1), 1)
        manager.repository.trail.entries(selection, limit=5, newest_first=True)
    assert 0 < len(steps) < 1_000


def test_uses_takes_a_revision_as_it_prints_one(story, agent, cli):
    agent.get_instructions("deploy")
    latest = story.find("deploy").revision
    assert [f"deploy@{latest}" in cli("uses", f"deploy@{number}").out for number in (1, latest)] == [
        False,
        True,
    ]


@pytest.mark.parametrize("line", ["log deploy@1", "uses deploy@99", "tail --no-follow --event aproved"])
def test_a_question_that_can_match_nothing_is_refused_rather_than_answered_with_nothing(story, cli, line):
    assert cli(*line.split()).status == 1


@pytest.fixture
def edited(repository, bot, agent, cli):
    """The agent used a text that Ada edited in review. Then a project got a skill of the same name."""
    proposal = bot.create("deploy", BODY)
    repository.amend(proposal.id, {"SKILL.md": skill_text("deploy", "Ada's words.\n").encode()})
    repository.approve(proposal.id)
    agent.reload()
    agent.get_instructions("deploy")
    cli("init")
    with SkillRepository() as project:
        assert project.create("deploy", "The project's.\n", approve=True).scope != "user"


@pytest.mark.parametrize("line", ["uses", "uses --csv", "uses --json", "log --diff", "tail --no-follow"])
def test_a_printed_reference_leads_to_the_same_bytes_and_the_editor_is_named(edited, cli, line):
    printed = cli(*line.split()).out
    reference = re.search(r"[\w:/]*deploy@1", printed)[0]
    assert cli("show", reference, "--raw").out == skill_text("deploy", "Ada's words.\n")
    assert re.search(r"edited.by\W+user:ada", printed)


def test_show_names_the_editor_and_the_tables_name_the_scope(edited, cli):
    assert "edited by user:ada" in cli("show", "user/deploy").err
    assert cli("show", "user/deploy", "--json").json["edited_by"] == ["user:ada"]
    assert ["user/deploy" in cli(command).out for command in ("log", "stats")] == [True, True]


def test_a_use_of_unreviewed_text_is_not_shown_as_an_approved_revision(story, cli):
    record_use(story._library, story.find("deploy").key, None, None)
    (use,) = cli("uses", "--json").json
    ran = cli("show", use["reference"], "--raw")
    assert (use["reference"], ran.status, ran.out) == ("user/deploy@unreviewed", 1, "")
