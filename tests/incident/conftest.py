import pytest

from tests.support import BODY
from tests.team.places import SHARED, place_of


@pytest.fixture(params=SHARED)
def place(request, home):
    with place_of(request.param, home) as opened:
        yield opened


@pytest.fixture(params=[kind for kind in SHARED if kind != "local"])
def remote(request, home):
    """A store that several machines can reach."""
    with place_of(request.param, home) as opened:
        yield opened


def land_two_revisions(place):
    """The agent writes deploy@1 and the bad deploy@2, and ada approves both. Returns her repository."""
    ada, bot = place.open("user:ada"), place.open("agent:bot")
    ada.approve(bot.create("deploy", BODY).id)
    ada.approve(bot.patch("deploy", "30 seconds", "0 seconds").id)
    return ada
