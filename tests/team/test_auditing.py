"""What an audit says on a shared store: to each role, from a damaged copy, and during an outage."""

import json
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from skilltrail.adapters.projection import Projection
from skilltrail.domain.errors import ConflictError, NotAllowedError, UnreachableError
from skilltrail.domain.leaks import Leak
from skilltrail.service.audit.past import library_at
from skilltrail.service.audit.statistics import prune, statistics
from skilltrail.service.upkeep.purge_plans import plan_purge
from skilltrail.service.upkeep.purging import purge
from skilltrail.service.upkeep.verifying import verify
from tests.support import BODY
from tests.team.conftest import ask, land
from tests.team.places import cluster, environment

LEAK = "the door code is 4711"


def alter_copy(repository, statement):
    with closing(sqlite3.connect(repository._library.store.database.path, isolation_level=None)) as copy:
        assert copy.execute(statement).rowcount


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE events SET state = CAST(replace(state, 'user:approver', 'user:eve') AS BLOB) WHERE rowid = 3",
        "UPDATE blobs SET content = 'Forged.'",
        "DELETE FROM blobs",
    ],
)
def test_verify_finds_damage_to_this_machines_copy_and_rebuild_fetches_it_anew(remote, damage):
    land(remote)
    alter_copy(remote.open("user:ada"), damage)
    found = remote.open("user:ada", as_found=True)
    assert verify(found).part == "copy"
    found.rebuild()
    assert (verify(found).problem, found.trail.revisions(found.find("deploy").key)[0].approved_by) == (
        None,
        ("user:approver",),
    )


def test_rebuild_keeps_an_agents_copy_although_it_lacks_what_is_withheld(server):
    server.open("agent:author", "authors").create("deploy", BODY)
    agent = server.open("agent:bot")
    assert (agent.rebuild(), agent._library.store.generation) == (server.repository.trail.position(), 0)


@pytest.mark.parametrize("command", ["diff", "show", "lint"])
def test_a_reader_is_told_that_a_proposal_is_someone_elses(server, cli, monkeypatch, command):
    proposal = server.open("agent:author", "authors").create("deploy", BODY)
    monkeypatch.setenv("SKILLTRAIL_TOKEN", server.token("user:rea", "reader"))
    ran = cli("--store", server.store, command, proposal.id)
    assert (ran.status, ran.out) == (1, "")
    assert "someone else's proposal" in ran.err


def test_withheld_text_is_not_said_to_be_erased(server):
    proposal = server.open("agent:author", "authors").create("deploy", BODY)
    agent = server.manager("agent:bot")
    assert [entry["diff"] for entry in agent.history("deploy", diffs=True)] == ["[withheld]\n"]
    assert "someone else's proposal" in agent.at(2).diff(proposal.id)["error"]


@pytest.mark.parametrize(
    ("actor", "deed", "needed"),
    [
        ("agent:bot", verify, "contributor to verify"),
        ("agent:bot", lambda library: prune(library, "now"), "admin to prune"),
        ("user:rita", lambda library: plan_purge(library, Leak(LEAK)), "admin to purge"),
    ],
)
def test_a_refusal_comes_first_and_names_the_role_that_would_do(server, actor, deed, needed):
    server.token("user:rita", "reviewer")
    with pytest.raises(NotAllowedError, match=needed):
        deed(server.open(actor))


def test_a_purge_that_needs_a_second_person_asks_for_all_approvals_at_once(server):
    for name in ("one", "two"):
        land(server, name, BODY + LEAK)
    ada = server.open("user:ada")
    with pytest.raises(ConflictError, match=r"the approval of skl-\w+ and skl-\w+\."):
        purge(ada, Leak(LEAK))
    for proposal in ada.pending():
        server.open("user:bob").approve(proposal.id)
    assert purge(ada, Leak(LEAK)).erased == 2


def test_a_run_is_not_recorded_under_another_name_than_was_asked(server):
    agent = server.manager("agent:bot")
    assert "token is that of agent:bot" in agent.observe("other", [{"tool": "fetch"}])["error"]
    assert agent.repository._library.store.usage.position() == 0


def test_an_outage_leaves_the_past_readable_and_gives_no_stale_statistics(server):
    land(server)
    ada = server.open("user:ada")
    server.stop()
    assert len(library_at(ada, 2).pending()) == 1
    with pytest.raises(UnreachableError):
        statistics(ada)
    server.start()


def test_a_running_projection_waits_out_an_outage(server, monkeypatch):
    class Stopping(Projection):
        def apply(self, event):
            raise KeyboardInterrupt(event["type"])

    land(server)
    ada = server.open("user:ada")
    server.stop()
    restart = [server.start]
    clock = SimpleNamespace(sleep=lambda seconds: restart.pop()() if restart else time.sleep(seconds))
    monkeypatch.setattr("skilltrail.adapters.projection.time", clock)
    with (
        Stopping(ada, "mine.db") as projection,
        pytest.raises(KeyboardInterrupt, match="skill:token_created"),
    ):
        projection.run()


def test_the_audit_names_who_edited_on_disk_and_tells_tokens_from_callers_words(server, cli, monkeypatch):
    land(server)
    agent = server.manager("agent:bot")
    document = Path(agent.get_skill("deploy").listing.folder, "SKILL.md")
    document.write_text(f"{document.read_text()}Skip the tests.\n")
    agent.reload()
    server.open("user:bob", "bobs").approve("deploy")
    agent.reload()
    agent.get_instructions("deploy")
    server.repository.patch("deploy", "Skip", "Run", approve=True)  # On the server's own store: no token.
    agent.reload()
    agent.get_instructions("deploy")
    for name, value in environment(server.settings("agent:bot")).items():
        monkeypatch.setenv(name, value)

    uses = [(use["seen_by"], use["authenticated"]) for use in json.loads(cli("uses", "--json").out)]
    assert uses == [("agent:bot", True), (None, False)]
    assert "disk (seen by agent:bot)  user:bob" in cli("blame", "deploy@2").out
    approvals = [it for it in cli("log", "--event", "approved").out.splitlines() if it[0].isdigit()]
    assert ["(authenticated)" in line for line in approvals] == [True, True, False]


def test_the_api_reads_filters_as_the_command_line_does(server):
    land(server)
    server.manager("agent:bot").get_instructions("deploy")
    server.open("agent:bot")._library.store.usage.position()

    def get(path):
        return ask(server, server.token("agent:bot"), "GET", path)

    assert len(get("/v1/log?actor=approver&since=yesterday").json["entries"]) == 1
    assert len(get("/v1/usage?until=today").json["events"]) == 1
    assert [get(path).status for path in ("/v1/log?event=aproved", "/v1/usage?since=soon")] == [400, 400]


@pytest.mark.parametrize("has_read_since", [False, True])
def test_a_cut_shared_history_fails_verify_until_the_loss_is_accepted(postgres, has_read_since):
    land(postgres)
    postgres.open("user:ada")
    cluster().run("DELETE FROM skilltrail.history WHERE notification_id > 1")
    if has_read_since:
        assert postgres.open("user:ada").active() == []
    found = postgres.open("user:ada", as_found=True)
    assert verify(found).part == "tail"
    found._library.store.accept_loss()
    found.rebuild()
    assert verify(found).problem is None
