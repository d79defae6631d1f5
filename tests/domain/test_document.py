import subprocess
import sys

import orjson
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.text.document import body_of, decode, encode_like, read_document

CLEAN = "---\nname: deploy\ndescription: Café 部署\n---\n\n# Deploy\n\nStep one.\n"
SAVED = [
    CLEAN.encode("utf-8-sig"),
    b"\xff\xfe" + CLEAN.encode("utf-16-le"),
    b"\xfe\xff" + CLEAN.encode("utf-16-be"),
    CLEAN.replace("\n", "\r\n").encode(),
    CLEAN.replace("\n", "\r").encode(),
    CLEAN.replace("\n", " \n", 4).encode(),
    ("\n \n" + CLEAN).encode(),
    CLEAN.rstrip().encode(),
    CLEAN.replace("\nname", "\n  name").replace("\ndesc", "\n  desc").encode(),
]


def read(frontmatter, body="Body."):
    return read_document(f"---\n{frontmatter}\n---\n{body}".encode(), "folder")


def test_a_clean_skill_gives_its_fields_and_body():
    fields = {"name": "deploy", "description": "Café 部署"}
    assert read_document(CLEAN.encode(), "x") == ("deploy", "Café 部署", "# Deploy\n\nStep one.", fields, ())


@pytest.mark.parametrize("content", SAVED)
def test_a_skill_reads_the_same_however_it_was_saved(content):
    assert read_document(content, "x") == read_document(CLEAN.encode(), "x")
    assert body_of(content) == "# Deploy\n\nStep one."
    assert encode_like(content, decode(content)) == content


@pytest.mark.parametrize(
    "typed",
    [
        "Use when: asked",
        "Fix issue #12 fast",
        "#1 in deploys",
        "Count the # of rows: all",
        "[beta] Ships it",
        '"Quoted" at the start',
        '"this" or "that"',
        "*Bold* claims",
        "&more than this",
        "!important thing",
        "@mentions and `code`",
        "> 5 items",
    ],
)
def test_a_description_that_yaml_would_mangle_loads_as_typed_with_a_warning(typed):
    document = read(f"name: a\ndescription: {typed}\nmetadata:\n  k: v")
    assert document.fields == {"name": "a", "description": typed, "metadata": {"k": "v"}}
    assert len(document.warnings) == 1


@pytest.mark.parametrize(
    ("frontmatter", "fields"),
    [
        ("argument-hint: [a] [b]", {"argument-hint": "[a] [b]"}),
        ("description: Use when:\n  asked: twice", {"description": "Use when: asked: twice"}),
        ("description: wrapped by\nan editor", {"description": "wrapped by an editor"}),
        ("description: 'It's here'", {"description": "It's here"}),
        ('description: "In C:\\Users"', {"description": "In C:\\Users"}),
        ("name:a\ndescription:Ships it", {"name": "a", "description": "Ships it"}),
        ("name:\u00a0a\nlicense: MIT", {"name": "a", "license": "MIT"}),
        ("metadata:\n\ta: b: c\n\td:\n\t\t- e", {"metadata": {"a": "b: c", "d": ["e"]}}),
        ("hooks:\n  Stop: run\nstray words", {"hooks": {"Stop": "run"}}),
        ("a: b: c\nhooks:\n  Stop:\n    - command: x", {"a": "b: c", "hooks": {"Stop": [{"command": "x"}]}}),
        ("a: &x\n  hooks: y\n<<: *x", {"a": {"hooks": "y"}, "hooks": "y"}),
        ("a: b\na: c", {"a": "c"}),
    ],
)
def test_untidy_fields_load_with_a_warning(frontmatter, fields):
    document = read(frontmatter)
    assert document.fields == fields
    assert document.warnings


def test_comments_are_still_comments():
    document = read("# note\nname: a # why\ndescription: 'b #1' # why\n  # more\nlicense: MIT #ok")
    assert document.fields == {"name": "a", "description": "b #1", "license": "MIT"}
    assert document.warnings == ()


def test_only_a_whole_line_ends_the_frontmatter():
    document = read("description: |\n  a --- b\n  ---\n  c", "one\n---\ntwo")
    assert (document.description, document.body) == ("a --- b\n---\nc", "one\n---\ntwo")


@pytest.mark.parametrize("typed", ["007", "1.10", "2027-01-02", "no", "null", "1e3", "0x1f"])
def test_numbers_dates_and_booleans_stay_as_typed(typed):
    assert read(f"name: {typed}\ndescription: {typed}")[:2] == (typed, typed)


@pytest.mark.parametrize("frontmatter", ["", "name:", "name: My Skill", "name: ../x", "name: [a]"])
def test_without_a_usable_name_the_folder_names_the_skill(frontmatter):
    assert read(frontmatter).name == "folder"


@pytest.mark.parametrize(
    ("body", "description"),
    [
        ("Ships the\napp.\n\nMore.", "Ships the app."),
        ("# Deploy\n\n## Use\nShips it.\n## Next\nNo.", "Deploy: Ships it."),
        ("word " * 100, "word " * 39 + "word…"),
        ("", ""),
    ],
)
def test_without_a_description_the_first_words_stand_in(body, description):
    assert read("name: a", body).description == description


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no frontmatter"),
        (b"# Title\n---\nname: a\n---\n", "no frontmatter"),
        (b"---\nname: a\nBody", "never closed"),
        (b"---\nname: a\n\n# Title\nStep one.\n\n---\nStep two.", "'Step one.' stands among the fields"),
        (b"---\nname: a\n**description**: b\n---\n", "not 'key: value'"),
        (b"---\n- a\n---\n", "not 'key: value'"),
        (b"---\ndescription: caf\xe9\n---\n", "not Unicode text; save it as UTF-8"),
        (CLEAN.encode("utf-32"), "save it as UTF-8"),
        (b"---\ndescription: [a, b]\n---\n", "description is a list"),
        (b"---\ndescription:\n  a: b\n---\n", "description is a mapping"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(content, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read_document(content, "folder")


ALIAS_BOMB = "a0: &a0 [x]\n" + "\n".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(20))


@pytest.mark.parametrize(
    ("frontmatter", "limit"),
    [
        pytest.param("a: " + "é" * 33_000, "65,536 bytes", id="size"),
        pytest.param("a: " + "[" * 60_000, "32 levels", id="flow"),
        pytest.param("a:\n" + "- " * 30_000, "32 levels", id="block"),
        pytest.param("x: y: z\n" + "".join(f"{' ' * n}a:\n" for n in range(99)), "32 levels", id="lenient"),
        pytest.param(ALIAS_BOMB, "aliases expand", id="aliases"),
        pytest.param("x: y: z\n" + ALIAS_BOMB, "aliases expand", id="lenient aliases"),
    ],
)
def test_a_frontmatter_past_a_limit_is_refused(frontmatter, limit):
    with pytest.raises(InvalidInputError, match=limit):
        read(frontmatter)


def test_changing_the_fields_does_not_change_the_next_reading():
    read("metadata:\n  a: b").fields["metadata"].clear()
    assert read("metadata:\n  a: b").fields == {"metadata": {"a": "b"}}


def test_reading_a_body_does_not_load_yaml():
    program = (
        "import sys; from skilltrail.domain.text.document import body_of;"
        r"print(body_of(b'---\na: b\n---\nBody'), 'yaml' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["Body", "False"]


KEYS = st.sampled_from(["license", "when_to_use", "metadata", "x y"])
VALUES = st.recursive(st.text(), lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=5)
PIECES = [
    "name",
    "description",
    ": ",
    ":",
    "\n",
    "\n  ",
    "\t",
    "- ",
    " #",
    "&a ",
    "*a",
    "<<",
    *"[]{}'\"|>!?\\\0é",
]


@settings(derandomize=True)
@given(st.dictionaries(KEYS, VALUES))
def test_whatever_yaml_writes_is_read_back(fields):
    assert read(yaml.safe_dump(fields)).fields == fields


@settings(derandomize=True)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_frontmatter_is_read_as_json_or_refused(frontmatter):
    try:
        document = read(frontmatter)
    except InvalidInputError:
        return
    assert orjson.loads(orjson.dumps(document.fields)) == document.fields
    assert document.body == "Body."


def test_an_indented_frontmatter_keeps_a_description_past_its_hash():
    content = b"---\n  name: fix\n  description: Fix issue #12 fast\n---\nSteps."
    assert read_document(content, "fix").description == "Fix issue #12 fast"
