"""The metrics, the log, and the limit on requests with no valid token."""

import json
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import urlsplit

import psycopg
import pytest
from prometheus_client.parser import text_string_to_metric_families

from skilltrail.adapters.team import throttle
from skilltrail.adapters.team.access import AccessControl, RequestLimits
from skilltrail.adapters.team.request_log import json_log
from skilltrail.adapters.team.throttle import Rate, Throttle
from skilltrail.domain.errors import NotAllowedError, StoreError
from skilltrail.logs import log
from skilltrail.projections import counts
from skilltrail.service.team import monitor
from tests.support import BODY
from tests.team.conftest import ask, connect, land, send
from tests.team.places import Served, eventually, place_of
from tests.web.serving import served

UNKNOWN = "skt_" + "0" * 64
PRIVATE = "the-merger-plan"


def scrape(server):
    text = ask(server, server.token("ci:prometheus", "reader"), "GET", "/metrics").text
    return {
        (sample.name.removeprefix("skilltrail_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


@pytest.mark.parametrize("kind", ["server", "server-on-postgres"])
def test_the_metrics_follow_the_store_and_outlast_a_restart(kind, home):
    with place_of(kind, home) as server:
        assert scrape(server)["queue_depth",] == scrape(server)["queue_age_seconds",] == 0
        webhook, _ = server.repository.notifications.add("http://127.0.0.1:9/never-sent")
        land(server)
        bot, ada = server.open("agent:bot"), server.open("user:ada")
        ada.reject(bot.patch("deploy", "30", "60").id)
        started = time.time()
        bot.create(PRIVATE, BODY)
        ask(server, server.token("agent:bot"), "GET", "/v1/skills/deploy")

        now = scrape(server)
        assert now["request_duration_seconds_count", "GET", "/v1/skills/{name}", "200"] == 1
        assert 0 < now["queue_age_seconds",] <= time.time() - started
        assert now["webhook_lag_events", webhook.id] == now["history_position",] - webhook.position
        assert now["webhook_lag_seconds", webhook.id] > 0
        server.stop()
        server.start()
        for figures in (now, scrape(server)):
            assert (figures["queue_depth",], figures["uses_total",]) == (1, 1)
            assert [figures["decisions_total", it] for it in ("approved", "rejected", "withdrawn")] == [
                1,
                1,
                0,
            ]


def test_a_stream_and_a_waiting_replica_show_how_far_behind_they_were(server):
    land(server)
    token = server.token("agent:bot")
    time.sleep(0.11)
    ask(server, token, "GET", "/v1/history?after=0&wait=1")
    with connect(server) as stream:
        stream.request("GET", "/v1/events?after=0:0", headers={"Authorization": f"Bearer {token}"})
        eventually(lambda: scrape(server)["follower_lag_seconds_count",] == 2)
    assert scrape(server)["follower_lag_seconds_bucket", "0.1"] == 0


def test_a_client_cannot_choose_the_labels(server):
    for method, path in [("GET", f"/v1/{PRIVATE}"), ("GET", f"/v1/skills/{PRIVATE}"), ("MERGER", "/v1/me")]:
        ask(server, server.token("agent:bot"), method, path)
    assert "merger" not in str(scrape(server)).lower()


def test_a_reading_looks_only_at_new_events(repository, monkeypatch):
    spans, count = [], counts.proposal_events
    monkeypatch.setattr(counts, "_STEP", 2)
    monkeypatch.setattr(monitor, "proposal_events", lambda it, *span: spans.append(span) or count(it, *span))
    figures = repository.monitor()
    for number in range(1, 3):
        repository.create(f"skill-{number}", BODY, approve=True)
        assert figures.read().decisions["approved"] == number
    assert spans == [(0, 3), (3, 6)]


def test_a_client_is_sent_to_its_servers_metrics(server):
    with pytest.raises(NotAllowedError, match="/metrics"):
        server.open("user:ada").monitor()


def test_the_log_has_each_request_and_nothing_that_was_sent(repository):
    token, secret = repository.tokens.issue("user:ada", "admin")
    with served("serve", "--log", "--trusted-proxy", "10.0.0.0/8") as process:
        server = SimpleNamespace(port=urlsplit(process.address).port, token=lambda _: secret)
        send(server, "", {"type": "create", "name": PRIVATE, "content": PRIVATE, "reason": PRIVATE})
        proxied = {"X-Forwarded-For": "192.0.2.66, 192.0.2.1, 10.1.1.1", "Skilltrail-Api-Version": "2"}
        answer = ask(server, secret, "GET", f"/v1/skills/{PRIVATE}?scope={PRIVATE}", headers=proxied)
        ask(server, UNKNOWN, "GET", f"/v1/{secret}", headers={"X-Forwarded-For": PRIVATE})
    lines = [json.loads(line) for line in process.output.splitlines() if line.startswith("{")]
    [line] = [it for it in lines if it["request_id"] == answer.headers["X-Request-Id"]]
    assert line | {"time": "", "ms": 0, "request_id": ""} == {
        "time": "", "level": "info", "request_id": "", "event": "request", "method": "GET",
        "route": "/v1/skills/{name}", "status": 404, "ms": 0, "actor": "user:ada", "token": token.id,
        "client": "192.0.2.1", "api_version": 2,
    }  # fmt: skip
    assert len(lines) == 3
    assert not [text for text in (PRIVATE, secret, UNKNOWN) if text in process.output]


def test_a_fault_is_logged_with_its_request_and_its_place_but_not_its_message(server, monkeypatch, capfd):
    def fail(*_):
        try:
            raise KeyError(PRIVATE)
        except KeyError as error:
            raise ValueError(PRIVATE) from error

    monkeypatch.setattr("skilltrail.service.team.hosting.Hosting.skills", fail)
    logged = []
    with json_log():
        answer = ask(server, server.token("user:ada"), "GET", "/v1/skills")
        eventually(lambda: logged.extend(capfd.readouterr().err.splitlines()) or len(logged) == 2)
    request, fault = map(json.loads, logged)
    assert (request["status"], fault["event"]) == (500, "fault")
    assert request["request_id"] == fault["request_id"] == answer.headers["X-Request-Id"]
    assert [it["type"] for it in fault["errors"]] == ["ValueError", "KeyError"]
    assert fault["errors"][0]["stack"][-1].endswith(" fail")
    assert PRIVATE not in str(logged)


def test_a_warning_keeps_only_the_arguments_that_cannot_be_anyones_text(capfd):
    with json_log():
        log.warning("%s of %d: %r. %s", "whk-0123456789ab", 3, PRIVATE, StoreError(f"Down, with {UNKNOWN}."))
        logging.getLogger("another.library").warning(f"Bad input: {PRIVATE}")
    ours, theirs = (json.loads(line)["message"] for line in capfd.readouterr().err.splitlines())
    assert ours.startswith("whk-0123456789ab of 3: [withheld]. Down, with")
    assert (UNKNOWN in ours, theirs) == (False, "[withheld]")


@pytest.fixture
def strict(home):
    with closing(Served(home, "local", RequestLimits(anonymous=Rate(0.001, 2)))) as server:
        yield server


def status(server, token, address, path="/v1/me"):
    """As a proxy on this machine passes a request on."""
    return ask(server, token, "GET", path, headers={"X-Forwarded-For": address}).status


def test_requests_with_no_valid_token_are_limited_by_address_and_lock_nobody_out(strict):
    assert [status(strict, token, "192.0.2.1") for token in (None, UNKNOWN, UNKNOWN)] == [401, 401, 429]
    assert status(strict, UNKNOWN, "::ffff:192.0.2.1") == 429
    assert status(strict, UNKNOWN, "192.0.2.2") == 401
    assert status(strict, strict.token("user:new"), "192.0.2.1") == 200
    assert status(strict, None, "192.0.2.1", "/health") == 200
    assert [status(strict, None, f"2001:db8::{number}") for number in range(3)] == [401, 401, 429]


def test_a_flood_holds_one_thread_and_does_not_delay_a_token_that_has_passed(strict, monkeypatch):
    known, identify = strict.token("user:ada"), AccessControl.identify
    assert [status(strict, token, "192.0.2.1") for token in (known, None, None)] == [200, 401, 401]
    checking, may_end = [], threading.Event()

    def slowly(access, request):
        if UNKNOWN in request.headers["authorization"]:
            checking.append(request)
            may_end.wait(30)
        return identify(access, request)

    monkeypatch.setattr(AccessControl, "identify", slowly)
    with ThreadPoolExecutor(5) as pool:
        flood = [pool.submit(status, strict, UNKNOWN, "192.0.2.1") for _ in range(5)]
        monkeypatch.setattr(strict, "token", lambda *_: known)
        eventually(lambda: checking and scrape(strict)["open_requests",] == 6)
        assert (status(strict, known, "192.0.2.1"), len(checking)) == (200, 1)
        may_end.set()
    assert {it.result() for it in flood} == {429}


def test_the_oldest_addresses_are_forgotten(monkeypatch):
    monkeypatch.setattr(throttle, "MOST_KEYS", 2)
    limit = Throttle(Rate(0.001, 1), "Slow down.")
    for key in "abc":
        limit.spend(key)
    assert [limit.is_spent(key) for key in "abc"] == [False, True, True]


def test_the_log_says_how_to_finish_a_purge_that_a_reader_held_up(home, capfd):
    with place_of("postgres", home) as place, psycopg.connect(place.store) as reader:
        ada = place.open("user:ada")
        ada.create("deploy", BODY, approve=True)
        reader.execute("SELECT 1 FROM skilltrail.blobs")
        with json_log():
            ada.purge("deploy")
    assert "run VACUUM FULL skilltrail.blobs" in capfd.readouterr().err
