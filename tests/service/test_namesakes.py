"""Findings about the other skills of a proposal's name, wherever a proposal is shown."""

from contextlib import chdir
from pathlib import Path

import pytest

from skilltrail import SkillManager, SkillRepository
from skilltrail.service.review.analyzer import ProposalAnalyzer
from tests.support import BODY, write_skill

OTHER = "# Invoices\n\nAdd up each customer's hours.\n"


@pytest.fixture
def messages(cli):
    def of(proposal, kind):
        [listed] = [it["findings"] for it in cli("pending", "--json").json if it["id"] == proposal.id]
        with SkillManager() as manager, SkillRepository(approved_only=True) as page:
            assert manager.diff(proposal.id)["findings"] == listed
            assert [
                it._asdict() for it in ProposalAnalyzer(page._library).findings(page.preview(proposal.id))
            ] == listed
        found = [it["message"] for it in listed if it["kind"] == kind]
        shown = cli("diff", proposal.id).out
        assert all(message in shown for message in found)
        return found

    return of


@pytest.fixture
def project(cli):
    cli("init")
    with SkillRepository() as opened:
        yield opened


def create_outside_the_project(**options):
    with chdir(Path.home()), SkillRepository() as outside:
        return outside.create("deploy", BODY, **options)


def test_hiding_a_skill_of_another_scope_is_a_finding_even_if_that_came_later(project, messages):
    proposal = project.create("deploy", OTHER)
    assert messages(proposal, "shadowing") == []
    create_outside_the_project(approve=True)
    [message] = messages(proposal, "shadowing")
    assert message.startswith("Hides the skill user/deploy")


def test_being_hidden_is_a_finding(project, messages):
    proposal = create_outside_the_project()
    project.create("deploy", OTHER, approve=True)
    [message] = messages(proposal, "shadowing")
    assert message.startswith("Is hidden by the skill project:")


def test_uncovering_is_a_finding_and_an_edit_is_not(project, messages):
    create_outside_the_project(approve=True)
    project.create("deploy", OTHER, approve=True)
    assert messages(project.patch("deploy", "hours", "days"), "shadowing") == []
    assert messages(project.archive("user/deploy"), "shadowing") == []
    [message] = messages(project.archive("deploy"), "shadowing")
    assert message.startswith("Uncovers the skill user/deploy")


def test_hiding_a_source_skill_is_a_finding(repository, messages):
    proposal = repository.create("deploy", BODY)
    folder = write_skill(Path.cwd() / ".claude/skills", "deploy", OTHER)
    [message] = messages(proposal, "shadowing")
    assert message.startswith(f"Hides the source skill in {folder}")


def test_taking_an_archived_skills_name_is_a_finding_and_restoring_it_is_not(repository, messages):
    repository.create("deploy", BODY, approve=True)
    repository.archive("deploy", approve=True)
    assert messages(repository.restore("deploy"), "archived") == []
    assert messages(repository.create("deploy", OTHER), "archived") == [
        "Takes the name of the archived skill user/deploy, which then leaves the archive."
    ]
