import pytest

from skilltrail import SkillError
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
    assert manager.repository.store.usage.read() == heard
    assert (home / "skills/deploy/SKILL.md").stat().st_ctime_ns == before.st_ctime_ns
