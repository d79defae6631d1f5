"""An author takes a proposal back."""

import json

import pytest

from skilltrail import skill_tools
from skilltrail.domain.errors import AlreadyDecidedError, NotAllowedError
from tests.support import BODY


def test_only_its_author_withdraws_a_proposal_and_then_nobody_can_approve_it(deploy, ada, bot):
    proposal, published = bot.patch("deploy", "30", "60").id, []
    with pytest.raises(NotAllowedError, match="Only agent:bot"):
        ada.withdraw(proposal)
    bot.bus.subscribe("skill:withdrawn", published.append)
    assert bot.withdraw("deploy", reason="A slip.").status == "withdrawn"
    with pytest.raises(AlreadyDecidedError, match="withdrawn by agent:bot"):
        ada.approve(proposal)
    (entry,) = ada.history(event="withdrawn")
    assert (entry.id, entry.reason, published[0]["id"]) == (proposal, "A slip.", proposal)
    assert (ada.pending(), [it.id for it in ada.at(entry.position - 1).pending()]) == ([], [proposal])


def test_the_tools_and_the_command_line_withdraw(agent, cli):
    one, other = (agent.create_skill(name, BODY)["id"] for name in ("one", "other"))
    assert json.loads(skill_tools(agent).skill_manage("withdraw", one))["status"] == "withdrawn"
    assert cli("--actor", "agent:bot", "withdraw", other).out == f"Withdrawn {other}: create other.\n"
    assert (agent.list_pending(), cli("verify").status) == ([], 0)
