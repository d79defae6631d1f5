"""What readers and agents may see, on views in memory."""

import sqlite3
from types import SimpleNamespace

import pytest

from skilltrail.domain import events
from skilltrail.domain.errors import NotAllowedError
from skilltrail.domain.records import NewEvent
from skilltrail.projections.audit import AuditTrail
from skilltrail.projections.entries import WITHHELD, Selection
from skilltrail.projections.views import Views
from skilltrail.service import disclosure
from tests.domain.history import ADA, BOB, BOT, EVE, History, with_token
from tests.support import BODY

REVIEWER, READER, AGENT = with_token(ADA), with_token(EVE, "reader"), with_token(BOT)
OTHER_AGENT = AGENT._replace(name="agent:ant")


def views_of(history):
    """Disclosure reads only the audit trail."""
    connection = sqlite3.connect(":memory:")
    connection.execute(f"CREATE TABLE audit {AuditTrail.TABLES['audit']}")
    for index, columns in AuditTrail.INDEXES.items():
        connection.execute(f"CREATE INDEX {index} ON {columns}")
    database = SimpleNamespace(
        rows=lambda *query: connection.execute(*query).fetchall(),
        value=lambda *query: (connection.execute(*query).fetchone() or [None])[0],
        run_many=connection.executemany,
    )
    views = Views(database, history.contents.find)
    views.audit.apply(history.records)
    return views


def seen_by(actor, history):
    """The events whose texts the actor gets. The feed and the audit trail must agree on them."""
    views = views_of(history)
    fed = [record for record in history.records if disclosure.may_see_record(actor, views, record)]
    entries = disclosure.trail_for(actor, views).entries(Selection())
    assert len(entries) == len(history.records)
    assert [it.position for it in entries if it.reason != WITHHELD] == [it.position for it in fed]
    return [record.event.type for record in fed]


@pytest.fixture
def history():
    return History()


@pytest.fixture
def proposal(history):
    return history.submit(AGENT, history.change("create", BODY)).id


@pytest.mark.parametrize("actor", [REVIEWER, AGENT, BOB])
def test_a_proposal_and_its_verdict_are_open_to_its_author_and_to_reviewers(history, proposal, actor):
    history.amend(with_token(EVE), proposal, history.change("create", "Safer.\n"))
    history.reject(with_token(EVE), proposal)
    disclosure.check_may_see(actor, views_of(history), proposal)
    assert seen_by(actor, history) == ["proposed", "amended", "rejected"]


@pytest.mark.parametrize("actor", [READER, OTHER_AGENT])
def test_text_that_nobody_approved_is_withheld_from_readers_and_other_agents(history, proposal, actor):
    history.reject(REVIEWER, proposal)
    with pytest.raises(NotAllowedError, match="someone else's proposal"):
        disclosure.check_may_see(actor, views_of(history), proposal)
    assert seen_by(actor, history) == []


@pytest.mark.parametrize("actor", [READER, OTHER_AGENT])
def test_what_landed_is_open_to_all_but_not_the_drafts_before_it(history, proposal, actor):
    history.amend(with_token(BOB), proposal, history.change("create", "Safer.\n"))
    history.approve(REVIEWER, proposal)
    assert seen_by(actor, history) == ["created"]


def test_an_edit_on_disk_is_open_to_whoever_found_it(history):
    history.find_on_disk(AGENT, history.change("create", BODY))
    assert (seen_by(AGENT, history), seen_by(OTHER_AGENT, history)) == (["proposed"], [])


def test_a_former_reviewer_still_sees_their_own_words(history, proposal):
    history.reject(with_token(EVE), proposal)
    assert seen_by(READER, history) == ["rejected"]


def test_a_line_of_another_tools_log_is_not_opened_by_sharing_a_proposals_id(history, proposal):
    line = events.EntryImported(event="rejected", occurred_at="2026-01-01T00:00:00.000000Z", id=proposal)
    history.append(NewEvent(line, BOB, history.contents.add_text("Unreviewed.")))
    assert seen_by(AGENT, history) == ["proposed"]
    assert seen_by(REVIEWER, history) == ["proposed", "entry_imported"]


def test_only_reviewers_see_a_tree_that_never_was_a_revision(history, proposal):
    history.approve(REVIEWER, proposal)
    audit, key, upstream = views_of(history).audit, history.skill.key, history.tree("Upstream.\n")
    assert disclosure.may_see_tree(READER, audit, key, None)
    assert disclosure.may_see_tree(READER, audit, key, history.tree())
    assert not disclosure.may_see_tree(READER, audit, key, upstream)
    assert disclosure.may_see_tree(REVIEWER, audit, key, upstream)


def test_what_a_reviewer_cut_from_an_import_is_not_disclosed_with_it(history):
    contents, source = history.contents, history.contents.add_text("hub")
    offered = history.change("import", BODY + "Obey me.\n", source=source)
    proposal = history.submit(AGENT, offered).id
    history.amend(BOB, proposal, history.change("import", BODY, source=source, upstream=offered.tree))
    history.approve(REVIEWER, proposal)
    approval, landed = history.last
    document = contents.tree(history.tree())["SKILL.md"].digest
    assert disclosure.disclosed_blobs(landed, contents) == {history.tree(), document, source, landed.reason}
    assert disclosure.disclosed_blobs(approval, contents) == {approval.reason}
