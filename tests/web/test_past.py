"""The page shows moves, and commits from before a skill came here."""

from skilltrail.domain.commands import Import
from tests.audit.test_commits import TEXTS, commit, files


def test_a_commit_is_credited_to_git_and_a_move_says_where(repository, reviewer):
    for number in range(3):
        commit(repository, number)
    repository._library.run(Import(name="deploy", files=files(TEXTS[2]), source="up", mode="approve"))
    move = repository.move("deploy", "ship").id
    assert "Moves user/deploy to user/ship." in reviewer.read(f"/proposals/{move}")
    repository.approve(move)
    assert "name: ship" in reviewer.read(f"/proposals/{move}")
    for page in ("timeline", "blame", "revisions/2"):
        assert "Author 1 in git" in reviewer.read(f"/skills/ship/{page}")
    assert "from user/deploy" in reviewer.read("/skills/ship/timeline")
    assert "to user/ship" in reviewer.read("/skills/deploy/timeline")
