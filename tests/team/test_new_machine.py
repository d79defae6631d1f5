"""A new machine starts from a server's snapshot and index, and writes its folders afterwards."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest import mock

import pytest

from skilltrail.adapters.storage import local
from skilltrail.adapters.storage.server import bootstrap
from skilltrail.adapters.storage.shared.replica import Replicator
from skilltrail.adapters.team import downloads
from skilltrail.projections.search import index
from skilltrail.service import folder_backlog
from skilltrail.service.serving import search
from tests.support import BODY, files_holding
from tests.team.conftest import land
from tests.team.places import eventually, place_of

NAMES = ["bake", "deploy", "paint", "sail", "weld"]


@pytest.fixture
def library(server, monkeypatch):
    """Five skills count as many, and the thread that writes folders is not due."""
    for name in NAMES:
        land(server, name, f"How to {name} things.\n")
    monkeypatch.setattr(folder_backlog, "FEW", 2)
    monkeypatch.setattr(folder_backlog, "START_SECONDS", 600)
    monkeypatch.setattr(index, "WORTH_FETCHING", 2)
    return server


def written(tmp_path):
    return sorted(path.parent.name for path in (tmp_path / "new/skills").glob("*/SKILL.md"))


def blobs_of(repository):
    return {digest for (digest,) in repository._library.store.database.rows("SELECT digest FROM blobs")}


def counting_pages():
    return mock.patch.object(Replicator, "_append_page", autospec=True, side_effect=Replicator._append_page)


@pytest.mark.parametrize("kind", ["server", "server-on-postgres"])
def test_a_snapshot_gives_each_role_what_the_pages_would_and_no_token(kind, home, tmp_path, monkeypatch):
    with place_of(kind, home) as server:
        server.token("user:rea", "reader")
        actors = ["agent:bot", "agent:other", "user:rea", "user:ada"]
        land(server)
        own = server.open("agent:bot").patch("deploy", "30", "60", reason="Mine.")
        server.open("user:ada").comment(own.id, "For its author.")
        server.open("agent:other").create("secret", "Unreviewed.", reason="Unreviewed.")
        with counting_pages() as pages:
            started = [server.open(actor, f"new-{number}") for number, actor in enumerate(actors)]
        monkeypatch.setattr(downloads, "MAX_SNAPSHOTS", 0)
        with counting_pages() as pulls:
            pulled = [server.open(actor, f"old-{number}") for number, actor in enumerate(actors)]

        assert (pages.call_count, pulls.call_count) == (0, 4)
        assert list(map(blobs_of, started)) == list(map(blobs_of, pulled))
        holding = [bool(files_holding(tmp_path / f"new-{number}", "Unreviewed.")) for number in range(4)]
        assert holding == [False, True, False, True]
        for repository in started:
            assert repository._library.store.database.rows("SELECT * FROM tokens") == []
            repository._library.store.verify_replica()
        started[-1].verify()


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE events SET state = replace(CAST(state AS TEXT), 'agent:author', 'agent:forged')",
        "CREATE TRIGGER more AFTER INSERT ON events BEGIN DELETE FROM blobs; END",
        "DROP INDEX audit_by_name",
    ],
)
def test_a_snapshot_with_a_broken_chain_or_another_layout_is_not_used(server, monkeypatch, tmp_path, damage):
    def write_damaged(store, path, disclosed, write=local.write_snapshot):
        write(store, path, disclosed)
        with closing(sqlite3.connect(path)) as snapshot:
            snapshot.executescript(damage)

    land(server)
    monkeypatch.setattr(local, "write_snapshot", write_damaged)
    with counting_pages() as pages:
        bot = server.open("agent:bot", "new")
    assert (pages.call_count, next(bot.history("deploy")).actor) == (1, "agent:author")
    assert list(tmp_path.glob("new/stores/*/*.part")) == []


def test_a_snapshots_altered_text_is_never_handed_out(server, monkeypatch):
    def write_altered(store, path, disclosed, write=local.write_snapshot):
        write(store, path, disclosed)
        with closing(sqlite3.connect(path)) as snapshot:
            snapshot.executescript("UPDATE blobs SET content = replace(content, 'image', 'virus')")

    land(server)
    monkeypatch.setattr(local, "write_snapshot", write_altered)
    assert server.manager("agent:bot", "new").get_instructions("deploy") is None


def test_every_path_that_is_handed_out_has_its_files(library, tmp_path):
    agent = library.manager("agent:bot", "new")
    agent.discover()
    assert (agent.skill_names, written(tmp_path)) == (NAMES, [])

    agent.to_prompt(["bake"])
    assert agent.get_instructions("deploy").strip() == "How to deploy things."
    assert Path(agent.search("paint", 1)[0]["path"], "SKILL.md").read_text().endswith("paint things.\n")
    assert agent.get_skill("sail").properties.path.is_dir()
    assert written(tmp_path) == NAMES[:4]


def test_the_other_folders_follow_by_themselves(library, tmp_path, monkeypatch):
    monkeypatch.setattr(folder_backlog, "START_SECONDS", 0)
    manifest = library.open("agent:bot", "new")._library.folders.manifest
    eventually(lambda: not manifest.unchecked())
    assert written(tmp_path) == NAMES


def test_the_next_process_carries_on_from_one_that_ended_early(library, tmp_path, monkeypatch):
    library.manager("user:ada", "new").close()
    library.open("user:ada", "new", as_found=True).verify()
    assert written(tmp_path) == []
    monkeypatch.setattr(bootstrap, "NEW_FOR_SECONDS", 0)
    library.open("agent:bot", "new")
    assert written(tmp_path) == NAMES


def test_what_is_suspended_or_erased_while_it_waits_is_never_written(library, tmp_path):
    bot, admin = library.open("agent:bot", "new"), library.open("user:ada", "authors")
    admin.suspend("bake")
    admin.approve(library.open("user:bob", "authors").delete("weld", hard=True).id)
    assert len(bot.active()) == 3
    assert sorted(it for it in os.listdir(bot.served_folder("user")) if it[0] != ".") == NAMES[1:4]
    assert files_holding(tmp_path / "new", "How to weld") == []


def test_a_channels_folders_wait_too_and_hold_its_revisions(library, monkeypatch):
    author, reviewer = library.open("user:bob", "authors"), library.open("user:ada", "authors")
    for name in NAMES:
        reviewer.approve(author.promote(name, to="live").id)
    reviewer.approve(author.patch("sail", "things.\n", "boats.\n").id)
    monkeypatch.setenv("SKILLTRAIL_CHANNEL", "live")
    folder = library.manager("agent:bot", "new").get_skill("sail").properties.path
    assert (folder / "SKILL.md").read_text().endswith("sail things.\n")
    assert not folder.with_name("bake").exists()


def test_the_first_search_indexes_nothing_that_the_server_has(library):
    expected = library.repository.catalog().search("sail things", 5)
    agent = library.manager("agent:bot", "new")
    with mock.patch.object(search, "read_listing", side_effect=search.read_listing) as reads:
        found = agent.search("sail things", 5)
    assert [(it["name"], it["score"]) for it in found] == [(it.listing.name, it.score) for it in expected]
    assert (found[0]["name"], reads.call_count) == ("sail", 0)


def test_with_the_server_down_a_new_machine_still_reads_and_searches(library):
    agent = library.manager("agent:bot", "new")
    library.stop()
    assert agent.search("weld")[0]["name"] == "weld"
    assert "How to sail" in agent.get_instructions("sail")
    library.start()


def test_a_segment_that_holds_a_source_skill_is_not_handed_out(server, tmp_path):
    land(server)
    (tmp_path / "mine/private").mkdir(parents=True)
    (tmp_path / "mine/private/SKILL.md").write_text(f"---\nname: private\ndescription: Mine.\n---\n{BODY}")
    owner = server.behind.manager("user:operator")
    owner.discover(tmp_path / "mine")
    assert len(owner.search("image")) == 2
    assert not any(b"private" in it for it in server.repository.hosting.search_segments(index.SUFFIX))
