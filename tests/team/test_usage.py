"""The usage log of a shared store."""

import pytest

from skilltrail.adapters.storage.postgres.usage import PostgresUsage
from skilltrail.adapters.storage.server.store import ServerUsage
from skilltrail.domain.clock import now
from skilltrail.domain.errors import UnreachableError
from skilltrail.projections.usage import UsageFilter
from skilltrail.service.audit.follower import Follower
from skilltrail.service.tracing import record_outcome, record_use
from tests.support import made_up_token
from tests.team.conftest import ask, land
from tests.team.places import eventually

STEPS = ("read_file", "run_tests", "open_review")


@pytest.fixture
def use(remote):
    landed = land(remote)
    return lambda repository, **options: record_use(
        repository._library, landed.key, 1, landed.digest, **options
    )


def test_uses_and_outcomes_reach_other_machines_by_themselves_and_in_order(remote, use):
    bot, ada = remote.open("agent:bot", "here"), remote.open("user:ada", "there")
    follower = Follower(ada._library)
    record_outcome(bot._library, use(bot, run_id="run-1"), succeeded=False, duration_ms=2.5)

    eventually(lambda: ada._library.store.usage.position() == 2)

    assert [(e["type"], e["agent"], e["position"]) for e in follower.poll()] == [
        ("skill:invoked", "agent:bot", 1),
        ("skill:completed", "agent:bot", 2),
    ]
    assert [totals[1:7] for totals in ada._library.store.usage.totals()] == [("deploy", 1, 1, 0, 1, 2.5)]
    assert ada._library.store.usage.hash_key() == bot._library.store.usage.hash_key()


def test_a_batch_whose_answer_is_lost_is_counted_once_when_the_next_process_sends_it(
    remote, use, monkeypatch
):
    def losing_the_answer(deliver):
        def send(*arguments):
            deliver(*arguments)
            raise UnreachableError("Gone.", uncertain=True)

        return send

    bot = remote.open("agent:bot", "here")
    with monkeypatch.context() as patch:
        for kind in (PostgresUsage, ServerUsage):
            patch.setattr(kind, "deliver", losing_the_answer(kind.deliver))
        for _ in range(3):
            use(bot)
        bot.close()

    later = remote.open("agent:bot", "here")
    use(later)
    assert eventually(later._library.store.usage.uses_by_name) == {"deploy": 4}


def test_pruning_keeps_the_totals_and_the_positions(remote, use):
    ada = remote.open("user:ada")
    use(ada)
    moment = now()
    use(ada, run_id="recent")
    usage = ada._library.store.usage

    assert usage.prune(moment) == 1
    assert [event["position"] for event in usage.stream(UsageFilter("recent", since=moment))] == [2]
    assert (len(usage.read()), usage.uses_by_name()) == (1, {"deploy": 2})


def test_a_purge_reaches_the_shared_usage_log(remote, use, cli, monkeypatch, tmp_path):
    ada = remote.open("user:ada")
    use(ada, run_id="for Project Nightingale")
    monkeypatch.setenv("SKILLTRAIL_TOKEN", remote.settings("user:ada").get("token", ""))
    (tmp_path / "leak").write_text("Project Nightingale")

    ran = cli("--store", remote.store, "purge", "--text-file", tmp_path / "leak", "--yes")

    assert (ran.status, "Nightingale" in str(ada._library.store.usage.read())) == (0, False), ran.err


def test_the_server_names_the_agent_redacts_again_and_takes_the_good_events_of_a_batch(server):
    event = {"type": "skill:invoked", "timestamp": "2999-01-01T00:00:00Z", "skill": "deploy", "scope": "user"}
    event |= {"revision": 1, "digest": "unreviewed", "agent": "agent:other", "run_id": made_up_token()}
    bad = [event | {"type": "skill:approved"}, event | {"revision": 2**70}, event | {"skill": "a\0"}, "text"]

    answer = ask(
        server,
        server.token("agent:bot"),
        "POST",
        "/v1/usage",
        {"batch": "batch-one", "events": [*bad, event]},
    )

    assert [refused["index"] for refused in answer.json["refused"]] == [0, 1, 2, 3]
    [stored] = server.repository._library.store.usage.read()
    assert (stored["agent"], stored["run_id"], stored["timestamp"] <= now()) == (
        "agent:bot",
        "[REDACTED]",
        True,
    )


@pytest.mark.parametrize("observer", ["agent:bot", "user:bob"])
def test_runs_on_several_machines_add_up_to_a_candidate(remote, observer):
    machines = [remote.manager(observer, name) for name in ("here", "there")]
    assert machines[0].declare_tools("bot", [{"name": tool, "permissions": []} for tool in STEPS])["success"]
    for run in range(8):
        calls = [{"tool": tool, "input": {"run": run}, "succeeded": True} for tool in STEPS]
        assert machines[run % 2].observe("bot", calls, task="Review a change")["success"]

    machines[0].learn("bot")

    ada = remote.manager("user:ada", "reviewers")
    [candidate] = ada.candidates("bot")
    assert tuple(candidate["steps"]) == STEPS
    assert ada.approve(candidate["id"])["success"]
    assert [skill.scope for skill in remote.open("agent:bot", "new").active()] == ["agent:bot"]
