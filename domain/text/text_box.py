"""A file's round trip through a text box, which knows no encodings, line ends or unseen characters."""

import re

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.text.display import visible
from skilltrail.domain.text.document import decode, encode_like, line_end_of, with_lf
from skilltrail.domain.text.lines import find_changes, split_lines


def is_editable(content: bytes) -> bool:
    """Whether a text box can hold the file."""
    try:
        return "\0" not in decode(content)
    except InvalidInputError:
        return False


def to_text_box(content: bytes) -> str:
    """A file as a text box shows it: with LF, and unseen characters spelled out so they can be deleted."""
    return "\n".join(map(visible, with_lf(decode(content)).split("\n")))


def from_text_box(original: bytes, typed: str) -> bytes:
    """The file after `to_text_box(original)` was edited into `typed`. Untouched lines keep their bytes."""
    text = decode(original)
    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)
    new = split_lines(with_lf(typed))
    # A spelling that the file also has as plain text stays plain text.
    unseen = {visible(it): it for it in set(text) - set("\r\n") if visible(it) not in text}
    line_end = line_end_of(text)

    def restored(line: str) -> str:
        return re.sub(r"<U\+\w+>", lambda found: unseen.get(found[0], found[0]), line).replace("\n", line_end)

    for start, end, new_start, new_end in reversed(find_changes(split_lines(to_text_box(original)), new)):
        lines[start:end] = map(restored, new[new_start:new_end])
    return encode_like(original, "".join(lines))
