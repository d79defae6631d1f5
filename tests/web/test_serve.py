import re
import socket

import httpx2

from tests.systems import needs_signals
from tests.web.serving import served
from tests.web.visitor import Visitor, words


def client_of(server):
    return httpx2.Client(base_url=server.address, follow_redirects=True, trust_env=False, timeout=60)


@needs_signals
def test_it_listens_on_loopback_logs_no_token_and_stops_cleanly(proposal):
    with served("serve") as server, client_of(server) as client:
        assert server.link.startswith("http://127.0.0.1:")
        assert proposal in client.get(server.link).text
    assert server.link.partition("token=")[2] not in server.output
    assert server.returncode == 0


def test_a_link_printed_for_an_agent_cannot_decide(repository, proposal):
    with served("--actor", "agent:bot", "serve") as server, client_of(server) as client:
        assert "read only" in client.get(server.link).text
        form = Visitor(client, None).form("/") | {"digest": repository.preview(proposal).seen}
        assert client.post(f"/proposals/{proposal}/approve", data=form).status_code == 403
    assert len(repository.pending()) == 1


def test_a_public_server_prints_no_token_and_takes_the_teams(repository):
    with served("serve", "--public-url", "http://skills.example.com") as server, client_of(server) as client:
        assert "token=" not in server.link
        assert "user:grace" in Visitor(client, repository.tokens).sign_in("user:grace", "reviewer").read("/")
    assert "token=" not in server.output


def test_a_port_in_use_is_one_clear_line(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = cli("serve", "--port", taken.getsockname()[1])
    assert ran.status == 1
    assert "choose another --host or --port" in ran.err


@needs_signals
def test_every_link_in_the_demo_leads_to_a_page_and_nothing_is_left(home, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path / "work"))
    with served("demo", "--serve") as server, client_of(server) as client:
        queue = words(client.get(server.link))
        seen, waiting = set(), {"/"}
        while waiting:
            seen.add(address := waiting.pop())
            page = client.get(address)
            assert page.status_code == 200, address
            waiting |= set(re.findall(r'href="(/[^"]*)"', page.text.replace("&amp;", "&"))) - seen
    for shown in (
        "Candidate",
        "Stale",
        "Near duplicate",
        "Runs on load",
        "evals failed",
        "Revised",
        "2 comments",
    ):
        assert shown in queue
    assert {"/skills/deploy-service/blame", "/skills/deploy-service/channels"} <= seen
    assert len({address.partition("?")[0] for address in seen if "/evals?" in address}) == 2
    assert not home.exists()
    assert list((tmp_path / "work").iterdir()) == []


def test_an_empty_public_url_does_not_pass_for_none(cli):
    assert "--public-url: it is empty" in cli("serve", "--public-url", "").err
