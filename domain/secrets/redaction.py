"""Removes secrets from text and from JSON-like values."""

from collections.abc import Iterable, Mapping
from math import isfinite
from typing import Any

from skilltrail.domain.secrets.rules import Rule, Span, cookie_values
from skilltrail.domain.secrets.scanner import add_rule, scan
from skilltrail.domain.secrets.values import REDACTED, Label, is_secret, label_of

__all__ = ["REDACTED", "Rule", "add_rule", "redact", "redact_text"]

_DEEPEST = 100  # orjson stops at 255 levels, and callers wrap the result in a few of their own.
_MOST_PASSES = 4  # Taking one secret out can uncover another that was run together with it.
_JSON_INTEGERS = range(-(2**63), 2**64)
_NAME_FIELDS = ("name", "Name", "key", "Key", "ParameterKey", "header")
_PRIVATE_PARTS = ("d", "p", "q", "dp", "dq", "qi", "k")  # Of a JSON Web Key.
_VALUE_FIELDS = ("value", "Value", "ParameterValue")


def redact_text(text: str) -> str:
    """The text with `[REDACTED]` in place of each secret, and U+FFFD in place of each lone surrogate."""
    text = _well_formed(text)
    for _ in range(_MOST_PASSES):
        hits = scan(text)
        if not hits:
            break
        text = _replace(text, [(hit.start, hit.end) for hit in hits])
    return text


def redact(value: object) -> Any:
    """A copy of the value without its secrets, which can always be written as JSON.

    Keys are redacted too, and numbered if they then collide. Types that JSON lacks become lists or text.
    """
    return _copy(value, "", ())


def _well_formed(text: str) -> str:
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def _replace(text: str, spans: Iterable[Span]) -> str:
    pieces: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start > done or not pieces:
            pieces += (text[done:start], REDACTED)
        done = max(done, end)
    return "".join(pieces) + text[done:]


def _copy(value: object, name: str, parents: tuple[int, ...]) -> Any:
    if isinstance(value, str):
        return _named_text(str.__str__(value), name)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float):
        return _number(value, name)
    if id(value) in parents:
        return "[CYCLE]"
    if len(parents) >= _DEEPEST:
        return "[TOO DEEP]"
    try:
        return _composite(value, name, (*parents, id(value)))
    except Exception:  # The caller's own types can raise anything, and redaction must not.
        return f"[UNREADABLE {type(value).__name__}]"


def _composite(value: object, name: str, parents: tuple[int, ...]) -> Any:
    if isinstance(value, Mapping):
        return _mapping(value, name, parents)
    if isinstance(value, list | tuple):
        return _sequence(list(value), name, parents)
    if isinstance(value, set | frozenset):
        return sorted((_copy(item, name, parents) for item in value), key=repr)
    if isinstance(value, bytes | bytearray | memoryview):
        return _named_text(bytes(value).decode(errors="replace"), name)
    return _named_text(str(value), name)


def _named_text(text: str, name: str) -> str:
    label = label_of(name)
    if label and name.lower().endswith("cookie") and "=" in text:
        text = _replace(text, cookie_values(text, 0, len(text)))
    elif label and name.lower().endswith("authorization") and " " in text:
        return redact_text(f"authorization: {text}").removeprefix("authorization: ")
    elif is_secret(text, label):
        return REDACTED
    return redact_text(text)


def _number(number: float, name: str) -> float | str | None:
    if label_of(name) is Label.PASSWORD and abs(number) >= 1000:
        return REDACTED
    if isinstance(number, float):
        return float(number) if isfinite(number) else None
    if int(number) in _JSON_INTEGERS:
        return int(number)
    return str(int(number)) if number.bit_length() < 2000 else hex(number)  # Python refuses long decimals.


def _mapping(mapping: Mapping[object, object], name: str, parents: tuple[int, ...]) -> dict[str, Any]:
    copy: dict[str, Any] = {}
    repeats: dict[str, int] = {}
    for key, item in list(mapping.items()):
        text = key if isinstance(key, str) else str(_copy(key, "", parents))
        unique = shown = redact_text(str.__str__(text))
        while unique in copy:
            repeats[shown] = repeats.get(shown, 1) + 1
            unique = f"{shown} ({repeats[shown]})"
        copy[unique] = _copy(item, _name_for(text, mapping, name), parents)
    return copy


def _name_for(key: str, mapping: Mapping[object, object], outer: str) -> str:
    """The name that says what the value under this key is: in `{"name": "TOKEN", "value": v}`, `TOKEN`."""
    if key in _VALUE_FIELDS:
        names = (mapping[field] for field in _NAME_FIELDS if field in mapping)
        return next((name for name in names if isinstance(name, str)), outer)
    if key in _PRIVATE_PARTS and mapping.get("kty"):
        return "private_key"
    if key in ("data", "stringData") and mapping.get("kind") == "Secret":
        return "secrets"
    is_group = label_of(outer) >= Label.TOKEN or outer.lower() in ("credentials", "tokens")
    return f"secret_{key}" if is_group and not label_of(key) else key


def _sequence(items: list[object], name: str, parents: tuple[int, ...]) -> list[Any]:
    words = [item for item in items if isinstance(item, str)]
    if len(words) == len(items) and any(word.startswith("-") for word in words):
        return [_named_text(word, name) for word in _arguments(words)]
    if len(words) == len(items) == 2 and label_of(words[0]) and not label_of(words[1]):
        return [_copy(words[0], name, parents), _copy(words[1], words[0], parents)]
    if len(words) == len(items) == 2 and name == "auth":
        return [_copy(words[0], name, parents), _copy(words[1], "password", parents)]
    flags = (item if isinstance(item, str) and item.startswith("--") else name for item in [None, *items])
    return [_copy(item, flag, parents) for item, flag in zip(items, flags, strict=False)]


def _arguments(words: list[str]) -> Iterable[str]:
    """Redacts a command's arguments as the one line that they stand for."""
    line = " ".join(words)
    spans = sorted(((hit.start, hit.end) for hit in scan(line)), reverse=True)
    start = 0
    for flag, word in zip(["", *words], words, strict=False):
        end = start + len(word)
        inside = []
        while spans and spans[-1][0] < end:
            inside.append(spans.pop())
        spans += [(end + 1, last) for _, last in inside if last > end + 1]
        is_value = flag.startswith("--") and "=" not in flag and not word.startswith("-")
        if is_value and is_secret(word, label_of(flag)):
            yield REDACTED
        else:
            yield _replace(word, [(max(first - start, 0), last - start) for first, last in inside])
        start = end + 1
