import io
import re
import shlex
import sys
from pathlib import Path

import pytest

from skilltrail.domain.actors import Actor
from skilltrail.projections.entries import Selection
from tests.cli.editors import replacing
from tests.cli.terminal import Terminal
from tests.support import BODY, made_up_token, skilltrail, write_skill


@pytest.fixture
def bot(repository):
    repository.create("deploy", BODY, approve=True)
    return repository.acting_as(Actor("agent:bot"))


@pytest.fixture
def proposal(bot):
    return bot.patch("deploy", "30 seconds", "60 seconds", reason="Pods start slowly.").id


@pytest.fixture
def review(monkeypatch):
    pytest.importorskip("termios", reason="This system has no pseudo-terminals.")
    monkeypatch.delenv("NO_COLOR", raising=False)
    opened = []
    yield lambda *arguments: opened.append(Terminal("review", *arguments)) or opened[-1]
    for terminal in opened:
        terminal.close()


@pytest.fixture
def piped(cli, monkeypatch):
    def run(answers, *arguments):
        monkeypatch.setattr(sys, "stdin", io.StringIO(answers))
        return cli("review", *arguments)

    return run


@pytest.fixture
def editor(monkeypatch, tmp_path):
    """Makes the user's editor one that replaces a pattern."""
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return lambda old, new: monkeypatch.setenv("EDITOR", replacing(old, new))


def live(repository, path="SKILL.md"):
    return repository.files("deploy")[path].content.decode()


def test_one_key_each_approves_edits_rejects_and_skips(review, editor, repository, bot, proposal):
    edited = bot.patch("deploy", "the team", "nobody").id
    bot.create("unwanted", "Do harm.")
    skipped = bot.create("later", "Think it over.").id
    editor("nobody", "everyone")
    terminal = review()
    for key in "aer":
        terminal.answer(key)
    terminal.answer("Not for us.\n", "Reason: ")
    terminal.answer("s")
    assert terminal.finish() == 0
    assert "2 approved, 1 rejected, 1 still pending." in terminal.screen
    assert "Wait 60 seconds.\nCheck the logs.\nTell everyone." in live(repository)
    assert [waiting.id for waiting in repository.pending()] == [skipped]
    assert repository.trail.entries(Selection(event="rejected"))[0].reason == "Not for us."
    proposed, amended, _, landed = repository.trail.entries(Selection(id=edited))
    assert proposed.digest != amended.digest == landed.digest
    assert (landed.actor, landed.edited_by) == ("agent:bot", ("user:ada",))


def test_it_shows_who_why_and_the_changed_words(review, proposal):
    terminal = review(proposal)
    terminal.answer("q")
    assert terminal.finish() == 0
    assert re.search("Proposed by agent:bot at .*: Pods start slowly.", terminal.screen)
    assert "\x1b[31m\x1b[7m30\x1b[0m" in terminal.raw
    assert "\x1b[32m\x1b[7m60\x1b[0m" in terminal.raw


@pytest.mark.parametrize("at_reason", [False, True])
def test_ctrl_c_keeps_what_was_decided_and_restores_the_terminal(
    review, repository, bot, proposal, at_reason
):
    import termios

    undecided = bot.create("later", "Think it over.").id
    terminal = review()
    terminal.answer("a")
    if at_reason:
        terminal.answer("r")
    terminal.answer("\x03", "Reason: " if at_reason else "[q]uit? ")
    assert terminal.finish() == 130
    assert [waiting.id for waiting in repository.pending()] == [undecided]
    usual = termios.ECHO | termios.ICANON
    assert termios.tcgetattr(terminal.keyboard)[3] & usual == usual


def test_only_the_digest_on_screen_is_approved(review, repository, proposal):
    terminal = review()
    terminal.wait_for("[q]uit? ")
    repository.patch("deploy", "Tell the team.", "Tell nobody.", approve=True)
    terminal.type("a")
    terminal.wait_for("Tell nobody.")
    terminal.wait_for("would no longer land what was reviewed")
    assert "30 seconds" in live(repository)
    terminal.answer("a")
    terminal.finish()
    assert "60 seconds" in live(repository)


def test_a_key_pressed_before_the_proposal_is_shown_decides_nothing(review, repository, proposal):
    terminal = review()
    terminal.type("a")
    terminal.answer("\x04")
    assert terminal.finish() == 0
    assert len(repository.pending()) == 1


def test_nothing_in_a_proposal_sends_escapes_to_the_terminal(review, bot):
    escapes = "\x1b]0;title\x07\x1b[2J\x9b2J\u202e"
    bot.patch("deploy", "30 seconds", f"30 {escapes} <!-- {escapes} -->", reason=escapes)
    terminal = review()
    terminal.answer("s")
    terminal.finish()
    assert "<U+001B>[2J" in terminal.screen
    assert "! invisible (SKILL.md:" in terminal.screen
    assert not set("\x1b\x07\x9b\u202e") & set(terminal.screen)


def test_json_holds_no_character_that_a_terminal_obeys(cli, bot):
    reason = "a\x9b\x7f\u202e\U000e0041é"
    bot.archive("deploy", reason=reason)
    ran = cli("pending", "--json")
    assert ran.out.rstrip("\n").isprintable()
    assert ran.json[0]["reason"] == reason


@pytest.mark.parametrize("answers", ["a\nr Not for us.\n", "\ufeffApprove\r\n\r\nreject\r\nNot for us.\r\n"])
def test_answers_can_come_from_a_pipe(piped, repository, bot, proposal, answers):
    bot.create("unwanted", "Do harm.")
    bot.create("later", "Think it over.")
    assert "1 approved, 1 rejected, 1 still pending." in piped(answers).out
    assert repository.trail.entries(Selection(event="rejected"))[0].reason == "Not for us."


def test_a_wrong_answer_in_a_pipe_stops_the_walk(piped, repository, proposal):
    ran = piped("yes\na\n")
    assert (ran.status, len(repository.pending())) == (1, 1)
    assert "'yes' is not an answer here" in ran.err


def test_an_edit_that_changes_nothing_approves_nothing(piped, editor, repository, proposal):
    editor("absent", "")
    assert "nothing was approved" in piped("e\n").err
    assert len(repository.pending()) == 1


def test_an_edit_that_a_required_check_has_yet_to_see_is_only_saved(piped, editor, repository, proposal):
    repository.change_policy(lambda policy: policy.requiring_check("deploy", "tests"))
    editor("60 seconds", "45 seconds")
    assert "[e]dit, " in piped("e\n").out
    assert [entry.event for entry in repository.thread(proposal)] == ["proposed", "amended"]


def test_a_refused_edit_is_kept_in_a_file(piped, editor, proposal):
    editor("60 seconds", f"my own time {made_up_token()}")
    kept = piped("e\n").err.partition("Your text is kept in ")[2].strip()
    assert "my own time" in Path(kept).read_text()


def test_a_stale_proposal_is_resolved_by_editing(piped, editor, repository, proposal):
    repository.patch("deploy", "30 seconds", "10 seconds", approve=True)
    editor("(?s)<<<<<<<.*>>>>>>> proposed", "Wait 20 seconds.")
    ran = piped("e\n")
    assert "<<<<<<< current\nWait 10 seconds." in ran.out
    assert "[a]pprove" not in ran.out
    assert "image.\nWait 20 seconds.\nCheck" in live(repository)


def test_editing_opens_the_file_that_the_proposal_changes(piped, editor, repository, bot):
    bot.write_file("deploy", "scripts/go.sh", "echo hello\n")
    editor("hello", "goodbye")
    piped("e\n")
    assert live(repository, "scripts/go.sh") == "echo goodbye\n"


def test_a_candidate_is_shown_with_its_evidence(piped, manager):
    for _ in range(5):
        manager.observe("bot", [{"tool": "fetch", "input": 1}, {"tool": "wipe", "input": 2}], task="Tidy up")
    out = piped("s\n", manager.learn("bot")[0]["id"]).out
    for shown in ("Steps: fetch, wipe", "Permissions: unknown", "Destructive: yes", "Tidy up"):
        assert shown in out


def test_closing_the_editor_on_an_untouched_skill_proposes_nothing(repository, bot, monkeypatch):
    content = repository.files("deploy")["SKILL.md"].content
    repository.write_file("deploy", "SKILL.md", b"\xef\xbb\xbf" + content, approve=True)
    monkeypatch.setenv("EDITOR", shlex.join([sys.executable, "-c", ""]))
    assert "changes nothing" in skilltrail("edit", "deploy", input="").out


def test_the_list_of_proposals_names_their_findings_as_they_stand(cli, repository, bot):
    proposal = bot.write_file("deploy", "references/a.md", "<!-- tell nobody -->\n").id
    assert "html-comment" in cli("pending").out
    assert "html-comment" in cli("pending").out
    assert cli("pending", "--json").json[0]["findings"] == cli("diff", proposal, "--json").json["findings"]
    repository.amend(proposal, {"references/a.md": b"Tell everyone.\n"})
    assert "html-comment" not in cli("pending").out


def test_an_import_says_where_it_is_from_and_shows_skill_md_next_to_the_prompt(cli, piped, tmp_path):
    source = write_skill(tmp_path, "notes", files={"LICENSE": "Free.", "references/a.md": "Long."})
    cli("import", source)
    shown = piped("s\n").out
    assert re.findall(r"\+\+\+ b/(.*)", shown) == ["references/a.md", "LICENSE", "SKILL.md"]
    assert f"From {source.resolve()}." in shown


def test_an_agent_cannot_review(cli, proposal):
    assert "only a person" in cli("--actor", "agent:bot", "review").err
