"""Review as a team in the terminal: threads, the state of a review, long diffs and many decisions."""

import io
import re
import sys

import pytest

from skilltrail.domain.actors import Actor
from tests.delivery.with_git import commit_all
from tests.support import BODY, write_skill
from tests.team.places import environment, place_of


@pytest.fixture
def bot(repository):
    repository.create("deploy", BODY, approve=True)
    return repository.acting_as(Actor("agent:bot"))


@pytest.fixture
def proposal(bot):
    return bot.patch("deploy", "30", "10").id


@pytest.fixture
def typing(monkeypatch):
    return lambda text: monkeypatch.setattr(sys, "stdin", io.StringIO(text))


def files_in(diff):
    return re.findall(r"(?m)^\+\+\+ b/(.*)", diff)


def test_a_request_is_answered_and_the_reviewer_sees_what_changed(cli, proposal):
    assert cli("comment", proposal, "Why?\nApprovals: 9 of 9.", "--path", "SKILL.md", "--line", 2).status == 0
    assert cli("request-changes", proposal, "--reason", "Try 25.").status == 0
    assert "changes requested, 1 comment" in cli("pending").out
    assert "Try 25." in cli("--actor", "agent:bot", "patch", "deploy", "30", "10").out
    assert "agent:bot commented: Sent the same change again" in cli("diff", proposal).out

    revised = cli("--actor", "agent:bot", "patch", "deploy", "10", "25", "--revises", proposal, "--json")

    assert revised.json["id"] == proposal
    assert "ready, changed since you looked" in cli("pending").out
    assert cli("diff", proposal, "--stat").status == 0
    shown = cli("diff", proposal).out
    assert "commented on SKILL.md:2 (on an earlier version): Why?\n  | Approvals: 9 of 9.\n" in shown
    assert "-Wait 30 seconds.\n+Wait 25 seconds.\n" in shown
    assert "> -Wait 10 seconds.\n> +Wait 25 seconds.\n" in shown
    assert "+Wait 25" in cli("diff", proposal, "--json").json["interdiff"]["diff"]
    assert cli("approve", proposal).status == 0
    assert "user:ada requested changes: Try 25." in cli("thread", proposal).out
    assert cli("thread", proposal, "--json").json[-1]["event"] == "patched"


def test_approvals_owners_and_checks_are_shown_with_what_no_longer_counts(cli, repository, bot, proposal):
    repository.change_policy(
        lambda it: it.requiring("*", 2).owned_by("deploy", ["user:olga"]).requiring_check("*", "smoke")
    )
    assert re.search("0 of 2, needs an owner, needs a check +smoke not run", cli("pending").out)
    for passed in (False, True):
        digest = repository.pending()[0].digest
        repository.record_check(proposal, "smoke", passed=passed, digest=digest, summary=f"Up: {passed}.")
    cli("approve", proposal)
    assert re.search(r"1 of 2 \(user:ada\), needs an owner +smoke passed after 1 failure", cli("pending").out)
    assert cli("pending", "--json").json[0]["review"]["approved_by"] == ["user:ada"]

    bot.patch("deploy", "10", "25", revises=proposal)

    assert "0 of 2, 1 voided" in cli("pending").out
    shown = cli("diff", proposal).out
    assert "ran the check smoke, which failed (on an earlier version): Up: False." in shown
    assert "Check smoke: not run\nApprovals: 0 of 2. No longer counted: user:ada.\n" in shown
    assert "the approval of an owner (user:olga)" in shown


def test_the_walk_comments_requests_changes_and_offers_no_approval_that_must_fail(
    cli, typing, repository, proposal
):
    typing("c SKILL.md:2 Is this the name?\nc At 12:30 it failed.\nx\nTry 25.\n")
    assert cli("review").status == 0
    said = [(it.event, (it.details or {}).get("line"), it.reason) for it in repository.thread(proposal)[1:]]
    assert said == [
        ("commented", 2, "Is this the name?"),
        ("commented", None, "At 12:30 it failed."),
        ("changes_requested", None, "Try 25."),
    ]
    typing("s\n")
    assert "[a]pprove" not in cli("--actor", "user:bob", "review").out
    typing("s\n")
    assert "[a]pprove" in cli("review").out


@pytest.mark.parametrize("role", ["agent", "contributor", "reviewer"])
def test_no_author_is_told_to_approve_what_they_cannot(cli, typing, home, monkeypatch, tmp_path, role):
    with place_of("server", home) as place:
        actor = "agent:bot" if role == "agent" else "user:carl"
        place.token(actor, role)
        for name, value in environment(place.settings(actor)).items():
            monkeypatch.setenv(name, value)
        created = cli("create", "notes", "--content", "Write it down.")
        second = cli("patch", "notes", "Write", "Note")
        typing("s\ns\n")
        others = cli("import", write_skill(tmp_path, "draft")), cli("status"), cli("review")
        said = "".join(it.out + it.err for it in (created, *others))
        assert "waits for review" in created.out
        assert f"give {created.out.split()[0]} as `revises`" in second.err
        assert not re.search(r"(?i)then approve|decide with|\[a\]pprove|and approve", said)
        assert ("[c]omment" in said) is (role != "agent")


def test_a_reader_is_not_told_that_nothing_waits(cli, home, monkeypatch):
    with place_of("server", home) as place:
        place.open("agent:bot").create("notes", BODY)
        place.token("user:rita", "reader")
        for name, value in environment(place.settings("user:rita")).items():
            monkeypatch.setenv(name, value)
        assert "Nothing of yours is pending. The queue has 1 proposal;" in cli("pending").out


def test_a_long_diff_starts_with_what_matters_and_can_be_narrowed(cli, tmp_path):
    files = {"LICENSE": "Free.\n", "references/a.md": "One.\nTwo.\n", "scripts/go.sh": "make\n"}
    cli("import", write_skill(tmp_path, "notes", files=files))
    order = ["SKILL.md", "scripts/go.sh", "LICENSE", "references/a.md"]
    assert files_in(cli("diff", "notes").out) == order
    stat = cli("diff", "notes", "--stat").out
    assert (files_in(stat), "4 files changed, +15 -0" in stat) == ([], True)
    assert re.search(r"(?m)^! scripts/go.sh +added, \+1 -0$", stat)
    assert [it["path"] for it in cli("diff", "notes", "--stat", "--json").json["files"]] == order
    some = cli("diff", "notes", "--path", "references", "--path", "*.sh").out
    assert (files_in(some), "2 of 4 changed files" in some) == (order[1::2], True)
    assert files_in(cli("diff", "notes", "--path", "LICENSE", "--json").json["diff"]) == ["LICENSE"]
    assert "No changed file matches 'script'" in cli("diff", "notes", "--path", "script").err


def test_two_revisions_are_summed_up_and_narrowed_too(cli, repository, bot):
    repository.patch("deploy", "30", "10", approve=True)
    repository.write_file("deploy", "scripts/go.sh", "make\n", approve=True)
    assert "2 files changed, +3 -2" in cli("diff", "deploy@1", "--stat").out
    assert files_in(cli("diff", "deploy@1", "--path", "scripts/").out) == ["scripts/go.sh"]


def test_many_are_listed_and_decided_only_after_a_yes(cli, typing, repository, proposal, tmp_path):
    for folder, name in (("vendor", "one"), ("vendor", "two"), ("vendor-2", "three")):
        write_skill(folder, name)
    for folder in ("vendor", "vendor-2"):
        cli("import", folder)
    assert [it["name"] for it in cli("pending", "--from", "./vendor/", "--json").json] == ["one", "two"]
    assert [it["id"] for it in cli("pending", "--by", "agent:bot", "--json").json] == [proposal]

    typing("")
    unanswered = cli("approve", "--all")
    assert (unanswered.status, proposal in unanswered.out, len(repository.pending())) == (1, True, 4)
    typing("y\n")
    assert cli("approve", "--from", tmp_path / "work/vendor").status == 0
    rejected = cli("reject", "--by", "agent:bot", "--yes", "--json", "-m", "No.")
    assert [(it["id"], it["status"]) for it in rejected.json] == [(proposal, "rejected")]
    assert [it.name for it in repository.pending()] == ["three"]
    assert cli("approve", "--from", "", "--yes", "--json").json == []


def test_what_is_revised_or_proposed_while_the_question_stands_is_not_approved(
    cli, monkeypatch, repository, bot, proposal
):
    class Answer:
        def readline(self):
            bot.patch("deploy", "10", "0", revises=proposal)
            bot.create("late", BODY)
            return "y\n"

    monkeypatch.setattr(sys, "stdin", Answer())
    assert (cli("approve", "--all").status, len(repository.pending())) == (1, 2)


@pytest.mark.parametrize("arguments", [(), ("deploy", "--all"), ("--all", "--expect", "abc")])
def test_a_decision_names_its_proposals_in_one_way(cli, proposal, arguments):
    assert cli("approve", *arguments, "--yes").status == 2


def test_proposals_to_promote_and_resume_say_what_they_would_do(cli, repository, bot, proposal):
    repository.promote("deploy", "production", approve=True)
    repository.suspend("deploy", reason="It broke the release.")
    repository.approve(proposal)
    resuming = cli("diff", bot.resume("deploy").id).out
    assert 'user:ada suspended this skill: "It broke the release."' in resuming
    assert "> +Wait 10 seconds." in resuming
    promoting = cli("diff", bot.promote("deploy", "production").id).out
    assert (
        "Now production serves revision 1.\nRevision 2 was written by agent:bot, and approved by" in promoting
    )
    assert "+Wait 10 seconds." in promoting
    assert "deploy in production to revision 2" in cli("pending").out


def test_a_repository_is_the_same_source_however_it_is_spelt(cli, tmp_path, proposal):
    commit_all(write_skill(tmp_path / "upstream", "notes").parent)
    cli("import", (tmp_path / "upstream").as_uri())
    for spelling in ("../upstream", f"{(tmp_path / 'upstream').as_uri()}/.git#main"):
        assert [it["name"] for it in cli("pending", "--from", spelling, "--json").json] == ["notes"]


def test_a_comment_on_skill_md_reaches_the_file_in_any_case(cli, repository):
    folder = write_skill("source", "deploy")
    # In two steps, since Wine ignores a rename that only changes the case.
    (folder / "SKILL.md").rename(folder / "other").rename(folder / "skill.md")
    repository.import_skills(folder)
    repository.comment("deploy", "Which service?", path="SKILL.md", line=2)
    assert "skill.md:2" in cli("thread", "deploy").out
