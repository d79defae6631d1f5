"""The same rules hold on every store."""

import pytest

from tests.support import BODY
from tests.team.places import SHARED, place_of


@pytest.fixture(params=[":memory:", *SHARED])
def place(request, home):
    with place_of(request.param, home) as opened:
        yield opened


@pytest.fixture(params=SHARED)
def shared_place(request, home):
    """A store that several processes can reach."""
    with place_of(request.param, home) as opened:
        yield opened


@pytest.fixture
def ada(place):
    return place.open("user:ada")


@pytest.fixture
def bob(place):
    return place.open("user:bob")


@pytest.fixture
def bot(place):
    return place.open("agent:bot")


@pytest.fixture
def land(ada):
    """Has a proposal approved."""
    return lambda proposal: ada.approve(proposal.id)


@pytest.fixture
def deploy(bot, land):
    land(bot.create("deploy", BODY))
