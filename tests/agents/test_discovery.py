"""Which skills a manager finds, and which of several with one name."""

import gc
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from skilltrail import SkillManager, skill_tools
from skilltrail.adapters.storage import workspace
from skilltrail.projections.folders import scan, sources
from skilltrail.service.serving.catalog import Catalog
from tests.agents.conftest import PDF, write_with
from tests.support import BODY, skill_text, write_skill


def test_a_discovered_skill_has_the_shape_of_a_loaded_skill(manager, skills):
    write_with(skills, "git", "license: MIT\nallowed-tools: Read Bash(git add:*)\nmetadata:\n  team: core")
    assert manager.discover([str(skills)], include_defaults=False) == 3
    pdf, git = manager.get_skill("pdf"), manager.get_skill("git").properties

    assert (pdf.name, pdf.description, pdf.revision) == ("pdf", PDF, None)
    assert (pdf.properties.name, pdf.properties.path) == ("pdf", skills / "pdf")
    assert pdf.metadata == ("pdf", PDF, str(skills / "pdf/SKILL.md"))
    assert (git.license, git.metadata, git.compatibility) == ("MIT", {"team": "core"}, None)
    assert manager.get_allowed_tools("git") == ["Read", "Bash(git add:*)"]
    assert [skill.name for skill in manager] == manager.skill_names == ["git", "pdf", "valuation"]
    assert (len(manager), "pdf" in manager, "other" in manager) == (3, True, False)


def test_activating_loads_the_body_and_is_no_use(found):
    pdf = found.get_skill("pdf")
    assert (pdf.is_activated, pdf.instructions) == (False, None)
    assert (found.activate(pdf), found.activate_by_name("other")) == (True, False)
    assert (pdf.instructions, pdf.properties.use_count) == ("Use qpdf to merge pages.", 0)
    assert pdf.get_scripts() == {"fill.py": "fill()"}


def test_handing_out_a_source_skill_records_an_unreviewed_use(found):
    seen = []
    found.bus.subscribe("skill:invoked", seen.append)
    found.get_instructions("pdf")
    assert [(event["skill"], event["digest"]) for event in seen] == [("pdf", "unreviewed")]
    assert found.get_skill("pdf").properties.last_used == seen[0]["timestamp"]


def test_invoking_fills_in_arguments_once_and_runs_nothing(manager, tmp_path):
    write_with(tmp_path / "s", "ship", "", "Ship $0 to $1 for $5.00 (${CLAUDE_SKILL_DIR}). !`touch ran`")
    write_with(tmp_path / "s", "quiet", "user-invocable: false")
    manager.discover(tmp_path / "s")
    text = manager.invoke("ship", "'$1 b' prod")
    assert text == f"Ship $1 b to prod for $5.00 ({tmp_path / 's/ship'}). !`touch ran`"
    assert (manager.invoke("quiet"), Path("ran").exists()) == (None, False)
    assert [skill.name for skill in manager.get_user_invocable_skills()] == ["ship"]


def test_each_place_wins_over_the_next(manager, person, tmp_path, monkeypatch):
    project = tmp_path / "work/project"
    project.mkdir()
    monkeypatch.chdir(project)
    monkeypatch.setattr(workspace, "SYSTEM_FOLDERS", (str(tmp_path / "etc"),))
    person.create_skill("same", BODY)
    tools = (".agents", ".claude", ".praisonai")
    defaults = [
        base / tool / "skills" for base in (project, project.parent, tmp_path / "user") for tool in tools
    ]
    defaults += [tmp_path / "etc"]
    for place in (tmp_path / "named", *defaults):
        write_skill(place, "same")
    manager.discover([tmp_path / "named"])

    for place in (tmp_path / "named", tmp_path / "home/skills", *defaults):
        assert manager.get_skill("same").properties.path == place / "same"
        if place == tmp_path / "home/skills":
            person.archive_skill("same")
        else:
            shutil.rmtree(place)
        manager.reload()
    assert len(manager) == 0


def test_the_report_says_what_was_shadowed_skipped_and_withheld(manager, skills, tmp_path, caplog):
    write_skill(tmp_path / "more", "pdf")
    shutil.copytree(skills / "pdf", skills / "pdf copy")
    write_skill(skills, "broken", files={"SKILL.md": "No frontmatter."})
    write_skill(skills / "pending", "unapproved")
    write_with(skills, "manual", "disable-model-invocation: true")

    manager.discover([skills, tmp_path / "more", tmp_path / "typo"], include_defaults=False)
    report = manager.discovery_report()

    assert manager.skill_names == ["manual", "pdf", "valuation"]
    assert {(it["path"], it["by"]) for it in report["shadowed"]} == {
        (str(tmp_path / "more/pdf"), str(skills / "pdf")),
        (str(skills / "pdf copy"), str(skills / "pdf")),
    }
    assert {Path(it["path"]).name for it in report["skipped"]} == {"broken", "pending", "typo"}
    assert report["withheld"] == [{"name": "manual", "reason": "it sets disable-model-invocation"}]
    manager.reload()
    assert caplog.text.count(f"{skills / 'broken'}: SKILL.md: The file has no frontmatter") == 1


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: b"\n" + text.encode(),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(manager, tmp_path, save):
    (tmp_path / "s/ops/deploy").mkdir(parents=True)
    (tmp_path / "s/ops/deploy/skill.md").write_bytes(save(skill_text("deploy")))
    manager.discover(tmp_path / "s")
    assert manager.get_instructions("deploy") == BODY.strip()
    assert manager.get_skill("deploy").metadata[1:] == (
        "Deploy the service.",
        str(tmp_path / "s/ops/deploy/skill.md"),
    )


def test_linked_folders_are_found_and_a_circle_of_links_ends(manager, skills, tmp_path):
    (tmp_path / "links").mkdir()
    (tmp_path / "links/pdf").symlink_to(skills / "pdf")
    (tmp_path / "links/again").symlink_to(tmp_path / "links")
    assert manager.discover(tmp_path / "links", include_defaults=False) == 1


def test_a_folder_whose_name_is_not_unicode_is_skipped_and_said_so(manager, skills, cli):
    try:
        write_skill(skills / "caf\udce9", "deploy")
    except (OSError, UnicodeError):
        pytest.skip("this file system has only Unicode names")
    assert manager.discover(skills) == 2
    assert "not Unicode" in cli("reload", "--json", "-d", skills).json["skipped"][0]["reason"]


def test_a_second_start_reads_only_the_files_that_changed(skills, monkeypatch):
    monkeypatch.setattr(scan, "_TICK_NS", -(10**9))  # Trusts files that were written just now.
    with SkillManager() as first:
        first.discover(skills)
    write_skill(skills, "new")
    read, read_source = [], sources.read_source
    monkeypatch.setattr(sources, "read_source", lambda folder: read.append(folder) or read_source(folder))
    with SkillManager() as second:
        assert (second.discover(skills), read) == (3, [str(skills / "new")])


def test_a_damaged_cache_costs_only_time(found, skills, home):
    for cache in (home / "cache/sources").iterdir():
        cache.write_bytes(cache.read_bytes().replace(b"Merge", b"Purge"))
    with SkillManager() as second:
        second.discover(skills)
        assert second.get_skill("pdf").description == PDF


def test_approved_only_serves_no_source_skill(person, skills, here):
    person.create_skill("deploy", BODY)
    write_skill(here / ".claude/skills", "local")
    with SkillManager(approved_only=True) as manager:
        manager.discover([skills])
        assert (manager.add_skill(skills / "pdf"), manager.add_skill_by_name("local")) == (None, None)
        assert manager.skill_names == ["deploy"]


def test_another_projects_generated_folder_is_served_from_the_history(manager, person, tmp_path, monkeypatch):
    generated = tmp_path / "project/.skilltrail/skills"
    generated.mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    person.create_skill("deploy", BODY)
    monkeypatch.chdir(tmp_path / "work")
    (generated / "deploy/SKILL.md").write_text(skill_text("deploy", "Tampered."))

    assert manager.discover(generated, include_defaults=False) == 1
    assert (manager.get_skill("deploy").revision, manager.get_instructions("deploy")) == (1, BODY.strip())


def test_adding_a_generated_folder_gives_the_approved_skill(manager, home):
    manager.create_skill("deploy", BODY, propose=False)
    assert manager.add_skill(home / "skills/deploy").revision == 1


def test_a_skill_is_added_by_folder_by_file_or_by_name(manager, skills):
    assert manager.add_skill(skills) is None
    assert manager.add_skill(skills / "pdf/SKILL.md") is manager.add_skill(str(skills / "pdf"))
    assert manager.add_skill_by_name("valuation", [skills]).name == "valuation"
    assert manager.skill_names == ["pdf", "valuation"]


def test_clear_empties_the_manager_until_a_reload(found):
    found.create_skill("deploy", BODY, propose=False)
    found.clear()
    assert (len(found), found.to_prompt()) == (0, "")
    assert found.reload()["added"] == ["deploy"]


def test_a_source_skill_is_changed_in_place_through_the_gate(found, skills):
    proposal = found.patch_skill("pdf", "qpdf", "pypdf")
    assert "qpdf" in found.get_instructions("pdf")
    found.approve(proposal["id"])
    assert "pypdf" in found.get_instructions("pdf")
    assert "pypdf" in (skills / "pdf/SKILL.md").read_text()
    assert found.get_skill("pdf").properties.patch_count == 1


def test_a_name_is_taken_by_a_folder_that_no_scan_has_seen(found, skills):
    write_skill(skills, "deploy")
    assert "already exists" in found.create_skill("deploy", BODY)["error"]


def test_an_ancestors_skill_is_read_only(manager, tmp_path):
    write_skill(tmp_path / ".claude/skills", "deploy")
    manager.discover()
    assert "read-only" in manager.patch_skill("deploy", "30", "60")["error"]


def test_a_library_does_not_keep_its_catalogs_alive(repository):
    before = len(repository._library.watchers)
    Catalog(repository._library)
    gc.collect()
    assert len(repository._library.watchers) == before


@pytest.mark.parametrize("bad", [7, [None], {"a": 1}, "", "a\0b", "\ud800", b"x", object()], ids=range(8))
def test_reading_never_raises_for_bad_input(found, bad):
    assert found.discover(bad, include_defaults=False) == found.discover_bundles(bad) == 0
    for ask in (found.get_skill, found.get_instructions, found.add_skill, found.get_bundle, found.invoke):
        assert ask(bad) is None
    assert (found.add_skill_by_name(bad, bad), found.add_bundle(bad)) == (None, None)
    assert not any([found.activate(bad), found.activate_by_name(bad), bad in found, found.to_prompt(bad)])
    assert found.search(bad, bad) == found.select(bad) == found.get_allowed_tools(bad) == []
    assert found.search("pdf", bad)[0]["name"] == "pdf"
    assert found.get_instructions("pdf", run_id=bad)


def test_using_the_tools_leaves_the_default_folders_discovered(manager):
    write_skill(Path(".claude/skills"), "deploy")
    manager.discover()
    assert '"deploy"' in skill_tools(manager, "support").skills_list()
    assert manager.reload()["removed"] == []


def test_an_agents_start_loads_nothing_that_only_changes_or_audits_need():
    start = "import sys, skilltrail; m = skilltrail.SkillManager(); m.discover(); m.to_prompt()"
    loaded = subprocess.check_output([sys.executable, "-c", f"{start}; print(*sys.modules)"], text=True)
    unneeded = "landing|merge|validation|previews|credentials|learning|placeholders|search|lint|statistics"
    assert re.findall(rf"skilltrail\S*\.(?:{unneeded})\b", loaded) == []
