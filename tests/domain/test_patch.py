import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.text.patch import patch

SKILL = "---\nname: a\ndescription: Wait 30 seconds, calmly\n---\nStart.\nWait 30  seconds.\n"


def patched(text, old, new, **options):
    return patch(text.encode(), old, new, **options).content.decode()


def test_an_exact_match_wins_over_a_loose_one():
    assert patch(b"a  b\na b\n", "a b", r"\1") == (b"a  b\n\\1\n", 1)


def test_a_miss_shows_the_nearest_text():
    with pytest.raises(InvalidInputError, match=r"nearest, at line 2, is 'Wait 30 seconds\.'"):
        patched("Start.\nWait 30 seconds.\nStop.\n", "90 seconds", "x")


@pytest.mark.parametrize(
    ("text", "old", "shown"),
    [
        ("Start.\nRun the deployment.\n", "deploymnet", "Run the deployment"),
        ("始め\n三十秒待ちます\n", "九十秒待ち", "三十秒"),
        pytest.param(
            "x " * 5_000 + "30 seconds" + " y" * 5_000,
            "90 seconds",
            r"'….{,200}30 seconds.{,200}…'",
            id="long",
        ),
        ("Start.\n", "zzz", "nor anything like it"),
    ],
)
def test_the_nearest_text_is_found_despite_typos_scripts_and_long_lines(text, old, shown):
    with pytest.raises(InvalidInputError, match=shown):
        patched(text, old, "x")


@pytest.mark.parametrize(
    ("text", "old"),
    [
        ("130 seconds", "30  seconds"),
        ("1.30 seconds", "30  seconds"),
        ("rm  -rf /tmp", "rm -rf / tmp"),
        ("you  can't", "you can"),
        ("Wait here", "wait here"),
        ("nowhere", "now here"),
    ],
)
def test_fuzzy_never_means_other_words(text, old):
    with pytest.raises(InvalidInputError, match="not in the file"):
        patched(text, old, "x")


@pytest.mark.parametrize(
    ("text", "old", "new", "result"),
    [
        ("Say \u201chi\u201d now.", 'Say "hi"', "Wave", "Wave now."),
        ("Wait 30\u00a0s, then go.", "30 s, then", "9 s, then", "Wait 9 s, then go."),
        ("请说\u201c你好\u201d然后等待", '说"你好"然后', "先", "请先等待"),
        ("a one\ntwo b\n", "one two", "three", "a three b\n"),
        ("a\none  \ntwo\nb\n", "one\ntwo\n", "one\n2\n", "a\none  \n2\nb\n"),
        ("a\n  x  y\n  b\n", "x y\n", "", "a\n  b\n"),
        ("a\n  x  y\n  b\n", "\nx y", "", "a\n  b\n"),
        ("a x  y b", " x y", "", "a b"),
        ("a\nx  y\nb\n", "x y", "x y\nz\n", "a\nx  y\nz\n\nb\n"),
        ("  - a\n  - b\n", "- a\n- b", "- a\n  - c\n- b", "  - a\n    - c\n  - b\n"),
        ("if a:\n\tb\n", "if a:\n    b", "if a:\n    if c:\n        b", "if a:\n\tif c:\n\t\tb\n"),
        (
            "    if a:\n        b\n",
            "if a:\n  b",
            "if a:\n  if c:\n    b\nd",
            "    if a:\n        if c:\n            b\n    d\n",
        ),
        ("  a\n  b\n", "    a\n    b", "    a\n    b\n  c", "  a\n  b\nc\n"),
        (
            "    if a:\n        b \n",
            "if a:\n        b\n",
            "if c:\n        b\n            d\n",
            "    if c:\n        b \n            d\n",
        ),
    ],
)
def test_a_loose_match_is_replaced_in_the_files_own_layout(text, old, new, result):
    assert patched(text, old, new) == result


@pytest.mark.parametrize(
    ("text", "old"), [("a b, a b", "a b"), ("a  b, a\tb", "a b"), ("aaa", "aa"), ("a  a  a", "a a")]
)
def test_a_patch_that_matches_twice_is_refused(text, old):
    with pytest.raises(InvalidInputError, match="matches 2 times"):
        patched(text, old, "x")


@pytest.mark.parametrize(
    ("content", "old", "result"),
    [
        (b"a b a b a b", "a b", (b"x x x", 3)),
        (b"a  b\na\tb", "a b", (b"x\nx", 2)),
        (b"aaa", "aa", (b"xa", 1)),
    ],
)
def test_replace_all_gives_the_true_count(content, old, result):
    assert patch(content, old, "x", replace_all=True) == result


def test_an_empty_old_text_is_refused():
    with pytest.raises(InvalidInputError, match="empty"):
        patched("a", "", "x", replace_all=True)


def test_a_patch_that_would_explode_is_refused_before_it_is_built():
    with pytest.raises(InvalidInputError, match="would add over"):
        patched("a" * 100_000, "a", "b" * 100_000, replace_all=True)


def test_the_body_is_searched_before_the_frontmatter():
    assert patched(SKILL, "30 seconds", "1 s", is_document=True) == SKILL.replace("30  seconds", "1 s")


def test_the_frontmatter_is_searched_when_the_body_has_no_match():
    assert patched(SKILL, "calmly", "idly", is_document=True) == SKILL.replace("calmly", "idly")


def test_mixed_line_ends_outside_the_patch_are_kept():
    assert patched("a\r\nb\nc\r\nd\r\n", "\nd", "\nD\nE") == "a\r\nb\nc\r\nD\r\nE\r\n"


WORDS = st.lists(st.sampled_from(["a", "b", "é", "'"]), min_size=1, max_size=5)
GAPS = st.sampled_from([" ", "  ", "\t", "\n", "\n  ", " \n\n\t"])


def spaced(data, words):
    return "".join(data.draw(GAPS) + word for word in words) + data.draw(GAPS)


@settings(derandomize=True)
@given(
    st.text("ab \n"), st.text("ab \n"), st.sampled_from(["\n", "\r\n"]), st.sampled_from(["utf-8", "utf-16"])
)
def test_an_exact_patch_keeps_the_encoding_and_line_ends(around, new, line_end, encoding):
    def saved(middle):
        return f"{around}{middle}{around}".replace("\n", line_end).encode(encoding)

    assert patch(saved("x\ny"), "x\ny", new) == (saved(new), 1)


@settings(derandomize=True)
@given(WORDS, WORDS, st.data())
def test_a_loose_patch_changes_only_the_words_it_quotes(old, new, data):
    text = spaced(data, ["before", "x", *old, "after"])
    result = patched(text, spaced(data, ["x", *old]), spaced(data, new))
    assert result.split() == ["before", *new, "after"]


@settings(derandomize=True)
@given(st.lists(st.sampled_from(["y", "z"]), max_size=2), st.data())
def test_loose_matches_side_by_side_are_each_replaced(new, data):
    text = spaced(data, ["before", "\u2019x", "\u2019x", "\u2019x", "after"])
    result = patch(text.encode(), spaced(data, ["'x"]), spaced(data, new), replace_all=True)
    assert (result.content.decode().split(), result.replacements) == (["before", *new * 3, "after"], 3)


@pytest.mark.parametrize("replace_all", [False, True])
@pytest.mark.parametrize("meant", ["30 seconds", "30\nseconds", "30\r\n  seconds", "30\u00a0seconds"])
@pytest.mark.parametrize(
    "other", ["130 seconds", "1.30 seconds", "1:30 seconds", "20-30 seconds", "30 secondsX"]
)
def test_a_match_that_splits_a_word_never_wins_over_whole_words(other, meant, replace_all):
    result = patched(f"Allow {other}. Wait {meant}.", "30 seconds", "1 minute", replace_all=replace_all)
    assert result == f"Allow {other}. Wait 1 minute."


def test_whole_words_in_the_frontmatter_win_over_part_of_a_number_in_the_body():
    text = SKILL.replace("30  seconds", "130 seconds")
    assert patched(text, "30 seconds", "1 s", is_document=True) == text.replace("Wait 30 seconds", "Wait 1 s")


@pytest.mark.parametrize("replace_all", [False, True])
def test_part_of_a_word_with_a_second_reading_is_refused(replace_all):
    with pytest.raises(InvalidInputError, match="quote whole words"):
        patched("Allow 130 seconds. Wait 30\nseconds.", "30 second", "x", replace_all=replace_all)


@pytest.mark.parametrize(
    ("text", "old", "result"),
    [
        ("It was recieved.", "ciev", "It was rexed."),
        ("colours, coloured", "colour", "xs, xed"),
        ("等待三十秒后 三十秒", "三十秒", "等待x后 x"),
        ("รอสามนาที สาม", "สาม", "รอxนาที x"),
        ("서버를 서버", "서버", "x를 x"),
        ("काम का", "का", "काम x"),
    ],
)
def test_parts_of_words_and_scripts_without_spaces_can_be_patched(text, old, result):
    assert patched(text, old, "x", replace_all=True) == result
