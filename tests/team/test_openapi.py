"""The OpenAPI description is true: real requests and answers fit it."""

from urllib.parse import urlencode

import pytest
from jsonschema import Draft202012Validator, ValidationError
from openapi_spec_validator import validate

from benchmarks.notifications import Receiver
from skilltrail.adapters.team.access import ApiCall
from skilltrail.adapters.team.operations import OPERATIONS
from tests.team import test_authority
from tests.team.conftest import ask, land, send
from tests.team.test_access import BODIES, EVENTS_TOO


class Description:
    def __init__(self, server):
        self.document = ask(server, server.token("user:ada"), "GET", "/v1/openapi.json").json
        self.operations = {
            f"{method.upper()} {path}": operation
            for path, methods in self.document["paths"].items()
            for method, operation in methods.items()
        }

    def check(self, value, content):
        Draft202012Validator({**content["schema"], "components": self.document["components"]}).validate(value)

    def check_request(self, route, body):
        self.check(body, self.operations[route]["requestBody"]["content"]["application/json"])

    def check_answer(self, route, answer):
        responses = self.operations[route]["responses"]
        media_type = answer.headers.get_content_type()
        content = responses.get(str(answer.status), responses["default"])["content"][media_type]
        if media_type == "application/json":
            self.check(answer.json, content)


@pytest.fixture
def description(server):
    return Description(server)


def test_it_is_valid_and_has_just_the_servers_routes(server, description):
    validate(description.document)
    routes = {"GET /health", *(f"{it.method} {it.path}" for it in server.app.endpoints)}
    assert description.operations.keys() == OPERATIONS.keys() == routes


def fill(server):
    """Leaves something in every list that the API answers. Returns a proposal's id, and a blob's digest."""
    digest = land(server).digest
    bot, ada, bob = (server.open(name) for name in ("agent:bot", "user:ada", "user:bob"))
    ada.approve(bot.write_file("deploy", "assets/logo", b"\xff\x00").id)
    ada.change_policy(lambda it: it.requiring("*", 2).owned_by("*", ["user:eve"]).locking("billing"))
    proposal = bot.patch("deploy", "30", "60", reason="Slow pods.")
    ada.approve(proposal.id)
    revised = bot.patch("deploy", "60", "90", revises=proposal.id)
    bob.record_check(proposal.id, "tests", passed=True, digest=revised.digest, summary="Fine.", report="{}")
    bob.request_changes(proposal.id, reason="Shorter.")
    held = {"type": "skill:held", "timestamp": "2020-01-01T00:00:00Z", "machine": "m", "machine_id": "0"}
    events = [held | {"process": "", "holdings": []}]
    ask(server, server.token("agent:bot"), "POST", "/v1/usage", {"batch": "holdings", "events": events})
    ask(server, server.token("agent:bot"), "GET", "/v1/skills/deploy")
    return proposal.id, digest


def test_every_routes_request_parameters_answer_and_refusal_fit_it(server, description, monkeypatch):
    proposal, digest = fill(server)
    read, text = set(), ApiCall.text
    monkeypatch.setattr(ApiCall, "text", lambda call, name: read.add(name) or text(call, name))
    admin, spare = server.token("user:ada"), server.repository.tokens.issue("user:spare", "reader")[0]
    queries = {"GET /v1/usage/totals": {"name": "deploy"}, "POST /v1/commands": {"after": 0}}
    with Receiver() as receiver:
        hooks = [server.repository.notifications.add(receiver.url, events=["*"])[0].id for _ in range(2)]
        bodies = BODIES | {"POST /v1/webhooks": {"url": receiver.url, "events": ["*"]}}
        bodies["POST /v1/usage"] = {"batch": "a-batch-name", "events": [{"type": "unknown"}]}
        for route, operation in description.operations.items():
            method, path = route.split()
            named = spare.id if "tokens" in path else hooks.pop() if "webhooks/" in path else proposal
            path = (
                f"{path.format(name='deploy', digest=digest, id=named)}?{urlencode(queries.get(route, {}))}"
            )
            assert ("requestBody" in operation) == (route in bodies), route
            if route in bodies:
                description.check_request(route, bodies[route])
            read.clear()
            answer = ask(server, admin, method, path, bodies.get(route), EVENTS_TOO)

            assert answer.status == 200, route
            description.check_answer(route, answer)
            assert read == {it["name"] for it in operation["parameters"] if it["in"] == "query"}, route
            description.check_answer(route, ask(server, None, method, path))
            if len(lists := lists_in(answer)) == 1:
                assert lists[0], f"{route} answers an empty list, which would fit any description."


def lists_in(answer):
    fields = answer.json if answer.headers.get_content_type() == "application/json" else {}
    return [value for value in fields.values() if isinstance(value, list)]


def test_every_command_and_its_result_fit_it(server, description):
    land(server)
    kinds = test_authority.CHANGES, test_authority.DECISIONS, test_authority.GOVERNING
    body = {"commands": [*(it for kind in kinds for it in kind), test_authority.CHECKING]}
    description.check_request("POST /v1/commands", body)
    answer = ask(server, server.token("user:ada"), "POST", "/v1/commands", body)
    description.check_answer("POST /v1/commands", answer)
    assert {"error", "status", "destination"} <= {name for it in answer.json["results"] for name in it}


@pytest.mark.parametrize(
    "command", [{"type": "explode"}, {"type": "archive"}, {"type": "archive", "name": 7}]
)
def test_what_the_server_refuses_it_refuses_too(server, description, command):
    assert send(server, "user:ada", command)[0]["error"] == "InvalidInputError"
    with pytest.raises(ValidationError):
        description.check_request("POST /v1/commands", {"commands": [command]})
