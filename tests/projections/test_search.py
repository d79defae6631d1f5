import os
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from skilltrail.projections.search import cache, ranking
from skilltrail.projections.search.index import SearchIndex
from skilltrail.projections.search.segment import CAPACITY
from skilltrail.projections.search.weights import Indexed

DESCRIPTIONS = {
    "financial-analysis": "DCF modeling, ratio analysis, and valuation techniques",
    "code-review": "Review code for bugs, style and security problems",
    "pdf": "Extract text and tables from PDF files, fill forms and merge documents",
    "release-notes": "Write release notes from the commits since the last tag",
    "postgres-tuning": "Find slow PostgreSQL queries and choose indexes for them",
    "kubernetes": "Debug pods, deployments and ingress in a Kubernetes cluster",
    "terraform": "Plan and apply infrastructure changes with Terraform modules",
    "spreadsheets": "Build Excel workbooks with formulas, charts and pivot tables",
    "incident-report": "Write a blameless postmortem after an outage",
    "translation": "Translate interface strings and keep their placeholders",
    "accessibility": "Audit web pages against WCAG for screen readers and contrast",
    "docker-images": "Make small, cached Dockerfile builds",
    "git-rebase": "Rebase branches and resolve merge conflicts",
    "api-design": "Design REST endpoints and describe them in OpenAPI",
    "load-testing": "Measure latency and throughput under load with k6",
    "seo-audit": "Check titles, sitemaps and links for search ranking",
    "invoices": "Issue invoices and chase late payments",
    "slides": "Create PowerPoint presentations from an outline",
    "video-editing": "Cut, resize and subtitle video with ffmpeg",
    "hiring": "Draft job descriptions and interview scorecards",
}
SKILLS = {name: Indexed(name, text, "Work step by step.") for name, text in DESCRIPTIONS.items()}
SMALL_TALK = [
    "what is the capital of France",
    "How do I boil an egg?",
    "Write a short poem about my dog",
    "Tell me a good story for a long trip",
    "thanks, that works",
]


def sync(index, skills):
    """Returns the keys that the index had to load."""
    loaded = []
    index.update(
        {key: repr(skill) for key, skill in skills.items()}, lambda key: loaded.append(key) or skills[key]
    )
    return loaded


def indexed(skills=SKILLS, folder=None):
    index = SearchIndex(folder)
    sync(index, skills)
    return index


def described(**descriptions):
    return {name: Indexed(name, text, "") for name, text in descriptions.items()}


def first(count):
    return dict(list(SKILLS.items())[:count])


def keys(hits):
    return [hit.key for hit in hits]


def random_skill(chance):
    vocabulary = " ".join(DESCRIPTIONS.values()).split()
    return Indexed(*(" ".join(chance.choices(vocabulary, k=length)) for length in (2, 8, 30)))


@pytest.mark.parametrize("size", [1, 2, 5, 20])
def test_a_task_picks_its_skill_alone_at_any_library_size(size):
    index = indexed(first(size))
    assert keys(index.select("Build a DCF valuation model")) == ["financial-analysis"]
    assert keys(index.select("review this Python code")) == (["code-review"] if size > 1 else [])


@pytest.mark.parametrize("size", [0, 1, 2, 5, 20])
@pytest.mark.parametrize("task", SMALL_TALK)
def test_small_talk_picks_nothing(size, task):
    assert indexed(first(size)).select(task) == []


def test_a_task_with_two_parts_picks_both_skills():
    picked = indexed().select("Review the code of my DCF valuation model")
    assert set(keys(picked)) == {"code-review", "financial-analysis"}


def test_a_task_that_names_a_skill_needs_no_other_shared_word():
    index = indexed()
    assert keys(index.select("send an invoice to Acme for 3 days of consulting")) == ["invoices"]
    assert index.select("review my essay") == []


def test_the_threshold_runs_from_any_match_to_none():
    index, task = indexed(), "merge the tables of two PDF files"
    picks = [index.select(task, 20, threshold) for threshold in (0, 0.3, 1)]
    assert [set(keys(hits)) for hits in picks] == [{"pdf", "spreadsheets", "git-rebase"}, {"pdf"}, set()]


@pytest.mark.parametrize("limit", [-1, 0, 1, 2])
def test_a_limit_keeps_the_best(limit):
    index = indexed()
    assert index.search("merge PDF tables", limit) == index.search("merge PDF tables")[: max(limit, 0)]


def test_a_name_outranks_a_description_which_outranks_a_body():
    skills = {
        "body": Indexed("one", "Deploy charts", "helm"),
        "description": Indexed("two", "Deploy helm charts", ""),
        "name": Indexed("helm", "Deploy helm charts", ""),
    }
    assert keys(indexed(skills).search("helm")) == ["name", "description", "body"]


def test_a_phrase_outranks_its_scattered_words():
    index = indexed(described(one="Balancer checks under load", two="Load balancer checks"))
    assert keys(index.search("load balancer")) == ["two", "one"]


def test_a_phrase_is_found_with_a_word_inside_it():
    index = indexed(described(one="Code tips, review", two="Tips: review code"))
    assert keys(index.search("review Python code")) == ["two", "one"]


def test_a_skill_is_found_by_its_exact_name_before_its_namesakes():
    index = indexed(described(**{"git": "Git workflow tips", "git-workflow": "Git workflow tips for teams"}))
    assert [keys(index.search(name, 1)) for name in ("git", "git-workflow")] == [["git"], ["git-workflow"]]


@pytest.mark.parametrize("exclusion", ["Do not use for", "Don\u2019t use it on", "NOT for"])
def test_what_a_description_rules_out_does_not_attract_tasks(exclusion):
    index = indexed(described(docs=f"Edit Word files. {exclusion} .xlsx spreadsheets. Tracks changes."))
    assert index.search("xlsx spreadsheets") == []
    assert keys(index.select("track changes")) == ["docs"]


LANGUAGES = {
    "chinese": ("分析财务报表并建立估值模型", "请帮我分析这家公司的财务报表", "今天的天气怎么样"),
    "japanese": (
        "会議の議事録を要約してタスクを抽出する",
        "この議事録を要約してください",
        "明日の天気を教えてください",
    ),
    "korean": (
        "데이터베이스 백업을 만들고 복원합니다",
        "데이터베이스를 백업해 주세요",
        "오늘 날씨가 어떻습니까",
    ),
    "thai": ("แปลเอกสารสัญญาเป็นภาษาอังกฤษ", "ช่วยแปลเอกสารนี้ให้หน่อย", "วันนี้อากาศเป็นอย่างไร"),
    "french": ("Rédiger un résumé de réunion", "redige le RESUME de la re\u0301union", "quel temps fait-il"),
    "russian": ("Настройка резервного копирования", "НАСТРОЙКА копирования", "какая сегодня погода"),
}


@pytest.mark.parametrize("language", LANGUAGES)
def test_selection_works_in_any_script(language):
    index = indexed(described(**{name: texts[0] for name, texts in LANGUAGES.items()}))
    _, task, small_talk = LANGUAGES[language]
    assert keys(index.select(task)) == [language]
    assert index.select(small_talk) == []


@pytest.mark.parametrize(
    ("written", "typed"),
    [("Straße", "strasse"), ("\uff30\uff24\uff26", "pdf"), ("用Python写", "python"), ("计算税率", "税")],
)
def test_a_word_is_found_however_it_is_typed(written, typed):
    assert keys(indexed(described(one=written)).search(typed)) == ["one"]


def test_languages_that_differ_by_a_symbol_are_told_apart():
    index = indexed(described(one="Lint C", two="Lint C++", three="Lint C#"))
    assert [keys(index.search(text)) for text in ("c", "c++", "c#")] == [["one"], ["two"], ["three"]]


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.text(st.characters()))
@example('name:pdf AND (* OR "\x00\ud800')
@example("\u0301 \u0e48")
def test_any_text_is_a_safe_skill_key_and_query(text):
    hits = indexed({text: Indexed(text, text, f"{text} zebra")}).search(f"{text} zebra")
    assert [(hit.key, 0 < hit.score < 1) for hit in hits] == [(text, True)]


def test_a_request_is_found_at_either_end_of_a_long_paste():
    index, paste = indexed(), " lorem ipsum" * 100_000
    assert (
        keys(index.search(f"terraform {paste}")) == keys(index.search(f"{paste} terraform")) == ["terraform"]
    )


def test_pages_of_text_do_not_pick_a_skill_by_the_words_they_happen_to_share():
    vocabulary = [f"word{number}" for number in range(800)]
    index = indexed({"long": Indexed("long", "A long guide", " ".join(vocabulary[::6]))})
    assert index.select(" ".join(vocabulary)) == []
    assert keys(index.select(" ".join(vocabulary[:120:6]))) == ["long"]


def test_terms_past_the_scan_budget_still_count_in_full(monkeypatch):
    chance = random.Random(1)
    index = indexed({str(number): random_skill(chance) for number in range(200)})
    task = "merge tables and write slow Terraform charts"
    exact = {hit.key: hit.score for hit in index.search(task, 200)}
    monkeypatch.setattr(ranking, "SCAN_BUDGET", 1)
    hits = index.search(task)
    assert [hit.score for hit in hits] == pytest.approx([exact[hit.key] for hit in hits])
    assert len(hits) == 10


def test_only_new_and_changed_skills_are_loaded(tmp_path):
    index = indexed(folder=tmp_path)
    changed = SKILLS | described(pdf="Sign contracts", maps="Draw maps")
    assert sync(index, changed) == ["maps", "pdf"]
    assert sync(SearchIndex(tmp_path), changed) == []


def test_a_skill_that_cannot_be_loaded_is_left_out():
    index = SearchIndex(None)
    index.update({"pdf": "1", "gone": "1"}, SKILLS.get)
    assert index.search("pdf gone") == indexed({"pdf": SKILLS["pdf"]}).search("pdf gone") != []


def test_a_failed_update_leaves_the_index_as_it_was():
    index = indexed()
    with pytest.raises(KeyError):
        index.update({"unknown": "1"}, SKILLS.__getitem__)
    assert keys(index.search("terraform")) == ["terraform"]


def test_scores_do_not_depend_on_the_order_of_updates(tmp_path):
    chance, skills, index = random.Random(2), {}, SearchIndex(tmp_path)
    task = " ".join(DESCRIPTIONS.values())
    for step in range(200):
        skills[str(chance.randrange(120))] = random_skill(chance)
        skills.pop(str(chance.randrange(600)), None)
        sync(index, skills)
        if step % 20 == 19:
            expected = indexed(skills).search(task)
            assert index.search(task) == indexed(skills, tmp_path).search(task) == expected
    assert len(list(tmp_path.iterdir())) < cache.SPARE_FILES + 24


def test_a_library_larger_than_one_segment_is_whole(tmp_path):
    skills = described(**{f"skill{number}": "widgets" for number in range(CAPACITY + 1)})
    indexed(skills, tmp_path)
    assert set(keys(indexed(skills, tmp_path).search("widgets", 2 * CAPACITY))) == set(skills)


def test_indexes_that_share_a_folder_see_only_their_own_skills(tmp_path):
    newer = first(3) | described(pdf="Sign contracts")
    old, new = indexed(SKILLS, tmp_path), indexed(newer, tmp_path)
    task = "merge tables, sign contracts, review code"
    assert (old.search(task), new.search(task)) == (indexed().search(task), indexed(newer).search(task))
    assert sync(SearchIndex(tmp_path), SKILLS) == sync(SearchIndex(tmp_path), newer) == []


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: b"[1]\n",
        lambda content: b"\xff" * len(content),
        lambda content: content[:-9],
        lambda content: content[:-1] + bytes([content[-1] ^ 1]),
    ],
    ids=["empty", "other JSON", "noise", "cut short", "one bit"],
)
def test_a_damaged_folder_heals(tmp_path, damage):
    folder = tmp_path / "index"
    indexed(folder=folder)
    [file] = folder.iterdir()
    intact = file.read_bytes()
    file.write_bytes(damage(intact))
    assert keys(indexed(folder=folder).search("terraform")) == ["terraform"]
    assert file.read_bytes() == intact


def test_the_indexes_of_one_process_hold_a_segment_once(tmp_path, monkeypatch):
    earlier = indexed(folder=tmp_path)
    monkeypatch.delattr(cache, "decode")
    assert indexed(folder=tmp_path).search("terraform") == earlier.search("terraform") != []


def test_an_open_index_outlives_its_folder(tmp_path):
    index = indexed(folder=tmp_path / "index")
    shutil.rmtree(tmp_path / "index")
    sync(index, SKILLS | described(maps="Draw maps"))
    assert set(keys(index.search("terraform maps"))) == {"terraform", "maps"}


def test_a_folder_that_cannot_be_written_falls_back_to_memory(tmp_path):
    (tmp_path / "file").write_text("in the way")
    assert keys(indexed(folder=tmp_path / "file" / "index").search("terraform")) == ["terraform"]


def test_files_that_nobody_has_used_for_weeks_are_removed(tmp_path):
    folder = tmp_path / "index"
    indexed(folder=folder)
    [unused] = folder.iterdir()
    (folder / "notes.txt").write_text("not the index's")
    for file in folder.iterdir():
        os.utime(file, (0, 0))
    indexed(described(maps="Draw maps"), folder)
    assert (unused.exists(), (folder / "notes.txt").exists()) == (False, True)


def test_threads_search_while_others_update(tmp_path):
    index = indexed(folder=tmp_path)

    def work(number):
        sync(index, SKILLS | described(extra=f"Draw map {number} " * 500))
        return keys(index.select("Build a DCF valuation model"))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(60))) == [["financial-analysis"]] * 60


FORKED_WRITERS = """
import multiprocessing, pathlib, sys
from skilltrail.projections.search.index import SearchIndex
from skilltrail.projections.search.weights import Indexed

def load(key):
    return Indexed(key, "widgets", "")

def work(worker):
    versions = {"shared": "1"}
    for step in range(30):
        versions[f"{worker}-{step}"] = "1"
        index.update(versions, load)
        if {hit.key for hit in index.search("widgets", 999)} != set(versions):
            return False
    return True

index = SearchIndex(pathlib.Path(sys.argv[1]))
index.update({"shared": "1"}, load)
with multiprocessing.get_context("fork").Pool(3) as pool:
    print(pool.map(work, range(3)))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_processes_update_one_folder_at_once(tmp_path):
    output = subprocess.check_output([sys.executable, "-c", FORKED_WRITERS, tmp_path], text=True, timeout=60)
    assert output == "[True, True, True]\n"
