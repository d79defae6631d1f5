import pytest

from skilltrail.adapters.web.auth import MAX_FORM_BYTES
from skilltrail.adapters.web.security import origin_of
from skilltrail.domain.errors import InvalidInputError
from tests.web.visitor import words

PUBLIC = "https://skills.example.com"


@pytest.mark.parametrize("address", ["/", "/skills", "/skills/deploy", "/audit", "/version", "/?token=wrong"])
def test_nothing_is_shown_without_signing_in(visitor_of, proposal, address):
    answer = visitor_of().get(address)
    assert answer.status_code == 401
    assert proposal not in answer.text
    assert "Build the image" not in answer.text


def test_the_link_lands_on_the_queue_and_leaves_no_token_behind(proposal, reviewer):
    cookie = reviewer.landing.history[0].headers["set-cookie"]
    assert str(reviewer.landing.url) == "http://localhost:8747/"
    assert f'href="/proposals/{proposal}"' in reviewer.landing.text
    assert reviewer.secret not in cookie + reviewer.landing.text
    assert "HttpOnly" in cookie


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [("/audit?name=x", "/audit?name=x"), ("//other.example", "/"), ("/\\other.example", "/"), (PUBLIC, "/")],
)
def test_signing_in_leads_only_to_our_own_pages(reviewer, wanted, reached):
    answer = reviewer.post(
        "/sign-in", {"token": f" {reviewer.secret}\n", "next": wanted}, follow_redirects=False
    )
    assert answer.headers["location"] == reached


def test_a_revoked_token_stops_working_at_once(reviewer):
    reviewer.tokens.revoke(reviewer.token.id)
    assert reviewer.get("/").status_code == 401


def test_a_cookie_is_worthless_after_signing_out(reviewer):
    cookie = "; ".join(f"{name}={value}" for name, value in reviewer.client.cookies.items())
    reviewer.post("/sign-out", reviewer.form("/"))
    assert reviewer.get("/", headers={"cookie": cookie}).status_code == 401


@pytest.mark.parametrize("role", ["agent", "reader"])
def test_an_agents_token_opens_no_page(visitor_of, role):
    assert visitor_of().sign_in("agent:bot", role).landing.status_code == 401


def test_a_reader_sees_the_library_but_cannot_decide(visitor_of, repository, proposal):
    reader = visitor_of().sign_in("user:rey", "reader")
    form = {**reader.form("/"), "digest": repository.preview(proposal).seen}
    assert "Build the image" in reader.read("/skills/deploy")
    for action in ("approve", "reject", "edit"):
        assert reader.post(f"/proposals/{proposal}/{action}", form).status_code == 403
    assert reader.post("/skills/deploy/rollback?to=1", form).status_code == 403
    assert len(repository.pending()) == 1


@pytest.mark.parametrize("rejected", [False, True])
def test_a_reader_sees_no_text_that_nobody_approved(visitor_of, repository, proposal, rejected):
    if rejected:
        repository.reject(proposal)
    reader = visitor_of().sign_in("user:rey", "reader")
    for address in ("/", f"/proposals/{proposal}", "/audit", "/skills/deploy/timeline"):
        assert "Pods start slowly" not in reader.read(address)
        assert "60 seconds" not in reader.read(address)


@pytest.mark.parametrize("host", ["other.example", "localhost.other.example:8747", ""])
def test_a_name_that_is_not_ours_is_refused(reviewer, host):
    assert reviewer.get("/", headers={"host": host}).status_code == 400


@pytest.mark.parametrize(
    ("headers", "fields"),
    [
        ({"origin": "https://other.example"}, {}),
        ({"origin": "http://localhost:9000"}, {}),
        ({"origin": "null"}, {}),
        ({"sec-fetch-site": "same-site"}, {}),
        ({}, {"form_key": ""}),
        ({}, {"form_key": "é"}),
    ],
)
def test_a_form_from_elsewhere_decides_nothing(reviewer, repository, proposal, headers, fields):
    form = reviewer.form(f"/proposals/{proposal}") | fields
    assert reviewer.post(f"/proposals/{proposal}/approve", form, headers=headers).status_code == 403
    assert len(repository.pending()) == 1


@pytest.mark.parametrize("host", ["skills.example.com", "127.0.0.1:8747"])
def test_it_works_behind_a_tls_proxy_whichever_host_that_sends(visitor_of, repository, proposal, host):
    visitor = visitor_of(PUBLIC, public_url=f"{PUBLIC}:443/").sign_in("user:grace", "reviewer")
    form = visitor.form(f"/proposals/{proposal}")
    visitor.post(f"/proposals/{proposal}/approve", form, headers={"origin": PUBLIC, "host": host})
    assert "Secure" in visitor.landing.history[0].headers["set-cookie"]
    assert repository.pending() == []


@pytest.mark.parametrize("url", ["skills.example.com", f"{PUBLIC}/review", "ftp://example.com", "https://:x"])
def test_a_public_url_is_a_scheme_and_a_host(url):
    with pytest.raises(InvalidInputError, match="no path"):
        origin_of(url)


@pytest.mark.parametrize("address", ["/", "/missing", "/static/page.js"])
def test_every_answer_has_the_content_policy(reviewer, address):
    policy = reviewer.get(address).headers["content-security-policy"]
    assert policy.startswith("default-src 'none'")
    assert "unsafe" not in policy


def test_an_enormous_form_is_refused(reviewer):
    assert reviewer.post("/sign-in", {"token": "x" * MAX_FORM_BYTES}).status_code == 413


def test_an_edit_is_handed_back_when_the_sign_in_has_ended(reviewer, proposal):
    form = reviewer.form(f"/proposals/{proposal}/edit")
    reviewer.tokens.revoke(reviewer.token.id)
    assert "Wait my own time." in words(reviewer.edit(proposal, "60 seconds", "my own time", form))
