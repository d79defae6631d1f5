"""Text that must not be kept, in each of the spellings that it can be stored in."""

import json
from typing import Any
from urllib.parse import quote

from skilltrail.domain.errors import InvalidInputError

# No brackets, which would turn a frontmatter's value into a list.
PLACEHOLDER = "(erased)"
MIN_LENGTH = len(PLACEHOLDER)
MAX_LENGTH = 100_000


class Leak:
    """A text to purge, as it may be stored: plain, escaped for JSON or a URL, or in UTF-16."""

    def __init__(self, text: str) -> None:
        text = text.strip().replace("\r\n", "\n")
        if not MIN_LENGTH <= len(text) <= MAX_LENGTH or text in PLACEHOLDER:
            raise InvalidInputError(
                f"The text to purge has {MIN_LENGTH} to {MAX_LENGTH:,} characters, since shorter text would "
                "match by chance; give it with what stands beside it."
            )
        # A description that was made from a paragraph has it on one line.
        plain = {text, text.replace("\n", "\r\n"), " ".join(text.split())}
        # An eval's report is JSON, and holds answers that may be JSON themselves.
        escaped = _in_json(plain) | _in_json(_in_json(plain))
        self._texts = sorted({*plain, *escaped, quote(text, safe="")}, key=len, reverse=True)
        self._placeholders = {
            one.encode(encoding): PLACEHOLDER.encode(encoding)
            for encoding in ("utf-8", "utf-16-le", "utf-16-be")
            for one in self._texts
        }

    def __repr__(self) -> str:
        return "Leak(…)"

    @property
    def spellings(self) -> list[bytes]:
        return list(self._placeholders)

    def is_in(self, content: bytes) -> bool:
        """Whether the content holds any spelling of it."""
        return any(spelling in content for spelling in self._placeholders)

    def erase_from(self, content: bytes) -> bytes:
        """The content with a placeholder for each spelling of it."""
        for spelling, placeholder in self._placeholders.items():
            content = content.replace(spelling, placeholder)
        return content

    def erase_from_json(self, value: Any) -> Any:
        """The same shape, with the leak taken out of each text in it."""
        if isinstance(value, str):
            for text in self._texts:
                value = value.replace(text, PLACEHOLDER)
            return value
        if isinstance(value, dict):
            return {key: self.erase_from_json(inner) for key, inner in value.items()}
        return list(map(self.erase_from_json, value)) if isinstance(value, list) else value


def _in_json(texts: set[str]) -> set[str]:
    return {json.dumps(text, ensure_ascii=only)[1:-1] for text in texts for only in (True, False)}
