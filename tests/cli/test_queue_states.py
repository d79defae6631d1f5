"""The queue and `diff` say what stands between a proposal and landing, and what a move gives up."""

from skilltrail.domain.actors import actor_named
from tests.support import BODY


def test_a_move_names_the_rules_that_stop_applying(repository, cli):
    repository.create("deploy", BODY, approve=True)
    repository.change_policy(
        lambda it: (
            it.requiring("dep*", 2)
            .locking("dep*")
            .owned_by("dep*", ["user:bob"])
            .requiring_check("dep*", "lint")
            .requiring_check("*", "scan")
        )
    )
    kept, freed = (repository.move("deploy", name).id for name in ("depot", "free"))
    assert "policy" not in cli("diff", kept).out
    assert (
        "! policy: These rules stop applying under the new name: 2 approvals; an owner (user:bob); "
        "the check 'lint'; the lock against agents."
    ) in cli("diff", freed).out


def test_a_move_that_must_wait_is_not_ready(repository, cli):
    repository.create("deploy", BODY, approve=True)
    repository.promote("deploy", "production", approve=True)
    repository.patch("deploy", "30", "60", approve=True)
    move = repository.move("deploy", "ship").id
    assert "blocked" in cli("pending").out
    assert "production serves an older revision" in cli("diff", move).out
    repository.promote("deploy", "production", approve=True)
    assert "ready" in cli("pending").out


def test_a_proposal_whose_rule_was_relaxed_says_how_it_lands(repository, cli):
    repository.change_policy(lambda it: it.requiring("deploy", 2))
    repository.acting_as(actor_named("user:bob")).approve(repository.create("deploy", BODY).id)
    repository.change_policy(lambda it: it.requiring("deploy", 1))
    assert "1 of 1 (user:bob), approve once more" in cli("pending").out
    assert "approve it once more" in cli("diff", "deploy").out
    assert "Created deploy" in cli("approve", "deploy").out
