import pytest
from pydantic import ValidationError

from skilltrail.domain.errors import InvalidInputError, NotFoundError
from skilltrail.domain.policy import Policy
from tests.domain.history import ADA, BOT, with_token


def test_by_default_self_approval_is_allowed_except_through_a_server():
    assert Policy().rules_for(["a"]).allows_self_approval(ADA)
    assert not Policy().rules_for(["a"]).allows_self_approval(with_token(ADA))


@pytest.mark.parametrize("actor", [ADA, with_token(ADA)])
@pytest.mark.parametrize("allowed", [True, False])
def test_a_stated_rule_on_self_approval_holds_for_everyone(actor, allowed):
    assert Policy().with_self_approval(allowed).rules_for(["a"]).allows_self_approval(actor) is allowed


def test_the_strictest_matching_pattern_sets_the_number_of_approvals():
    policy = Policy().requiring("prod-*", 2).requiring("*-db", 3).requiring("prod-d?", 2)
    assert [policy.rules_for([name]).approvals for name in ("notes", "prod-web", "prod-db")] == [1, 2, 3]


def test_requiring_one_approval_removes_that_rule_and_no_other():
    policy = Policy(approvals={"aa": 2, "bb": 2, "cc": 2})
    assert policy.requiring("BB".lower(), 1).approvals == {"aa": 2, "cc": 2}


@pytest.mark.parametrize("count", [0, -1, 101, "2", 2.0])
def test_a_number_of_approvals_is_a_whole_number_from_1_to_100(count):
    assert Policy(approvals={"a": 1, "b": 100}).rules_for(["b"]).approvals == 100
    with pytest.raises(ValidationError):
        Policy().requiring("*", count)


@pytest.mark.parametrize("pattern", ["", "Prod-*", "user/prod", "prod *"])
def test_a_pattern_that_could_match_no_skill_is_refused(pattern):
    with pytest.raises(InvalidInputError, match="could match no skill"):
        Policy().locking(pattern)


def test_a_lock_keeps_only_agents_out_and_only_of_matching_skills():
    policy = Policy().locking("prod-*").locking("billing")
    assert policy.locks_out(BOT, "prod-db")
    assert not policy.locks_out(BOT, "notes")
    assert not policy.locks_out(ADA, "prod-db")


def test_locking_twice_is_one_lock():
    assert Policy().locking("a").locking("a").locked == ("a",)


def test_unlocking_leaves_the_other_rules():
    policy = Policy(self_approval=False, approvals={"*": 2}, locked=("aa", "bb", "cc"))
    assert policy.unlocking("BB".lower()) == policy.model_copy(update={"locked": ("aa", "cc")})


@pytest.mark.parametrize(("locked", "listed"), [((), "none"), (("prod-*",), "prod-*")])
def test_a_lock_is_lifted_only_by_the_pattern_that_made_it(locked, listed):
    with pytest.raises(NotFoundError) as refusal:
        Policy(locked=locked).unlocking("prod-db")
    assert str(refusal.value).endswith(f"({listed}).")


@pytest.mark.parametrize(
    ("policy", "actor", "allowed"),
    [
        (Policy(), ADA, True),
        (Policy(), BOT, True),
        (Policy(approvals={"other": 2}, locked=("deploy",)), ADA, True),
        (Policy(locked=("deploy",)), BOT, False),
        (Policy(approvals={"deploy": 2}), ADA, False),
        (Policy(self_approval=False), ADA, False),
        (Policy(self_approval=True), with_token(ADA, "admin"), False),
    ],
)
def test_a_direct_write_is_allowed_only_where_its_authors_own_approval_would_do(policy, actor, allowed):
    assert policy.allows_direct_write(actor, "deploy") is allowed
