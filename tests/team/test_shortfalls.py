"""A policy that the team is too small to meet."""

import pytest

from skilltrail.domain.policy import Policy
from tests.support import BODY

TEAM = {"user:ada", "user:bob"}


@pytest.mark.parametrize(
    ("policy", "said"),
    [
        (Policy(), None),
        (Policy(approvals={"a*": 2}, self_approval=True), None),
        (
            Policy(approvals={"a*": 3}),
            "No change to a* can land: it needs 3 approvals, and only user:ada and",
        ),
        (Policy(approvals={"a*": 2}), "No change or rollback by user:ada or user:bob to a* can land."),
        (Policy(owners={"a": ("user:cy",)}), "No change to a can land: it needs an owner (user:cy)"),
        (Policy(owners={"a": ("user:bob",)}), "No change or rollback by user:bob to a can land."),
    ],
)
def test_a_rule_is_held_against_the_team_with_and_without_each_author(policy, said):
    assert [it[: len(said)] for it in policy.shortfalls(TEAM)] == ([said] if said else [])


def test_a_proposal_that_nobody_is_left_to_approve_says_so(server, cli, monkeypatch):
    ada = server.open("user:ada")
    ada.change_policy(lambda policy: policy.requiring("deploy", 2))
    monkeypatch.setenv("SKILLTRAIL_STORE", server.store)
    monkeypatch.setenv("SKILLTRAIL_HOME", str(server.home.with_name("far")))
    monkeypatch.setenv("SKILLTRAIL_TOKEN", ada.tokens.issue("user:bob", "reviewer")[1])
    cli("create", "deploy", "--content", BODY)
    ada.tokens.issue("user:dee", "contributor")
    assert "No change or rollback by user:ada or user:bob to deploy can land." in cli("policy").err
    assert "too few reviewers" in cli("pending").out
    assert (
        "It cannot land: it needs 2 approvals, and only user:ada can give one." in cli("diff", "deploy").out
    )

    token, _ = ada.tokens.issue("user:cy", "reviewer")
    assert "too few" not in cli("pending").out
    ada.tokens.revoke(token.id)
    assert "too few" in cli("pending").out

    ada.approve("deploy")
    header, row, note = cli("log", "--event", "approved").out.splitlines()
    assert (header.index("ACTOR") < 80, "user:ada" in row, "with tok-" in note) == (True, True, True)
