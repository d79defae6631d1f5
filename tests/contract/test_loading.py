"""What a command costs does not grow with its skill's history."""

from skilltrail.adapters.storage import event_store


def test_each_event_is_replayed_once_by_a_process_that_keeps_deciding(bot, land, deploy, monkeypatch):
    replayed, evolve = [], event_store.evolve
    monkeypatch.setattr(
        event_store, "evolve", lambda skill, record: replayed.append(record) or evolve(skill, record)
    )
    for seconds in range(30, 40):
        land(bot.patch("deploy", f"Wait {seconds}", f"Wait {seconds + 1}"))
    # The author and the reviewer may each have a cache.
    assert 0 < len(replayed) <= 2 * bot._library.views.position()
