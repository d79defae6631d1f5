import http.client
import json
from contextlib import closing
from typing import NamedTuple

import pytest

from tests.support import BODY
from tests.team.places import place_of


class Answer(NamedTuple):
    status: int
    text: str
    headers: http.client.HTTPMessage

    @property
    def json(self):
        return json.loads(self.text)


@pytest.fixture
def server(home):
    with place_of("server", home) as place:
        yield place


@pytest.fixture
def postgres(home):
    with place_of("postgres", home) as place:
        yield place


@pytest.fixture(params=["postgres", "server"])
def remote(request, home):
    """A store that other machines reach too."""
    with place_of(request.param, home) as place:
        yield place


def connect(server):
    return closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=30))


def ask(server, token, method, path, body=None, headers=()):
    """As a program in any language would."""
    headers = {"Content-Type": "application/json", **dict(headers)}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    with connect(server) as connection:
        connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
        response = connection.getresponse()
        is_endless = response.headers["Content-Type"].startswith("text/event-stream") and method == "GET"
        text = "" if is_endless else response.read().decode(errors="replace")
        return Answer(response.status, text, response.headers)


def send(server, actor, *commands, **options):
    answer = ask(server, server.token(actor), "POST", "/v1/commands", {"commands": commands, **options})
    return answer.json.get("results") or [answer.json]


def land(place, name="deploy", body=BODY):
    proposal = place.open("agent:author", "authors").create(name, body)
    return place.open("user:approver", "authors").approve(proposal.id)
