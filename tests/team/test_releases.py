"""A client and a server of different releases either work, or say which side to upgrade."""

import re
import subprocess
import sys
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import pytest

from skilltrail.adapters.api_version import API_VERSION, VERSION_HEADER
from skilltrail.adapters.team import routes
from skilltrail.adapters.team.access import SAFE_HEADERS
from skilltrail.domain.errors import SkillError
from skilltrail.domain.results import Outcome
from tests.support import BODY
from tests.team.conftest import land

FIRST_RELEASE = "93c9128"


@pytest.fixture(scope="module")
def first_release(tmp_path_factory):
    """The command that runs the first release's own code."""
    archive = subprocess.run(
        ["git", "archive", "--format=zip", FIRST_RELEASE], cwd=Path(__file__).parents[2], capture_output=True
    )
    if archive.returncode:
        pytest.skip(f"This checkout lacks the commit {FIRST_RELEASE}, the first release.")
    folder = tmp_path_factory.mktemp("release")
    with ZipFile(BytesIO(archive.stdout)) as files:
        files.extractall(folder)
    for name in ("adapters", "domain", "projections"):
        (folder / "skilltrail" / name).unlink()  # What is left of a link.
        (folder / name).rename(folder / "skilltrail" / name)
    start = "from skilltrail.adapters.cli.main import main; main()"
    return [sys.executable, "-c", f"import sys; sys.path.insert(0, {str(folder)!r}); {start}"]


def run(*command):
    return subprocess.run([*map(str, command)], capture_output=True, text=True)


@contextmanager
def serving(*command):
    with subprocess.Popen([*command, "serve", "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://[\d.:]+", server.stdout.readline())[0]
        finally:
            server.terminate()


def test_with_the_first_releases_server_we_read_and_propose_and_else_name_the_server(
    first_release, cli, tmp_path, monkeypatch
):
    old = [*first_release, "--home", tmp_path / "old"]
    monkeypatch.setenv(
        "SKILLTRAIL_TOKEN", run(*old, "token", "create", "user:bob", "--role", "admin").stdout.strip()
    )
    run(*old, "create", "deploy", "--content", BODY, "--approve")
    with serving(*old) as address:
        for works in (
            "list", "show deploy", "search deploy", "log", "verify", "stats", "pending", "token list",
            "token create agent:bot", "create new --content Text.", "policy lock billing",
            f"sync --to {tmp_path / 'synced'}",
        ):  # fmt: skip
            ran = cli("--store", address, *works.split())
            assert ran.status == 0, (works, ran.err)
            assert ("did not take" in ran.err) == ("upgrade the server" in ran.err), (works, ran.err)
        for newer in (
            "suspend deploy", "comment new Hello", "notify list", "policy owners deploy user:ada",
            "token create ci:tests --role checker", "token create agent:bot --channel beta",
        ):  # fmt: skip
            ran = cli("--store", address, *newer.split())
            assert (ran.status, "upgrade the server" in ran.err) == (1, True), (newer, ran.err)
    assert "new" in run(*old, "pending").stdout


@pytest.mark.parametrize("role", ["reader", "admin"])
def test_the_first_releases_client_is_told_to_upgrade(first_release, server, tmp_path, monkeypatch, role):
    land(server)
    monkeypatch.setenv("SKILLTRAIL_TOKEN", server.token("user:old", role))
    for command in ("list", "create new --content Text."):
        ran = run(*first_release, "--home", tmp_path / "old", "--store", server.store, *command.split())
        assert (ran.returncode, ran.stderr.count("\n")) == (1, 1), ran.stderr
        assert "this Skilltrail reads up to 1; upgrade Skilltrail" in ran.stderr
    assert server.repository.pending() == []


@pytest.fixture
def later(server, monkeypatch):
    """No later release exists, so this is today's server, stating a later version."""
    monkeypatch.setitem(SAFE_HEADERS, VERSION_HEADER, str(API_VERSION + 1))
    return server


def test_a_later_server_that_refuses_a_request_names_the_client(later, monkeypatch):
    ada = later.open("user:ada")
    monkeypatch.setattr(routes, "NewToken", routes.NewWebhook)
    with pytest.raises(SkillError, match=r"a later release .* upgrade this client"):
        ada.tokens.issue("user:bob", "reader")


def test_a_later_servers_new_fields_are_passed_over(later, monkeypatch):
    fields = Outcome._asdict
    monkeypatch.setattr(Outcome, "_asdict", lambda outcome: {**fields(outcome), "novel": 1})
    assert later.open("user:ada").create("deploy", BODY).status == "pending"


def test_a_later_servers_new_role_names_the_client(later, monkeypatch):
    monkeypatch.setattr("skilltrail.adapters.storage.server.admin.ROLES", {"reader": None})
    with pytest.raises(SkillError, match="upgrade this client"):
        later.open("user:ada")
