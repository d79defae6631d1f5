"""Any file's content as text that a reviewer can trust: nothing in it hides, or acts on the screen."""

from __future__ import annotations

import re
from codecs import BOM_UTF8

from skilltrail.domain.text.document import byte_order_mark, decode

_SAMPLE = 4_096
_TEXT_BYTES = bytes([9, 10, 13, *range(32, 127)])
_BINARY_FORMATS = (b"%PDF-",)
# Controls, line and paragraph separators, direction overrides, zero-width characters, tags, bad bytes.
_UNSEEN = (
    r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2060-\u2069\ufeff\udc80-\udcff"
    r"\U000e0000-\U000e01ef]"
)


def readable_text(content: bytes) -> str | None:
    """The text of a file that is mostly text, or None. Bad bytes become lone surrogates: see `visible`.

    A file that opens with text counts too, so that padding cannot hide a script.
    """
    if byte_order_mark(content) not in (b"", BOM_UTF8) and _is_mostly_text(content, 0.9):
        # A shell runs the lines of a file that only claims to be UTF-16.
        return content.decode("utf-8", "surrogateescape")
    text = decode(content, "surrogateescape" if byte_order_mark(content) in (b"", BOM_UTF8) else "replace")
    if not re.search(r"[\x00\udc80-\udcff\ufffd]", text) or text.startswith("#!"):
        return text
    first_line = content[:_SAMPLE].partition(b"\n")[0]
    opens_with_text = (
        first_line and _is_mostly_text(first_line, 1) and not content.startswith(_BINARY_FORMATS)
    )
    unreadable = len(re.findall(r"[\x00-\x08\x0e-\x1f\udc80-\udcff\ufffd]", text))
    return text if opens_with_text or unreadable <= max(1, len(text) // 4) else None


def visible(line: str) -> str:
    """`line` with the characters that a screen would hide or obey spelled out, as `<U+001B>` or `<0xFF>`."""
    return line if line.isascii() and line.isprintable() else re.sub(_UNSEEN, _spelled, line)


def _spelled(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"<0x{code - 0xDC00:02X}>" if 0xDC80 <= code <= 0xDCFF else f"<U+{code:04X}>"


def _is_mostly_text(content: bytes, share: float) -> bool:
    return len(content.translate(None, _TEXT_BYTES)) <= (1 - share) * len(content)
