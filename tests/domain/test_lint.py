import pytest

from skilltrail.domain.text.compose import new_document
from skilltrail.domain.text.lint import lint

CLEAN = "---\nname: deploy\ndescription: Ships it.\n---\nSteps.\n"


def with_field(line):
    return CLEAN.replace("it.\n", f"it.\n{line}\n")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        new_document("deploy", "# Use when: asked --- #12", category="yes"),
    ],
)
def test_a_standard_skill_has_no_problems(content):
    assert lint(content, "deploy") == []


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (CLEAN.replace("Ships it.", "Use when: asked"), "Strict YAML readers will not load 'description'"),
        (CLEAN.replace("Ships it.", "Fix issue #12 fast"), "Other tools cut 'description'"),
        (CLEAN.replace("Ships it.", "2027-01-02"), "as a number, date or boolean"),
        (CLEAN.replace("Ships it.", "a --- b"), "at any '---'"),
        (CLEAN.replace("Ships it.", "x" * 1025), "1,025 characters"),
        (CLEAN.replace("description: Ships it.\n", ""), "no description"),
        (CLEAN.replace("name: deploy\n", ""), "no name"),
        (CLEAN.replace("deploy", "Deploy It"), "not a skill name"),
        (CLEAN.replace("deploy", "ship"), "equal the folder's"),
        (CLEAN.replace("Steps.", ""), "no instructions"),
        (CLEAN.replace("\n", "\r"), "unusual line break"),
        ("\ufeff" + CLEAN, "byte order mark"),
        ("\n" + CLEAN, "very first line"),
        (with_field("compatibility: " + "x" * 501), "allow 500"),
        (with_field("allowed-tools:\n  - Read"), "one string"),
        (with_field("metadata:\n  tags:\n    - a"), "names to strings"),
        (with_field("metadata:\n  release: 1.0.0\n  version: 1.0"), "the version 1.0 as a number"),
        (with_field("version: 2"), "outside the standard ('version')"),
        (with_field("name: deploy"), "given twice"),
        (
            CLEAN + "See [it](../../x.md), and ../y.md.",
            "Line 6 of SKILL.md refers to ../../x.md (and 1 more)",
        ),
        (CLEAN + "Run `${CLAUDE_PLUGIN_ROOT}/run.sh`.", "refers to ${CLAUDE_PLUGIN_ROOT}/run.sh, outside"),
    ],
)
def test_what_other_tools_would_trip_on_is_one_warning(text, said):
    [(severity, message)] = lint(text.encode(), "deploy")
    assert severity == "warning"
    assert said in message


@pytest.mark.parametrize(
    ("name", "said"),
    [("a_b", "single hyphens"), ("a.b", "single hyphens"), ("a--b", "single"), ("synced", "reserves")],
)
def test_a_name_that_hosts_refuse_is_a_warning(name, said):
    [(severity, message)] = lint(new_document(name, "Steps."), name)
    assert severity == "warning"
    assert said in message


@pytest.mark.parametrize(("content", "folder"), [(b"Steps.", "deploy"), (b"---\n---\nSteps.", "My Skill")])
def test_what_cannot_be_loaded_is_an_error(content, folder):
    assert [problem.severity for problem in lint(content, folder)] == ["error"]
