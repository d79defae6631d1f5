"""Idle streams cost nothing, and a slow client's data waits on disk."""

import asyncio
import os
import time
import tracemalloc
from contextlib import ExitStack
from http.client import IncompleteRead
from unittest import mock

import anyio
import pytest
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from skilltrail.adapters.team import change_notifier, mcp_servers, spool, streams
from skilltrail.adapters.team.access import AccessControl
from skilltrail.adapters.team.spool import Spooling
from skilltrail.service.team.hosting import Hosting
from tests.support import BODY
from tests.team.conftest import connect
from tests.team.places import eventually, place_of, serving
from tests.team.test_streams import mcp_client, stream

LARGE = os.urandom(2**20) * 8


@pytest.fixture(params=["server", "server-on-postgres"])
def either(request, home):
    with place_of(request.param, home) as place:
        yield place


def test_idle_streams_read_nothing_until_another_process_writes_or_revokes(either):
    either.token("agent:bot")
    other = either.behind.open("agent:other", "elsewhere" if "postgres" in either.behind.store else None)
    with ExitStack() as stack:
        idle = [stack.enter_context(stream(either, "agent:bot")) for _ in range(20)]
        eventually(lambda: len(either.app._changes._waiting) == 20)
        with mock.patch.object(Hosting, "events", autospec=True, side_effect=Hosting.events) as reads:
            time.sleep(4 * change_notifier.POLL_SECONDS)
            assert reads.call_count == 0
            other.create("deploy", BODY)
            assert {next(events)["event"] for events in idle} == {"skill:proposed"}
            assert reads.call_count < 20
        admin = either.behind.open("user:ada")
        admin.approve("deploy")
        either.behind.manager("agent:other").get_instructions("deploy")
        for events in idle:
            assert [next(events)["event"][6:] for _ in range(3)] == ["approved", "created", "invoked"]
        admin.tokens.revoke(admin.tokens.list()[0].id)
        assert {next(events)["event"] for events in idle} == {"error"}


def test_an_idle_stream_ends_after_its_token_has_expired(server, monkeypatch):
    monkeypatch.setattr(streams, "HEARTBEAT_SECONDS", 0.05)
    monkeypatch.setattr(streams, "RECHECK_SECONDS", 0.1)
    with stream(server, "agent:bot") as events:
        server.repository._library.store.database.run("UPDATE tokens SET expires_at = '2020-01-01'")
        assert [event["event"] for event in events] == ["error"]


@pytest.mark.parametrize("ending", ["revoked", "expired"])
def test_a_quiet_mcp_subscription_is_not_checked_and_still_ends_with_its_token(server, monkeypatch, ending):
    monkeypatch.setattr(mcp_servers, "RECHECK_SECONDS", 0.01)
    monkeypatch.setattr(mcp_servers, "_QUIET_SECONDS", 60 if ending == "revoked" else 2)
    tokens, changes = server.repository.tokens, server.app._changes
    identify = mock.patch.object(AccessControl, "identify", autospec=True, side_effect=AccessControl.identify)

    async def subscribe():
        async with mcp_client(server, "agent:bot") as client, client.listen(resources_list_changed=True):
            eventually(lambda: any(seen > 0 for seen, _ in list(changes._waiting.values())))
            with identify as checks:
                time.sleep(30 * mcp_servers.RECHECK_SECONDS)
            assert checks.call_count <= 1
            if ending == "revoked":
                tokens.revoke(tokens.list()[0].id)
            else:
                server.repository._library.store.database.run("UPDATE tokens SET expires_at = '2020-01-01'")
            eventually(lambda: not any(server.app._mcp._access._open.values()))

    anyio.run(subscribe)


def test_a_stream_that_is_far_behind_gets_every_event_once(server):
    usage = server.repository._library.store.usage
    for number in range(1_200):
        usage.append({"type": "skill:trajectory_observed", "timestamp": "2020", "agent": f"agent:{number}"})
    with stream(server, "agent:bot", "?after=1:0") as events:
        assert [next(events)["data"]["position"] for _ in range(1_200)] == list(range(1, 1_201))


async def app(scope, receive, send):
    async def pieces():
        for piece in (b"small", LARGE, b"small", LARGE):
            yield bytes(bytearray(piece))  # A copy, as each real answer is.
            await asyncio.sleep(0)

    if scope["type"] == "http":
        body = await Request(scope, receive).body()
        is_stream = scope["path"] == "/stream"
        response = StreamingResponse(pieces()) if is_stream else Response(body or bytes(bytearray(LARGE)))
        await response(scope, receive, send)


@pytest.fixture
def port(tmp_path):
    with serving(Spooling(app, str(tmp_path))) as number:
        yield mock.Mock(port=number)


@pytest.fixture
def megabytes():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[0] / 2**20
    tracemalloc.stop()


@pytest.mark.parametrize(
    ("path", "whole"), [("/", [LARGE]), ("/stream", [b"small", LARGE] * 2)], ids=["one", "many"]
)
def test_stalled_downloads_hold_no_memory_and_arrive_whole(port, megabytes, path, whole):
    with ExitStack() as stack:
        clients = [stack.enter_context(connect(port)) for _ in range(10)]
        for client in clients:
            client.request("GET", path)
        answers = [client.getresponse() for client in clients]
        eventually(lambda: megabytes() < 5)
        assert all(answer.read() == b"".join(whole) for answer in answers)


def test_stalled_uploads_hold_no_memory_and_arrive_whole(port, megabytes):
    with ExitStack() as stack:
        clients = [stack.enter_context(connect(port)) for _ in range(10)]
        for client in clients:
            client.request("POST", "/", memoryview(LARGE)[:-1], {"Content-Length": len(LARGE)})
        assert megabytes() < 5
        for client in clients:
            client.send(LARGE[-1:])
            assert client.getresponse().read() == LARGE


def test_a_client_that_takes_nothing_is_cut_off(port, monkeypatch):
    monkeypatch.setattr(spool, "STALL_SECONDS", 0.1)
    with connect(port) as client:
        client.request("GET", "/stream")
        answer = client.getresponse()
        time.sleep(2)
        with pytest.raises(IncompleteRead):
            answer.read()
