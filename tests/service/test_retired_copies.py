"""The folder that a skill was imported from must not come back, unreviewed, when the skill is retired."""

from contextlib import chdir
from pathlib import Path

import pytest

from skilltrail import SkillManager, SkillRepository
from tests.support import BODY, write_skill

RETIRE = {
    "archived": lambda it, **options: it.archive("deploy", **options),
    "deleted": lambda it, **options: it.delete("deploy", hard=True, **options),
    "moved": lambda it, **options: it.move("deploy", "ship", **options),
}


def discovered():
    with SkillManager(actor="agent:bot") as agent:
        agent.discover()
        return "deploy" in agent, [it["reason"] for it in agent.discovery_report()["skipped"]]


def shadowing(cli):
    [proposal] = cli("pending", "--json").json
    return [it["message"] for it in proposal["findings"] if it["kind"] == "shadowing"]


@pytest.mark.parametrize("fate", RETIRE)
@pytest.mark.parametrize("is_touched", [False, True])
@pytest.mark.parametrize("in_project", [False, True])
def test_the_original_stays_hidden(cli, fate, is_touched, in_project):
    if in_project:
        cli("init")
    parent = Path(".claude/skills") if in_project else Path.home() / ".praisonai/skills"
    for name in ("deploy", "notes"):
        write_skill(parent, name)
    with SkillRepository() as repository:
        repository.import_skills(parent, approve=True)
        if is_touched:
            write_skill(parent, "deploy", f"{BODY}Used once more.\n")
        proposal = RETIRE[fate](repository)
        assert shadowing(cli) == []
        repository.approve(proposal.id)
        assert discovered() == (False, [f"it is a copy of {proposal.key}, which was {fate}"])


@pytest.mark.parametrize("fate", RETIRE)
def test_someones_own_namesake_is_served_and_the_reviewer_is_told(cli, repository, fate):
    repository.create("deploy", BODY, approve=True)
    write_skill(Path.home() / ".claude/skills", "deploy", "Mine.")
    proposal = RETIRE[fate](repository)
    assert [it.partition(" in ")[0] for it in shadowing(cli)] == ["Uncovers the source skill"]
    repository.approve(proposal.id)
    assert discovered() == (True, [])


def test_a_suspension_names_the_copies_under_an_earlier_name(repository):
    original = write_skill(Path.home() / ".praisonai/skills", "deploy")
    repository.import_skills(original, approve=True)
    repository.sync("pinned", pin=True)
    repository.move("deploy", "ship", approve=True)
    write_skill(Path.home() / ".claude/skills", "deploy", "Another skill.")
    repository.suspend("ship")
    assert {(it.kind, Path(it.place)) for it in repository.unreached_copies("ship")} == {
        ("pinned", Path("pinned/deploy").resolve()),
        ("folder", original),
    }


def test_the_users_skill_beside_a_projects_is_no_copy_of_it_and_a_pin_says_when_it_takes_over(cli, tmp_path):
    with chdir(tmp_path / "user"):
        cli("create", "ship", "--content", "The user's.", "--approve")
    cli("init")
    cli("create", "ship", "--content", "The project's.", "--approve")
    assert "Not reached" not in cli("suspend", "ship").out
    cli("resume", "ship", "--approve")
    cli("sync", "--to", "pinned", "--pin")
    cli("move", "ship", "deploy")
    assert shadowing(cli) == ["Uncovers the skill user/ship, which is then served in its place."]
    cli("approve", "ship")
    assert "ship: now another skill, user/ship@1" in cli("sync", "--update", "--to", "pinned").out
