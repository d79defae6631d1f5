"""Tokens in the history, and what the roles between reader and reviewer get through a server."""

import sqlite3
from contextlib import closing
from unittest.mock import patch

import pytest

from skilltrail.domain.errors import InvalidInputError, NotAllowedError, StoreError
from skilltrail.domain.tokens import token_digest
from skilltrail.projections.audit import AuditTrail
from tests.support import BODY, files_holding
from tests.team.conftest import ask, land, send
from tests.team.places import SHARED, place_of


def get(server, actor, path):
    return ask(server, server.token(actor), "GET", path).json


@pytest.mark.parametrize("kind", SHARED)
def test_making_and_revoking_a_token_are_events_without_its_secret(kind, home, tmp_path):
    with place_of(kind, home) as place:
        ada, heard = place.open("user:ada"), []
        ada.bus.subscribe("skill:token_*", heard.append)
        token, secret = ada.tokens.issue("agent:bot", "agent", days=3, channel="beta")
        ada.tokens.revoke(token.id)
        ada.tokens.revoke(token.id)
        entries = [entry.as_message() for entry in ada.history(actor="user:ada")]
        ada.backup(tmp_path / "backup")
        assert ada.verify().problem is None
    assert [entry["event"] for entry in entries] == ["token_created", "token_revoked"]
    assert heard == entries
    facts = {"token_id": token.id, "bearer": "agent:bot", "role": "agent", "issuer": "user:ada"}
    assert all((facts | {"channel": "beta"}).items() <= entry.items() for entry in entries)
    backup = (tmp_path / "backup").read_text()
    assert (secret in backup, token_digest(secret) in backup) == (False, False)


@pytest.mark.parametrize("kind", ["local", "postgres"])
def test_a_token_and_its_event_stand_or_fall_together(kind, home, monkeypatch):
    def fail(*_):
        raise StoreError("The disk is full.")

    with place_of(kind, home) as place:
        ada = place.open("user:ada")
        token, _ = ada.tokens.issue("user:bob", "reviewer")
        with monkeypatch.context() as patch:
            patch.setattr(AuditTrail, "apply", fail)
            with pytest.raises(StoreError):
                ada.tokens.issue("user:cy", "reviewer")
            with pytest.raises(StoreError):
                ada.tokens.revoke(token.id)
        assert (ada.tokens.list(), ada.trail.position()) == ([token], 1)


def test_no_command_makes_a_token_event(server):
    made = {"type": "token_created", "token_id": "tok-0123456789ab", "bearer": "user:bob", "role": "admin"}
    copied = {"type": "import_entry", "name": "x", "event": "token_created"}
    for command in (made, copied | {"occurred_at": "2020-01-01T00:00:00Z"}):
        assert send(server, "user:ada", command)[0]["error"] == "InvalidInputError"


def test_an_admin_who_approves_twice_with_a_second_token_can_be_seen(server, cli, monkeypatch):
    ada = server.open("user:ada")
    ada.change_policy(lambda policy: policy.requiring("*", 2))
    proposal = server.open("agent:bot").create("deploy", BODY).id
    second, secret = ada.tokens.issue("user:bob", "reviewer")
    ada.approve(proposal)
    monkeypatch.setenv("SKILLTRAIL_TOKEN", secret)
    assert cli("--store", server.store, "approve", proposal).status == 0

    server.token("user:rea", "reader")
    auditor = server.open("user:rea", "auditors")
    approvals = list(auditor.history("deploy", event="approved"))
    assert [entry.token for entry in approvals] == [ada.actor.token, second.id]
    assert [auditor.tokens.issuer(entry.token) for entry in approvals] == ["user:operator", "user:ada"]
    assert auditor.at(approvals[1].position).tokens.issuer(second.id) == "user:ada"
    log = cli("--store", server.store, "log").out
    assert f"({second.id} for user:bob, as reviewer)" in log
    assert f"(with {second.id}, issued by user:ada, who also approved it; may be one" in log


def test_an_issuer_is_found_without_going_through_the_other_tokens(repository):
    database = repository._library.store.views.database
    token = [repository.tokens.issue("user:bob", "reader")[0] for _ in range(3)][-1]
    asked, rows = [], database.rows
    with patch.object(database, "rows", lambda *query: asked.append(query) or rows(*query)):
        assert repository.tokens.issuer(token.id) == repository.actor.name
    (query,) = (it for it in asked if "FROM audit" in it[0] and "max(position)" not in it[0])
    assert (
        "SEARCH audit USING INDEX audit_by_token" in rows(f"EXPLAIN QUERY PLAN {query[0]}", query[1])[0][-1]
    )
    assert len(rows(*query)) == 1


def test_a_token_of_the_first_release_has_an_issuer_and_its_client_carries_on(server):
    secret, token_id = "skt_" + "1" * 64, "tok-0123456789ab"
    with closing(sqlite3.connect(server.repository.history_file)) as database, database:
        row = (
            token_id,
            token_digest(secret),
            "user:old",
            "reviewer",
            "2020-01-01T00:00:00.000000Z",
            "user:ada",
        )
        columns = "id, digest, actor, role, created_at, created_by"
        database.execute(f"INSERT INTO tokens ({columns}) VALUES (?,?,?,?,?,?)", row)
    server._secrets["user:old"] = secret
    client = server.open("user:old")
    assert [client.tokens.issuer(it) for it in (token_id, "tok-" + "0" * 12)] == ["user:ada", None]

    for column in ("token", "channel"):
        client._library.store.database.run(f"ALTER TABLE bearers DROP COLUMN {column}")
    server.stop()
    assert server.open("user:old").actor.role == "reviewer"
    assert client.tokens.issuer(token_id) is None
    server.start()
    assert server.open("user:new").actor.token == server.repository.tokens.list()[-1].id


def test_a_tokens_channel_is_known_to_its_client_also_while_the_server_is_down(server, cli, monkeypatch):
    monkeypatch.setenv("SKILLTRAIL_TOKEN", server.token("user:ada"))
    made = cli("--store", server.store, "token", "create", "agent:bot", "--channel", "beta", "--json").json
    assert "beta" in cli("--store", server.store, "token", "list").out
    with pytest.raises(InvalidInputError, match="channel"):
        server.repository.tokens.issue("agent:bot", "agent", channel="Not a name")
    server._secrets["agent:bot"] = made["secret"]
    server.open("agent:bot")
    server.stop()
    assert server.open("agent:bot").actor[3:] == (made["id"], "beta")
    server.start()


def test_a_checker_reads_a_proposal_and_records_a_check_and_sees_no_runs(server):
    land(server)
    bot = server.manager("agent:bot")
    proposal = bot.patch_skill("deploy", "30", "60")["id"]
    bot.observe("bot", [{"tool": "ls"}], task="Private words.")
    server.token("ci:tests", "checker")
    checker = server.open("ci:tests", "ci")
    assert b"60" in checker.proposed_files(proposal)["SKILL.md"].content
    fetched = get(server, "ci:tests", f"/v1/proposals/{proposal}/files")
    assert "60" in fetched["files"]["SKILL.md"]["text"]
    checker.record_check(proposal, "lint", passed=True, digest=fetched["digest"], report='{"cases":1}')
    with pytest.raises(NotAllowedError):
        checker.comment(proposal, "Fine.")
    server.open("user:ada").approve(proposal)

    [result] = get(server, "agent:bot", f"/v1/proposals/{proposal}/checks")["checks"]
    assert (result["verdict"], result["actor"], result["report"]) == ("passed", "ci:tests", '{"cases":1}')
    assert "Private" in str(get(server, "user:ada", "/v1/usage"))
    assert "Private" not in str(get(server, "ci:tests", "/v1/usage"))


def test_the_conversation_reaches_its_agent_and_no_other(server, tmp_path):
    land(server)
    server.token("user:con", "contributor")
    bot, ada = server.open("agent:bot", "bots"), server.open("user:ada")
    proposal = bot.patch("deploy", "30", "60")
    path = f"/v1/proposals/{proposal.id}"
    server.open("user:con").comment(proposal.id, "Plugh, a comment.", path="SKILL.md", line=1)
    ada.request_changes(proposal.id, reason="Plugh, a request.")
    ada.record_check(
        proposal.id, "lint", passed=False, digest=proposal.digest, summary="Plugh.", report='"Plugh"'
    )

    said = [None, "Plugh, a comment.", "Plugh, a request.", "Plugh."]
    assert [entry.reason for entry in bot.thread(proposal.id)] == said
    assert [entry["reason"] for entry in get(server, "agent:bot", f"{path}/thread")["entries"]] == said
    assert bot.check_report(bot.review_state(proposal.id).checks[0]) == '"Plugh"'
    review = get(server, "user:con", f"{path}/review")
    assert (review["changes_requested_by"], "reviewer" in review["approval_refusal"]) == (["user:ada"], True)

    bot.patch("deploy", "60", "Plugh", revises=proposal.id)
    assert "Plugh" in get(server, "user:ada", f"{path}/interdiff")["diff"]
    other = server.open("agent:other", "others")
    assert "Plugh" not in str([*other.history(), get(server, "agent:other", "/v1/log")])
    assert files_holding(tmp_path / "others", "Plugh") == []
    for part in ("thread", "review", "checks", "files", "interdiff"):
        assert get(server, "agent:other", f"{path}/{part}")["error"] == "NotAllowedError"


def test_the_api_serves_a_token_its_channel_and_nobody_a_suspended_skill(server):
    land(server)
    bot, ada = server.open("agent:author"), server.open("user:ada")
    ada.approve(bot.promote("deploy", "beta").id)
    ada.approve(bot.patch("deploy", "30", "60").id)
    land(server, "unpromoted")
    server._secrets["agent:beta"] = server.repository.tokens.issue("agent:beta", "agent", channel="beta")[1]

    def listed(actor):
        return [(it["name"], it["revision"]) for it in get(server, actor, "/v1/skills")["skills"]]

    assert (listed("agent:beta"), listed("agent:bot")) == (
        [("deploy", 1)],
        [("deploy", 2), ("unpromoted", 1)],
    )
    assert "30" in get(server, "agent:beta", "/v1/skills/deploy")["files"]["SKILL.md"]["text"]
    assert get(server, "agent:bot", "/v1/skills/deploy?channel=beta")["revision"] == 1
    assert get(server, "agent:beta", "/v1/skills?channel=latest")["error"] == "NotAllowedError"
    ada.suspend("deploy")
    assert (listed("agent:beta"), listed("agent:bot")) == ([], [("unpromoted", 1)])
    assert "is suspended" in get(server, "agent:beta", "/v1/skills/deploy")["message"]


def test_a_token_for_a_channel_with_nothing_in_it_comes_with_a_warning(cli):
    cli("create", "deploy", "--content", "Deploy it.", "--approve")
    cli("promote", "deploy", "--to", "production", "--approve")
    assert "in use are production" in cli("token", "create", "agent:bot", "--channel", "prodution").err
    assert "No skill" not in cli("token", "create", "agent:bot", "--channel", "production").err
