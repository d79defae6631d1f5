"""Who may call what, and how much."""

import re
import socket
from functools import partial
from pathlib import Path

import anyio
import pytest
from mcp import Client

from benchmarks.notifications import Receiver
from skilltrail.adapters.agents.mcp_server import build_server
from skilltrail.adapters.team.access import RequestLimits
from skilltrail.adapters.team.server import TeamApp
from skilltrail.adapters.team.throttle import Rate, Throttle
from skilltrail.adapters.web.server import WebServer
from skilltrail.adapters.wire import TooManyRequestsError
from skilltrail.domain.actors import ROLES, Actor
from skilltrail.domain.errors import InvalidInputError, NotAllowedError
from tests.support import BODY, files_holding
from tests.team.conftest import ask, connect, land, send
from tests.team.places import Served, place_of

EVERYONE = " ".join(ROLES)
AGENTS_UP = "agent contributor checker reviewer admin"
ACTORS = {role: "agent:bot" if role == "agent" else f"user:{role}" for role in ROLES}
ALLOWED = {
    "GET /v1/me": EVERYONE,
    "GET /v1/skills": EVERYONE,
    "GET /v1/skills/{name}": EVERYONE,
    "GET /v1/proposals": EVERYONE,
    # The route is everyone's. The proposal asked for is the agent's.
    "GET /v1/proposals/{id}": AGENTS_UP,
    "GET /v1/proposals/{id}/thread": AGENTS_UP,
    "GET /v1/proposals/{id}/review": AGENTS_UP,
    "GET /v1/proposals/{id}/checks": AGENTS_UP,
    "GET /v1/proposals/{id}/files": AGENTS_UP,
    "GET /v1/proposals/{id}/interdiff": AGENTS_UP,
    "GET /v1/log": EVERYONE,
    "GET /v1/policy": EVERYONE,
    "GET /v1/events": EVERYONE,
    "GET /v1/history": EVERYONE,
    "GET /v1/snapshot": EVERYONE,
    "GET /v1/search-index": EVERYONE,
    "GET /v1/records": EVERYONE,
    "GET /v1/blobs": "contributor checker reviewer admin",
    "GET /v1/blobs/{digest}": "contributor checker reviewer admin",
    "POST /v1/commands": AGENTS_UP,
    "POST /v1/usage": EVERYONE,
    "GET /v1/usage": EVERYONE,
    "POST /v1/usage/count": EVERYONE,
    "GET /v1/usage/gaps": EVERYONE,
    "GET /v1/usage/position": EVERYONE,
    "GET /v1/usage/totals": EVERYONE,
    "GET /v1/usage/key": "agent contributor reviewer admin",
    "GET /v1/usage/state": "reviewer admin",
    "GET /v1/usage/holdings": "reviewer admin",
    "POST /v1/usage/prune": "admin",
    "POST /v1/usage/rewrite": "admin",
    "GET /v1/tokens": "admin",
    "POST /v1/tokens": "admin",
    "DELETE /v1/tokens/{id}": "admin",
    "GET /v1/tokens/{id}/issuer": EVERYONE,
    "GET /v1/webhooks": "admin",
    "POST /v1/webhooks": "admin",
    "POST /v1/webhooks/{id}/test": "admin",
    "DELETE /v1/webhooks/{id}": "admin",
    "POST /mcp": EVERYONE,
    "GET /metrics": EVERYONE,
    "GET /v1/openapi.json": EVERYONE,
}
BODIES = {
    "POST /v1/commands": {"commands": [{"type": "create", "name": "new", "content": BODY}]},
    "POST /v1/usage": {"batch": "a-batch-name", "events": []},
    "POST /v1/usage/count": {},
    "POST /v1/usage/prune": {"before": "2020-01-01T00:00:00Z"},
    "POST /v1/usage/rewrite": {"events": []},
    "POST /v1/tokens": {"actor": "user:new", "role": "reader"},
    "POST /mcp": {"jsonrpc": "2.0", "id": 1, "method": "tools/list"},
}
EVENTS_TOO = {"Accept": "application/json, text/event-stream"}


@pytest.mark.parametrize("kind", ["server", "server-on-postgres"])
def test_every_route_with_every_role_with_no_token_and_with_a_revoked_one(kind, home):
    with place_of(kind, home) as server, Receiver() as receiver:
        tokens = server.repository.tokens
        webhook, _ = server.repository.notifications.add(receiver.url)
        bodies = BODIES | {"POST /v1/webhooks": {"url": receiver.url}}
        secrets = {role: server.token(actor, role) for role, actor in ACTORS.items()}
        revoked, secrets["revoked"] = tokens.issue("user:gone", "admin")
        assert ask(server, secrets["revoked"], "GET", "/v1/me").status == 200
        tokens.revoke(revoked.id)
        secrets |= {"none": None, "unknown": "skt_" + "0" * 64}
        digest, proposal = land(server).digest, server.open("agent:bot").patch("deploy", "30", "60").id
        assert {f"{it.method} {it.path}" for it in server.app.endpoints} == ALLOWED.keys()

        def status(route, who):
            method, path = route.split()
            named = revoked.id if "tokens" in path else webhook.id if "webhooks" in path else proposal
            path = path.format(name="deploy", digest=digest, id=named)
            return ask(server, secrets[who], method, path, bodies.get(route), EVENTS_TOO).status

        assert {(route, who): status(route, who) for route in ALLOWED for who in secrets} == {
            (route, who): 200 if who in roles.split() else 403 if who in ACTORS else 401
            for route, roles in ALLOWED.items()
            for who in secrets
        }
        assert {ask(server, secret, "GET", "/health").text for secret in secrets.values()} == {
            '{"status":"ok"}'
        }


def test_every_route_is_documented_with_its_role(server):
    page = (Path(__file__).parents[2] / "docs/reference/server-api.md").read_text()
    documented = set(re.findall(r"^\| `(\w+) (/\S+)` \| (\w+) \|", page, re.MULTILINE))
    least = {permission: role for role, granted in reversed(ROLES.items()) for permission in granted}
    routes = [(it.method, it.path, least[it.permission]) for it in server.app.endpoints]
    assert documented == {("GET", "/health", "none"), *routes}


def test_other_paths_are_the_pages_and_unknown_routes_are_explained(server):
    assert ask(server, None, "GET", "/skills").text == "The page."
    assert ask(server, None, "GET", "/v1/nothing").json["error"] == "NotFoundError"
    assert ask(server, None, "PUT", "/v1/me").status == 405


def test_a_token_is_stored_hashed_and_is_in_no_file_of_either_side(server, tmp_path):
    secret = server.token("agent:bot")
    server.open("agent:bot").create("deploy", BODY, reason=f"Sent with {secret}.")
    assert files_holding(tmp_path, secret.removeprefix("skt_")) == []
    assert not [path for path in tmp_path.rglob("*") if secret[4:20] in path.name]


def test_an_expired_token_is_refused(server, monkeypatch):
    _, secret = server.repository.tokens.issue("user:temp", "reader", days=1)
    assert ask(server, secret, "GET", "/v1/me").status == 200
    monkeypatch.setattr("skilltrail.domain.tokens.now", lambda: "9999")
    assert ask(server, secret, "GET", "/v1/me").status == 401


def test_tokens_behave_alike_on_both_sides_of_a_server(server):
    for tokens in (server.repository.tokens, server.open("user:ada").tokens):
        token, secret = tokens.issue("user:bob", "reviewer", channel="beta")
        assert tokens.identify(secret) == ("user:bob", True, "reviewer", token.id, "beta")
        assert tokens.list()[-1] == token
        assert (tokens.revoke(token.id).status, tokens.identify(secret)) == ("revoked", None)


def test_the_service_refuses_a_reader_whatever_a_route_allows(repository):
    hosting = repository.acting_as(Actor("user:rae", True, "reader")).hosting
    usage = hosting.usage
    for call in (
        hosting.blobs,
        partial(hosting.blob, "0" * 64),
        usage.hash_key,
        usage.state,
        partial(usage.prune, "2020"),
        partial(usage.rewrite, {}),
    ):
        with pytest.raises(NotAllowedError):
            call()


def test_a_server_does_not_serve_another_server(server):
    with pytest.raises(NotAllowedError, match="a server already"):
        TeamApp(server.open("user:ada"), None)


def test_a_server_that_cannot_be_built_takes_no_port(server):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(NotAllowedError, match="already"):
        WebServer(server.open("user:ada"), port=taken.getsockname()[1])


def revoke(server, actor):
    tokens = server.repository.tokens
    tokens.revoke(next(token.id for token in tokens.list() if token.actor == actor))


def test_a_client_whose_token_is_revoked_is_told_so(server):
    bot = server.open("agent:bot")
    revoke(server, "agent:bot")
    with pytest.raises(NotAllowedError, match="revoked"):
        bot.active()


def test_a_running_manager_keeps_serving_after_its_token_is_revoked(server, caplog):
    server.open("user:ada").create("deploy", BODY)
    server.open("user:bob").approve("deploy")
    bot = server.manager("agent:bot")
    prompt = bot.to_prompt()
    revoke(server, "agent:bot")
    assert (bot.reload(), "revoked" in caplog.text) == ({"added": [], "changed": [], "removed": []}, True)
    assert (bot.to_prompt(), bot.get_instructions("deploy")) == (prompt, BODY.strip())
    assert [match["name"] for match in bot.search("deploy")] == ["deploy"]
    assert bot.list_pending() == bot.list_archived_skills() == []


@pytest.mark.parametrize(
    ("actor", "role"), [("agent:bot", "reviewer"), ("AGENT:bot", "admin"), ("user:ada", "agent")]
)
def test_a_role_must_fit_its_actor(repository, actor, role):
    with pytest.raises(InvalidInputError):
        repository.tokens.issue(actor, role)


def test_an_agent_with_the_store_in_its_hands_makes_no_token(cli):
    assert "only a person" in cli("--actor", "agent:bot", "token", "create", "user:me", "--role", "admin").err


@pytest.mark.parametrize("kind", ["local", "postgres", "server"])
def test_the_token_command_makes_lists_and_revokes(kind, home, cli, monkeypatch):
    with place_of(kind, home) as place:
        monkeypatch.setenv("SKILLTRAIL_STORE", place.store)
        monkeypatch.setenv("SKILLTRAIL_TOKEN", place.settings("user:ada").get("token", ""))
        secret = cli("token", "create", "agent:ci", "--days", 30).out.strip()
        made = cli("token", "list", "--json").json[-1]
        assert re.fullmatch("skt_[0-9a-f]{64}", secret)
        assert (made["actor"], made["role"], made["created_by"]) == ("agent:ci", "agent", "user:ada")

        mistaken = cli("token", "revoke", secret)
        cli("token", "revoke", made["id"])

        assert (mistaken.status, secret in mistaken.err) == (1, False)
        assert re.search(r"agent:ci +agent +revoked", cli("token", "list").out)


def test_a_body_past_the_limit_is_refused_before_it_is_sent(server):
    with connect(server) as connection:
        connection.putrequest("POST", "/v1/commands")
        connection.putheader("Authorization", f"Bearer {server.token('agent:bot')}")
        connection.putheader("Content-Length", str(2**30))
        connection.endheaders()
        assert connection.getresponse().status == 413


@pytest.fixture
def strict(home):
    server = Served(
        home, "local", RequestLimits(body_bytes=2_000, reads=Rate(0.001, 3), writes=Rate(0.001, 3))
    )
    yield server
    server.close()


def test_a_body_with_no_stated_length_is_held_to_the_limit_too(strict):
    assert ask(strict, strict.token("agent:bot"), "POST", "/v1/commands", iter([b" " * 3_000])).status == 413


def test_a_token_past_its_rate_is_told_when_to_come_back_and_slows_nobody_else(strict):
    answers = [ask(strict, strict.token("agent:busy"), "GET", "/v1/me") for _ in range(4)]
    assert [answer.status for answer in answers] == [200, 200, 200, 429]
    assert int(answers[-1].headers["Retry-After"]) > 0
    assert ask(strict, strict.token("agent:calm"), "GET", "/v1/me").status == 200


def test_an_agent_pays_for_each_command_of_a_batch(strict):
    send(strict, "agent:bot", *[{"type": "archive", "name": "none"}] * 3)
    assert "slow down" in send(strict, "agent:bot", {"type": "archive", "name": "none"})[0]["message"]


def test_a_rate_recovers_with_time_up_to_its_burst():
    now = 0.0
    throttle = Throttle(Rate(10, 2), "reads", lambda: now)
    throttle.spend("key")
    now = 60.0
    throttle.spend("key")
    throttle.spend("key")
    with pytest.raises(TooManyRequestsError) as refusal:
        throttle.spend("key")
    assert refusal.value.retry_after == pytest.approx(0.1)


def test_the_client_waits_out_a_rate_limit(home):
    server = Served(home, "local", RequestLimits(writes=Rate(50, 1)))
    bot = server.open("agent:bot")
    statuses = {bot.create(f"skill-{number}", BODY).status for number in range(5)}
    server.close()
    assert statuses == {"pending"}


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/commands", b"not json"),
        ("/v1/commands", b"\xff\xfe"),
        ("/v1/commands", b"[" * 5_000),
        ("/v1/commands", {"commands": []}),
        ("/v1/commands", {"commands": [{"type": "explode"}]}),
        ("/v1/commands", {"commands": [{"type": "approve", "id": "x", "actor": "user:boss"}]}),
        ("/v1/commands", {"commands": [{"type": "create", "name": "a", "content": "\ud800"}]}),
        ("/v1/usage/prune", {"before": "0001-01-01T00:00:00+10:00"}),
        ("/v1/history?after=-1", None),
        ("/v1/history?wait=nan", None),
        ("/v1/log?limit=" + "9" * 40, None),
        ("/v1/events?after=soon", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_malformed_request_gets_a_sentence_and_changes_nothing(server, path, body):
    answer = ask(server, server.token("user:ada"), "POST" if body else "GET", path, body)
    assert (answer.status, answer.json["error"]) == (400, "InvalidInputError")
    assert [entry.event for entry in server.repository.history()] == ["token_created"]


def test_a_prompt_over_its_budget_is_still_made_after_the_token_is_revoked(server):
    for name in ("deploy", "triage"):
        server.open("user:bob").approve(server.open("user:ada").create(name, BODY).id)
    bot = server.manager("agent:bot")
    bot.prompt_budget = len(bot.to_prompt()) - 1
    revoke(server, "agent:bot")
    assert "1 more skill is left out" in bot.to_prompt()


def test_an_mcp_server_outlives_its_token_and_tells_the_model_why_it_fails(server, monkeypatch, caplog):
    async def listed():
        async with Client(build_server(server.open("agent:bot"), "bot")) as client:
            revoke(server, "agent:bot")
            with anyio.fail_after(30):
                while "cannot be watched" not in caplog.text:
                    await anyio.sleep(0.01)
            return await client.call_tool("skills_list", {})

    monkeypatch.setattr("skilltrail.adapters.agents.mcp_server.POLL_SECONDS", 0.01)
    caplog.set_level("DEBUG", "skilltrail")
    assert "revoked" in anyio.run(listed).content[0].text
