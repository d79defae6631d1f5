"""URLs, credentials and what is on the other end."""

import shutil
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from skilltrail import SkillError, SkillRepository
from skilltrail.adapters.storage.postgres.database import read_postgres_url
from skilltrail.adapters.storage.server.transport import Transport
from skilltrail.domain.errors import InvalidInputError, NotAllowedError, StoreError
from tests.support import BODY, files_holding
from tests.team.places import cluster

TOKEN = "skt_" + "ab12" * 16


def refusal(**settings):
    with pytest.raises(SkillError) as error:
        SkillRepository(**settings)
    return str(error.value)


@contextmanager
def answering(status, body=b"", headers=(), tls=None):
    """Yields its port, and the paths that it was asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response_only(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_port, asked
        server.shutdown()


def test_tables_are_made_once_when_many_machines_start_at_once(postgres):
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(
                lambda n: postgres.open("agent:bot", f"machine-{n}").create(f"skill-{n}", BODY), range(8)
            )
        )
    assert len(postgres.open("user:ada").pending()) == 8


def test_a_password_is_in_no_file_and_no_name_and_a_new_one_keeps_the_copy(postgres, tmp_path):
    postgres.open("user:ada").create("deploy", BODY)
    assert files_holding(tmp_path, cluster().password) == []
    urls = ("postgres://a:one@db/skills", "postgresql+psycopg://b@db/skills?password=two&sslmode=require")
    assert {read_postgres_url(url).name for url in urls} == {"postgresql://db/skills"}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("{password}", "Wr0ngWord", "authentication failed"),
        ("/postgres?", "/missing?", "does not exist"),
        ("sslmode=disable", "sslmode=require", "SSL"),
        ("sslmode=disable", "sslmoed=require", "options that libpq knows"),
        ("{password}", "Wr0ngWord%zz", "percent-encode"),
    ],
)
def test_a_mistake_in_a_postgresql_url_is_named_without_the_password(old, new, cause):
    message = refusal(store=cluster().url().replace(old.format(password=cluster().password), new))
    assert cause in message
    assert cluster().password not in message
    assert "Wr0ngWord" not in message


@pytest.mark.parametrize("password", ["Wr0ng@Word", "Wr0ng/Word", "12/Word", "Wr0ng/Word?x", "1/x?Word"])
def test_a_password_that_would_be_taken_for_a_host_is_refused_unread(password):
    with pytest.raises(InvalidInputError, match="percent-encode"):
        read_postgres_url(f"postgresql://ada:{password}@127.0.0.1/skills")


def test_a_user_who_may_not_make_tables_is_told_what_is_needed(postgres):
    cluster().run("DROP ROLE IF EXISTS guest; CREATE ROLE guest LOGIN PASSWORD 'Gu3st'")
    assert "needs CREATE" in refusal(store=f"postgresql://guest:Gu3st@127.0.0.1:{cluster().port}/postgres")


def test_a_database_from_a_newer_version_is_refused(postgres):
    postgres.open("user:ada")
    cluster().run("UPDATE skilltrail.format SET version = 3")
    assert "upgrade Skilltrail" in refusal(**postgres.settings("user:ada"))


def test_a_token_goes_over_plain_http_only_to_this_machine_unless_the_user_says_so():
    # Making a transport connects to nothing.
    for url in ("http://localhost:1", "http://127.0.0.2", "http://[::1]", "https://skills.invalid"):
        assert Transport(url, TOKEN, allow_http=False).name == url
    for url in ("http://skills.invalid", "HTTP://localhost.invalid", "http://127.0.0.1.invalid"):
        with pytest.raises(NotAllowedError, match="unencrypted"):
            Transport(url, TOKEN, allow_http=False)
        assert Transport(url, TOKEN, allow_http=True)


@pytest.mark.parametrize(
    ("store", "token", "cause"),
    [
        ("http://127.0.0.1:1", None, "SKILLTRAIL_TOKEN is not set"),
        ("http://127.0.0.1:1", f"{TOKEN}\r\nX: y", "does not hold a token"),
        (f"http://ada:{TOKEN}@127.0.0.1:1", TOKEN, "no password"),
        (f"http://127.0.0.1:1/?token={TOKEN}", TOKEN, "no password or query"),
        ("http://127.0.0.1:port", TOKEN, "looks like"),
    ],
    ids=range(5),
)
def test_a_mistake_in_a_servers_settings_is_named_without_the_token(store, token, cause):
    message = refusal(store=store, token=token)
    assert (cause in message, TOKEN in message) == (True, False)


def test_a_redirect_is_not_followed():
    with answering(307, headers=[("Location", "/elsewhere")]) as (port, asked):
        assert "redirects" in refusal(store=f"http://127.0.0.1:{port}/skills/", token=TOKEN)
    assert asked == ["/skills/v1/me"]


@pytest.mark.parametrize(("status", "body"), [(200, b"<html>"), (200, b"[]"), (404, b"Not found")])
def test_some_other_program_on_the_port_is_named_as_such(status, body):
    with answering(status, body) as (port, _):
        assert "Skilltrail server" in refusal(store=f"http://127.0.0.1:{port}", token=TOKEN)


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_a_token_goes_only_to_a_server_whose_certificate_is_trusted(tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate", tmp_path / "key"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    named = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run(["openssl", *request.split(), *named], capture_output=True, check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with answering(200, b"{}", tls=tls) as (port, asked):
        with pytest.raises(StoreError, match="not trusted"):
            Transport(f"https://127.0.0.1:{port}", TOKEN, allow_http=False).get("/first")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        Transport(f"https://127.0.0.1:{port}", TOKEN, allow_http=False).get("/second")
    assert asked == ["/second"]
