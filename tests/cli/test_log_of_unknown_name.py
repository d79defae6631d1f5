"""A misspelt name must not read as a skill to which nothing happened."""

from tests.support import BODY


def test_log_refuses_a_name_that_no_event_has(cli):
    cli("create", "deploy", "--content", BODY)
    assert cli("log", "deploy", "--event", "approved")[:2] == (0, "No event matches.\n")
    unknown = cli("log", "delpoy")
    assert (unknown.status, "No event names 'delpoy'" in unknown.err) == (1, True)
