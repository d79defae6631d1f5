"""Sign-ins across servers, the names of people, and the tokens that they make for themselves."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from starlette.testclient import TestClient

from skilltrail import SkillRepository
from skilltrail.adapters.team.throttle import Rate
from skilltrail.adapters.web.app import review_app
from skilltrail.domain.actors import ROLES, Actor
from skilltrail.domain.errors import InvalidInputError, NotAllowedError, NotFoundError
from skilltrail.domain.people import Person, role_for
from tests.support import BODY, files_holding
from tests.team.places import place_of
from tests.web.visitor import Visitor, words

PROVIDER = "https://login.example.com"
ADA = Person(PROVIDER, "subject-1", "ada@example.com")


@pytest.fixture(params=["local", "postgres"])
def servers(request, home):
    """The repositories of two servers of one store."""
    with place_of(request.param, home) as place:
        yield (
            place.open("user:operator"),
            place.open("user:operator", None if place.store == "local" else "other"),
        )


@pytest.fixture
def tabs(servers):
    """One browser, whose requests reach either server."""
    apps = [review_app(it, it.tokens.identify) for it in servers]
    one, other = (Visitor(TestClient(app, "http://localhost:8747"), servers[0].tokens) for app in apps)
    other.client.cookies = one.client.cookies.jar
    yield one.sign_in("user:grace", "reviewer"), other
    for app in apps:
        app.state.shared.wait()


def signed_in(repository, person, role="reviewer"):
    return repository.acting_as(repository.sign_ins.admit(person, role)[1])


def test_a_sign_in_its_forms_and_its_notices_work_on_another_server(servers, tabs, tmp_path):
    (one, other), proposal = tabs, servers[0].create("deploy", BODY).id
    other.post(f"/proposals/{proposal}/approve", one.form(f"/proposals/{proposal}"), follow_redirects=False)
    assert "Approved: create deploy." in one.read("/")
    assert "Approved: create deploy." not in other.read("/")
    assert files_holding(tmp_path, one.client.cookies["skilltrail-8747"]) == []


@pytest.mark.parametrize("how", ["signing out", "revoking", "a week"])
def test_a_sign_in_ends_everywhere(tabs, how, monkeypatch):
    one, other = tabs
    cookie = {"cookie": f"skilltrail-8747={one.client.cookies['skilltrail-8747']}"}
    assert other.get("/", headers=cookie).status_code == 200
    if how == "signing out":
        one.post("/sign-out", {})
    elif how == "revoking":
        one.tokens.revoke(one.token.id)
    else:
        monkeypatch.setattr("skilltrail.adapters.storage.access.now", lambda: "9999")
    assert other.get("/", headers=cookie).status_code == 401


def test_one_tokens_sign_ins_push_out_only_its_own(servers):
    tokens, sign_ins = servers[0].tokens, servers[0].sign_ins
    calm, busy = (tokens.issue(name, "reader")[0].bearer for name in ("user:calm", "user:busy"))
    secrets = [sign_ins.start(bearer) for bearer in (calm, *[busy] * 51)]
    assert [sign_ins.find(secret) for secret in secrets[:3]] == [calm, None, busy]


def test_a_notice_that_the_server_did_not_sign_is_not_shown(reviewer):
    reviewer.client.cookies["skilltrail-8747-notice"] = "WyJkb25lIiwiRm9yZ2VkIixudWxsXQ.x"
    assert "Forged" not in reviewer.read("/")


def test_people_who_first_sign_in_at_once_get_one_name_each(servers):
    people = [ADA, ADA, ADA._replace(subject="subject-2"), ADA._replace(subject="subject-2")]
    with ThreadPoolExecutor(4) as pool:
        names = [it.actor.name for it in pool.map(signed_in, servers * 2, people)]
    assert names[0] == names[1] != names[2] == names[3]
    assert len(list(servers[0].history(event="person_registered"))) == 2


def test_a_changed_address_does_not_make_a_second_approver(repository, proposal):
    repository.change_policy(lambda policy: policy.requiring("deploy", 2))
    signed_in(repository, ADA).approve(proposal)
    renamed = signed_in(repository, ADA._replace(label="lovelace@example.com"))
    assert renamed.review_state(proposal).approved_by == (renamed.actor.name,)
    assert signed_in(repository, ADA._replace(subject="subject-2")).approve(proposal).status == "applied"


@pytest.mark.parametrize(
    "other",
    [ADA._replace(subject="subject-2"), ADA._replace(provider="https://other.example.com")],
)
def test_names_outlast_a_move_to_another_store(repository, cli, tmp_path, other):
    name = signed_in(repository, ADA).actor.name
    cli("backup", tmp_path / "backup.jsonl")
    assert cli("--home", tmp_path / "new", "load", tmp_path / "backup.jsonl").status == 0
    with SkillRepository(home=tmp_path / "new") as moved:
        assert signed_in(moved, other).actor.name.startswith(f"{name}#")
        assert signed_in(moved, ADA._replace(label="new@example.com")).actor.name == name


def test_nobody_inherits_a_name_that_has_a_token_or_a_past_or_takes_an_unverified_one(repository):
    repository.tokens.issue("user:token@example.com", "reader")
    repository.acting_as(Actor("user:past@example.com")).create("deploy", BODY)
    for person in (
        Person(PROVIDER, "1", "Token@example.com"),
        Person(PROVIDER, "2", "past@example.com"),
        Person(PROVIDER, "3", "boss@example.com", is_label_verified=False),
        Person(PROVIDER, "4", ""),
        Person(PROVIDER, "5", "ada\x1b[2J"),
    ):
        assert re.fullmatch(r"user:[a-z@.]*#[0-9a-f]{16}", signed_in(repository, person).actor.name)
    assert ADA.names()[-1] not in Person(PROVIDER, "6", ADA.names()[-1].removeprefix("user:")).names()


def test_someone_with_no_role_leaves_no_trace(repository):
    with pytest.raises(NotAllowedError, match="None of your groups"):
        repository.sign_ins.admit(ADA, None)
    assert list(repository.history()) == []


def test_of_several_groups_the_role_with_the_most_permissions_counts():
    roles = {"staff": "reader", "platform": "admin", "writers": "contributor"}
    found = [role_for(groups, roles) for groups in (["staff", "writers"], list(roles), ["Staff"])]
    assert found == ["contributor", "admin", None]


def test_a_lesser_role_ends_the_earlier_sign_ins_and_their_tokens(repository):
    cookie, bearer = repository.sign_ins.admit(ADA, "admin")
    _, secret = repository.acting_as(bearer).sign_ins.issue_token()
    signed_in(repository, ADA, "admin")
    assert repository.sign_ins.find(cookie) == bearer
    signed_in(repository, ADA, "reader")
    assert (repository.sign_ins.find(cookie), repository.tokens.identify(secret)) == (None, None)


@pytest.mark.parametrize("own", [role for role in ROLES if role != "agent"])
def test_ones_own_token_has_no_more_than_ones_role(repository, own):
    sign_ins = signed_in(repository, ADA, own).sign_ins
    for role in ROLES:
        if role != "agent" and ROLES[role] <= ROLES[own]:
            assert repository.tokens.identify(sign_ins.issue_token(role)[1]).role == role
        else:
            with pytest.raises(NotAllowedError):
                sign_ins.issue_token(role)


def test_ones_own_token_is_on_record_and_cannot_prolong_or_widen_ones_access(servers, monkeypatch):
    repository = servers[0]
    parent, _ = repository.tokens.issue("user:bob", "reviewer", days=1, channel="beta")
    monkeypatch.setattr("skilltrail.service.team.sign_ins._in", lambda _: "9999")
    token, secret = repository.acting_as(parent.bearer).sign_ins.issue_token()
    entry = list(repository.history(event="token_created"))[-1]
    assert (token.expires_at, token.channel) == (parent.expires_at, "beta")
    assert (entry.actor, entry.token, entry.details["token_id"]) == ("user:bob", parent.id, token.id)
    with pytest.raises(NotAllowedError):
        repository.acting_as(token.bearer).sign_ins.issue_token()
    repository.tokens.revoke(parent.id)
    assert servers[1].tokens.identify(secret) is None


def test_ones_own_tokens_are_few_and_short_and_nobody_elses_to_revoke(repository):
    ada, bob = signed_in(repository, ADA).sign_ins, signed_in(repository, Person(PROVIDER, "2")).sign_ins
    with pytest.raises(InvalidInputError):
        ada.issue_token(hours=9)
    for _ in range(19):
        ada.revoke_token(ada.issue_token()[0].id)
    with pytest.raises(NotFoundError):
        bob.revoke_token(ada.issue_token()[0].id)
    with pytest.raises(NotAllowedError, match="20 tokens"):
        ada.issue_token()


def test_a_bearer_cannot_sign_anybody_in(repository):
    admin = signed_in(repository, ADA, "admin")
    with pytest.raises(NotAllowedError, match="Only a server"):
        admin.sign_ins.admit(Person(PROVIDER, "2"), "admin")


def test_the_page_makes_and_revokes_a_token(reviewer):
    form = reviewer.form("/tokens") | {"role": "reader", "hours": "1"}
    assert reviewer.post("/tokens", form | {"role": "admin"}).status_code == 403
    assert reviewer.post("/tokens", form | {"hours": "soon"}).status_code == 400
    [secret] = re.findall(r"skt_\w+", reviewer.post("/tokens", form).text)
    token_id = reviewer.tokens.identify(secret).token
    assert secret not in reviewer.read("/tokens")
    assert f"Revoked {token_id}" in words(reviewer.post(f"/tokens/{token_id}/revoke", form))
    assert reviewer.tokens.identify(secret) is None


def test_failed_sign_ins_are_limited_and_lock_nobody_out(visitor_of, monkeypatch):
    monkeypatch.setattr("skilltrail.adapters.web.auth.ANONYMOUS", Rate(0.001, 2))
    stranger = visitor_of()
    tries = [stranger.post("/sign-in", {"token": "wrong"}, follow_redirects=False) for _ in range(3)]
    assert [answer.status_code for answer in tries] == [303, 303, 429]
    assert (stranger.get("/").status_code, 'name="token"' in stranger.get("/").text) == (429, True)
    assert visitor_of().sign_in("user:grace", "reviewer").landing.status_code == 200
