"""What a Slack message says of events that did not happen here."""

from datetime import UTC, datetime

from skilltrail.adapters.webhooks.messages import slack_message
from skilltrail.domain.commands import ImportEntry


def test_a_line_of_another_tools_log_does_not_pass_for_an_approval(repository):
    repository._library.run(ImportEntry(name="deploy", event="approved", occurred_at=datetime.now(UTC)))

    message = slack_message(repository.history(), "https://skills.example.com")
    assert message["text"] == "Skilltrail: 1 entry imported"
    assert message["blocks"][0]["text"]["text"] == "deploy: entry imported by user:ada"
