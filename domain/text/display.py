"""Any file's content as text that a reviewer can trust: nothing in it hides, or acts on the screen."""

import re
from codecs import BOM_UTF8

from skilltrail.domain.text.document import byte_order_mark, decode

_OPENING_BYTES = 256
_CONTROL_BYTES = bytes([*range(9), *range(14, 27), *range(28, 32)])
# Controls, line and paragraph separators, direction overrides, zero-width characters, tags, bad bytes.
_UNSEEN = (
    r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2060-\u2069\ufeff\udc80-\udcff"
    r"\U000e0000-\U000e01ef]"
)


def readable_text(content: bytes) -> str | None:
    """The text of a file that is mostly text, or None. Bad bytes become lone surrogates: see `visible`.

    A shell runs a line of text whatever surrounds it, so a file that opens with one counts too.
    """
    if byte_order_mark(content) not in (b"", BOM_UTF8):
        return (
            content.decode("utf-8", "surrogateescape")
            if _opens_with_text(content)
            else decode(content, "replace")
        )
    text = decode(content, "surrogateescape")
    readable = len(text.encode("utf-8", "ignore").translate(None, _CONTROL_BYTES))
    is_mostly_text = len(content.removeprefix(BOM_UTF8)) - readable <= max(1, len(content) // 4)
    return text if is_mostly_text or _opens_with_text(content) else None


def as_unicode(path: str) -> str:
    """A path as text that can be stored, also where its bytes are not UTF-8."""
    return path.encode(errors="backslashreplace").decode()


def visible(line: str) -> str:
    """`line` with the characters that a screen would hide or obey spelled out, as `<U+001B>` or `<0xFF>`."""
    return line if line.isascii() and line.isprintable() else re.sub(_UNSEEN, _spelled, line)


def counted(number: int, noun: str) -> str:
    """A number with its noun, as in `1 file` and `2,000 files`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _spelled(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"<0x{code - 0xDC00:02X}>" if 0xDC80 <= code <= 0xDCFF else f"<U+{code:04X}>"


def _opens_with_text(content: bytes) -> bool:
    has_line = re.search(rb"(?:^|\n)[\t -~]{7,}\r?\n", content[:_OPENING_BYTES])
    return content.startswith(b"#!") or (has_line is not None and not content.startswith(b"%PDF-"))


# Where a cell can start: a spreadsheet that splits on another separator starts one after that too.
_FORMULA = r"""(?:^|(?<=[;\t]))(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])"""


def spreadsheet_cell(value: object) -> str:
    """One line that no spreadsheet runs as a formula, and no terminal obeys."""
    if isinstance(value, tuple | list):
        value = ", ".join(value)
    if not isinstance(value, str):
        return "" if value is None else str(value)
    return re.sub(_FORMULA, "'", visible(re.sub(r"\r?\n", " ", value)))
