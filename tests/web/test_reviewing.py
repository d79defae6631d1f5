"""A proposal's page: the state of its review, its conversation, and who is offered what."""

import re

import pytest

from skilltrail.adapters.web.diffs import MOST_LINES
from skilltrail.domain.actors import Actor
from skilltrail.domain.leaks import Leak
from tests.learning.reviews import TOOLS, observe_reviews
from tests.support import BODY, write_skill
from tests.web.visitor import words


@pytest.fixture
def address(proposal):
    return f"/proposals/{proposal}"


@pytest.fixture
def lin(visitor_of):
    return visitor_of().sign_in("user:lin", "reviewer")


@pytest.fixture
def two_approvers(repository, proposal):
    repository.change_policy(lambda policy: policy.requiring("*", 2))


def approve(visitor, address):
    return words(visitor.post(f"{address}/approve", visitor.form(address)))


def offers_approval(visitor, address):
    return f'action="{address}/approve"' in visitor.get(address).text and "digest" in visitor.form(address)


def comment(visitor, address, text, **fields):
    return visitor.post(address, {**visitor.form(address), "text": text, **fields})


def check(repository, proposal, *, passed, summary=None):
    ci = repository.acting_as(Actor("user:ci"))
    ci.record_check(proposal, "lint", passed=passed, digest=ci.preview(proposal).seen, summary=summary)


@pytest.mark.usefixtures("two_approvers")
def test_the_page_counts_approvals_and_says_whose_an_edit_voided(reviewer, lin, proposal, address):
    assert "0 of 2 approvals" in reviewer.read("/")
    assert "Your approval is recorded." in approve(reviewer, address)
    assert "1 of 2 approvals user:grace approved" in lin.read(address)
    assert "1 of 2 approvals" in lin.read("/")
    page = words(lin.edit(proposal, "60 seconds", "45 seconds"))
    assert "0 of 2 approvals The approval of user:grace no longer counts" in page


@pytest.mark.usefixtures("two_approvers")
def test_approve_is_not_offered_to_someone_who_has_approved(reviewer, lin, address):
    assert "user:grace has already approved" in approve(reviewer, address)
    assert [offers_approval(it, address) for it in (reviewer, lin)] == [False, True]


def test_approve_is_not_offered_to_an_author_or_an_editor(reviewer, lin, repository, proposal, address):
    own = repository.acting_as(Actor("user:lin")).patch("deploy", "the team", "all").id
    assert "Save and approve" not in reviewer.read(f"{address}/edit")
    reviewer.edit(proposal, "60 seconds", "45 seconds")
    assert not offers_approval(reviewer, address)
    assert not offers_approval(lin, f"/proposals/{own}")
    assert "someone else must approve it" in lin.read(f"/proposals/{own}")


def test_approve_is_not_offered_while_a_folder_is_in_the_way(reviewer, bot, home):
    address = f"/proposals/{bot.create('setup', BODY).id}"
    (home / "skills/setup").mkdir(parents=True)
    (home / "skills/setup/notes.txt").write_text("Mine.")
    assert "is in the way" in reviewer.read(address)
    assert not offers_approval(reviewer, address)


def test_missing_owners_and_checks_are_named_and_failures_stay_visible(
    reviewer, repository, proposal, address
):
    repository.change_policy(lambda it: it.owned_by("deploy", ["user:lin"]).requiring_check("*", "lint"))
    assert "An owner must approve: user:lin The check lint must pass" in reviewer.read(address)
    assert "Needs an owner lint missing" in reviewer.read("/")
    check(repository, proposal, passed=False, summary="Line 3 is long.")
    assert not offers_approval(reviewer, address)
    check(repository, proposal, passed=True)
    assert offers_approval(reviewer, address)
    assert re.search(
        "Check lint passed .* Check lint failed earlier .* Line 3 is long", reviewer.read(address)
    )
    assert "lint passed lint failed earlier" in reviewer.read("/")


def test_a_failure_stays_visible_after_a_revision(reviewer, repository, bot, proposal, address):
    check(repository, proposal, passed=False)
    bot.patch("deploy", "60", "45", revises=proposal)
    assert "Check lint failed on an earlier version" in reviewer.read(address)


@pytest.mark.usefixtures("two_approvers")
def test_a_decided_proposal_shows_the_evidence_of_each_approval(reviewer, lin, repository, proposal, address):
    approve(reviewer, address)
    check(repository, proposal, passed=True)
    approve(lin, address)
    page = lin.read(address)
    assert "Approved by user:grace with no check on this content" in page
    assert "Approved by user:lin with lint passed" in page


def test_a_comment_follows_its_line_until_that_changes(reviewer, repository, bot, proposal, address):
    lines = repository.proposed_files(proposal)["SKILL.md"].content.decode().splitlines()
    number = lines.index("Wait 60 seconds.") + 1
    in_place = "Wait 60 seconds. user:grace just now Try 25."
    assert in_place in words(comment(reviewer, address, "Try 25.", path="SKILL.md", line=number))
    bot.patch("deploy", "Build the image.", "Build the image.\nPush it.", revises=proposal)
    assert in_place in reviewer.read(address)
    assert f"SKILL.md:{number + 1} Wait 60 seconds. Try 25." in reviewer.read(address)
    bot.patch("deploy", "60", "25", revises=proposal)
    assert reviewer.read(address).count("Try 25.") == 1
    assert f"SKILL.md:{number} Outdated Wait 60 seconds. Try 25." in reviewer.read(address)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"path": "SKILL.md", "line": "999"}, "has lines 1 to"),
        ({"line": "3"}, "needs its file"),
        ({"path": "SKILL.md", "line": "x"}, "whole number"),
        ({"version": "older"}, "You have not been shown"),
    ],
)
def test_a_refused_comment_is_still_in_its_box(reviewer, address, fields, cause):
    assert re.search(
        f"Not sent\\. .*{cause}.* My thoughts", words(comment(reviewer, address, "My thoughts", **fields))
    )


def test_requested_changes_hold_a_proposal_and_the_revision_shows_what_is_new(
    reviewer, lin, bot, proposal, address
):
    comment(reviewer, address, "Try 25.", request_changes="1")
    assert "user:grace asks for changes Try 25." in lin.read(address)
    assert "Changes requested" in lin.read("/")
    assert not offers_approval(lin, address)
    bot.patch("deploy", "60", "25", revises=proposal)
    news = reviewer.read(address).partition("Since you last looked")[2].partition("The whole proposal")[0]
    assert "Wait 60 seconds. Wait 25 seconds." in news
    assert offers_approval(lin, address)


def test_an_open_tab_that_polls_has_not_looked(reviewer, bot, proposal, address):
    reviewer.get(address)
    for old, new in [("60", "25"), ("25", "26"), ("26", "27")]:
        bot.patch("deploy", old, new, revises=proposal)
        reviewer.get(address, headers={"x-live": "1"})
    assert "Wait 60 seconds. Wait 27 seconds." in reviewer.read(address).partition("The whole proposal")[0]


def test_each_reviewer_s_edit_is_shown_and_credited(reviewer, lin, repository, proposal, address):
    reviewer.edit(proposal, "60 seconds", "45 seconds")
    lin.edit(proposal, "45 seconds", "40 seconds")
    for page in (lin.read("/"), lin.read(address)):
        assert "agent:bot, edited by user:grace, user:lin" in page
    pending = lin.read(address)
    repository.approve(proposal)
    for page in (pending, lin.read(address)):
        assert re.search(
            "by user:grace .*Wait 60 seconds. Wait 45 .*by user:lin .*Wait 45 seconds. Wait 40", page
        )


def test_a_contributor_discusses_any_proposal_and_revises_their_own(visitor_of, repository, address):
    kim = visitor_of().sign_in("user:kim", "contributor")
    own = repository.acting_as(Actor("user:kim")).patch("deploy", "the team", "all").id
    assert "Commented by user:kim Why 60?" in words(comment(kim, address, "Why 60?"))
    for page in (address, f"/proposals/{own}", f"/proposals/{own}/edit", "/"):
        assert not re.search("Approve|Reject|Request changes|Decide many", buttons(kim, page))
    assert [kim.get(it).status_code for it in (f"{address}/edit", "/decide")] == [403, 403]
    assert "Revised by user:kim" in words(kim.edit(own, "Tell all", "Tell everyone", approve=False))
    kim.post(f"/proposals/{own}/withdraw", kim.form("/"))
    assert own not in repository.pending_ids()


def buttons(visitor, address):
    return " ".join(re.findall(r'class="button[^>]*>([^<]*)', visitor.get(address).text))


def test_a_checker_reads_proposals_and_is_offered_nothing(visitor_of, address):
    checker = visitor_of().sign_in("user:ci", "checker")
    assert "Wait 60 seconds." in checker.read(address)
    assert buttons(checker, address).split() == ["Discard", "Next"]
    assert comment(checker, address, "Hello").status_code == 403


def test_a_stale_proposal_tells_nobody_to_do_what_they_cannot(visitor_of, repository, address):
    repository.patch("deploy", "30 seconds", "10 seconds", approve=True)
    page = visitor_of().sign_in("user:kim", "contributor").read(address)
    assert "Its author or a reviewer can resolve the conflicts." in page


def test_a_reader_is_told_that_proposals_wait_and_sees_what_was_approved(
    visitor_of, repository, bot, proposal, address
):
    reader = visitor_of().sign_in("user:rey", "reader")
    assert "1 proposal waiting for review" in reader.read("/")
    assert "Pending" in reader.read(address)
    repository.comment(proposal, "A private doubt.", path="SKILL.md", line=2)
    bot.patch("deploy", "60", "25", revises=proposal)
    repository.preview(proposal)
    repository.approve(proposal)
    page = reader.read(address)
    assert "Wait 25 seconds." in page
    assert "60 seconds" not in page
    assert "private doubt" not in page
    assert "Nothing is pending" in reader.read("/")
    repository.suspend("deploy")
    assert "25 seconds" not in reader.read(address)


def test_a_proposal_to_resume_says_why_it_was_suspended_and_what_changed(reviewer, repository, proposal):
    repository.suspend("deploy", reason="It broke staging.")
    repository.approve(proposal)
    address = f"/proposals/{repository.resume('deploy').id}"
    assert re.search(
        "revision 2 is served again.*It broke staging.*30 seconds. Wait 60", reviewer.read(address)
    )
    assert "Approved: resume deploy." in approve(reviewer, address)
    assert "Resumed by user:ada" in reviewer.read(address)


def test_a_proposal_to_promote_shows_what_the_channel_would_get(reviewer, repository, proposal):
    repository.promote("deploy", to="stable", approve=True)
    repository.approve(proposal)
    address = f"/proposals/{repository.promote('deploy', to='stable').id}"
    assert re.search("stable serves revision 2 ?. Now it serves revision 1.*Wait 60", reviewer.read(address))
    approve(reviewer, address)
    assert re.search("Promoted in stable .*approved by .*30 seconds. Wait 60", reviewer.read(address))


def test_a_candidate_with_other_steps_loses_its_evidence(manager, reviewer):
    manager.declare_tools("reviewer", TOOLS)
    observe_reviews(manager)
    candidate = manager.candidates()[0]["id"]
    reworded = reviewer.edit(candidate, "Carry out", "Do", approve=False)
    assert "Learned from 5 runs" in words(reworded)
    page = words(reviewer.edit(candidate, '"get_pr read_file comment"', '"get_pr comment"', approve=False))
    assert "No run had these steps" in page
    assert "Sample runs" not in page


@pytest.fixture
def long_import(repository, tmp_path):
    files = {f"assets/{number}.txt": "line\n" * (MOST_LINES // 2 - 100) for number in range(3)}
    files["assets/9.txt"] = "line\n" * MOST_LINES + "See https://far.io/x\n"
    folder = write_skill(tmp_path, "big", files=files | {"scripts/go.sh": "echo flagged\n"})
    (folder / "scripts/go.sh").chmod(0o755)
    repository.import_skills(folder)
    return f"/proposals/{repository.pending_ids()[0]}"


def test_a_long_diff_leads_with_skill_md_and_hides_nothing_that_is_flagged(reviewer, long_import):
    page = reviewer.get(long_import)
    assert re.findall('data-path="([^"]+)"', page.text)[:3] == ["SKILL.md", "scripts/go.sh", "assets/9.txt"]
    for shown in ("echo flagged", "See https://far.io/x", "6 files", "2 to load on demand"):
        assert shown in words(page)


@pytest.mark.parametrize(
    ("only", "paths"), [("scripts/", ["scripts/go.sh"]), ("*.MD", ["SKILL.md"]), ("[", [])]
)
def test_a_diff_is_filtered_by_path_and_says_so(reviewer, long_import, only, paths):
    page = reviewer.get(long_import, params={"only": only})
    assert re.findall('data-path="([^"]+)"', page.text) == paths
    assert f"{len(paths)} of 6 files" in words(page)


def test_a_file_that_only_moved_says_so_and_stays_folded(reviewer, repository, bot, proposal, address):
    repository.write_file("deploy", "assets/old.txt", "The same words.\n", approve=True)
    bot.amend(proposal, {"assets/old.txt": None, "assets/new.txt": b"The same words.\n"})
    page = reviewer.read(address).partition("Conversation")[0]
    assert "Moved from assets/old.txt" in page
    assert "Moved to assets/new.txt" in page
    assert "The same words." not in page


@pytest.mark.parametrize(
    "propose",
    [
        lambda it: it.archive("deploy"),
        lambda it: it.delete("deploy", hard=True),
        lambda it: it.move("deploy", "ship"),
        lambda it: it.rollback("deploy"),
        lambda it: it.rollback("deploy", channel="stable"),
        lambda it: it.remove_file("deploy", "references/a.md"),
    ],
)
def test_every_kind_of_proposal_is_discussed_decided_and_read_afterwards(
    visitor_of, reviewer, repository, proposal, propose
):
    repository.approve(proposal)
    repository.write_file("deploy", "references/a.md", "Words.\n", approve=True)
    repository.promote("deploy", to="stable", approve=True)
    address = f"/proposals/{propose(repository).id}"
    assert "Your comment is saved." in words(comment(reviewer, address, "Why?", path="references/a.md"))
    assert "Outdated" not in reviewer.read(address)
    assert "Approved: " in approve(reviewer, address)
    for visitor in (reviewer, visitor_of().sign_in("user:rey", "reader")):
        assert "Approved by user:grace" in visitor.read(address)


@pytest.mark.parametrize("is_decided", [False, True])
def test_a_purged_line_is_quoted_nowhere(reviewer, repository, bot, proposal, address, is_decided):
    leak = Leak("hunter2-is-the-word")
    bot.write_file("deploy", "references/a.md", "Use hunter2-is-the-word.\n", revises=proposal)
    comment(reviewer, address, "Take that out.", path="references/a.md", line=1)
    bot.write_file("deploy", "references/a.md", "Ask for it.\n", revises=proposal)
    if is_decided:
        repository.approve(proposal, expect=repository.preview(proposal).seen)
    assert "hunter2" in reviewer.read(address)
    repository.purge(leak)
    assert "Take that out." in reviewer.read(address)
    assert "hunter2" not in reviewer.read(address)
