"""The end of an incident, across machines."""

import pytest

from skilltrail.domain.errors import ConflictError
from skilltrail.domain.leaks import Leak
from tests.incident.conftest import land_two_revisions

LEAK = Leak("Wait 0 seconds")


@pytest.mark.parametrize("way", ["get_instructions", "invoke", "get_skill"])
def test_a_running_manager_gets_a_resumed_skill_back(remote, way):
    ada = land_two_revisions(remote)
    far = remote.manager("agent:support", "worker")
    ada.suspend("deploy")
    assert far.get_instructions("deploy") is None
    ada.approve(remote.open("user:bob").resume("deploy").id)
    assert getattr(far, way)("deploy")


@pytest.mark.parametrize("target", [LEAK, "deploy@2"])
def test_a_purge_names_another_machines_pin_if_that_holds_the_content(remote, tmp_path, target):
    ada, bob = land_two_revisions(remote), remote.open("user:bob")
    with remote.open("user:carol", "laptop") as laptop:
        laptop.sync(tmp_path / "leaky", pin=True)
        ada.approve(bob.rollback("deploy").id)
        laptop.sync(tmp_path / "clean", pin=True)
    [line] = ada.purge(target).kept
    assert line.startswith(f"{tmp_path / 'leaky'} of user:carol on ")
    assert "sync --update" in line


def test_a_purge_asks_for_all_its_approvals_at_once_and_says_what_each_needs(place):
    ada, bob = land_two_revisions(place), place.open("user:bob")
    ada.approve(bob.promote("deploy", "production").id)
    ada.approve(bob.patch("deploy", "team", "owner").id)
    ada.change_policy(lambda policy: policy.with_self_approval(False).requiring_check("*", "smoke"))
    with pytest.raises(ConflictError, match="needs the check 'smoke' to pass, and 1 approval") as refusal:
        ada.purge(LEAK)
    assert [it.action for it in bob.pending() if it.id in str(refusal.value)] == ["write_file", "demote"]
    for proposal in bob.pending():
        bob.record_check(proposal.id, "smoke", passed=True, digest=proposal.digest)
        bob.approve(proposal.id)
    assert ada.purge(LEAK).erased == 2
