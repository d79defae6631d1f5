import shutil
import subprocess
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skilltrail.domain.text.merge import merge


def lines(words):
    return "".join(f"{word}\n" for word in words).replace("_", "").encode()


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "result"),
    [
        ("abcde", "Abcde", "abcdE", "AbcdE"),
        ("abcd", "aBcd", "abCd", "aBCd"),
        ("abcd", "acd", "abCd", "aCd"),
        ("abcd", "acd", "abd", "ad"),
        ("abc", "aBc", "abxc", "aBxc"),
        ("abcd", "aXYcd", "abCd", "aXYCd"),
        ("abcde", "AbXde", "abXdE", "AbXdE"),
        ("abc", "ABc", "aBC", "ABC"),
        ("a_b_c", "a_x_b_c", "a_B_c", "a_x_B_c"),
        ("aaaaa", "Xaaaa", "aaaaY", "XaaaY"),
    ],
)
def test_changes_to_different_lines_and_identical_changes_merge(base, ours, theirs, result):
    assert merge(lines(base), lines(ours), lines(theirs)) == (lines(result), 0)
    assert merge(lines(base), lines(theirs), lines(ours)) == (lines(result), 0)


@pytest.mark.parametrize(
    ("base", "ours", "theirs"),
    [
        pytest.param("abc", "aXc", "aYc", id="one line"),
        pytest.param("abc", "ac", "aYc", id="deleted and changed"),
        pytest.param("ab", "aXb", "aYb", id="insertions at one place"),
        pytest.param("", "X", "Y", id="both created"),
        pytest.param("abc", "aBNc", "abNc", id="one insertion hidden in a change"),
        pytest.param("abcd", "ad", "abcXd", id="added to what was deleted"),
        pytest.param("xaay", "Xay", "xay", id="one of two equal lines deleted twice"),
        pytest.param("xaay", "Xaaay", "xaaay", id="an equal line added twice"),
        pytest.param("abcde", "bcdea", "bcde", id="moved and deleted"),
        pytest.param("abcde", "bcade", "bcdea", id="moved to two places"),
    ],
)
def test_changes_that_could_collide_conflict(base, ours, theirs):
    assert merge(lines(base), lines(ours), lines(theirs)).conflicts
    assert merge(lines(base), lines(theirs), lines(ours)).conflicts


def test_a_conflict_is_marked_and_the_rest_is_merged():
    assert merge(b"a\nb\nc", b"A\nb\nX", b"a\nb\nY") == (
        b"A\nb\n<<<<<<< current\nX\n=======\nY\n>>>>>>> proposed\n",
        1,
    )


def test_a_last_line_without_an_end_is_never_joined_to_another():
    assert merge(b"a\nb\n", b"a\nb", b"a\nb\nc\n") == (b"a\nb\nc", 0)


def test_saving_in_another_format_merges_with_a_change():
    assert merge(b"a\nb\n", "a\r\nb\r\n".encode("utf-16"), b"a\nB\n") == ("a\r\nB\r\n".encode("utf-16"), 0)


def test_mixed_line_ends_are_kept():
    assert merge(b"a\r\nb\nc\n", b"A\r\nb\nc\n", b"a\r\nb\nC\n") == (b"A\r\nb\nC\n", 0)


@pytest.mark.parametrize("byte", [b"\0", b"\xff"])
def test_binary_files_merge_only_if_one_side_changed(byte):
    base, ours, theirs = (byte + text for text in (b"a\nb\nc\n", b"A\nb\nc\n", b"a\nb\nC\n"))
    assert merge(base, base, theirs) == (theirs, 0)
    assert merge(base, ours, theirs) == (ours, 1)


def test_a_large_file_with_thousands_of_moves_still_merges():
    base = [str(number) for number in range(20_000)]
    ours = [base[number ^ 1] if number % 10 < 2 else line for number, line in enumerate(base)]
    assert merge(lines(base), lines(ours), lines([*base, "end"])) == (lines([*ours, "end"]), 0)


def test_rewrites_too_tangled_to_match_conflict():
    base, ours, theirs = (lines(Random(seed).choices("ab", k=5_000)) for seed in range(3))
    assert merge(base, ours, theirs).conflicts


def edits(side):
    """For each of eight distinct lines: keep, delete, replace, or add a line after it."""
    choices = [[[n], [n], [n], [n], [], [f"{side}{n}"], [f"both{n}"], [n, f"{side}+{n}"]] for n in "01234567"]
    return st.tuples(*map(st.sampled_from, choices))


def flat(pieces):
    return lines(line for piece in pieces for line in piece)


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
@settings(derandomize=True, deadline=None)
@given(edits("our"), edits("their"))
def test_what_git_merges_cleanly_merges_to_the_same_bytes(tmp_path_factory, ours, theirs):
    folder = tmp_path_factory.mktemp("merge")
    files = {"ours": flat(ours), "base": lines("01234567"), "theirs": flat(theirs)}
    for name, content in files.items():
        (folder / name).write_bytes(content)
    git = subprocess.run(["git", "merge-file", "-p", *files], cwd=folder, capture_output=True)
    merged = merge(files["base"], files["ours"], files["theirs"])
    assert git.stdout
    assert git.returncode or merged == (git.stdout, 0)


@settings(derandomize=True)
@given(edits("our"), edits("their"))
def test_a_clean_merge_loses_no_change_and_repeats_none(ours, theirs):
    base = set(lines("01234567").split())
    our_lines, their_lines = set(flat(ours).split()), set(flat(theirs).split())
    merged = merge(lines("01234567"), flat(ours), flat(theirs))
    expected = (our_lines & their_lines) | ((our_lines | their_lines) - base)
    assert merged.conflicts or sorted(merged.content.split()) == sorted(expected)


@settings(derandomize=True)
@given(*[st.text("ab_", max_size=8).map(lines)] * 3)
def test_among_repeated_lines_the_order_of_the_sides_does_not_matter(base, ours, theirs):
    one_way, other_way = merge(base, ours, theirs), merge(base, theirs, ours)
    assert one_way == other_way or (one_way.conflicts and other_way.conflicts)
