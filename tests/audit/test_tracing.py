import asyncio
import subprocess
import sys
import threading
from itertools import islice

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from skilltrail import SkillError
from skilltrail.adapters.otel import instrument
from skilltrail.adapters.projection import Projection
from skilltrail.service.audit.statistics import prune
from tests.support import BODY, skilltrail


def tracing():
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider, exporter


class Approvals(Projection):
    schema = "CREATE TABLE IF NOT EXISTS approvals (actor TEXT)"
    pattern = "skill:approved"

    def apply(self, event):
        self.db.execute("INSERT INTO approvals VALUES (?)", (event["actor"],))


def test_a_use_records_its_revision_outcome_and_duration(story, agent):
    heard = []
    agent.bus.subscribe("skill:*", heard.append)
    with pytest.raises(ZeroDivisionError), agent.use("deploy", run_id="run-1") as use:
        len(use.instructions) / 0
    invoked, completed = heard
    assert [invoked[f] for f in ("skill", "revision", "agent", "run_id")] == [
        "deploy",
        3,
        "agent:bot",
        "run-1",
    ]
    assert (completed["invocation"], completed["outcome"]) == (invoked["invocation"], "failed")
    assert (completed["digest"], completed["duration_ms"] >= 0) == (story.find("deploy").tree, True)


def test_using_a_missing_skill_records_nothing(agent):
    with agent.use("nope") as use:
        assert (use.instructions, agent.repository._library.store.usage.read()) == (None, [])


def test_usage_is_counted_by_revision_and_outlives_pruning(story, manager, cli):
    with manager.use("deploy"):
        manager.patch_skill("deploy", "90", "5", propose=False)
    with manager.use("deploy") as use:
        use.fail()
    before = manager.usage("deploy")
    assert (prune(story, "tomorrow"), manager.usage("deploy")) == (4, before)
    assert (before["use_count"], before["patch_count"]) == (2, 3)
    outcomes = [(it["revision"], it["succeeded"], it["failed"]) for it in before["revisions"]]
    assert outcomes == [(1, 0, 0), (2, 0, 0), (3, 1, 0), (4, 0, 1)]
    assert cli("stats", "deploy", "--json").json[0]["revisions"] == before["revisions"]
    assert (cli("stats").out.split("\n")[1].split()[:4], "@4" in cli("stats", "deploy").out) == (
        ["deploy", "2", "1", "1"],
        True,
    )


def test_usage_of_an_unknown_skill_is_a_failure(manager):
    assert [manager.usage(name)["success"] for name in ("nope", None)] == [False, False]


def test_a_follower_resumes_from_any_event_with_none_missed(manager, monkeypatch):
    monkeypatch.setattr("skilltrail.service.audit.follower._PAGE", 2)
    heard = []
    manager.bus.subscribe("skill:*", heard.append)
    for number in range(4):
        manager.create_skill(f"s{number}", BODY, propose=False)
        for _ in range(number * 2):
            manager.get_instructions("s0")
    events = list(manager.follow(0).poll())
    assert [{**event, "cursor": 0} for event in events] == [{**event, "cursor": 0} for event in heard]
    for seen, event in enumerate(events, 1):
        assert list(manager.follow(event["cursor"]).poll()) == events[seen:]


def test_a_follower_hears_another_process(manager):
    follower = manager.follow(pattern="skill:created")
    skilltrail("create", "deploy", "--content", BODY, "--approve")
    assert next(iter(follower))["skill"] == "deploy"


def test_tail_streams_events_as_they_happen(story, agent):
    command = [sys.executable, "-m", "skilltrail", "tail"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as tail:
        try:
            assert tail.stderr.readline() == "Following after 7:0.\n"
            agent.get_instructions("deploy")
            assert tail.stdout.readline().split()[::3][:2] == ["7:1", "invoked"]
        finally:
            tail.kill()


def test_a_follower_is_told_of_events_that_were_pruned_before_it_got_to_them(story, agent, caplog):
    for _ in range(3):
        agent.get_instructions("deploy")
    prune(story, "tomorrow")
    agent.get_instructions("deploy")
    assert (len(list(agent.follow("7:1").poll())), "2 to 3 were pruned" in caplog.text) == (1, True)


@pytest.mark.parametrize("cursor", ["8:0", "7:1", "x", -1])
def test_a_cursor_that_is_not_this_stores_is_refused(story, manager, cursor):
    with pytest.raises(SkillError, match="cursor"):
        manager.follow(cursor)


def test_a_follower_can_be_awaited(story, manager):
    async def follow():
        follower, positions = manager.follow(5), []
        async for event in follower:
            positions.append(event["position"])
            if len(positions) == 2:
                manager.archive_skill("deploy")
            if len(positions) == 3:
                follower.stop()
        return positions

    assert asyncio.run(follow()) == [6, 7, 8]


def test_an_async_subscriber_hears_events_in_order_on_its_own_loop(repository):
    heard = []

    async def receive(event):
        for _ in range(4 - event["position"]):
            await asyncio.sleep(0)
        heard.append((event["position"], threading.current_thread()))

    async def main():
        subscription = repository.bus.subscribe("skill:*", receive)
        await asyncio.to_thread(repository.create, "deploy", BODY, approve=True)
        await subscription.drain()

    asyncio.run(main())
    assert heard == [(position, threading.current_thread()) for position in (1, 2, 3)]


def test_an_async_subscriber_needs_no_loop_and_survives_its_own_failure(repository, caplog):
    heard = []

    async def receive(event):
        heard.append(6 // (event["position"] - 1))

    subscription = repository.bus.subscribe("skill:*", receive)
    repository.create("deploy", BODY, approve=True)
    assert (subscription.wait(30), heard, "ZeroDivisionError" in caplog.text) == (True, [6, 3], True)


def test_events_still_waiting_when_a_loop_ends_are_delivered(repository):
    heard = []

    async def receive(event):
        heard.append(event["position"])

    async def main():
        subscription = repository.bus.subscribe("skill:*", receive)
        repository.create("deploy", BODY, approve=True)
        return subscription

    assert (asyncio.run(main()).wait(30), heard) == (True, [1, 2, 3])


def test_each_use_is_one_span_under_the_current_one(story, agent):
    provider, exporter = tracing()
    with instrument(agent, provider), provider.get_tracer("app").start_as_current_span("run") as parent:
        agent.get_instructions("deploy", run_id="run-1")
        with agent.use("deploy") as use:
            use.fail()
    read, used, _ = exporter.get_finished_spans()
    assert read.name == "execute_tool load_skill deploy"
    assert read.parent.span_id == parent.get_span_context().span_id
    assert (read.attributes["skilltrail.revision"], read.attributes["gen_ai.conversation.id"]) == (3, "run-1")
    assert (used.status.is_ok, used.end_time > used.start_time) == (False, True)


def test_a_projection_of_ones_own_takes_each_event_once(story):
    with Approvals(story, "mine.db") as projection:
        assert projection.catch_up() == 2
    story.archive("deploy", approve=True)
    with Approvals(story, "mine.db") as projection:
        assert (projection.catch_up(), str(projection.cursor)) == (1, "10:0")
        assert projection.db.execute("SELECT count(*) FROM approvals").fetchone() == (3,)


def test_a_projection_that_fails_keeps_neither_its_writes_nor_its_position(story):
    class Fussy(Approvals):
        def apply(self, event):
            super().apply(event)
            assert event["actor"] != "user:bob"

    with Fussy(story, "mine.db") as projection:
        with pytest.raises(AssertionError):
            projection.catch_up()
        rows = list(islice(projection.db.execute("SELECT * FROM approvals"), 1))
        assert (rows, str(projection.cursor)) == ([], "0:0")
