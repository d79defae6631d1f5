from typing import get_args

import pytest

from skilltrail.domain.actors import (
    ROLES,
    Actor,
    Permission,
    Role,
    actor_named,
    agent_named,
    byline,
    check_role_fits,
)
from skilltrail.domain.errors import InvalidInputError, NotAllowedError
from tests.domain.history import ADA, BOB, BOT, with_token
from tests.support import made_up_token


def permissions(actor):
    return {permission for permission in get_args(Permission) if actor.may(permission)}


def test_every_role_has_its_permissions():
    assert set(ROLES) == set(get_args(Role))


@pytest.mark.parametrize(
    ("role", "granted"),
    [
        ("reader", {"read"}),
        ("agent", {"read", "propose"}),
        ("contributor", {"read", "propose", "review"}),
        ("checker", {"read", "review", "check"}),
        ("reviewer", {"read", "propose", "review", "check", "decide"}),
        ("admin", set(get_args(Permission))),
    ],
)
def test_a_token_grants_its_roles_permissions_and_no_others(role, granted):
    assert permissions(with_token(ADA, role)) == granted


def test_a_token_without_a_role_only_reads():
    assert permissions(Actor("user:ada", authenticated=True)) == {"read"}


def test_a_person_who_holds_the_store_may_do_everything():
    assert permissions(ADA) == set(get_args(Permission))


@pytest.mark.parametrize(
    "agent", [BOT, Actor("AGENT:bot"), with_token(BOT, "admin"), ADA._replace(role="agent")]
)
def test_an_agent_never_decides_or_administers(agent):
    assert permissions(agent) == {"read", "propose", "review"}


def test_a_refusal_says_what_it_would_take():
    ADA.require("decide", "approve")
    with pytest.raises(NotAllowedError, match="is an agent, and only a person can approve"):
        BOT.require("decide", "approve")
    with pytest.raises(NotAllowedError, match="role reader, and it takes the role reviewer to approve"):
        with_token(ADA, "reader").require("decide", "approve")


def test_without_a_token_a_caller_may_act_under_any_name():
    assert ADA.acting_as(BOT) == BOT


def test_a_tokens_bearer_keeps_its_name():
    assert with_token(ADA).acting_as(BOB) == with_token(ADA)


def test_working_for_an_agent_lowers_a_tokens_rights_and_never_raises_them():
    assert with_token(ADA, "admin").acting_as(BOT) == with_token(ADA, "agent")
    assert with_token(ADA, "reader").acting_as(BOT) == with_token(ADA, "reader")


def test_an_agent_is_one_actor_however_it_is_spelt():
    assert {actor_named(" Agent:bot "), agent_named(" bot"), agent_named(" AGENT:bot")} == {BOT}


@pytest.mark.parametrize("name", ["a", "user:ada", "x" * 128])
def test_a_typed_name_is_only_the_callers_word(name):
    assert actor_named(name) == Actor(name, authenticated=False)


@pytest.mark.parametrize("name", ["", "  ", " disk", "x" * 129, "a\nb", "a\x1b[0m", None, 7])
def test_a_name_is_short_printable_text_other_than_disk(name):
    with pytest.raises(InvalidInputError):
        actor_named(name)


def test_a_secret_in_a_name_is_redacted():
    assert made_up_token() not in actor_named(f"user:{made_up_token()}").name


def test_whoever_found_an_edit_on_disk_is_shown():
    assert (byline("disk", "user:ada"), byline("user:ada", None)) == ("disk (seen by user:ada)", "user:ada")


@pytest.mark.parametrize(
    ("name", "roles"),
    [
        ("user:ada", {"reader", "contributor", "checker", "reviewer", "admin"}),
        ("agent:bot", {"reader", "agent"}),
    ],
)
def test_agents_and_people_each_have_roles_of_their_own(name, roles):
    for role in roles:
        check_role_fits(name, role)
    for role in {*ROLES, "owner"} - roles:
        with pytest.raises(InvalidInputError):
            check_role_fits(name, role)


@pytest.mark.parametrize("name", ["bot", "user:bot", "team:user:bot"])
def test_asking_for_the_role_agent_suggests_an_agents_name(name):
    with pytest.raises(InvalidInputError, match="like 'agent:bot'"):
        check_role_fits(name, "agent")
