"""The page says what a proposal will wait for, and links to nothing that is missing."""

from tests.support import BODY
from tests.web.skills.forms import Form


def test_a_rollback_to_what_was_rolled_back_says_that_it_needs_the_check(reviewer, repository):
    repository.create("deploy", BODY, approve=True)
    repository.patch("deploy", "30", "60", approve=True)
    repository.rollback("deploy", approve=True)
    repository.change_policy(lambda it: it.with_self_approval(True).requiring_check("*", "lint"))
    page = reviewer.read(address := "/skills/deploy/rollback?to=2")
    assert ("becomes revision" in page, "lint" in page) == (False, True)
    Form(reviewer, address).send()
    assert [it.action for it in repository.pending()] == ["rollback"]


def test_an_approval_whose_token_is_revoked_is_marked(reviewer, repository):
    repository.change_policy(lambda it: it.requiring("deploy", 2))
    proposal = repository.create("deploy", BODY).id
    token, secret = repository.tokens.issue("user:bob", "reviewer")
    repository.acting_as(repository.tokens.identify(secret)).approve(proposal)
    repository.tokens.revoke(token.id)
    assert "user:bob approved with a token that is now revoked" in reviewer.read(f"/proposals/{proposal}")
    assert "Token revoked" in reviewer.read("/")


def test_the_audit_tabs_open_for_a_name_that_never_had_a_revision(reviewer, repository):
    repository.reject(repository.create("deploy", BODY).id)
    for tab in ("", "/uses", "/holders"):
        assert "not found" not in reviewer.read(f"/audit{tab}?name=deploy")
