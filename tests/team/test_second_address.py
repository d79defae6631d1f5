"""A store that is reached at another address keeps its folders on each machine."""

from pathlib import Path

import pytest

from skilltrail import SkillRepository
from skilltrail.domain.errors import NotAllowedError
from tests.support import files_holding
from tests.team.conftest import land


@pytest.fixture
def settings(server):
    """Those of a machine that has synced `deploy` from the server's first address."""
    land(server)
    with SkillRepository(**server.settings("user:carol")) as carol:
        carol.sync(".agents/skills")
    return server.settings("user:carol")


def move(server):
    """Starts the server anew on another port, and returns the address."""
    first = server.port
    while server.port == first:
        server.stop()
        server.port = 0
        server.start()
    return f"http://127.0.0.1:{server.port}"


def test_a_suspension_through_the_new_address_empties_the_old_folders(server, settings, home):
    settings["store"] = move(server)
    with SkillRepository(**settings) as carol:
        assert [it.skills for it in carol.sync()] == [["deploy"]]
    # From then on, any token finds the same copy there.
    with SkillRepository(**settings | {"token": server.token("user:cy")}) as cy:
        cy.suspend("deploy")
    assert files_holding(".agents", "Build the image") == []
    assert [it.name for it in home.glob("skills*/deploy")] == []


def test_an_address_that_refuses_the_token_is_not_taken_for_the_same_store(server, settings, home):
    with SkillRepository(**settings) as carol:
        server.repository.tokens.revoke(carol.actor.token)
    settings["store"] = move(server)
    with pytest.raises(NotAllowedError):
        SkillRepository(**settings)
    with SkillRepository(**settings | {"token": server.token("user:cy")}) as cy:
        assert cy.sync() == []
    assert Path(".agents/skills/deploy").is_dir()


def test_a_restored_store_that_lacks_the_latest_events_gets_a_copy_of_its_own(server, settings, home):
    history, earlier = home.with_name("server") / "history.db", home.with_name("earlier.db")
    server.repository._library.store.database.save_as(str(earlier))
    land(server, "notes")
    with SkillRepository(**settings) as carol:
        carol.sync()
    server.stop()
    earlier.replace(history)
    server.start()
    with SkillRepository(**settings | {"store": move(server)}) as carol:
        assert carol.sync() == []
    assert Path(".agents/skills/notes").is_dir()
