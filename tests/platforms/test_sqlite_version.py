"""An older SQLite would take a change, and then fail to write its folder."""

import sqlite3

import pytest

from skilltrail import SkillError, SkillRepository


@pytest.mark.parametrize("store", ["local", ":memory:"])
def test_an_old_sqlite_is_refused_before_anything_is_written(monkeypatch, home, store):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")

    with pytest.raises(SkillError, match=r"needs SQLite 3\.35 or later, and this Python has 3\.34\.1"):
        SkillRepository(store=store)

    assert not list(home.rglob("*.db"))
