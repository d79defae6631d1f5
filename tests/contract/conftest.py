"""The same rules hold on every store."""

import pytest

from skilltrail import SkillRepository
from skilltrail.domain.actors import actor_named
from tests.support import BODY


class Place:
    """One store, and the way for any actor to reach it."""

    def __init__(self, home, store):
        self._home, self._store = home, store
        self._opened = []

    def settings(self, actor):
        return {"home": str(self._home), "store": self._store, "actor": actor}

    def open(self, actor):
        if self._store == ":memory:" and self._opened:
            return self._opened[0].acting_as(actor_named(actor))
        self._opened.append(SkillRepository(**self.settings(actor)))
        return self._opened[-1]

    def close(self):
        for repository in self._opened:
            repository.close()


@pytest.fixture(params=[":memory:", "local"])
def place(request, home):
    opened = Place(home, request.param)
    yield opened
    opened.close()


@pytest.fixture(params=["local"])
def shared_place(request, home):
    """A store that several processes can reach."""
    opened = Place(home, request.param)
    yield opened
    opened.close()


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
