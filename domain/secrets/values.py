"""Tells what a value looks like: a placeholder, plain words, an example, or something random."""

from __future__ import annotations

import re
from functools import cache

REDACTED = "[REDACTED]"

_WORD = r"(?:[a-z]++|[A-Z]++|(?:[a-z]++|[A-Z]{2,3})?(?:[A-Z][a-z]{2,}+)+)\d{0,4}+|\d{1,8}+[a-z]?"
_PLACEHOLDER = (
    r"^(?:\$[{(]|\$[A-Z_][A-Z\d_]*$|\$[a-z_]+$|\$env:|\$\d$|[%#]\{|%\(|%s$|%\w+%$|\{\{|\{[\w.\[\]'\"]*\}|<[^>]*>|__\w+__$)"
    r"|^\[[\w -]*\]$|\[REDACTED\]|\$\{|\{\{|\.\.\.|…|\*\*\*|•••|^[\W_]*$|^(?:op|vault|env|file|arn):"
    r"|(?i:x{6}|(?<![a-z\d])x{3,}(?![a-z\d]))"
)
_HINT = (
    r"(?i)(?<![a-z])(?:your|here|placeholder|redacted|masked|insert|replace|paste|enter|todo|tbd)(?![a-z])"
    r"|^your|change[-_]?(?:me|this)"
)
_EXAMPLE = (
    r"(?i:example|sample|dummy|placeholder|notareal|abcdefg|abc123|deadbeef|a1b2c3|your[-_]?(?:api|key|token|secret))"
    r"|1234567|SflKxwRJSMeKKF2Q|4eC39HqLyjWDarjt|(.)\1{7}|(..{1,7}?)\2{4}"
)


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Compiles on first use, so that a process pays only for the rules that its text calls for."""
    return re.compile(pattern)


def is_wordy(value: str) -> bool:
    """True of slugs, paths and identifiers: nothing but words and short numbers."""
    words = compiled(r"[A-Za-z\d]+").findall(value)
    if len(words) == 1 and (value.islower() or value.isupper()) and len(value) >= 16:
        return False
    return all(map(compiled(_WORD).fullmatch, words))


def is_placeholder(value: str) -> bool:
    """True of what stands in for a secret: `$TOKEN`, `<key>`, `sk-...`, `your-key-here`."""
    if compiled(_PLACEHOLDER).search(value):
        return True
    return is_wordy(value) and compiled(_HINT).search(value) is not None


def is_random(value: str) -> bool:
    return len(value) >= 16 and " " not in value and not is_wordy(value) and not _is_one_word(value)


def _is_one_word(value: str) -> bool:
    return len(value) <= 20 and value.isalpha() and value.islower()


def is_stock_phrase(value: str) -> bool:
    """True of tutorials' passwords, such as `postgres` and `admin123`: redacted, but not worth a warning."""
    return compiled(r"[a-z]{1,18}(?:[_-][a-z]+){0,3}-?(?:123)?").fullmatch(value) is not None


def is_example(value: str) -> bool:
    """True of what has a secret's shape but was typed by someone writing documentation."""
    return compiled(_EXAMPLE).search(value) is not None
