import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.text.compose import edited_document, new_document
from skilltrail.domain.text.document import read_document

WHOLE = "---\n# Mine\nname: deploy\ndescription: Use when: asked\nversion: 1.10\n---\n\nOld."


def strictly(content):
    """As the reference parser reads it: up to the next three hyphens, wherever they are."""
    return yaml.safe_load(content.decode().split("---", 2)[1])


def test_plain_content_gets_a_name_and_a_description_from_its_text():
    assert new_document("deploy", "Ship it.", category="ops") == (
        b"---\nname: deploy\ndescription: Ship it.\nmetadata:\n  category: ops\n---\n\nShip it.\n"
    )


FIELD_TEXT = st.text(max_size=40).map(str.strip).filter(bool)


@settings(derandomize=True)
@given(FIELD_TEXT, st.sampled_from(["deploy", "007", "1e3", "no", "a---b"]))
@example("x\nallowed-tools: Bash\n---\ny", "deploy")
@example('a: b #c ------ \\ " \u2028 \x85 \ufeff z', "deploy")
def test_any_text_in_a_field_stays_that_fields_text(text, name):
    content = new_document(name, "Body.", description=text, category=text)
    fields = {"name": name, "description": text, "metadata": {"category": text}}
    assert strictly(content) == read_document(content, "x").fields == fields


@pytest.mark.parametrize("content", [WHOLE, "\ufeff" + WHOLE, "\n" + WHOLE])
def test_supplied_frontmatter_is_kept_as_typed(content):
    assert new_document("deploy", content) == WHOLE.encode()
    with pytest.raises(InvalidInputError, match="another description"):
        new_document("deploy", content, description="Other")


@pytest.mark.parametrize("frontmatter", ["license: MIT\n", "name:\ndescription: ''\nlicense: MIT\n"])
def test_a_missing_name_and_description_are_added(frontmatter):
    content = new_document("deploy", f"---\n{frontmatter}---\nShip it.".replace("\n", "\r\n"))
    assert content == b"---\r\nname: deploy\r\nlicense: MIT\r\ndescription: Ship it.\r\n---\r\nShip it."


@pytest.mark.parametrize(
    "metadata",
    [
        "metadata:\n    by: me",
        "metadata: {by: me}",
        'metadata:\n  {"by":"me"}',
        "metadata:\n a: b\nmetadata:\n by: me",
    ],
)
def test_a_category_joins_the_supplied_metadata(metadata):
    content = new_document("deploy", f"---\n{metadata}\nlicense: MIT\n---\nShip it.", category="ops")
    assert strictly(content)["metadata"] == {"by": "me", "category": "ops"}


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (" \n", {}, "empty"),
        ("\ud800", {}, "valid Unicode"),
        ("Body.", {"description": "x" * 1025}, "1,024"),
        ("---\nname: other\n---\nBody.", {}, "names the skill 'other'"),
        ("---\nname: deploy\nBody.", {}, "never closed"),
        ("---\n{license: MIT}\n---\nBody.", {}, "one 'key: value' a line"),
        ("---\nmetadata:\n  category: a\n---\nBody.", {"category": "b"}, "another category"),
    ],
)
def test_content_that_cannot_be_the_skill_is_refused(content, options, cause):
    with pytest.raises(InvalidInputError, match=cause):
        new_document("deploy", content, **options)


@pytest.mark.parametrize(
    ("line_end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-16"), ("\r\n", "utf-8-sig")]
)
def test_an_edit_without_frontmatter_keeps_the_old_one_and_the_files_format(line_end, encoding):
    edited = edited_document(WHOLE.replace("\n", line_end).encode(encoding), "New\r\nsteps.")
    assert edited == WHOLE.replace("Old.", "New\nsteps.\n").replace("\n", line_end).encode(encoding)


def test_an_edit_of_a_skill_with_no_body_starts_a_new_line():
    assert edited_document(b"---\nname: a\n---", "New.") == b"---\nname: a\n---\nNew.\n"


def test_an_edit_to_the_same_body_changes_no_byte():
    assert edited_document(WHOLE.encode(), "Old.\n") == WHOLE.encode()


def test_an_edit_with_frontmatter_replaces_all():
    assert edited_document(b"broken \xff", WHOLE) == WHOLE.encode()


def test_an_empty_edit_is_refused():
    with pytest.raises(InvalidInputError, match="empty"):
        edited_document(WHOLE.encode(), "")
