"""The ids that the log shows from another tool lead somewhere."""

from tests.delivery.test_praison import praison, written  # noqa: F401


def test_thread_says_where_to_read_about_one(praison, cli):  # noqa: F811
    cli("import", praison, "--approve")
    entry = next(it for it in cli("log", "spam", "--json").json_lines if it["id"])
    assert "is from another tool's log; `skilltrail log spam`" in cli("thread", entry["id"]).err
