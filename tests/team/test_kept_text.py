"""What a server keeps beside the history, and who reads agents' runs."""

import pytest

from tests.team.conftest import ask, land


def test_a_kept_receipt_quotes_no_reviewer(server):
    land(server)
    bot = server.open("agent:bot")
    server.open("user:ada").reject(bot.patch("deploy", "30", "10").id, reason="Ask quokka first.")
    assert "quokka" in bot.patch("deploy", "30", "10").note
    receipts = server.repository._library.views.database.rows("SELECT receipt FROM requests")
    assert receipts
    assert "quokka" not in str(receipts)


@pytest.mark.parametrize(("role", "reads"), [("contributor", False), ("checker", False), ("reviewer", True)])
def test_an_agents_runs_are_for_reviewers(server, role, reads):
    with server.manager("agent:bot") as agent:
        agent.observe("bot", [{"tool": "read", "input": {}, "succeeded": True}], task="Ask quokka first.")
    assert ("quokka" in ask(server, server.token("user:con", role), "GET", "/v1/usage").text) == reads
