"""An edit that waited out an outage becomes a proposal, also if its skill was suspended meanwhile."""

from pathlib import Path

from skilltrail.projections.folders import atomic
from tests.team.conftest import land


def test_it_is_proposed_and_not_set_aside(server, monkeypatch):
    monkeypatch.setattr(atomic, "GRACE_SECONDS", 0)
    land(server)
    carol = server.open("user:carol")
    carol.sync(".agents/skills")
    server.stop()
    with Path(".agents/skills/deploy/SKILL.md").open("a") as file:
        file.write("Edited offline.\n")
    carol.sync()
    server.start()
    server.repository.suspend("deploy")
    carol.sync()
    [proposal] = carol.pending()
    assert b"Edited offline." in carol.proposed_files(proposal)["SKILL.md"].content
    assert not Path(".agents/skills/deploy").exists()
