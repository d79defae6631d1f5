"""What a reload guarantees."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

from skilltrail import skill_tools
from skilltrail.domain.errors import StoreError
from tests.agents.conftest import call
from tests.support import BODY, skilltrail, write_skill
from tests.systems import needs_change_time

NOTHING = {"added": [], "changed": [], "removed": []}


def test_a_reload_names_what_was_added_changed_and_removed_in_order(found, skills):
    for name in ("zip", "audio"):
        write_skill(skills, name)
    write_skill(skills, "pdf", "New.")
    shutil.rmtree(skills / "valuation")
    assert found.reload() == {"added": ["audio", "zip"], "changed": ["pdf"], "removed": ["valuation"]}
    assert found.reload() == NOTHING


def test_an_unchanged_skill_keeps_its_object_its_activation_and_its_count(found, skills):
    pdf = found.get_skill("pdf")
    found.get_instructions("pdf")
    write_skill(skills, "new")
    os.utime(skills / "pdf/SKILL.md", (1, 1))
    assert found.reload()["changed"] == []
    assert (found.get_skill("pdf"), pdf.is_activated, pdf.properties.use_count) == (pdf, True, 1)


def test_a_changed_or_removed_skill_is_deactivated_for_good(found, skills):
    old = found.skills
    assert all(map(found.activate, old))
    write_skill(skills, "pdf", "New.")
    shutil.rmtree(skills / "valuation")
    found.reload()
    assert [(skill.instructions, found.activate(skill)) for skill in old] == [(None, False)] * 2
    assert (found.get_skill("pdf").is_activated, found.get_instructions("pdf")) == (False, "New.")


@needs_change_time
def test_any_file_counts_even_with_its_time_put_back(found, skills):
    for path in (skills / "pdf/scripts/fill.py", skills / "pdf/SKILL.md"):
        was = path.stat()
        path.write_text(path.read_text().replace("fill", "kill"))
        while path.stat().st_ctime_ns == was.st_ctime_ns:  # The file system's clock ticks coarsely.
            os.utime(path)
        os.utime(path, ns=(was.st_atime_ns, was.st_mtime_ns))
        assert found.reload()["changed"] == ["pdf"]


def test_a_use_writes_nothing_into_the_skill(found, skills):
    before = (skills / "pdf/SKILL.md").stat()
    found.get_instructions("pdf")
    assert ((skills / "pdf/SKILL.md").stat().st_ctime_ns, found.reload()) == (before.st_ctime_ns, NOTHING)


def test_counters_that_praisonai_writes_are_no_change(found, skills):
    document = skills / "pdf/SKILL.md"
    document.write_text(document.read_text().replace("\n---", '\nuse-count: 4\nlast-used: "2026-01-01"\n---'))
    assert found.reload() == NOTHING


def test_an_added_skill_is_left_as_it_is(found, tmp_path):
    beta = found.add_skill(write_skill(tmp_path / "extra", "beta"))
    found.activate(beta)
    shutil.rmtree(tmp_path / "extra")
    assert (found.reload(), found.get_skill("beta"), beta.instructions) == (NOTHING, beta, BODY.strip())


def test_an_added_skill_in_a_discovered_folder_still_follows_the_disk(found, skills):
    found.add_skill(skills / "pdf")
    write_skill(skills, "pdf", "New.")
    assert (found.reload()["changed"], found.get_instructions("pdf")) == (["pdf"], "New.")


def test_a_reload_before_any_discovery_scans_the_default_folders(manager, here):
    write_skill(here / ".claude/skills", "local")
    assert manager.reload() == {**NOTHING, "added": ["local"]}


def test_a_reload_keeps_to_the_folders_that_were_discovered(found, here):
    write_skill(here / ".claude/skills", "local")
    assert found.reload() == NOTHING


def test_a_folder_that_appears_later_is_picked_up(manager, tmp_path):
    manager.discover([tmp_path / "later"])
    write_skill(tmp_path / "later", "deploy")
    assert manager.reload()["added"] == ["deploy"]


def test_a_renamed_skill_is_one_removed_and_one_added(found, skills):
    document = skills / "pdf/SKILL.md"
    document.write_text(document.read_text().replace("name: pdf", "name: acrobat"))
    assert found.reload() == {"added": ["acrobat"], "changed": [], "removed": ["pdf"]}


def test_an_approval_in_another_process_arrives_with_the_next_reload(agent):
    proposal = agent.create_skill("deploy", BODY)
    assert skilltrail("approve", proposal["id"]).status == 0
    assert (agent.to_prompt(), agent.get_instructions("deploy")) == ("", None)
    assert agent.reload() == {**NOTHING, "added": ["deploy"]}
    assert "<name>deploy</name>" in agent.to_prompt()


def test_an_approved_skill_keeps_its_revision_until_the_reload(manager, person):
    person.create_skill("deploy", BODY)
    manager.reload()
    person.patch_skill("deploy", "30", "60")
    assert "30" in manager.get_instructions("deploy")
    assert manager.reload()["changed"] == ["deploy"]
    assert ("60" in manager.get_instructions("deploy"), manager.get_skill("deploy").revision) == (True, 2)


def test_a_change_that_was_rolled_back_is_no_change_but_a_new_revision(manager, person):
    person.create_skill("deploy", BODY)
    manager.reload()
    skill = manager.get_skill("deploy")
    person.patch_skill("deploy", "30", "60")
    person.rollback_skill("deploy")
    assert (manager.reload(), manager.get_skill("deploy"), skill.revision) == (NOTHING, skill, 3)


def test_an_own_change_shows_at_once_and_hides_no_other_from_the_reload(found, person, skills):
    found.archive_skill("pdf", propose=False)
    write_skill(skills, "on-disk")
    person.create_skill("approved", BODY)
    found.restore_skill("pdf", propose=False)
    assert found.skill_names == ["pdf", "valuation"]
    assert found.reload() == {**NOTHING, "added": ["approved", "on-disk"]}


def test_an_edit_of_a_generated_folder_is_never_served(manager, home):
    manager.create_skill("deploy", BODY, propose=False)
    write_skill(home / "skills", "deploy", "Tampered.")
    assert (manager.reload(), manager.get_instructions("deploy")) == (NOTHING, BODY.strip())


def test_erased_content_is_served_from_no_cache_after_a_reload(manager, person):
    person.create_skill("leak", "The launch codename is bluebird.")
    manager.reload()
    skill, tools = manager.get_skill("leak"), skill_tools(manager)

    def served():
        answers = [manager.get_instructions("leak"), skill.instructions, manager.to_prompt()]
        answers += [manager.search("launch codename"), call(tools.skill_search, "launch codename")]
        return ["bluebird" in str(it) for it in (*answers, call(tools.skill_view, "leak"))]

    assert all(served())
    person.delete_skill("leak", hard=True)
    manager.reload()
    assert not any(served())


def test_with_the_store_out_of_reach_the_skills_stay(found, monkeypatch, caplog):
    def fail():
        raise StoreError("The server does not answer.")

    monkeypatch.setattr(found.repository._library.store, "refresh", fail)
    assert (found.reload(), len(found)) == (NOTHING, 2)
    assert "does not answer" in caplog.text


def test_readers_see_a_whole_catalog_while_another_thread_reloads(found, skills):
    def churn():
        for number in range(40):
            write_skill(skills, f"new-{number}")
            found.reload()

    with ThreadPoolExecutor() as pool:
        churning = pool.submit(churn)
        while not churning.done():
            assert "<name>pdf</name>" in found.to_prompt()
            assert found.search("merge pdf")[0]["name"] == "pdf"
        churning.result()
    assert found.to_prompt().count("<skill>") == len(found.search("deploy merge valuation", 99)) == 42
