"""The page leaves commands out of its own refusals, and never out of what people wrote."""

import pytest

from skilltrail.domain.errors import without_command
from tests.support import BODY
from tests.web.visitor import words

REASON = "Too vague; run `skilltrail lint` first. Then ask again."


def test_a_reviewers_words_are_quoted_whole(reviewer, repository, bot):
    repository.reject(bot.create("deploy", BODY).id, reason=REASON)
    answer = reviewer.post("/new", reviewer.form("/new") | {"name": "deploy", "file-text": BODY})
    notice = answer.text.partition('role="status"')[2].partition("</div>")[0]
    assert REASON in notice
    assert "Proposed: create deploy" in words(answer)


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("It is gone; `skilltrail log` says why.", "It is gone."),
        ("It is held; run `skilltrail sync`, or edit a.b first.", "It is held."),
        ("It is gone; ask an admin.", "It is gone; ask an admin."),
        (f'Ada said: "{REASON}"', f'Ada said: "{REASON}"'),
    ],
)
def test_only_a_way_out_that_is_a_command_is_left_out(message, shown):
    assert without_command(message) == shown
