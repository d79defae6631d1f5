"""Pages about a skill that was moved, has a past in git, or changed while a proposal waited."""

import re
from datetime import UTC, datetime

from skilltrail.domain.commands import ImportCommit
from skilltrail.domain.tree import File
from tests.support import BODY, skill_text


def test_a_comment_stands_at_its_line_when_the_proposal_would_be_merged(repository, reviewer, proposal):
    repository.patch("deploy", "Tell the team.", "Tell everyone.", approve=True)
    line = repository.proposed_files(proposal)["SKILL.md"].content.split(b"\n").index(b"Wait 60 seconds.")
    repository.comment(proposal, "Too long.", path="SKILL.md", line=line + 1)

    assert "Outdated" not in reviewer.read(f"/proposals/{proposal}")
    repository.reject(proposal)
    assert "Wait 60 seconds. Too long." in reviewer.read(f"/proposals/{proposal}")
    assert repository.verify().ok


def test_a_comment_is_taken_at_an_address_that_names_the_skill(reviewer, proposal):
    answer = reviewer.post("/proposals/deploy", reviewer.form(f"/proposals/{proposal}") | {"text": "Why?"})

    assert (answer.status_code, answer.url.path) == (200, f"/proposals/{proposal}")


def test_a_rollback_past_a_move_is_shown_as_it_would_land(repository, reviewer):
    repository.create("deploy", BODY, approve=True)
    repository.patch("deploy", "30 seconds", "60 seconds", approve=True)
    repository.move("deploy", "ship", approve=True)

    page = reviewer.read("/skills/ship/rollback")
    assert "Wait 30 seconds." in page
    assert "name: deploy" not in page
    assert "has that content already" in reviewer.read("/skills/ship/rollback?to=2")


def test_a_reader_gets_no_link_to_a_commit_that_nobody_approved(repository, reviewer, visitor_of):
    files = {"SKILL.md": File(skill_text("deploy", "An early draft.\n").encode())}
    origin = {"source": "skills.git", "commit": "a" * 40, "author": "ada", "committed_at": datetime.now(UTC)}
    repository._library.run(ImportCommit(name="deploy", files=files, **origin))
    repository.create("deploy", BODY, approve=True)

    def linked(visitor):
        return set(re.findall(r'/revisions/(\d)"', visitor.get("/skills/deploy/timeline").text))

    assert linked(reviewer) == {"1", "2"}
    assert linked(visitor_of().sign_in("user:rita", "reader")) == {"2"}
