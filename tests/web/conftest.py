import pytest
from starlette.testclient import TestClient

from skilltrail.adapters.web.app import review_app
from skilltrail.domain.actors import Actor
from tests.support import BODY
from tests.web.visitor import Visitor


@pytest.fixture
def bot(repository):
    return repository.acting_as(Actor("agent:bot"))


@pytest.fixture
def proposal(repository, bot):
    """The id of an agent's patch of an approved skill."""
    repository.create("deploy", BODY, approve=True)
    return bot.patch("deploy", "30 seconds", "60 seconds", reason="Pods start slowly.").id


@pytest.fixture
def visitor_of(repository):
    """Makes visitors of one page, which has the given options."""
    apps = []

    def make(base_url="http://localhost:8747", **options):
        if not apps:
            apps.append(review_app(repository, repository.tokens.identify, **options))
        return Visitor(TestClient(apps[0], base_url), repository.tokens)

    yield make
    for app in apps:
        app.state.shared.wait()


@pytest.fixture
def reviewer(visitor_of):
    return visitor_of().sign_in("user:grace", "reviewer")
