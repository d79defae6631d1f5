import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilltrail.domain.text.text_box import from_text_box, is_editable, to_text_box

texts = st.lists(st.sampled_from(["a", "é", " ", "\n", "\r\n", "\r", "\u200b", "<U+200B>", "\x1b"])).map(
    "".join
)


@given(texts, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_text_that_comes_back_untouched_is_the_same_bytes(text, encoding):
    content = text.encode(encoding)
    assert from_text_box(content, to_text_box(content).replace("\n", "\r\n")) == content


@pytest.mark.parametrize(
    ("original", "typed", "saved"),
    [
        ("a\r\nb\nc\r\n", "a\nb\nnew\nc\n", "a\r\nb\nnew\r\nc\r\n"),
        ("a\nb", "a\r\nb\r\nc", "a\nb\nc"),
        ("a\u200bb\n", "ab\n", "ab\n"),
        ("a\u200bb\n", "a<U+200B>bc\n", "a\u200bbc\n"),
        ("a\n", "a<U+200B>\n", "a<U+200B>\n"),
        ("a<U+200B>\nb\u200b\n", "x<U+200B>\nb<U+200B>\n", "x<U+200B>\nb\u200b\n"),
    ],
)
def test_only_what_was_edited_changes(original, typed, saved):
    assert from_text_box(original.encode(), typed).decode() == saved


@pytest.mark.parametrize("content", [b"\x89PNG\r\n", b"a\0b", "é".encode("latin-1")])
def test_what_is_not_unicode_text_cannot_be_typed(content):
    assert not is_editable(content)
