import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skilltrail.domain.text.diff import compare, unified
from skilltrail.domain.text.lines import find_changes
from skilltrail.domain.tree import File

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


def shown(before, after):
    return unified({"f": File(before)}, {"f": File(after)})


def test_a_diff_reads_like_gits():
    before = {"gone": File(b"x\n"), "run": File(b"a\nb\n"), "same": File(b"s")}
    after = {"new": File(b""), "run": File(b"a\nB", executable=True), "same": File(b"s")}
    assert unified(before, after) == (
        "diff --git a/gone b/gone\ndeleted file mode 100644\n--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n"
        "diff --git a/new b/new\nnew file mode 100644\n"
        "diff --git a/run b/run\nold mode 100644\nnew mode 100755\n--- a/run\n+++ b/run\n"
        "@@ -1,2 +1,2 @@\n a\n-b\n+B\n\\ No newline at end of file\n"
    )


def test_distant_changes_get_their_own_numbered_hunks():
    old = "".join(f"{n}\n" for n in range(1, 21))
    new = old.replace("1\n", "", 1).replace("15\n", "x\n")
    [diff] = compare({"f": File(old.encode())}, {"f": File(new.encode())})
    assert [hunk.header for hunk in diff.hunks] == ["@@ -1,4 +1,3 @@", "@@ -12,7 +11,7 @@"]
    assert [line[:4] for line in diff.hunks[1].lines[2:5]] == [
        ("context", 14, 13, "14"),
        ("removed", 15, None, "15"),
        ("added", None, 14, "x"),
    ]
    assert (diff.total("added"), diff.total("removed")) == (1, 2)


def test_changed_lines_pair_up_with_their_changed_words_marked():
    [diff] = compare({"f": File(b"Wait 30 s.\nz\n")}, {"f": File(b"Wait 90 s.\nMore.\nz\n")}, words=True)
    rows = diff.hunks[0].rows()
    assert [[line and line.text for line in row] for row in rows] == [
        ["Wait 30 s.", "Wait 90 s."],
        [None, "More."],
        ["z", "z"],
    ]
    assert rows[0][1].segments == (("Wait ", False), ("90", True), (" s.", False))


def test_a_binary_file_shows_its_sizes():
    assert shown(PNG, PNG + b"!").endswith("Binary files a/f and b/f differ (264 -> 265 bytes)\n")


def test_a_change_of_mode_alone_has_no_hunks():
    [diff] = compare({"f": File(PNG)}, {"f": File(PNG, executable=True)})
    assert (diff.mode_changed, diff.binary, diff.hunks) == (True, False, ())


@pytest.mark.parametrize(
    ("after", "note"),
    [
        (b"a\r\n", "Line ends changed from LF to CRLF"),
        ("a\n".encode("utf-8-sig"), "Encoding changed from UTF-8 to UTF-8 with BOM"),
        (b"\xff\xfea\0\n\0", "Encoding changed from UTF-8 to UTF-16LE"),
    ],
)
def test_a_change_of_format_alone_is_visible(after, note):
    assert note in shown(b"a\n", after)


@pytest.mark.parametrize(
    "content",
    [
        b"\0\nrun this\n",
        b"\xff\nrun this\n",
        b"\xff\xfe\nrun this\nand then a good deal more\n",
        b"\xff\xfe\nrun this\n" + bytes(500),
        b"#!/bin/sh\nrun this\n" + bytes(500),
        b"\nrun this\n" + bytes(500),
        b"%PDF-\nrun this\n\0",
        "run this\n".encode("utf-16"),
    ],
)
def test_text_cannot_hide_by_looking_binary(content):
    assert "\n+run this\n" in shown(b"", content)


def test_unseen_characters_are_spelled_out():
    content = "a\x1b[2K\rb\u202e\U000e0041 é".encode() + b"\xff\n"
    assert shown(b"", content).endswith("+a<U+001B>[2K<U+000D>b<U+202E><U+E0041> é<0xFF>\n")


@pytest.mark.parametrize("steps", [0, 10, 1_000])
@settings(derandomize=True)
@given(st.text("abcdefg"), st.text("abcdefg"))
def test_changes_turn_old_into_new_however_little_work_is_allowed(steps, old, new):
    result = list(old)
    for start, end, new_start, new_end in reversed(find_changes(old, new, steps=steps)):
        result[start:end] = new[new_start:new_end]
    assert "".join(result) == new


TEXTS = st.lists(st.sampled_from([b"a\n", b"b\n", b"\n", b"c\r\n", b"d"]), max_size=30).map(b"".join)


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
@settings(derandomize=True, deadline=None)
@given(TEXTS, TEXTS)
def test_git_can_apply_the_diff(tmp_path_factory, before, after):
    folder = tmp_path_factory.mktemp("diff")
    (folder / "f").write_bytes(before)
    command = ["git", "-c", "core.autocrlf=false", "apply", "--allow-empty", "--whitespace=nowarn"]
    subprocess.run(command, input=shown(before, after).encode(), cwd=folder, check=True)
    assert (folder / "f").read_bytes() == after
