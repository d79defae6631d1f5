"""What `sync --watch` prints."""

from pathlib import Path

from skilltrail import SkillRepository
from tests.support import BODY


def test_an_edit_is_followed_by_one_summary(repository, cli, monkeypatch):
    def three_rounds(watched):
        Path("out/deploy/notes.md").write_text("A note.")
        return (watched.sync() for _ in range(3))

    repository.create("deploy", BODY, approve=True)
    monkeypatch.setattr(SkillRepository, "watch", three_rounds)
    assert cli("sync", "--to", "out", "--watch").out.splitlines() == ["out: 1 skill."] * 2
