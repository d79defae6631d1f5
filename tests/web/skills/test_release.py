"""Rolling back, archiving, suspending and promoting, and what each page promises."""

import html
import re

import pytest

from tests.web.skills.forms import Form

ROLLBACK = "/skills/deploy/rollback?to=1"
PROMOTE = "/skills/deploy/promote?channel=production&to="
DEMOTE = "/skills/deploy/demote?channel=production"
TABS = ("", "/files", "/timeline", "/blame", "/uses", "/channels", "/compare", "/revisions/1")


def served(repository):
    return {name: it.revision for name, it in repository.find("deploy").pointers.items()}


@pytest.mark.parametrize(
    ("rule", "needs"),
    [
        (lambda policy: policy.with_self_approval(None), "1 approval"),
        (lambda policy: policy.requiring("dep*", 2), "2 approvals"),
        (lambda policy: policy.owned_by("*", ["user:ada"]), "an owner (user:ada)"),
    ],
)
def test_a_rollback_that_must_wait_says_so(reviewer, repository, deploy, self_approval, rule, needs):
    repository.change_policy(rule)
    page = reviewer.read(ROLLBACK)
    assert "Propose to roll back" in page
    assert needs in page
    assert "becomes revision" not in page
    assert "Save and approve" not in reviewer.read("/skills/deploy/edit")
    assert "waits for review" in Form(reviewer, ROLLBACK).send()
    assert (repository.find("deploy").revision, len(repository.pending())) == (2, 1)


def test_a_required_check_holds_up_an_edit_and_no_rollback(reviewer, repository, deploy, self_approval):
    repository.change_policy(lambda policy: policy.requiring_check("*", "tests"))
    assert "Save and approve" not in reviewer.read("/skills/deploy/edit")
    assert "becomes revision 3" in reviewer.read(ROLLBACK)


def test_a_rollback_that_promises_a_revision_makes_it(reviewer, repository, deploy, self_approval):
    repository.promote("deploy", "production", approve=True)
    assert "becomes revision 3, and the history keeps the rest. It also reaches production" in reviewer.read(
        ROLLBACK
    )
    Form(reviewer, ROLLBACK).send()
    assert (repository.find("deploy").revision, served(repository)) == (3, {"production": 3})
    assert "Rolled back to 1, also in production" in reviewer.read("/skills/deploy/timeline")
    assert "has that content already" in reviewer.read(ROLLBACK)
    assert 'form="confirm"' not in reviewer.get(ROLLBACK).text


def test_a_contributor_proposes_to_archive_and_to_restore(contributor, repository, deploy):
    Form(contributor, "/skills/deploy/archive").send(reason="Replaced by CI.")
    repository.approve("deploy")
    page = contributor.read("/skills/deploy")
    assert "so no agent is served it. Replaced by CI. Propose to restore" in page
    Form(contributor, "/skills/deploy").send()
    repository.approve("deploy")
    assert repository.find("deploy").status == "active"


def test_a_suspension_is_at_once_is_marked_everywhere_and_ends_through_the_gate(
    reviewer, reader, repository, deploy
):
    form = Form(reviewer, "/skills/deploy/suspend")
    repository.patch("deploy", "30", "60", approve=True)
    repository.change_policy(lambda policy: policy.requiring("*", 2))
    form.send(reason="It deletes pods.")
    assert repository.find("deploy").suspended
    for address in ("/skills", "/skills?q=quota", *(f"/skills/deploy{tab}" for tab in TABS)):
        assert '<span class="chip bad">Suspended</span>' in reviewer.get(address).text, address
    assert "Suspended" in reviewer.read("/skills/deploy/edit")
    assert "It deletes pods." in reader.read("/skills/deploy")
    assert "not reviewed" not in (reader.read("/skills/deploy/timeline") + reader.read("/audit")).lower()
    assert "waits for review" in Form(reviewer, "/skills/deploy/resume").send()
    assert repository.find("deploy").suspended


def test_a_reader_gets_no_text_of_a_suspended_skill(reader, repository, deploy):
    repository.suspend("deploy")
    rest = (*TABS, "?revision=1", "/revisions/2", "/download", "/download?path=SKILL.md")
    for address in ("/skills", "/skills?q=image", *(f"/skills/deploy{it}" for it in rest)):
        page = reader.read(address)
        assert "suspended" in page.lower(), address
        assert not re.search("Build the|Mind the", page), address


def test_a_reviewer_is_told_which_copies_a_suspension_missed(reviewer, reader, repository, deploy, tmp_path):
    repository.sync(tmp_path / "pins", pin=True)
    assert f"Pinned {tmp_path / 'pins/deploy'}" in Form(reviewer, "/skills/deploy/suspend").send()
    assert str(tmp_path) not in reader.read("/skills/deploy")


def test_a_token_s_channel_does_not_change_what_an_edit_starts_from(visitor_of, repository, deploy):
    repository.promote("deploy", "production", approve=True)
    repository.patch("deploy", "30", "60", approve=True)
    visitor = visitor_of()
    _, secret = repository.tokens.issue("user:lin", "contributor", channel="production")
    visitor.get(f"/?token={secret}")
    Form(visitor, "/skills/deploy/edit").replace("60", "90").send()
    assert not repository.pending()[0].stale


def test_resuming_shows_what_changed_since_the_suspension(reviewer, repository, deploy, self_approval):
    repository.suspend("deploy")
    assert "Nothing in it has changed" in reviewer.read("/skills/deploy/resume")
    repository.patch("deploy", "30", "60", approve=True)
    assert "Wait 60 seconds." in reviewer.read("/skills/deploy/resume")
    assert "Suspended" not in Form(reviewer, "/skills/deploy/resume").send()


def test_promotions_are_made_and_taken_back_one_at_a_time(reviewer, repository, deploy, self_approval):
    assert "production Behind Points at revision 1" in Form(reviewer, PROMOTE + "1").send()
    assert "revision 2 in place of revision 1" in reviewer.read(PROMOTE + "2")
    Form(reviewer, PROMOTE + "2").send()
    assert served(repository) == {"production": 2}
    assert "has this content already" in reviewer.read(PROMOTE + "2")
    form = Form(reviewer, DEMOTE)
    form.send()
    assert "Not taken back" in form.send()
    assert served(repository) == {"production": 1}
    assert "no longer get this skill" in reviewer.read(DEMOTE)
    Form(reviewer, DEMOTE).send()
    timeline = reviewer.read("/skills/deploy/timeline")
    for line in (
        "Promoted revision 1 to production by user:grace, approved by user:grace",
        "Promotion taken back in production, which serves revision 1 again",
        "Promotion taken back in production, which no longer has it",
    ):
        assert line in timeline


def test_the_policy_in_force_is_shown_to_everyone(reader, repository):
    assert "These are the defaults" in reader.read("/policy")
    repository.change_policy(
        lambda policy: (
            policy.with_self_approval(False)
            .requiring("prod-*", 2)
            .locking("legal-*")
            .owned_by("pay-*", ["user:ada", "user:lin"])
            .requiring_check("db-*", "tests")
        )
    )
    page = reader.read("/policy")
    for rule in (
        "Refused:",
        "prod-* 2 approvals",
        "legal-* Locked",
        "pay-* user:ada or user:lin",
        "db-* tests",
    ):
        assert rule in page


@pytest.mark.parametrize("state", ["active", "suspend", "archive"])
@pytest.mark.parametrize("role", ["reader", "checker", "contributor", "reviewer"])
def test_every_link_that_a_role_is_offered_opens(visitor_of, repository, deploy, role, state):
    repository.promote("deploy@1", "production", approve=True)
    if state != "active":
        repository.suspend("deploy") if state == "suspend" else repository.archive("deploy", approve=True)
    visitor = visitor_of().sign_in("user:sam", role)
    seen, waiting, has_form = set(), {"/skills", "/archive"}, False
    while waiting:
        seen.add(address := waiting.pop())
        answer = visitor.get(address)
        assert answer.status_code == 200, address
        has_form |= bool(re.search(r'method="post" action="/(skills|new)', answer.text))
        waiting |= set(map(html.unescape, re.findall(r'href="(/(?:skills|new)[^"#]*)', answer.text))) - seen
    assert has_form == (role in ("contributor", "reviewer"))
    assert ("/skills/deploy/suspend" in seen) == ((role, state) == ("reviewer", "active"))


@pytest.mark.parametrize(
    "page",
    ["edit", "add", "remove", "archive", "restore", "rollback", "suspend", "resume", "promote", "demote"],
)
def test_a_reader_s_form_changes_nothing(reader, deploy, page):
    assert reader.post(f"/skills/deploy/{page}", reader.form("/skills")).status_code == 403


def test_a_timeline_words_a_review_and_keeps_its_text_from_readers(reviewer, reader, repository, bot, deploy):
    proposed = bot.patch("deploy", "30", "60")
    repository.comment(proposed.id, "Too long.", path="SKILL.md", line=1)
    repository.record_check(proposed.id, "tests", passed=False, digest=proposed.digest, summary="It hangs.")
    repository.request_changes(proposed.id, reason="Try 45.")
    timeline = reviewer.read("/skills/deploy/timeline")
    for line in ("Commented on SKILL.md:1 by", "Checked tests, which failed by", "Changes requested by"):
        assert line in timeline
    assert not re.search("Too long|It hangs|Try 45", reader.read("/skills/deploy/timeline"))


def test_every_proposal_that_a_reader_is_linked_to_opens(reader, repository, bot, deploy):
    repository.promote("deploy", "production", approve=True)
    repository.reject(bot.patch("deploy", "30", "60").id)
    bot.patch("deploy", "30", "90")
    pages = reader.get("/audit").text + reader.get("/skills/deploy/timeline").text
    links = set(re.findall(r'href="(/proposals/[^"]*)"', pages))
    assert [reader.get(link).status_code for link in links] == [200] * 5
