import csv
import html
import io
import json
import re
import sqlite3
from contextlib import closing

import pytest

from skilltrail import SkillManager
from skilltrail.adapters.web.audit import verification
from skilltrail.domain import commands
from skilltrail.domain.actors import Actor
from skilltrail.domain.leaks import Leak
from skilltrail.service.tracing import record_outcome, record_use
from tests.support import BODY
from tests.web.visitor import words


@pytest.fixture
def incident(repository, bot):
    """Ada writes deploy@1, and grace approves the agent's deploy@2, which two runs then use."""
    repository.create("deploy", BODY, approve=True)
    bad = repository.acting_as(Actor("user:grace")).approve(
        bot.patch("deploy", "30 seconds", "0 seconds", reason="=cmd|' /C calc'!A0").id
    )
    support = repository.acting_as(Actor("agent:support"))._library
    for run_id in ("run-1", "@run-2"):
        use = record_use(support, bad.key, 2, bad.digest, run_id=run_id)
        record_outcome(support, use, succeeded=run_id == "run-1", duration_ms=1)
    return bad


def links(response, containing):
    return [it for it in map(html.unescape, re.findall(r'href="([^"]*)"', response.text)) if containing in it]


def row(visitor, address):
    return words(visitor.get(address)).partition("Details and reason")[2]


def bearer(repository, issuer, name, role="reviewer"):
    token, secret = issuer.tokens.issue(name, role)
    return repository.acting_as(repository.tokens.identify(secret)), token.id


def sql(home, statement, *arguments):
    with closing(sqlite3.connect(home / "history.db")) as database, database:
        database.execute(statement, arguments)


def banner(visitor):
    page = visitor.get("/audit")
    found = re.search(r'(?s)class="notice (\w*)" id="verification".*?</p>', page.text)
    return found[1], " ".join(re.sub("<[^>]*>", "", found[0]).split())


@pytest.mark.parametrize("by", ["agent", "skill", "day", "run"])
def test_a_use_leads_to_its_revisions_whole_text_and_approvers(reviewer, repository, incident, by):
    repository.rollback("deploy", approve=True)
    page = reviewer.get(f"/audit/uses?by={by}&actor=support")
    assert "agent:bot, approved by user:grace" in words(page)
    text = reviewer.read(links(page, "/skills/deploy")[0])
    assert "Wait 0 seconds" in text
    assert "Approved by user:grace" in text


def test_a_count_leads_to_its_runs_and_an_agent_in_the_history_to_its_uses(reviewer, incident):
    history = reviewer.get("/audit?actor=support")
    assert "See the uses by support" in words(history)
    by_day = reviewer.get(links(history, "/audit/uses")[-1] + "&by=day")
    runs = reviewer.read(links(by_day, "name=user%2Fdeploy%402")[0])
    assert re.search("2 rows, 1 failed.* @run-2 .* Failed .* run-1 .* Succeeded", runs)
    assert "run-1" in reviewer.read(links(reviewer.get("/skills/deploy/revisions/2"), "/audit/uses")[0])


def test_a_download_is_whole_filtered_and_safe_in_a_spreadsheet(reviewer, repository, bot, incident):
    for number in range(60):
        repository.reject(bot.patch("deploy", "0 seconds", f"{number + 1} min", reason="Café,\n-1").id)
    as_csv, as_lines = links(reviewer.get("/audit?actor=bot&before=9"), "format=")
    answer = reviewer.get(as_csv)
    rows = list(csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig"))))
    assert (len(rows), rows[0]["reason"], rows[-1]["reason"][:5]) == (62, "'=cmd|' /C calc'!A0", "Café,")
    assert "content-length" not in answer.headers
    assert "attachment" in answer.headers["content-disposition"]
    entries = list(map(json.loads, reviewer.get(as_lines).text.splitlines()))
    assert (len(entries), entries[0]["reason"]) == (62, "=cmd|' /C calc'!A0")

    assert "\n'@run-2," in reviewer.get("/audit/uses?by=run&name=deploy@2&format=csv").text
    assert json.loads(reviewer.get("/audit/uses?format=jsonl").text)["approved_by"] == ["user:grace"]
    assert json.loads(reviewer.get("/audit/holders?name=deploy&format=jsonl").text)["revision"] == 2
    assert reviewer.get("/audit?format=xls").status_code == 400


def test_a_readers_download_withholds_what_the_page_does(visitor_of, proposal):
    reader = visitor_of().sign_in("user:rey", "reader")
    assert "Pods start" not in reader.get("/audit?format=jsonl").text + reader.get("/audit?format=csv").text
    assert [reader.get(f"/audit/holders{it}").status_code for it in ("", "?format=csv")] == [403, 403]


@pytest.mark.parametrize("path", ["/audit", "/audit/uses"])
def test_filters_take_what_log_takes_and_refuse_a_reversed_period(reviewer, incident, path):
    actor = "grace" if path == "/audit" else "support"
    assert "deploy @2" in reviewer.read(f"{path}?actor={actor}&name=user/deploy&on=today")
    refused = reviewer.get(f"{path}?since=today&until=2001-01-01")
    assert (refused.status_code, "swap them" in words(refused)) == (400, True)


def test_filters_survive_other_clicks(reviewer, incident):
    query = "name=deploy&event=approved&since=yesterday"
    page = reviewer.get(f"/audit?{query}")
    by_actor, [uses] = links(page, "actor=")[0], links(page, "/audit/uses")
    assert by_actor == "/audit?name=deploy&actor=user%3Agrace&event=approved&since=yesterday"
    assert f"/audit?{query}" in links(reviewer.get(uses), "/audit?")
    assert reviewer.form(uses)["event"] == "approved"
    verify = html.unescape(
        re.search(r'action="(/audit/verify[^"]*)"', reviewer.get(f"/audit?{query}").text)[1]
    )
    assert reviewer.post(verify, reviewer.form("/")).url.query.decode() == query


def test_a_row_links_to_its_own_revision_also_after_a_move(reviewer, repository, incident):
    repository.move("deploy", "ship", approve=True)
    repository.create("other", "Something else.", approve=True)
    repository.move("other", "deploy", approve=True)
    [link] = links(reviewer.get("/audit?event=created&name=ship"), "/skills/")
    assert link == "/skills/ship?revision=1"
    assert "Wait 30 seconds" in reviewer.read(link)


def test_a_row_shows_its_scope_action_and_authentication(reviewer, repository, bot):
    scope, _ = repository.init_project()
    proposal = bot.create("deploy", BODY).id
    reviewer.post(f"/proposals/{proposal}/approve", reviewer.form(f"/proposals/{proposal}"))
    assert f"Proposed create deploy {scope[:14]} agent:bot Not authenticated" in row(
        reviewer, "/audit?event=proposed"
    )
    assert f"Authenticated with {reviewer.token.id} , issued by user:ada" in row(
        reviewer, "/audit?event=approved"
    )


def test_a_second_token_of_one_admin_is_plain_to_see(reviewer, repository, bot):
    repository.change_policy(lambda policy: policy.requiring("*", 2).requiring_check("*", "tests"))
    admin, _ = bearer(repository, repository, "user:mallory", "admin")
    double, token = bearer(repository, admin, "user:double")
    proposed = bot.create("deploy", BODY)
    repository.record_check(proposed.id, "tests", passed=True, digest=proposed.digest)
    for approver in (admin, double):
        approver.approve(proposed.id)

    for address in ("/audit?event=approved", "/skills/deploy/timeline", "/skills/deploy/revisions/1"):
        page = reviewer.read(address)
        assert f"with {token} , issued by user:mallory, who also approved it" in page
        assert (page.count("who also"), page.count("tests passed")) == (1, 2)
    last = list(csv.DictReader(io.StringIO(reviewer.get("/audit?event=approved&format=csv").text)))[-1]
    assert (last["token"], last["token_issuer"], last["approval"]) == (token, "user:mallory", "landed")


def test_an_approval_says_whether_it_landed_or_was_voided(reviewer, repository, bot, proposal):
    repository.change_policy(lambda policy: policy.requiring("*", 2))
    bob, eve = (repository.acting_as(Actor(name)) for name in ("user:bob", "user:eve"))

    def fates():
        return re.findall("Landed|Voided|Counts|Never landed", row(reviewer, "/audit?actor=bob"))[::-1]

    bob.approve(proposal)
    assert fates() == ["Counts"]
    repository.amend(proposal, {"references/notes.md": b"More.\n"})
    assert fates() == ["Voided"]
    bob.preview(proposal), bob.approve(proposal), eve.preview(proposal), eve.approve(proposal)
    bob.approve(other := bot.patch("deploy", "60 seconds", "5 minutes").id)
    eve.reject(other)
    assert fates() == ["Voided", "Landed", "Never landed"]


def test_a_policy_change_says_what_changed(reviewer, repository):
    repository.change_policy(lambda policy: policy.requiring("deploy*", 2).locking("pay"))
    repository.change_policy(lambda policy: policy.requiring("deploy*", 1).with_self_approval(True))
    newer, older = row(reviewer, "/audit?event=policy_set").split("Policy set")[1:]
    assert (
        "Approvals needed for deploy*: default (was 2) Approving one's own text: allowed (was default)"
        in newer
    )
    assert ("Locked against agents for pay: yes" in older, "Locked" in newer) == (True, False)


def test_a_purge_shows_in_the_log_the_timeline_and_blame(reviewer, repository):
    repository.create("deploy", f"{BODY}Ask Project Nightingale.\n", approve=True)
    repository.create("other", BODY, approve=True)
    repository.purge(Leak("Project Nightingale"))
    assert re.search(r"Erased \d+ blobs? of user/deploy ", row(reviewer, "/audit?event=purged"))
    assert "Purged files of revision 1" in reviewer.read("/skills/deploy/timeline")
    assert "user:ada purged files of revision 1" in reviewer.read("/skills/deploy/blame")
    assert "Purged" not in reviewer.read("/skills/other/timeline")


def test_an_imported_entry_shows_its_real_date(reviewer, repository):
    entry = {
        "name": "deploy",
        "event": "approved",
        "occurred_at": "2021-05-06T07:08:09Z",
    }
    repository._library.run(commands.ImportEntry(**entry))
    assert "dated 2021-05-06 07:08:09" in row(reviewer, "/audit?event=entry_imported")


def test_blame_and_the_timeline_show_dates_and_who_restored_a_line(reviewer, repository, incident, cli):
    repository.approve(repository.acting_as(Actor("user:bob")).rollback("deploy").id)
    date = r"\d{4}-\d\d-\d\d"
    written = f"{date} Rev 1 user:ada, approved by user:ada"
    restored = f"{written} Restored in rev 3 , {date}, by user:bob, approved by user:ada"
    assert re.search(f"{restored} [^R]*Wait 30 seconds", reviewer.read("/skills/deploy/blame"))
    assert len(re.findall(date, reviewer.read("/skills/deploy/timeline"))) == 3

    [line] = [it for it in cli("blame", "deploy", "--json").json if it["text"].startswith("Wait")]
    assert (line["revision"], line["proposed_by"], line["restored_by"]) == (1, "user:ada", "user:bob")
    assert re.search("\n1 .* user:bob in 3, approved by user:ada .*Wait 30", cli("blame", "deploy").out)


def test_a_lagging_manager_is_on_the_page(reviewer, repository, incident):
    # Neither the page's search nor what a server keeps for its clients is a holder.
    reviewer.client.app.state.shared.analyzer.similar.search("deploy", 1)
    hosted = repository.acting_as(repository.tokens.identify(reviewer.secret)).catalog()
    repository._library.reporter.send()
    assert hosted.get("deploy")
    with SkillManager(actor="agent:support") as manager:
        manager.repository._library.reporter.send()
        repository.rollback("deploy", approve=True)
        page = reviewer.get("/audit/holders?name=deploy@2")
    assert re.search("1 holder lags.* Lags deploy @2 3 .* agent:support .* Manager", words(page))
    assert links(page, "/skills/deploy") == ["/skills/deploy?revision=2"]
    page = reviewer.read("/audit/holders?name=deploy@2")
    assert "No other machine has reported" in page
    assert "No holder was found" in page


def test_a_revisions_uses_lead_to_the_history_of_its_skill(reviewer, incident):
    assert links(reviewer.get("/audit/uses?name=deploy@2"), "/audit?") == ["/audit?name=deploy"]


def test_the_download_of_a_pruned_period_says_so(reviewer, repository, incident):
    repository.prune("now")
    assert (
        "pruned-before-" in reviewer.get("/audit/uses?name=deploy&format=csv").headers["content-disposition"]
    )


@pytest.fixture
def always_quick(monkeypatch):
    """However busy the machine is, the page waits for its check."""
    monkeypatch.setattr(verification, "_QUICK_SECONDS", 60)
    monkeypatch.setattr(verification, "_LONGEST_WAIT_SECONDS", 60)


@pytest.mark.parametrize("query", ["", "?actor=bot", "?name=deploy", "?event=approved"])
def test_an_altered_reason_shows_the_failed_verification(reviewer, home, proposal, always_quick, query):
    sql(home, "UPDATE blobs SET content = ? WHERE content = ?", b"Trust me.", b"Pods start slowly.")
    page = reviewer.get(f"/audit{query}")
    assert (page.status_code, "Trust me" in page.text) == (200, False)
    assert re.search("The history does not verify. The blob .* was altered", words(page))
    assert ("This text was altered in the store." in page.text) == ("approved" not in query)
    assert '"reason":"[altered]"' in reviewer.get("/audit?format=jsonl").text


def test_the_banner_is_not_green_over_an_event_that_was_altered_since(reviewer, home, proposal, always_quick):
    assert banner(reviewer)[0] == "done"
    sql(home, "UPDATE events SET topic = 'skill:rejected' WHERE rowid = 2")
    assert banner(reviewer)[0] == "failed"


def test_a_slow_check_is_green_only_while_it_is_fresh_and_whole(reviewer, bot, proposal, always_quick):
    assert banner(reviewer)[0] == "done"
    job = reviewer.client.app.state.shared.verification
    job.seconds, version = 600, reviewer.get("/version").text
    job._ended -= 61
    assert banner(reviewer)[0] == ""
    assert reviewer.get("/version").text != version

    job._ended += 61
    bot.withdraw(proposal)
    tone, text = banner(reviewer)
    assert (tone, "when it was last checked" in text, "and not the 1 event since" in text) == ("", True, True)


def test_the_banner_tells_of_views_that_were_repaired_in_passing(
    reviewer, repository, home, proposal, always_quick, cli
):
    sql(home, "UPDATE audit SET actor = 'user:nobody'")
    repository.active()
    tone, text = banner(reviewer)
    assert (tone, "The views were altered" in text) == ("warning", True)
    assert "The views had been altered" in cli("verify").err
    repository.rebuild()
    assert banner(reviewer)[0] == "done"
