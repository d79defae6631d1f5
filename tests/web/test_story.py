"""One change from an agent to another machine, with every part real: PostgreSQL, TLS, MCP and a browser."""

import json
import os
import ssl
import subprocess
import sys
from contextlib import ExitStack, asynccontextmanager

import httpx2
import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from playwright.sync_api import expect
from standardwebhooks import Webhook

from benchmarks.notifications import Receiver
from skilltrail import SkillRepository
from tests.team.places import empty_database, eventually
from tests.web.proxy import TlsProxy
from tests.web.serving import served

STEPS = "1. Start the new pods.\n2. Wait 30 seconds.\n3. Send them traffic.\n"
REASON = "Health checks need 20 s; try 25."


def test_a_change_goes_from_an_agent_through_review_to_another_machine_and_back(team):
    agent, webhook, laptop = team.agent("agent:ops"), team.webhook(), team.second_machine()
    olga, bob, eve = (team.person(f"user:{name}") for name in ("olga", "bob", "eve"))
    laptop.comes_to_have("Wait 30 seconds.")

    # An agent proposes over MCP, and a signed webhook says so.
    proposal = agent.manage("patch", name="deploy", old_string="30 seconds", new_string="10 seconds")["id"]
    event = webhook.verified("skill:proposed")
    assert (event["id"], event["actor"], event["authenticated"]) == (proposal, "agent:ops", True)

    # The skill's owner follows its link, and requests changes.
    olga.follows(event["link"])
    olga.sees("Wait 10 seconds.", "0 of 2 approvals", "An owner must approve: user:olga")
    olga.page.keyboard.press("c")
    olga.page.keyboard.type(REASON)
    olga.presses("Request changes")
    olga.sees("user:olga asks for changes")

    # The agent reads why, and revises. The owner's open page is told.
    assert REASON in agent.call("skills_list")["feedback"]
    revised = agent.manage("patch", name="deploy", old_string="10 s", new_string="25 s", revises=proposal)
    assert revised["id"] == webhook.verified("skill:revised")["id"] == proposal
    olga.sees("This proposal has changed")

    # Two people approve. One is not enough.
    bob.follows(event["link"])
    bob.presses("Approve")
    olga.page.reload()
    olga.sees("Since you last looked", "Wait 25 seconds.", "1 of 2 approvals", "user:bob approved")
    assert "Wait 30 seconds." in agent.reads("deploy")
    assert "Wait 30 seconds." in laptop.text()
    olga.presses("Approve")
    laptop.comes_to_have("Wait 25 seconds.")
    assert "Wait 25 seconds." in agent.reads("deploy")

    # A rollback passes the same gate, and reaches the other machine too.
    eve.follows(f"{team.url}/skills/deploy")
    eve.page.get_by_role("link", name="Roll back…").click()
    eve.page.get_by_label("Reason to roll back").fill("Pods failed under load.")
    eve.presses("Propose to roll back")
    for person in (bob, olga):
        person.page.goto(webhook.verified("skill:proposed", action="rollback")["link"])
        person.presses("Approve")
    laptop.comes_to_have("Wait 30 seconds.")
    assert "Pods failed under load." in agent.call("skills_list")["feedback"]

    # One person can suspend it at once.
    eve.page.goto(f"{team.url}/skills/deploy")
    eve.page.get_by_role("link", name="Suspend…").click()
    eve.presses("Suspend")
    eventually(lambda: not laptop.skill.exists())
    assert not agent.call("skill_view", name="deploy")["success"]
    assert webhook.verified("skill:suspended")["actor"] == "user:eve"

    assert team.admin.verify().ok


@pytest.fixture
def team(chromium, tmp_path, monkeypatch):
    """A server that has one skill, which needs two approvals and its owner's among them."""
    proxy, database = TlsProxy(tmp_path / "proxy"), empty_database()
    monkeypatch.setenv("SSL_CERT_FILE", proxy.certificate)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with SkillRepository(home=tmp_path / "server", store=database) as operator:
        operator.create("deploy", STEPS, description="Deploy the service.", approve=True)
        _, token = operator.tokens.issue("user:ada", "admin")
    with ExitStack() as stack:
        serve = ("--home", tmp_path / "server", "--store", database, "serve", "--public-url", proxy.url)
        server = stack.enter_context(served(*serve))
        stack.enter_context(proxy.in_front_of(server.address))
        admin = stack.enter_context(SkillRepository(store=proxy.url, token=token))
        admin.change_policy(lambda it: it.requiring("deploy", 2).owned_by("deploy", ["user:olga"]))
        yield Team(stack, admin, proxy, chromium, tmp_path)
    assert "Traceback" not in server.output


class Team:
    """Everyone has a token of their own, and reaches the server only through the proxy."""

    def __init__(self, stack, admin, proxy, chromium, folder):
        self.admin, self.url = admin, proxy.url
        self._stack, self._proxy, self._chromium, self._folder = stack, proxy, chromium, folder

    def agent(self, name):
        @asynccontextmanager
        async def connected(token):
            trusted = ssl.create_default_context(cafile=self._proxy.certificate)
            async with (
                httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, verify=trusted) as http,
                Client(streamable_http_client(f"{self.url}/mcp", http_client=http)) as client,
            ):
                yield client

        portal = self._stack.enter_context(start_blocking_portal())
        client = portal.wrap_async_context_manager(connected(self._token(name, "agent")))
        return Agent(portal, self._stack.enter_context(client))

    def person(self, name):
        browser = self._stack.enter_context(self._chromium.new_context(ignore_https_errors=True))
        return Person(browser.new_page(), self._token(name, "reviewer"))

    def webhook(self):
        receiver = self._stack.enter_context(Receiver())
        return Inbox(receiver, secret=self.admin.notifications.add(receiver.url)[1])

    def second_machine(self):
        folder = self._folder / "laptop"
        settings = {
            "SKILLTRAIL_HOME": str(folder / "home"),
            "SKILLTRAIL_STORE": self.url,
            "SKILLTRAIL_TOKEN": self._token("user:lin", "reader"),
        }
        command = [sys.executable, "-m", "skilltrail", "sync", "--to", folder / "skills", "--watch"]
        process = self._stack.enter_context(subprocess.Popen(command, env=os.environ | settings))
        self._stack.callback(process.terminate)
        return Machine(folder / "skills" / "deploy")

    def _token(self, name, role):
        return self.admin.tokens.issue(name, role)[1]


class Agent:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def call(self, tool, /, **arguments):
        return json.loads(self._portal.call(self._client.call_tool, tool, arguments).content[0].text)

    def manage(self, action, **arguments):
        return self.call("skill_manage", action=action, **arguments)

    def reads(self, name):
        return self.call("skill_view", name=name)["instructions"]


class Person:
    def __init__(self, page, token):
        self.page, self._token = page, token

    def follows(self, link):
        """Signs in on the way, and must end up where the link leads."""
        self.page.goto(link)
        self.page.get_by_label("Token").fill(self._token)
        self.presses("Sign in")
        expect(self.page).to_have_url(link)

    def presses(self, button):
        with self.page.expect_navigation():
            self.page.get_by_role("button", name=button, exact=True).click()

    def sees(self, *texts):
        for text in texts:
            expect(self.page.get_by_role("main")).to_contain_text(text, use_inner_text=True)


class Inbox:
    def __init__(self, receiver, secret):
        self._receiver, self._secret = receiver, secret

    def verified(self, type, **fields):
        """The first such event, once it has come, if its signature holds."""
        wanted = {"type": type, **fields}.items()
        request, *_ = eventually(lambda: [it for it in self._receiver.requests if wanted <= it.json.items()])
        return Webhook(self._secret).verify(request.body, request.headers)


class Machine:
    def __init__(self, skill):
        self.skill = skill

    def text(self):
        try:
            return (self.skill / "SKILL.md").read_text()
        except FileNotFoundError:
            return ""

    def comes_to_have(self, words):
        eventually(lambda: words in self.text())
