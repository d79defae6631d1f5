"""Webhooks and Slack messages. `python -m benchmarks.notifications` kills a server a hundred times."""

import json
import os
import sqlite3
import threading
import time
from contextlib import ExitStack, closing
from itertools import pairwise

import pytest
from standardwebhooks import Webhook

from benchmarks import notifications
from benchmarks.notifications import Receiver
from skilltrail import SkillRepository
from skilltrail.adapters.webhooks import post, sender
from skilltrail.domain.actors import agent_named
from skilltrail.domain.errors import InvalidInputError, NotAllowedError, NotFoundError
from tests.faults.probes import apart
from tests.support import BODY, files_holding, write_skill
from tests.team.conftest import ask
from tests.team.places import cluster, eventually, place_of
from tests.web.serving import served

PAGE = "https://skills.example.com"


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    for name in ("POLL_SECONDS", "FIRST_RETRY_SECONDS", "QUIET_SECONDS"):
        monkeypatch.setattr(sender, name, 0.05)


@pytest.fixture
def listen():
    with ExitStack() as stack:
        yield lambda *answer: stack.enter_context(Receiver(*answer))


@pytest.fixture(params=["local", "postgres"])
def place(request, home):
    with place_of(request.param, home) as opened:
        yield opened


def propose(repository, *names):
    return [repository.create(name, BODY, propose=True).id for name in names]


def deliver(repository):
    with repository.notifications.delivering(PAGE):
        eventually(lambda: all(it.ended_at or not it.lag for it in repository.notifications.list()))


def skills(receiver):
    return [request.json["skill"] for request in receiver.requests]


def test_serve_sends_a_signed_event_with_a_link_and_no_free_text(cli, agent, listen):
    receiver = listen()
    added = json.loads(cli("notify", "add", receiver.url, "--json").out)
    with served("serve") as server:
        proposal = agent.create_skill("deploy", BODY, reason="Private words.")["id"]
        [request] = eventually(lambda: receiver.requests)
    event = Webhook(added["secret"]).verify(request.body, request.headers)
    assert (event["type"], event["id"], event["actor"]) == ("skill:proposed", proposal, "agent:bot")
    assert event["link"] == f"{server.address}/proposals/{proposal}"
    assert "reason" not in event
    assert b"Private" not in request.body
    assert json.loads(cli("notify", "list", "--json").out)[0]["id"] == added["id"]


def test_no_text_of_any_event_is_sent(repository, listen, tmp_path):
    receiver = listen()
    repository.notifications.add(receiver.url)
    write_skill(tmp_path / "plugh", "deploy")
    repository.import_skills(tmp_path / "plugh", approve=True, reason="plugh")
    repository.change_policy(lambda policy: policy.locking("plugh"))
    deliver(repository)
    assert len(receiver.requests) == repository.trail.position()
    assert not [it for it in receiver.requests if b"plugh" in it.body or b"withheld" in it.body]


def test_events_from_now_on_come_in_order_across_restarts(place, listen):
    ada, receiver = place.open("user:ada"), listen()
    propose(ada, "before")
    ada.notifications.add(receiver.url, events=["proposed"])
    ada.approve(*propose(ada, "one"))
    [waiting] = ada.notifications.list()
    assert (waiting.lag, waiting.lag_seconds > 0) == (3, True)
    deliver(place.open("user:one", "one" if "postgres" in place.store else None))
    propose(ada, "two", "three")
    deliver(place.open("user:two", "two" if "postgres" in place.store else None))
    assert skills(receiver) == ["one", "two", "three"]
    assert ada.notifications.list()[0].lag_seconds == 0


def test_one_server_of_several_sends_and_another_takes_over(place, listen):
    ada, receiver = place.open("user:ada"), listen(lambda _: time.sleep(0.1) or 204)
    ada.notifications.add(receiver.url)
    first, second = (place.open("user:ops", it if "postgres" in place.store else None) for it in "ab")
    with ExitStack() as later:
        with first.notifications.delivering("http://127.0.0.1:1", is_public=False):
            propose(ada, "s0")
            eventually(lambda: receiver.requests)
            later.enter_context(second.notifications.delivering(PAGE))
            propose(ada, "s1", "s2", "s3", "s4", "s5")
            eventually(lambda: not ada.notifications.list()[0].lag)
        propose(ada, "s6")
        eventually(lambda: not ada.notifications.list()[0].lag)
    assert skills(receiver) == [f"s{number}" for number in range(7)]
    # The first had no public address, and used the second's.
    assert receiver.requests[5].json["link"].startswith(PAGE)


def test_sending_carries_on_after_the_database_drops_its_connections(postgres, listen):
    ada, receiver = postgres.open("user:ada"), listen()
    ada.notifications.add(receiver.url)
    with ada.notifications.delivering(PAGE):
        propose(ada, "one")
        eventually(lambda: not ada.notifications.list()[0].lag)
        ours = "pg_stat_activity WHERE application_name = 'skilltrail'"
        cluster().run(f"SELECT pg_terminate_backend(pid, 5000) FROM {ours}")
        propose(ada, "two")
        eventually(lambda: skills(receiver) == ["one", "two"])


def test_a_failure_is_tried_again_ever_later_and_nothing_overtakes_it(repository, listen):
    statuses = iter([500, 302, 404, 400])
    receiver = listen(lambda _: next(statuses, 200))
    repository.notifications.add(receiver.url)
    propose(repository, "one", "two")
    deliver(repository)
    attempts = receiver.requests[:5]
    assert skills(receiver) == ["one"] * 5 + ["two"]
    assert len({it.headers["webhook-id"] for it in receiver.requests}) == 2
    assert all(b.time - a.time >= 0.05 * 2**n for n, (a, b) in enumerate(pairwise(attempts)))
    assert repository.notifications.list()[0].status == "active"


def test_retry_after_holds_across_a_restart_until_a_test_succeeds(repository, listen):
    statuses = iter([429])
    receiver = listen(lambda _: next(statuses, 200), {"Retry-After": "600"})
    webhook, _ = repository.notifications.add(receiver.url)
    propose(repository, "one")
    with repository.notifications.delivering(PAGE):
        eventually(lambda: repository.notifications.list()[0].status == "failing")
    with repository.notifications.delivering(PAGE):
        time.sleep(0.3)
        assert len(receiver.requests) == 1
        assert "429" in repository.notifications.list()[0].error
        repository.notifications.test(webhook.id)
        eventually(lambda: not repository.notifications.list()[0].lag)


def test_gone_ends_a_webhook(repository, listen):
    receiver = listen(lambda _: 410)
    repository.notifications.add(receiver.url)
    propose(repository, "one", "two")
    deliver(repository)
    assert (skills(receiver), repository.notifications.list()[0].status) == (["one"], "ended")


def test_a_redirect_is_not_followed(repository, listen):
    elsewhere = listen()
    webhook, _ = repository.notifications.add(listen(lambda _: 307, {"Location": elsewhere.url}).url)
    assert "redirects" in repository.notifications.test(webhook.id).error
    assert elsewhere.requests == []


def test_a_slow_receiver_delays_nobody_and_gets_no_more_once_removed(repository, listen):
    released = threading.Event()
    slow, quick = listen(lambda _: released.wait(60) and 200), listen()
    webhook, _ = repository.notifications.add(slow.url)
    repository.notifications.add(quick.url)
    with repository.notifications.delivering(PAGE):
        propose(repository, "one", "two", "three")
        eventually(lambda: len(quick.requests) == 3 and slow.requests, seconds=10)
        repository.notifications.remove(webhook.id)
        released.set()
        time.sleep(0.2)
    assert skills(slow) == ["one"]


def test_a_silent_receiver_is_a_failure(repository, listen, monkeypatch):
    monkeypatch.setattr(post, "TIMEOUT_SECONDS", 0.05)
    webhook, _ = repository.notifications.add(listen(lambda _: time.sleep(0.5) or 200).url)
    assert repository.notifications.test(webhook.id).error == "The receiver cannot be reached (no answer)."


def test_slack_hears_of_a_large_import_once_and_not_of_what_never_waited(repository, listen, tmp_path):
    receiver = listen()
    repository.notifications.add(receiver.url, slack=True)
    repository.create("landed", BODY, approve=True)
    deliver(repository)
    for number in range(46):
        write_skill(tmp_path / "theirs", f"s{number}")
    repository.import_skills(tmp_path / "theirs", propose=True)
    deliver(repository)
    [message] = [request.json for request in receiver.requests]
    assert message["text"] == "Skilltrail: 46 proposed"
    assert message["blocks"][-2]["text"]["text"] == "And more: 36 proposed"
    assert message["blocks"][-1]["elements"][0]["text"].startswith(f"<{PAGE}/|")


def test_an_agents_text_stays_text_in_slack(repository, listen):
    receiver, name = listen(), "<!channel> *urgent* <https://example.com|here>"
    repository.notifications.add(receiver.url, slack=True)
    proposal = repository.acting_as(agent_named(name)).create("de_plo_y", BODY, reason="Private words.").id
    deliver(repository)
    line = f"de_plo_y: proposed by agent:{name} (create)"
    link = f"<{PAGE}/proposals/{proposal}|Open in Skilltrail>"
    assert receiver.requests[0].json == {
        "text": "Skilltrail: 1 proposed",
        "blocks": [
            {"type": "section", "text": {"type": "plain_text", "text": line, "emoji": False}},
            {"type": "context", "elements": [{"type": "mrkdwn", "text": link}]},
        ],
    }


def test_an_admin_manages_them_through_a_server_and_nobody_else(server, cli, listen, monkeypatch, tmp_path):
    statuses = iter([200, 500])
    receiver = listen(lambda _: next(statuses))
    monkeypatch.setenv("SKILLTRAIL_STORE", server.store)
    monkeypatch.setenv("SKILLTRAIL_TOKEN", server.token("user:ada"))
    secret = cli("notify", "add", f"{receiver.url}/plugh", "--event", "skill:appr*").out.strip()
    [webhook] = server.open("user:ada").notifications.list()
    assert webhook.events == ("skill:appr*",)
    assert [cli("notify", "test", webhook.id).status for _ in range(2)] == [0, 1]
    request = receiver.requests[0]
    assert Webhook(secret).verify(request.body, request.headers)["type"] == "notify:test"

    reviewer, path = server.token("user:rev", "reviewer"), f"/v1/webhooks/{webhook.id}"
    for route in ("GET /v1/webhooks", "POST /v1/webhooks", f"DELETE {path}", f"POST {path}/test"):
        assert ask(server, reviewer, *route.split()).status == 403
    shown = cli("notify", "list").out + cli("notify", "list", "--json").out
    assert (webhook.id in shown, "plugh" in shown, secret in shown) == (True, False, False)
    assert files_holding(tmp_path / "home", "plugh") == []
    assert cli("notify", "remove", webhook.id).status == 0
    with pytest.raises(NotFoundError):
        server.open("user:ada").notifications.test(webhook.id)


def test_an_agent_cannot_add_one_to_a_local_store(repository, listen):
    with pytest.raises(NotAllowedError):
        repository.acting_as(agent_named("bot")).notifications.add(listen().url)


def test_neither_the_history_nor_a_backup_holds_an_address_or_a_secret(repository, listen, tmp_path):
    _, secret = repository.notifications.add(f"{listen().url}/plugh")
    repository.backup(tmp_path / "backup.jsonl")
    backup = (tmp_path / "backup.jsonl").read_text()
    assert (list(repository.history()), "plugh" in backup, secret in backup) == ([], False, False)


@pytest.mark.parametrize(
    "url",
    ["", "plugh", "file:///plugh", "http:///plugh", "http://a:plugh@127.0.0.1/", "http://127.0.0.1:plugh/"],
)
def test_a_bad_url_is_refused_and_not_repeated(repository, url):
    with pytest.raises(InvalidInputError, match="URL looks like") as refusal:
        repository.notifications.add(url)
    assert "plugh" not in str(refusal.value)


@pytest.mark.parametrize("glob", ["aproved", "skill:invoked"])
def test_a_glob_that_would_never_send_is_refused(repository, listen, glob):
    with pytest.raises(InvalidInputError, match="No event of the history"):
        repository.notifications.add(listen().url, events=[glob])


def test_the_first_releases_tables_carry_on(place, listen):
    ada = place.open("user:ada")
    secret = ada.tokens.issue("user:bob", "reviewer")[1]
    older = """DROP TABLE {0}webhooks; DROP TABLE {0}sign_ins;
        ALTER TABLE {0}tokens DROP COLUMN channel; ALTER TABLE {0}tokens DROP COLUMN parent"""
    if "postgres" in place.store:
        cluster().run(older.format("skilltrail."))
    else:
        with closing(sqlite3.connect(ada.history_file)) as connection:
            connection.executescript(older.format(""))
    with SkillRepository(**place.settings("user:ada")) as upgraded:
        assert upgraded.tokens.identify(secret).name == "user:bob"
        assert upgraded.notifications.test(upgraded.notifications.add(listen().url)[0].id).error is None


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork()")
def test_killing_the_server_loses_no_event(tmp_path):
    result = apart(notifications.run, tmp_path, 40, 4)
    assert (result.kills, result.lost, result.out_of_order, result.unverified) == (4, 0, 0, 0)
