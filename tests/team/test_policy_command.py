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
        "owners": {},
        "checks": {},
    }

    cli("policy", "approvals", "deploy-*", 1)
    cli("policy", "unlock", "billing")
    cli("policy", "self-approval", "default")

    assert not any(cli("policy", "show", "--json").json.values())


def test_owners_and_checks_are_set_shown_and_removed(cli):
    cli("policy", "owners", "deploy-*", "user:ada", "user:bob", "user:cy")
    cli("policy", "require", "deploy-*", "lint")
    shown = cli("policy", "require", "deploy-*", "evals").out
    assert "user:ada or user:bob or user:cy for deploy-*" in shown
    assert "lint and evals for deploy-*" in shown

    cli("policy", "owners", "deploy-*", "user:bob", "--remove")
    policy = cli("policy", "require", "deploy-*", "lint", "--remove", "--json").json
    assert policy["owners"] == {"deploy-*": ["user:ada", "user:cy"]}
    assert policy["checks"] == {"deploy-*": ["evals"]}

    assert cli("policy", "owners", "deploy-*").status == 2
    assert cli("policy", "owners", "deploy-*", "user:bob", "--remove").status == 1
    assert cli("policy", "owners", "deploy-*", "--remove", "--json").json["owners"] == {}


@pytest.mark.parametrize(
    "mistake",
    [
        ("lock", "Deploy"),
        ("lock", "user/deploy"),
        ("approvals", "deploy", 0),
        ("unlock", "never-locked"),
        ("owners", "Deploy", "user:ada"),
        ("owners", "deploy", "agent:bot"),
        ("owners", "deploy", "--remove"),
        ("require", "deploy", "Unit Tests"),
        ("require", "deploy", "lint", "--remove"),
    ],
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
