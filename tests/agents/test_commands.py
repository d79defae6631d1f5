"""`search`, `reload`, `lint` and `bundle`."""

import subprocess
import sys

from tests.agents.conftest import write_with
from tests.support import BODY, write_skill


def test_search_covers_approved_and_default_skills(cli, person, here):
    person.create_skill("kafka", "Rebalance partitions.")
    write_skill(here / ".agents/skills", "disks", "Resize partitions.")
    write_with(here / ".agents/skills", "wipe", "disable-model-invocation: true", "Erase partitions.")
    assert {hit["name"] for hit in cli("search", "partitions", "--json").json} == {"kafka", "disks"}
    assert len(cli("search", "partitions", "--all", "--json").json) == 3
    assert cli("search", "resize", "disks").out.splitlines()[1].split()[::2][:2] == ["disks", "unreviewed"]


def test_search_can_select_and_says_when_nothing_fits(cli, skills):
    assert (
        cli("search", "a joke about a company of penguins", "--select", "-d", skills).out
        == "No skill fits that task.\n"
    )


def test_reload_lists_the_skills_of_the_given_folders_and_what_was_left_out(cli, person, skills, tmp_path):
    person.create_skill("elsewhere", BODY)
    write_skill(tmp_path / "more", "pdf")
    write_skill(tmp_path / "more", "broken", files={"SKILL.md": "Bare."})
    ran = cli("reload", "--dirs", f"{skills},{tmp_path / 'more'}")
    assert ran.out == "• pdf\n• valuation\nSkills available: 2\n"
    assert f"Shadowed: {tmp_path / 'more/pdf'}" in ran.err
    assert f"Skipped: {tmp_path / 'more/broken'}" in ran.err
    assert [skill["revision"] for skill in cli("reload", "--json").json["skills"]] == [1]


def test_a_mistyped_folder_is_an_error(cli):
    ran = cli("reload", "--dirs", "skils")
    assert (ran.status, ran.err) == (1, "Error: 'skils' is not a folder; give one that holds skills.\n")


def test_lint_fails_on_errors_and_on_warnings_only_if_strict(cli, skills):
    assert cli("lint", skills, "--strict").out == "Checked 2 skills: 0 errors, 0 warnings.\n"
    write_skill(skills, "colon", description="Use when: asked")
    assert (cli("lint", skills).status, cli("lint", skills / "colon/SKILL.md", "--strict").status) == (0, 1)
    write_skill(skills, "broken", files={"SKILL.md": b"\xff\xd8\xff"})
    ran = cli("lint", skills, "--json")
    assert (ran.status, [(it["path"], it["severity"]) for it in ran.json]) == (
        1,
        [(str(skills / "broken/SKILL.md"), "error"), (str(skills / "colon/SKILL.md"), "warning")],
    )


def test_lint_takes_a_name_or_everything_in_reach(cli, person, here):
    person.create_skill("under_score", BODY)
    write_skill(here / ".claude/skills", "broken", files={"SKILL.md": "Bare."})
    assert "Strict hosts will not accept the name" in cli("lint", "under_score").out
    assert cli("lint").out.endswith("Checked 2 skills: 1 error, 1 warning.\n")
    assert "neither a skill's name" in cli("lint", "missing").err


def test_bundles_are_listed_and_shown_with_what_is_missing(cli, skills):
    (skills / "bundles").mkdir()
    (skills / "bundles/docs.yaml").write_text("description: Papers.\nskills: [pdf, typo, '@money']")
    (skills / "bundles/money.yaml").write_text("skills: [valuation, '@gone']")
    assert cli("bundle", "list", "-d", skills).out.splitlines()[1].split() == ["@docs", "3", "Papers."]
    shown = cli("bundle", "show", "@docs", "-d", skills, "--json").json
    assert (shown["resolved"], shown["missing"]) == (["pdf", "typo", "valuation"], ["typo", "@gone"])
    assert "• typo (not found)" in cli("bundle", "show", "docs", "-d", skills).out
    assert "choose from @docs, @money" in cli("bundle", "show", "doc", "-d", skills).err


def test_an_agent_that_only_reads_loads_no_heavy_library(person):
    person.create_skill("deploy", BODY)
    script = """
import sys
from skilltrail import SkillManager, skill_tools
manager = SkillManager()
manager.discover()
assert manager.to_prompt() and manager.get_instructions("deploy")
assert "Build" in skill_tools(manager).skill_view("deploy")
print([name for name in ("pydantic", "yaml", "tantivy", "eventsourcing", "mcp") if name in sys.modules])
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"
