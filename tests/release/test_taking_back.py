"""What a rollback needs, and what it means for a pin."""

import pytest

from skilltrail.domain.errors import ConflictError
from tests.delivery.with_git import commit_all
from tests.support import write_skill


def problems(repository):
    return {it.name: it.problem for it in repository.check_pins("pinned")[0].differences}


def require_tests(repository):
    repository.change_policy(lambda policy: policy.requiring_check("*", "tests"))


def test_a_pin_that_was_rolled_back_fails_its_check_until_it_is_updated(staged, cli):
    staged.sync("pinned", pin=True, only=["deploy@2", "notes"])
    staged.patch("notes", "down", "up", approve=True)
    staged.rollback("notes", approve=True)
    staged.patch("notes", "down", "out", approve=True)
    staged.suspend("deploy")
    staged.rollback("deploy", approve=True)
    staged.resume("deploy", approve=True)
    assert problems(staged) == {"deploy": "is pinned at revision 2, which was rolled back"}
    assert cli("sync", "--check", "--to", "pinned").status == 1
    assert "which was rolled back" in cli("sync").err
    assert "deploy: revision 2 to 3" in cli("sync", "--update").out
    assert problems(staged) == {}
    with pytest.raises(ConflictError, match="rolled back"):
        staged.sync("pinned", only=["deploy@2"])


def test_a_pin_passes_while_its_files_stand_approved_again(staged):
    staged.sync("pinned", pin=True)
    staged.rollback("deploy", approve=True)
    staged.patch("deploy", "30", "60", approve=True)
    staged.patch("deploy", "60", "90", approve=True)
    assert problems(staged) == {}
    staged.rollback("deploy", to=3, approve=True)
    assert list(problems(staged)) == ["deploy"]
    staged.promote("deploy@2", "production", approve=True)
    assert problems(staged) == {}


def test_a_required_check_holds_up_no_rollback_to_what_was_approved(staged):
    require_tests(staged)
    proposal = staged.rollback("deploy").id
    assert staged.review_state(proposal).needs == ["1 approval"]
    assert staged.approve(proposal).status == "applied"


@pytest.mark.parametrize("name", ["deploy", "ship"])
def test_undoing_a_rollback_needs_the_check(repository, name):
    repository.create("deploy", "Wait 30 seconds.", approve=True)
    repository.patch("deploy", "30", "60", approve=True)
    repository.rollback("deploy", approve=True)
    if name != "deploy":
        repository.move("deploy", name, approve=True)
    require_tests(repository)
    proposal = repository.rollback(name, to=2, propose=False).id
    assert repository.review_state(proposal).missing_checks == ("tests",)
    with pytest.raises(ConflictError, match="required check 'tests'"):
        repository.approve(proposal)


def test_a_rollback_to_a_commit_that_nobody_approved_needs_the_check(repository, tmp_path):
    for body in ("First.", "Second."):
        write_skill(tmp_path / "source", "deploy", body)
        commit_all(tmp_path / "source")
    repository.import_skills(tmp_path / "source", history=True, approve=True)
    require_tests(repository)
    outcome = repository.rollback("deploy", to=1, approve=True)
    assert (outcome.status, "required check 'tests'" in outcome.note) == ("pending", True)
