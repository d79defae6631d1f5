"""`search`, `select`, and SkillsManager."""

import shutil

import pytest

from skilltrail import SkillManager, SkillsManager
from tests.agents.conftest import DCF, PDF, write_with
from tests.support import BODY, write_skill

TASK = "Build a DCF valuation model"


@pytest.fixture
def chooser(skills):
    with SkillsManager(skills_dir=str(skills)) as opened:
        yield opened


def names(hits):
    return [hit["name"] for hit in hits]


def test_search_ranks_on_name_description_and_body(found, skills):
    (hit,) = found.search("qpdf")
    assert (hit["name"], hit["description"], hit["path"]) == ("pdf", PDF, str(skills / "pdf"))
    assert 0 < hit["score"] < 1
    assert names(found.search("discounted cash, and pages", limit=1)) == ["valuation"]


def test_select_picks_what_fits_and_otherwise_nothing(found):
    assert names(found.select(TASK)) == ["valuation"]
    assert found.select("Tell me a joke about a company of penguins") == []


def test_text_without_spaces_is_found(found, skills):
    write_skill(skills, "fapiao", "核对发票号码。", description="处理增值税发票的报销申请")
    found.reload()
    assert names(found.select("请帮我报销这张增值税发票")) == ["fapiao"]


def test_the_index_follows_reloads_and_own_changes(found, skills):
    assert names(found.search("qpdf")) == ["pdf"]
    write_skill(skills, "pdf", "Use ghostscript.")
    found.reload()
    found.create_skill("kafka", "Rebalance the partitions.", propose=False)
    assert [names(found.search(word)) for word in ("qpdf", "ghostscript", "partitions")] == [
        [],
        ["pdf"],
        ["kafka"],
    ]


def test_an_edit_between_scan_and_search_does_not_poison_the_shared_index(found, skills):
    original = (skills / "pdf/SKILL.md").read_bytes()
    write_skill(skills, "pdf", "Use ghostscript.", description=PDF)
    assert names(found.search("merge forms")) == ["pdf"]
    (skills / "pdf/SKILL.md").write_bytes(original)
    with SkillManager() as later:
        later.discover(skills)
        assert (names(later.search("qpdf")), later.search("ghostscript")) == (["pdf"], [])


def test_a_task_gets_only_the_skills_that_fit_and_each_is_a_use(chooser, skills):
    seen = []
    chooser.bus.subscribe("skill:invoked", seen.append)
    prompt = chooser.prompt_for_task(TASK)
    assert ("revenue drivers" in prompt, DCF in prompt, "qpdf" in prompt) == (True, True, False)
    assert chooser.metadata == [
        {
            "name": "valuation",
            "description": DCF,
            "path": str(skills / "valuation/SKILL.md"),
            "content": "Start from the revenue drivers.",
        }
    ]
    assert (chooser.prompt_for_task("Tell me a joke"), chooser.metadata) == ("", [])
    assert [event["skill"] for event in seen] == ["valuation"]


def test_without_a_task_every_skill_is_there_under_one_header(chooser):
    prompt = chooser.prompt_for_task(None)
    assert (prompt.count("# Available Skills"), names(chooser.metadata)) == (1, ["pdf", "valuation"])
    assert prompt == chooser.build_prompt(chooser.load_metadata())
    assert chooser.build_prompt([]) == ""


def test_raising_the_threshold_only_removes_picks(chooser):
    picks = []
    for chooser.similarity_threshold in (0, 0.3, 1):
        chooser.prompt_for_task(f"{TASK} for these pages")
        picks.append(names(chooser.metadata))
    assert picks == [["valuation", "pdf"], ["valuation"], []]


def test_picks_and_prompt_size_are_bounded(tmp_path):
    for number in range(9):
        write_skill(tmp_path / "s", f"valuation-{number}", "Discount it. " * 300, description=DCF)
    with SkillsManager(tmp_path / "s") as chooser:
        assert chooser.prompt_for_task(TASK).count("## valuation") == 3
        chooser.prompt_budget = 10_000
        prompt = chooser.prompt_for_task()
        assert (len(prompt) <= 10_000, prompt.count("## valuation")) == (True, 9)
        assert chooser.metadata[0]["content"] in prompt
        chooser.prompt_budget = 1_000
        prompt = chooser.prompt_for_task()
        assert len(prompt) <= 1_000
        assert prompt.endswith(f"{9 - len(chooser.metadata)} more skills were left out for length.\n")


def test_the_later_folder_wins_and_a_warning_names_the_other_file(skills, tmp_path, caplog):
    write_skill(tmp_path / "mine", "pdf", "Mine.")
    write_skill(tmp_path / "mine", "audio")
    with SkillsManager([skills, tmp_path / "missing", tmp_path / "mine"]) as chooser:
        assert names(chooser.load_metadata()) == ["pdf", "valuation", "audio"]
        assert (chooser.load_full_skill("pdf"), chooser.enabled) == ("Mine.", True)
    assert f"{skills / 'pdf/SKILL.md'} is overridden" in caplog.text
    assert str(tmp_path / "missing") in caplog.text


def test_malformed_skills_are_logged_and_passed_over(chooser, skills, caplog):
    write_skill(skills, "bare", files={"SKILL.md": "No frontmatter."})
    write_skill(skills, "open", files={"SKILL.md": "---\nname: open\n"})
    write_skill(skills, "nameless", files={"SKILL.md": "---\ndescription: Fine.\n---\nBody."})
    assert names(chooser.load_metadata()) == ["nameless", "pdf", "valuation"]
    assert (str(skills / "bare") in caplog.text, str(skills / "open") in caplog.text) == (True, True)


def test_loading_metadata_assigns_nothing_and_can_read_another_folder(chooser, tmp_path):
    write_skill(tmp_path / "other", "deploy")
    assert (names(chooser.load_metadata(tmp_path / "other")), chooser.metadata) == (["deploy"], [])
    assert chooser.load_metadata(str(tmp_path / "missing")) == []


def test_a_full_skill_loads_at_any_time_until_its_file_is_gone(chooser, skills):
    assert (chooser.load_full_skill("pdf"), chooser.load_full_skill("other")) == (
        "Use qpdf to merge pages.",
        None,
    )
    shutil.rmtree(skills / "pdf")
    assert chooser.load_full_skill("pdf") is None


def test_folders_are_read_once_until_they_are_set_again(chooser, skills):
    chooser.prompt_for_task(TASK)
    write_skill(skills, "kafka", description="Rebalance Kafka partitions.")
    assert chooser.prompt_for_task("Rebalance the Kafka partitions") == ""
    chooser.set_skills_dir([skills])
    assert (chooser.skills_dir, chooser.metadata) == ([skills], [])
    assert "## kafka" in chooser.prompt_for_task("Rebalance the Kafka partitions")


def test_no_folder_disables_skills_and_touches_nothing(home):
    chooser = SkillsManager()
    assert (chooser.enabled, chooser.prompt_for_task(TASK), chooser.load_metadata()) == (False, "", [])
    assert (chooser.load_full_skill("pdf"), chooser.similarity_threshold, home.exists()) == (None, 0.3, False)


def test_only_the_given_folders_are_read(chooser, person, here):
    person.create_skill("deploy", BODY)
    write_skill(here / ".claude/skills", "local")
    assert names(chooser.load_metadata()) == ["pdf", "valuation"]


def test_a_generated_folder_gives_the_approved_revision(person, home):
    person.create_skill("valuation", "Start from revenue.", description=DCF)
    with SkillsManager(home / "skills") as chooser:
        seen = []
        chooser.bus.subscribe("skill:invoked", seen.append)
        assert "Start from revenue." in chooser.prompt_for_task(TASK)
        person.delete_skill("valuation", hard=True)
        assert (chooser.reload()["removed"], chooser.prompt_for_task(TASK)) == (["valuation"], "")
    assert [event["revision"] for event in seen] == [1]


def test_a_skill_for_people_only_is_never_put_in_a_prompt(tmp_path):
    write_with(tmp_path / "s", "release", "disable-model-invocation: true")
    with SkillsManager(tmp_path / "s", 0) as chooser:
        assert (chooser.prompt_for_task("release"), chooser.prompt_for_task(), chooser.load_metadata()) == (
            "",
            "",
            [],
        )


def test_skills_are_selected_even_where_no_home_can_be_made(skills, tmp_path):
    (tmp_path / "file").touch()
    with SkillsManager(skills, home=tmp_path / "file/home") as chooser:
        assert "revenue drivers" in chooser.prompt_for_task(TASK)
