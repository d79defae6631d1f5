"""Signing in through a real OpenID provider, in a real browser."""

import json
import os
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import httpx2
import pytest
from playwright.sync_api import expect

from skilltrail import SkillRepository
from skilltrail.adapters.web.oidc_settings import read_oidc_settings
from skilltrail.domain.errors import InvalidInputError
from tests.web.serving import served

SECRET = "the-secret-of-the-client-0123456789"
SETTINGS = {
    "SKILLTRAIL_OIDC_ISSUER": "https://login.example.com",
    "SKILLTRAIL_OIDC_CLIENT_ID": "skilltrail",
    "SKILLTRAIL_OIDC_CLIENT_SECRET": SECRET,
    "SKILLTRAIL_OIDC_ROLES": '{"Skill reviewers": "reviewer", "staff": "reader"}',
}
ADA = {"email": "Ada@example.com", "email_verified": True, "groups": ["staff", "Skill reviewers"]}


class Company:
    """A provider, and a server that signs people in through it."""

    def __init__(self, chromium, stack, accounts_file):
        self._chromium, self._stack, self._accounts_file = chromium, stack, accounts_file
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.address = f"http://127.0.0.1:{self.port}"

    def serving(self):
        return served("serve", "--public-url", self.address, port=self.port)

    def sign_in(self, subject, claims, address="/"):
        """In a new browser."""
        self._accounts_file.write_text(json.dumps({subject: claims}))
        page = self._stack.enter_context(self._chromium.new_context(base_url=self.address)).new_page()
        page.goto(address)
        page.get_by_role("link", name="Sign in with your company account").click()
        page.fill("[name=login]", subject)
        page.fill("[name=password]", "any")
        page.get_by_role("button", name="Sign-in").click()
        page.get_by_role("button", name="Continue").click()
        page.wait_for_url(f"{self.address}/**")
        return page


def provider_library():
    if shutil.which("node"):
        found = subprocess.run(["node", "-p", "require.resolve('oidc-provider')"], capture_output=True)
        if found.returncode == 0:
            return found.stdout.decode().strip()
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up("Node.js cannot find oidc-provider; install it with npm, and name its place in NODE_PATH.")


@pytest.fixture
def company(chromium, tmp_path, monkeypatch):
    with ExitStack() as stack:
        company = Company(chromium, stack, tmp_path / "accounts.json")
        client = {"client_id": "skilltrail", "client_secret": SECRET}
        client["redirect_uris"] = [f"{company.address}/sign-in/callback"]
        script = Path(__file__).with_name("provider.mjs")
        command = ["node", script, provider_library(), tmp_path / "accounts.json", json.dumps(client)]
        company.provider = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(company.provider.terminate)
        issuer = next(line.split()[1] for line in company.provider.stdout if line.startswith("issuer "))
        for name, value in (SETTINGS | {"SKILLTRAIL_OIDC_ISSUER": issuer}).items():
            monkeypatch.setenv(name, value)
        yield company


@contextmanager
def plain_client(company):
    with httpx2.Client(base_url=company.address, trust_env=False, timeout=60) as client:
        yield client


def test_a_reviewer_signs_in_approves_and_makes_a_token_for_the_command_line(
    company, repository, proposal, tmp_path
):
    with company.serving() as first:
        page = company.sign_in("subject-1", ADA, f"/proposals/{proposal}")
        expect(page.locator(".who")).to_have_text("user:ada@example.com")
    with company.serving() as restarted:
        page.get_by_role("button", name="Approve").click()
        expect(page.get_by_role("status")).to_contain_text("Approved: patch deploy.")

        page.get_by_role("link", name="Your tokens").click()
        assert page.get_by_label("Role").locator("option").all_inner_texts()[-1] == "reviewer"
        page.get_by_label("Role").select_option("contributor")
        page.get_by_role("button", name="Make a token").click()
        settings = dict(re.findall(r"SKILLTRAIL_(\w+)=(\S+)", page.inner_text("#new-token")))
        with SkillRepository(
            home=tmp_path / "laptop", store=settings["STORE"], token=settings["TOKEN"]
        ) as own:
            assert (own.actor.name, own.actor.role) == ("user:ada@example.com", "contributor")

        cookies = page.context.cookies(company.address)
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
        page.context.add_cookies(cookies)
        assert page.goto("/").status == 401

    [approval] = [it for it in repository.history(event="approved") if it.id == proposal]
    assert (approval.actor, approval.authenticated) == ("user:ada@example.com", True)
    assert repository.tokens.issuer(approval.token).startswith("oidc:localhost:")
    assert repository.tokens.issuer(own.actor.token) == "user:ada@example.com"
    assert '"/sign-in/callback"' in first.output
    for secret in (SECRET, "code=", settings["TOKEN"], *(it["value"] for it in cookies)):
        assert secret not in first.output + restarted.output


def test_a_person_is_their_subject_and_has_the_role_of_their_groups(company):
    with company.serving():
        ada = company.sign_in("subject-1", ADA)
        renamed = company.sign_in("subject-1", ADA | {"email": "lovelace@example.com"})
        expect(renamed.locator(".who")).to_have_text("user:ada@example.com")
        namesake = company.sign_in("subject-2", ADA | {"groups": ["staff"]})
        expect(namesake.locator(".who")).to_have_text(re.compile(r"^user:ada@example.com#\w+ · read only"))

        assert ada.goto("/").status == 200
        leaver = company.sign_in("subject-1", ADA | {"groups": ["alumni"]})
        expect(leaver.get_by_text("None of your groups has a role here")).to_be_visible()
        assert [page.goto("/").status for page in (leaver, ada, namesake)] == [401, 401, 200]


def test_an_answer_that_this_browser_did_not_ask_for_signs_nobody_in(company, repository):
    with company.serving(), plain_client(company) as client:
        asked = parse_qs(urlsplit(client.get("/sign-in/provider").headers["location"]).query)
        assert asked["code_challenge_method"] == ["S256"]
        for query in (
            {"code": "made-up", "state": "another"},
            {"error": "access_denied", "error_description": "Call this number"},
            {},
            {"code": "made-up", "state": asked["state"][0]},
        ):
            answer = client.get("/sign-in/callback", params=query)
            assert (answer.status_code, "Call this" in answer.text) == (403, False)
        assert client.get("/").status_code == 401
    assert repository.tokens.list() == []


def test_a_wrong_client_secret_is_named(company, monkeypatch):
    monkeypatch.setenv("SKILLTRAIL_OIDC_CLIENT_SECRET", "mistyped")
    with company.serving() as server:
        expect(company.sign_in("subject-1", ADA).get_by_text("invalid_client")).to_be_visible()
    assert "check its client's id, secret and scopes" in server.output


def test_while_the_provider_is_down_the_server_starts_and_tokens_sign_in(company, repository):
    company.provider.terminate()
    company.provider.wait()
    with company.serving(), plain_client(company) as client:
        assert client.get("/sign-in/provider").status_code == 503
        client.post("/sign-in", data={"token": repository.tokens.issue("user:ops", "admin")[1]})
        assert client.get("/").status_code == 200


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ISSUER", "http://login.example.com"),
        ("ISSUER", "login.example.com"),
        ("CLIENT_ID", " "),
        ("ROLES", "staff=reader"),
        ("ROLES", "{}"),
        ("ROLES", '{"staff": "owner"}'),
        ("ROLES", '{"staff": "agent"}'),
        ("GROUP_CLAIM", "roles"),
    ],
)
def test_a_setting_that_cannot_be_used_is_named(name, value):
    with pytest.raises(InvalidInputError, match=f"SKILLTRAIL_OIDC_{name}:") as refusal:
        read_oidc_settings(SETTINGS | {f"SKILLTRAIL_OIDC_{name}": value})
    assert SECRET not in str(refusal.value)


def test_the_client_secret_can_come_from_a_file(tmp_path):
    (tmp_path / "secret").write_bytes(b"\xef\xbb\xbffrom-a-file\r\n")
    settings = read_oidc_settings(SETTINGS | {"SKILLTRAIL_OIDC_CLIENT_SECRET_FILE": str(tmp_path / "secret")})
    assert settings.client_secret.get_secret_value() == "from-a-file"


def test_a_provider_needs_a_public_url(cli, monkeypatch):
    for name, value in SETTINGS.items():
        monkeypatch.setenv(name, value)
    assert "give --public-url" in cli("serve", "--port", 0).err
