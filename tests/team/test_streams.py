"""The event stream, and MCP over HTTP."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager

import anyio
import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from skilltrail.adapters.team.access import RequestLimits
from skilltrail.projections.entries import Selection
from tests.support import BODY
from tests.team.conftest import ask, connect, land
from tests.team.places import Served, eventually


@contextmanager
def stream(server, actor, query="", **headers):
    def events(response):
        fields = {}
        while line := response.readline().decode():
            if name := line.partition(": ")[0].strip():
                fields[name] = line.partition(": ")[2].strip()
            elif "data" in fields:
                yield fields | {"data": json.loads(fields["data"])}
                fields = {}

    with connect(server) as connection:
        connection.request(
            "GET", f"/v1/events{query}", headers={"Authorization": f"Bearer {server.token(actor)}", **headers}
        )
        yield events(connection.getresponse())


def test_a_stream_resumes_after_its_last_event_across_a_restart(server):
    for actor in ("agent:author", "user:approver"):
        server.token(actor)
    with stream(server, "agent:bot") as events:
        land(server)
        first = next(events)
    server.stop()
    server.start()
    with stream(server, "agent:bot", **{"Last-Event-ID": first["id"]}) as events:
        later = [next(events), next(events)]
        server.manager("agent:bot").get_instructions("deploy")
        later.append(next(events))
    assert [event["event"][6:] for event in (first, *later)] == ["proposed", "approved", "created", "invoked"]


def test_a_stream_withholds_from_an_agent_what_others_wrote(server):
    for actor in ("agent:bot", "user:ada", "agent:other"):
        server.token(actor)
    server.open("agent:other").create("deploy", BODY, reason="Unreviewed.")
    server.manager("agent:other").observe(
        "other", [{"tool": "ls", "input": 1, "succeeded": True}], task="Unreviewed."
    )
    heard = {}
    for actor in ("agent:bot", "user:ada"):
        with stream(server, actor, "?after=3:0") as events:
            heard[actor] = str([next(events), next(events)]).count("Unreviewed.")
    assert heard == {"agent:bot": 0, "user:ada": 2}


def test_a_stream_ends_when_its_token_is_revoked(server):
    with stream(server, "agent:bot") as events:
        tokens = server.repository.tokens
        tokens.revoke(tokens.list()[0].id)
        land(server)
        assert [event["event"] for event in events] == ["error"]


def test_a_request_that_waits_for_news_gets_none_if_its_token_was_revoked_meanwhile(server):
    token, tokens = server.token("agent:bot"), server.repository.tokens
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(ask, server, token, "GET", "/v1/history?after=1&wait=25")
        eventually(lambda: server.app._changes._waiting)
        tokens.revoke(tokens.list()[0].id)
        land(server)
    assert waiting.result().status == 401


def test_a_token_keeps_only_so_many_streams_open(home):
    server = Served(home, "local", RequestLimits(open_requests=1))
    land(server)
    with stream(server, "agent:bot", "?after=0") as events:
        next(events)
        status = ask(server, server.token("agent:bot"), "GET", "/v1/events").status
    server.close()
    assert status == 429


@asynccontextmanager
async def mcp_client(server, actor, **options):
    headers = {"Authorization": f"Bearer {server.token(actor)}"}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=30) as http,
        Client(streamable_http_client(f"{server.store}/mcp", http_client=http), **options) as client,
    ):
        yield client


def call_tools(server, actor, *calls, **options):
    async def run():
        async with mcp_client(server, actor, **options) as client:
            return [await client.call_tool(name, arguments) for name, arguments in calls]

    return anyio.run(run)


PATCH = "skill_manage", {"action": "patch", "name": "deploy", "old_string": "30", "new_string": "60"}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_an_mcp_client_reads_and_proposes_as_its_token(server, mode):
    land(server)
    viewed, patched = call_tools(server, "agent:bot", ("skill_view", {"name": "deploy"}), PATCH, mode=mode)

    assert ("Build the image" in viewed.content[0].text, patched.is_error) == (True, False)
    proposed = server.repository.trail.entries(Selection())[-1]
    assert (proposed.actor, proposed.authenticated) == ("agent:bot", True)
    assert server.repository._library.store.usage.read()[0]["agent"] == "agent:bot"


def test_over_mcp_no_token_decides_or_reads_anothers_proposal_and_a_reader_cannot_propose(server):
    land(server)
    theirs = server.open("agent:other").patch("deploy", "team", "Unreviewed", reason="Unreviewed").id
    server.token("user:rea", "reader")
    prying = [
        ("skill_manage", {"action": action, "name": theirs}) for action in ("pending", "diff", "approve")
    ]
    prying += [("skill_manage", {"action": action, "name": "deploy"}) for action in ("pending", "history")]

    for actor in ("agent:bot", "user:ada", "user:rea"):
        assert "Unreviewed" not in str(call_tools(server, actor, *prying))
    assert call_tools(server, "user:rea", PATCH)[0].is_error
    assert [proposal.id for proposal in server.repository.pending()] == [theirs]
