"""A store that is down, frozen or killed, and answers that get lost."""

import os
import signal
import socket
import time
from collections import Counter
from itertools import count
from pathlib import Path

import psycopg
import pytest

from skilltrail import SkillRepository
from skilltrail.adapters.storage.postgres import database as postgres_database
from skilltrail.adapters.storage.server.transport import Transport
from skilltrail.adapters.storage.shared.upstream import SHORT_TIMEOUT
from skilltrail.domain.commands import Create
from skilltrail.domain.errors import StoreError, UnreachableError
from skilltrail.projections.entries import Selection
from skilltrail.service.upkeep.verifying import verify
from tests.support import BODY, processes, skilltrail
from tests.team.conftest import ask, land
from tests.team.load import write_until_told
from tests.team.places import Place, Served, cluster, environment, eventually, new_cluster


def test_an_agent_keeps_its_skills_while_the_server_is_down_and_a_write_fails_clearly(server):
    land(server)
    agent, settings = server.manager("agent:bot"), server.settings("agent:bot")
    server.stop()

    assert "Build the image" in agent.get_instructions("deploy")
    assert [found["name"] for found in agent.search("Deploy the service.")] == ["deploy"]
    assert "deploy" in skilltrail("list", env=os.environ | environment(settings)).out
    refused = agent.patch_skill("deploy", "30", "60")["error"]
    assert (f"{server.store} cannot be reached" in refused, "Nothing was changed" in refused) == (True, True)

    server.start()
    assert agent.patch_skill("deploy", "30", "60")["success"]
    assert agent.usage("deploy")["use_count"] == 1


def test_a_change_to_what_the_copy_has_not_seen_yet_blames_the_outage(server):
    ada = server.open("user:ada")
    land(server)
    proposal = server.open("agent:bot", "there").patch("deploy", "30", "60")
    server.stop()
    for change in (lambda: ada.approve(proposal.id), lambda: ada.archive("deploy")):
        with pytest.raises(StoreError, match="cannot be reached"):
            change()


def test_a_machine_that_never_reached_the_store_says_so_rather_than_show_no_skills(server):
    settings = server.settings("agent:bot")
    server.stop()
    with pytest.raises(StoreError, match="cannot be reached"):
        SkillRepository(**settings)


def test_a_silent_server_is_waited_for_once_and_by_no_later_process(server, monkeypatch):
    monkeypatch.setattr("skilltrail.adapters.storage.shared.replica.SHORT_TIMEOUT", 0.05)
    land(server)
    bot, settings = server.open("agent:bot"), server.settings("agent:bot")
    server.stop()
    with socket.create_server(("127.0.0.1", server.port)):  # It takes connections, and never answers.
        assert len(bot.active()) == 1
        monkeypatch.setattr("skilltrail.adapters.storage.shared.replica.SHORT_TIMEOUT", 600)
        with SkillRepository(**settings) as later:
            assert [len(later.active()) for _ in range(50)] == [1] * 50
        monkeypatch.setattr("skilltrail.adapters.storage.shared.replica.SHORT_TIMEOUT", 0.05)
        with pytest.raises(StoreError, match="Nothing was changed"):
            bot.create("other", BODY)
        monkeypatch.setattr("skilltrail.adapters.storage.shared.replica.SHORT_TIMEOUT", SHORT_TIMEOUT)
    server.start()
    land(server, "news")
    eventually(lambda: len(bot.active()) == 2)


def test_a_frozen_postgresql_does_not_freeze_a_read(postgres, monkeypatch):
    monkeypatch.setattr("skilltrail.adapters.storage.shared.replica.SHORT_TIMEOUT", 0.05)
    land(postgres)
    bot = postgres.open("agent:bot")
    cluster().signal_all(signal.SIGSTOP)
    try:
        assert [len(bot.active()) for _ in range(50)] == [1] * 50
    finally:
        cluster().signal_all(signal.SIGCONT)
    monkeypatch.setattr("skilltrail.adapters.storage.shared.replica.SHORT_TIMEOUT", SHORT_TIMEOUT)
    land(postgres, "news")
    eventually(lambda: len(bot.active()) == 2)


def test_a_write_whose_answer_is_lost_to_a_server_restart_is_applied_once(server, monkeypatch):
    land(server)
    proposal, ada, send = (
        server.open("agent:bot").patch("deploy", "30", "60"),
        server.open("user:ada"),
        Transport.send,
    )

    def lose_the_answer(transport, method, *rest):
        answer = send(transport, method, *rest)
        if method != "POST":
            return answer
        monkeypatch.setattr(Transport, "send", send)
        server.stop()
        server.start()
        raise UnreachableError("Gone.", uncertain=True)

    monkeypatch.setattr(Transport, "send", lose_the_answer)
    assert ada.approve(proposal.id).revision == 2
    assert len(ada.trail.entries(Selection(id=proposal.id))) == 3


@pytest.mark.parametrize("reaches_the_store", [True, False])
def test_a_commit_that_gets_no_answer_is_applied_once(postgres, monkeypatch, reaches_the_store):
    ada, commit, calls = postgres.open("user:ada"), psycopg.Connection.commit, count()

    def commit_and_drop(connection):
        if next(calls):
            return commit(connection)
        if reaches_the_store:
            commit(connection)
        raise psycopg.OperationalError("server closed the connection unexpectedly")

    monkeypatch.setattr(postgres_database.Connection, "commit", commit_and_drop)
    assert ada.create("deploy", BODY, approve=True).status == "applied"
    assert [row[0] for row in ada._library.store.event_store.rows()] == [1, 2, 3]


def test_a_write_that_nobody_can_vouch_for_says_that_it_may_have_been_made(server, monkeypatch):
    def never_answer(transport, method, *rest):
        if method == "POST":
            raise UnreachableError("Gone.", uncertain=True)
        return send(transport, method, *rest)

    bot, send = server.open("agent:bot"), Transport.send
    monkeypatch.setattr("skilltrail.adapters.storage.shared.upstream.RETRY_SECONDS", 0.01)
    monkeypatch.setattr(Transport, "send", never_answer)
    with pytest.raises(StoreError, match="may have been made"):
        bot.create("deploy", BODY)


def test_a_long_batch_that_is_cut_short_says_how_far_it_got(server, monkeypatch):
    bot, send = server.open("agent:bot"), Transport.send

    def send_then_stop(transport, *request):
        answer = send(transport, *request)
        server.stop()
        return answer

    monkeypatch.setattr("skilltrail.adapters.storage.server.store._REQUEST_BYTES", 1)
    monkeypatch.setattr(Transport, "send", send_then_stop)
    with pytest.raises(StoreError, match="after 1 of 2 commands"):
        bot._library.execute([Create(name=name, content=BODY) for name in ("one", "two")])


@pytest.mark.parametrize("served", [False, True] if os.environ.get("EVERY_STORE") else [False])
def test_postgresql_killed_under_load_from_8_processes_loses_and_doubles_nothing(home, served):
    with new_cluster(fsync=True) as database:
        place = (Served if served else Place)(home, database.url())
        context = processes()
        done, stop, results = context.Array("i", 8), context.Event(), context.Queue()
        workers = [
            context.Process(
                target=write_until_told,
                args=(
                    *(place.settings(actor, f"machine-{n}") for actor in (f"agent:{n}", "user:ada")),
                    n,
                    done,
                    stop,
                    results,
                ),
                daemon=True,
            )
            for n in range(8)
        ]
        for worker in workers:
            worker.start()
        for kills_left in (3, 2, 1, 0):
            goals = [count + 3 for count in done]
            eventually(lambda goals=goals: all(map(int.__ge__, done, goals)), 90)  # Each has recovered.
            if kills_left:
                database.kill()
                database.start()
        stop.set()
        reports = [results.get(timeout=60) for _ in workers]

        auditor = place.open("user:auditor", "auditors")
        recorded = Counter((entry.event, entry.name) for entry in auditor.trail.entries(Selection()))
        assert recorded == Counter(write for report in reports for write in report.acknowledged)
        assert auditor._library.store.usage.position() == sum(report.uses for report in reports)
        assert sum(report.refusals for report in reports) > 0
        assert verify(auditor).problem is None
        place.close()


def test_a_server_without_its_database_says_so_and_its_clients_keep_reading(home):
    with new_cluster() as database:
        server = Served(home, database.url())
        land(server)
        bot, token = server.open("agent:bot"), server.token("agent:bot")
        database.kill()

        assert ask(server, None, "GET", "/health").status == 503
        assert str(database.port) not in ask(server, token, "GET", "/v1/me").text
        assert len(bot.active()) == 1
        with pytest.raises(StoreError, match="Nothing was changed"):
            bot.create("other", BODY)

        database.start()
        assert (ask(server, None, "GET", "/health").status, bot.create("other", BODY).status) == (
            200,
            "pending",
        )
        server.close()


def test_a_server_that_is_back_is_reached_by_the_next_read_however_busy_the_machine(server, monkeypatch):
    monkeypatch.setattr("skilltrail.adapters.storage.shared.upstream.PROBE_WAIT_SECONDS", 0)
    land(server)
    bot, settings = server.open("agent:bot"), server.settings("agent:bot")
    server.stop()
    assert len(bot.active()) == 1
    server.start()
    server.repository.suspend("deploy")
    with SkillRepository(**settings) as later:
        assert (later.active(), bot.active()) == ([], [])


def test_a_new_process_does_not_go_by_an_old_silence(server, monkeypatch):
    monkeypatch.setattr("skilltrail.adapters.storage.shared.upstream.PROBE_WAIT_SECONDS", 0)
    land(server)
    marker = Path(server.open("agent:bot")._library.workspace.store_folder, "unreachable")
    marker.touch()
    os.utime(marker, (0, time.time() - 11))
    server.repository.suspend("deploy")
    assert server.open("agent:bot").active() == []
