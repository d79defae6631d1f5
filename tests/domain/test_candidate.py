import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.learning.candidate import Candidate
from skilltrail.domain.learning.skills import LearnedSkill, plain_draft, read_learned, skill_name, tool_name
from skilltrail.domain.learning.tallies import Evidence
from skilltrail.domain.learning.toolbox import Tool, Toolbox, toolbox_of

FETCH = Tool("get_pull_request", "Fetches it.", ("network",))
READ = Tool("read_file", permissions=("filesystem", "network"))
POST = Tool("post_comment", permissions=(), destructive=True, needs_confirmation=True)
STEPS = (FETCH.name, READ.name, FETCH.name, POST.name)


def skill(steps=STEPS, permissions=("filesystem", "network")):
    return LearnedSkill("review-pr", "Reviews it.", "Review it.", steps, permissions)


def candidate(*declared, steps=STEPS):
    return Candidate("c1", "agent:reviewer", skill(steps), toolbox_of(declared), Evidence(5, 4, 15, ()))


def test_a_candidate_needs_all_that_its_constituents_need():
    made = candidate(FETCH, READ, POST, Tool("unrelated", permissions=("shell",)))
    assert made.skill.constituents == ("get_pull_request", "read_file", "post_comment")
    assert made.required_permissions == ("filesystem", "network")
    assert (made.is_destructive, made.needs_confirmation, made.obstacle) == (True, True, None)


def test_harmless_tools_make_a_harmless_candidate():
    made = candidate(FETCH, READ, steps=STEPS[:2])
    assert (made.is_destructive, made.needs_confirmation) == (False, False)


@pytest.mark.parametrize("declared", [[], [Tool("read_file")]])
def test_an_undeclared_tool_is_unknown_and_counts_as_destructive(declared):
    made = candidate(FETCH, *declared, steps=STEPS[:2])
    assert (made.required_permissions, made.is_destructive) == (("network", "unknown"), True)


@pytest.mark.parametrize(
    ("tools", "granted", "objection"),
    [
        ([FETCH, READ], None, "needs post_comment"),
        ([FETCH, READ, POST], ["network"], "permission filesystem"),
        ([FETCH, READ, "post_comment"], ["network", "filesystem"], "permission unknown"),
        ([FETCH, READ, Tool("post_comment", permissions=("shell",))], None, "now need shell"),
    ],
)
def test_a_skill_stays_within_the_agents_tools_its_grant_and_what_was_approved(tools, granted, objection):
    assert objection in skill().objection(toolbox_of(tools, granted))


@pytest.mark.parametrize(
    "tools",
    [
        "fetch",
        [{"name": "rm", "destuctive": True}],
        [{"name": "rm", "destructive": "no"}],
        [{"name": "rm", "permissions": "network"}],
        [{"name": "rm", "permissions": ["two words"]}],
        [{}],
    ],
)
def test_a_declaration_that_could_be_misread_is_refused(tools):
    with pytest.raises(InvalidInputError):
        toolbox_of(tools)


def test_a_declaration_survives_json():
    toolbox = toolbox_of([FETCH, POST, "other"], ["network"])
    assert Toolbox.from_json(toolbox.to_json()) == toolbox


@given(st.lists(st.text(min_size=1) | st.text('-"% \\a', min_size=1), min_size=2, max_size=8))
def test_any_tool_names_survive_in_skill_md(steps):
    written = skill(tuple(steps))
    assert read_learned(written.document().encode(), "review-pr") == written
    assert written.document().count("---") == 2


def test_the_plain_draft_is_named_for_its_ends_and_lists_every_step():
    draft = plain_draft(("mcp__github__getPullRequest", "Read", "post_comment"))
    assert draft.name == "get-pull-request-then-post-comment"
    assert "1. Call `mcp__github__getPullRequest`.\n2. Call `Read`.\n3. Call `post_comment`." in draft.prompt


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("review_pr", "review-pr"),
        ("Résumé check!", "resume-check"),
        ("2fa", "run-2fa"),
        ("查询", "learned-skill"),
    ],
)
def test_any_text_gives_a_skill_name(text, name):
    assert skill_name(text) == name


def test_a_name_in_use_gets_a_number_that_fits():
    assert skill_name("review_pr", {"review-pr", "review-pr-2"}) == "review-pr-3"
    assert skill_name("x" * 70, {"x" * 64}) == "x" * 62 + "-2"


def test_the_skill_review_pr_is_the_tool_review_pr():
    assert tool_name("review-pr") == "review_pr"


def test_a_tool_name_cannot_add_to_the_prompt():
    draft = plain_draft(("read", "x`\n!`rm` $ARGUMENTS <b>"))
    assert "2. Call `x%60%0A%21%60rm%60%20%24ARGUMENTS%20%3Cb%3E`.\n" in draft.prompt


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text() | st.text("aZ9_- é$", min_size=150, max_size=200), min_size=2, max_size=8))
def test_any_tool_names_give_a_valid_draft(steps):
    draft = plain_draft(tuple(steps))
    assert re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", draft.name)
    assert len(draft.name) <= 64
    assert len(draft.description) <= 1024
    assert draft.description.isprintable()
