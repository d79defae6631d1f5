"""What was decided with a token stands when the token is revoked, and is marked."""

import pytest

from tests.support import BODY


@pytest.fixture
def proposal(server, monkeypatch):
    ada = server.open("user:ada")
    ada.change_policy(lambda policy: policy.requiring("deploy", 2))
    for name, value in server.settings("user:ada").items():
        monkeypatch.setenv(f"SKILLTRAIL_{name.upper()}", value)
    server.token("user:cy")
    return server.open("agent:author").create("deploy", BODY).id


def test_an_approval_is_listed_and_marked_until_its_reviewer_decides_anew(server, proposal, cli):
    bob = server.open("user:bob")
    bob.approve(proposal)
    assert "revoked" not in cli("diff", proposal).out
    assert f"{proposal} (deploy): approved" in cli("token", "revoke", bob.actor.token).out
    assert "user:bob approved with a token that is now revoked" in cli("diff", proposal).out
    assert "1 of 2 (user:bob), token revoked" in cli("pending").out

    secret = server.repository.tokens.issue("user:bob", "reviewer")[1]
    type(bob)(**{**server.settings("user:bob"), "token": secret}).request_changes(proposal, reason="No.")
    assert cli("pending", "--json").json[0]["review"]["revoked"] == []
    assert cli("token", "revoke", bob.actor.token, "--json").json["pending"] == []


def test_a_hold_that_its_reviewer_cannot_lift_names_the_way_out(server, proposal, cli):
    dee = server.open("user:dee")
    dee.request_changes(proposal, reason="Shorter.")
    assert cli("token", "revoke", dee.actor.token, "--json").json["pending"] == [proposal]
    assert "user:dee has no token with which to lift" in cli("diff", proposal).out
    assert "reject it" in cli("approve", proposal).err


def test_revoking_ones_own_token_lists_them_too(server, proposal, cli):
    (ada := server.open("user:ada")).approve(proposal)
    assert proposal in cli("token", "revoke", ada.actor.token).out
