"""`verify` holds the index of uses against the usage log."""

import sqlite3
from contextlib import closing

import psycopg
import pytest

from tests.support import BODY
from tests.team.places import place_of


@pytest.fixture
def used(repository):
    repository.create("deploy", BODY, approve=True)
    skill = repository.find("deploy")
    for _ in range(3):
        use = repository.record_use(skill.key, skill.revision, skill.tree)
    repository.record_outcome(use, succeeded=True, duration_ms=1)
    assert repository.uses()[0].uses == 3
    return repository


@pytest.mark.parametrize(
    "tampering",
    [
        "DELETE FROM uses WHERE position = 2",
        "UPDATE uses SET agent = 'user:eve' WHERE position = 2",
        "INSERT INTO observed_runs VALUES ('user:ada', 'run-1', '9999', 0)",
        "UPDATE uses_position SET position = 99",
        "UPDATE usage SET event = 'junk' WHERE position = 2",
    ],
)
def test_a_damaged_index_is_found_and_rebuild_mends_it(used, home, tampering):
    with closing(sqlite3.connect(home / "usage.db")) as database, database:
        database.execute(tampering)

    found = used.verify()
    assert found.part == "view"
    assert "`skilltrail rebuild`" in found.problem
    used.rebuild()
    assert used.verify().ok


def test_an_index_that_is_behind_or_pruned_is_sound(used):
    skill = used.find("deploy")
    used.record_use(skill.key, skill.revision, skill.tree)
    assert used.verify().ok
    assert used.prune("now") == 5
    assert used.verify().ok


def test_on_postgresql_too(home):
    with place_of("postgres", home) as place:
        ada = place.open("user:ada")
        ada.create("deploy", BODY, approve=True)
        skill = ada.find("deploy")
        ada.record_use(skill.key, skill.revision, skill.tree)
        assert ada.uses()
        assert ada.verify().ok

        with psycopg.connect(place.store) as database:
            database.execute("DELETE FROM skilltrail.uses")
        assert ada.verify().part == "view"
        ada.rebuild()
        assert ada.verify().ok
