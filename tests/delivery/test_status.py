from pathlib import Path

from skilltrail.adapters.cli.output import without_credentials
from tests.support import BODY, write_skill
from tests.systems import native


def test_a_quiet_library_says_so_and_where_things_are(cli, home):
    out = cli("status").out
    assert ("Nothing is pending" in out, str(home / "history.db") in out) == (True, True)


def test_everything_that_needs_a_person_is_shown(cli, repository, home):
    for name in ("deploy", "edited", "broken", "taken", "personal"):
        repository.create(name, BODY, approve=True)
    write_skill(".claude/skills", "taken", "Theirs.\n")
    write_skill(Path.home() / ".claude/skills", "personal", "Mine.\n")
    write_skill(home / "skills", "dropped")
    cli("connect", "claude-code")
    stale = repository.patch("deploy", "30", "45")
    repository.patch("deploy", "30", "60", approve=True)
    Path(".claude/skills/edited/notes.md").write_text("More.")
    Path(".claude/skills/broken/SKILL.md").write_bytes(b"\xff")

    found = cli("status", "--json").json

    assert (found["stale"], found["edited"]) == ([stale.id], [repository.pending("edited")[0].id])
    assert [it["name"] for it in found["shadowed"]] == ["taken", "personal"]
    assert [it["name"] for it in found["unreviewed"]] == ["dropped", "taken"]
    assert (len(found["set_aside"]), found["synced"][0]["wanted_by"]) == (1, ["claude-code"])
    assert native("~/.claude/skills/personal hides .claude/skills/personal") in cli("status").out


def test_a_projects_skill_is_shown_to_hide_the_users(cli):
    cli("create", "deploy", "--content", BODY, "--approve")
    cli("init")
    cli("import", write_skill("elsewhere", "deploy", "Ours.\n"), "--approve")
    assert native(".skilltrail/skills/deploy hides ") in cli("status").out


def test_a_long_queue_still_fits_one_screen(cli, repository):
    for number in range(30):
        repository.create(f"skill-{number}", BODY)
    out = cli("status").out
    assert ("Pending (30)" in out, len(out.splitlines()) < 24) == (True, True)


def test_a_stores_credentials_are_not_shown():
    url = "postgresql://ada:" + "sesame@db:5432/skills?sslpassword=sesame"
    assert without_credentials(url) == "postgresql://db:5432/skills"
