import asyncio
import gc
import subprocess
import sys
import threading
import weakref
from contextlib import ExitStack

import pytest

from skilltrail import SkillError
from skilltrail.service.bus import Bus
from skilltrail.signals import signal
from tests.support import BODY, made_up_token


def listen(manager, pattern="skill:*"):
    heard = []
    manager.bus.subscribe(pattern, heard.append)
    return heard


def test_a_subscriber_that_raises_harms_neither_the_write_nor_the_others(manager, caplog):
    manager.bus.subscribe("skill:*", lambda event: event.clear() or 1 / 0)
    heard = listen(manager)
    assert manager.create_skill("deploy", BODY, propose=False)["success"]
    assert [event["type"] for event in heard] == ["skill:created"]
    assert "ZeroDivisionError" in caplog.text


def test_a_subscription_that_could_never_work_is_refused_and_harms_no_write(manager):
    with pytest.raises(SkillError, match="pattern"):
        manager.bus.subscribe(print, "skill:*")
    assert manager.create_skill("deploy", BODY)["success"]


def test_subscribers_are_called_in_the_order_that_they_came(manager):
    order = []
    for number in range(20):
        manager.bus.subscribe("skill:proposed", lambda _, number=number: order.append(number))
    manager.create_skill("deploy", BODY)
    assert order == list(range(20))


def test_a_subscriber_that_writes_does_not_reorder_the_events(manager):
    manager.bus.subscribe("skill:proposed", lambda event: manager.approve(event["id"]))
    heard = listen(manager)
    manager.create_skill("deploy", BODY)
    assert [event["event"] for event in heard] == ["proposed", "approved", "created"]


def test_the_handle_unsubscribes(manager):
    heard = []
    unsubscribe = manager.bus.subscribe("skill:*", heard.append)
    manager.create_skill("one", BODY)
    unsubscribe()
    manager.create_skill("two", BODY)
    assert [event["name"] for event in heard] == ["one"]


def test_events_are_redacted(manager):
    heard = listen(manager)
    manager.create_skill("deploy", BODY, reason=f"With {made_up_token()}.")
    assert heard[0]["reason"] == "With [REDACTED]."


def test_handing_out_instructions_is_recorded_and_published_without_touching_the_file(manager, home):
    manager.create_skill("deploy", BODY, propose=False)
    before, heard = (home / "skills/deploy/SKILL.md").stat(), listen(manager, "skill:invoked")

    assert manager.get_instructions("deploy") == BODY.strip()

    assert [(event["skill"], event["revision"]) for event in heard] == [("deploy", 1)]
    assert manager.repository._library.store.usage.read() == heard
    assert (home / "skills/deploy/SKILL.md").stat().st_ctime_ns == before.st_ctime_ns


def test_receivers_and_subscribers_share_one_order(manager):
    order = []
    with ExitStack() as connections:
        for number in range(0, 30, 3):
            for_all, for_one = (lambda _, event, n=n: order.append(n) for n in (number, number + 2))
            connections.enter_context(signal("skill:proposed").connected_to(for_all))
            manager.bus.subscribe("skill:*", lambda _, n=number + 1: order.append(n))
            connections.enter_context(signal("skill:proposed").connected_to(for_one, manager.bus))
        manager.create_skill("deploy", BODY)
    assert order == list(range(30))


def test_a_receiver_that_raises_harms_neither_the_write_nor_the_others(manager, caplog):
    heard, created = [], signal("skill:created")
    with (
        created.connected_to(lambda _, event: event.clear() or int(made_up_token())),
        created.connected_to(lambda sender, event: heard.append((sender, event["skill"]))),
    ):
        assert manager.create_skill("deploy", BODY, propose=False)["success"]
    assert heard == [(manager.bus, "deploy")]
    assert "ValueError" in caplog.text
    assert made_up_token() not in caplog.text


def test_a_receiver_of_one_sender_hears_no_other():
    mine, other, heard = Bus(), Bus(), []
    with signal("skill:invoked").connected_to(lambda sender, event: heard.append(sender), mine):
        assert (mine.has_subscribers, other.has_subscribers) == (True, False)
        for bus in (mine, other):
            bus.publish({"type": "skill:invoked"})
    assert (heard, mine.has_subscribers) == ([mine], False)


def test_an_async_receiver_hears_one_event_at_a_time_on_the_loop_that_it_connected_from():
    bus, heard = Bus(), []

    async def main():
        finished = asyncio.Event()

        async def receive(_, event):
            await asyncio.sleep(0.01 * event["left"])
            heard.append((event["left"], threading.current_thread()))
            if not event["left"]:
                finished.set()

        with signal("skill:invoked").connected_to(receive):
            for left in (2, 1, 0):
                await asyncio.to_thread(bus.publish, {"type": "skill:invoked", "left": left})
        await asyncio.wait_for(finished.wait(), 30)

    asyncio.run(main())
    assert heard == [(left, threading.current_thread()) for left in (2, 1, 0)]


def test_a_subscription_does_not_keep_its_bus_alive():
    bus = Bus()
    bus.subscribe("skill:*", bus.queue)
    reference = weakref.ref(bus)
    del bus
    gc.collect()
    assert reference() is None


def test_a_signal_that_no_event_has_is_refused():
    with pytest.raises(SkillError, match="skill:aproved"):
        signal("skill:aproved")


BLINKER = "import blinker"
IMPORT = "from skilltrail import SkillManager"
CONNECT = """
blinker.signal("skill:created").connect(lambda _, event: event.clear() or 1 / 0, weak=False)
blinker.signal("skill:created").connect(lambda _, event: print(event["skill"]), weak=False)
"""


@pytest.mark.parametrize(
    "steps",
    [
        (BLINKER, IMPORT, CONNECT, "assert type(blinker.signal('skill:created')).__name__ == 'EventSignal'"),
        (BLINKER, CONNECT, IMPORT),
        (
            IMPORT,
            "SkillManager().reload(); import sys; assert 'blinker' not in sys.modules",
            BLINKER,
            CONNECT,
        ),
    ],
)
def test_blinkers_own_namespace_works_whichever_is_imported_first(steps, home):
    program = "\n".join([*steps, f"SkillManager().create_skill('deploy', {BODY!r}, propose=False)"])
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert (ran.stdout, "ZeroDivisionError" in ran.stderr) == ("deploy\n", True)
