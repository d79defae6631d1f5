from pathlib import Path

import pytest

from skilltrail import SkillRepository
from tests.support import BODY


def test_each_rule_is_set_shown_and_removed(cli):
    cli("policy", "approvals", "deploy-*", 2)
    cli("policy", "lock", "billing")
    assert "2 for deploy-*, else 1" in cli("policy", "self-approval", "refuse").out
    assert cli("policy", "--json").json == {
        "self_approval": False,
        "approvals": {"deploy-*": 2},
        "locked": ["billing"],
    }

    cli("policy", "approvals", "deploy-*", 1)
    cli("policy", "unlock", "billing")
    cli("policy", "self-approval", "default")

    assert cli("policy", "show", "--json").json == {"self_approval": None, "approvals": {}, "locked": []}


@pytest.mark.parametrize(
    "mistake",
    [("lock", "Deploy"), ("lock", "user/deploy"), ("approvals", "deploy", 0), ("unlock", "never-locked")],
)
def test_a_rule_that_would_do_nothing_is_refused(cli, repository, mistake):
    assert (cli("policy", *mistake).status, repository._library.views.position()) == (1, 0)


def test_with_approval_off_an_agents_edit_on_disk_of_a_locked_skill_still_waits(cli, repository):
    key = repository.create("deploy", BODY, approve=True).key
    cli("policy", "lock", "deploy")
    document = Path(repository.folder_of(key), "SKILL.md")
    document.write_text(document.read_text() + "More.\n")
    with SkillRepository(False, actor="agent:bot") as bot:
        bot.check_folders()
    assert (repository.find("deploy").revision, len(repository.pending())) == (1, 1)
