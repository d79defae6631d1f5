"""`project/NAME` means the nearest project's skill."""

from pathlib import Path

from tests.support import BODY


def test_project_is_a_scope_in_every_command(cli):
    cli("create", "ship", "--content", "The user's.", "--approve")
    assert cli("show", "project/ship").status == 1
    Path(".skilltrail/skills").mkdir(parents=True)
    cli("create", "ship", "--content", BODY, "--approve")
    assert cli("patch", "project/ship", "30", "60").status == 0
    assert "Wait 30" in cli("show", "project/ship@1").out
    assert len(cli("pending", "project/ship", "--json").json) == 1
    assert {it["scope"][:8] for it in cli("log", "project/ship", "--json").json_lines} == {"project:"}
    assert [cli(command, "project/ship").status for command in ("uses", "holders", "blame")] == [0, 0, 0]
