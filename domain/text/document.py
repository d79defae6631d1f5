"""Reading SKILL.md: bytes to text, then frontmatter and body."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from functools import lru_cache
from typing import Any, NamedTuple

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.names import is_name
from skilltrail.lazy import orjson, webencodings

SUMMARY_LENGTH = 200

_ENCODINGS = {BOM_UTF8: "utf-8", BOM_UTF16_LE: "utf-16-le", BOM_UTF16_BE: "utf-16-be"}
_OPENING = re.compile(r"[\s\ufeff]*+---[ \t]*+(?=[\r\n]|\Z)")
_CLOSING = re.compile(r"---(?<=[\r\n]---)[ \t]*+(?:\r\n?|\n|\Z)")


class Document(NamedTuple):
    """A SKILL.md as it was read."""

    name: str
    description: str
    body: str
    fields: dict[str, Any]
    warnings: tuple[str, ...]


class Frontmatter(NamedTuple):
    """Where the YAML lies in a text, and where the body starts."""

    start: int
    end: int
    body_start: int


def decode(content: bytes, errors: str = "strict") -> str:
    """The text of UTF-8, or of UTF-16 with a byte order mark."""
    try:
        text: str = webencodings.decode(content, webencodings.UTF8, errors)[0]
    except UnicodeDecodeError:
        raise InvalidInputError("The file is not Unicode text; save it as UTF-8.") from None
    return text


def byte_order_mark(content: bytes) -> bytes:
    """The mark that the content starts with, or nothing."""
    return next(filter(content.startswith, _ENCODINGS), b"")


def encode_like(original: bytes, text: str) -> bytes:
    """`text` in the encoding of `original`, with its byte order mark."""
    mark = byte_order_mark(original)
    try:
        return mark + text.encode(_ENCODINGS.get(mark, "utf-8"))
    except UnicodeEncodeError:
        raise InvalidInputError("The text holds half of a surrogate pair; send valid Unicode.") from None


def with_lf(text: str) -> str:
    """The text with LF for every line end."""
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def line_end_of(text: str) -> str:
    """The line end that most of the text uses."""
    if "\r" not in text:
        return "\n"
    both = text.count("\r\n")
    counts = {"\n": text.count("\n") - both, "\r\n": both, "\r": text.count("\r") - both}
    return max(counts, key=counts.__getitem__)


def opens_frontmatter(text: str) -> bool:
    """Whether the text starts with a line of `---`."""
    return _OPENING.match(text) is not None


def find_frontmatter(text: str) -> Frontmatter:
    """Where the frontmatter lies. A text without one is refused."""
    opening = _OPENING.match(text)
    if opening is None:
        if "\0" in text[:8]:
            raise InvalidInputError("The file starts with NUL characters; save it as UTF-8.")
        raise InvalidInputError(
            "The file has no frontmatter; start it with a name and a description between two '---' lines."
        )
    closing = _CLOSING.search(text, opening.end())
    if closing is None:
        raise InvalidInputError("The frontmatter is never closed; end it with a line of '---'.")
    return Frontmatter(opening.end(), closing.start(), closing.end())


def read_document(content: bytes, folder: str) -> Document:
    """Read as leniently as is safe; `warnings` says where. `fields` is the caller's own copy."""
    frontmatter, body = _split(content)
    encoded, warnings = parsed_fields(frontmatter)
    fields = orjson.loads(encoded)
    name = fields.get("name")
    name = name.strip() if isinstance(name, str) and is_name(name.strip()) else folder
    return Document(name, text_field(fields, "description") or first_words(body), body, fields, warnings)


def body_of(content: bytes) -> str:
    """The body that `read_document` gives, without the cost of YAML."""
    return _split(content)[1]


def text_field(fields: dict[str, Any], key: str) -> str:
    """A field that must be text, stripped. It is empty if it is missing."""
    value = fields.get(key, "")
    if not isinstance(value, str):
        kind = "list" if isinstance(value, list) else "mapping"
        raise InvalidInputError(f"The {key} is a {kind}, not text; write it as one line in quotes.")
    return value.strip()


def first_words(body: str) -> str:
    """A stand-in for a description: the opening heading, if any, and the first paragraph."""
    title = paragraph = ""
    for line in body[: 10 * SUMMARY_LENGTH].split("\n"):
        heading = line.startswith("#") and line.lstrip("#")[:1] in (" ", "")
        if not heading and line.strip(" \t-=*_") and not line.startswith("```"):
            paragraph = " ".join(f"{paragraph} {line}".split())
            if len(paragraph) > SUMMARY_LENGTH:
                break
        elif paragraph:
            break
        elif heading and not title:
            title = " ".join(line.lstrip("#").split())
    summary = ": ".join(filter(None, [title.rstrip(":"), paragraph]))
    if len(summary) <= SUMMARY_LENGTH:
        return summary
    return summary[:SUMMARY_LENGTH].rsplit(" ", 1)[0] + "…"


@lru_cache(maxsize=4)  # The checks of one change each read the same few versions.
def _split(content: bytes) -> tuple[str, str]:
    text = decode(content)
    start, end, body_start = find_frontmatter(text)
    return text[start:end], with_lf(text[body_start:]).strip()


@lru_cache(maxsize=64)
def parsed_fields(frontmatter: str) -> tuple[bytes, tuple[str, ...]]:
    """A frontmatter's fields and warnings. The fields are JSON, so no caller can alter the cache."""
    # Imported here so that reading a body never loads yaml.
    from skilltrail.domain.text.fields import read_fields

    values, warnings = read_fields(with_lf(frontmatter))
    return orjson.dumps(values), warnings
