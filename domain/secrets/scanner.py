"""The table of rules, and the search that applies it.

Speed comes from never running a pattern over a whole text. Vendors' tokens are sought only inside long runs
of characters that are not plain words, and the other rules only where one of their triggers stands.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.secrets.contexts import CONTEXT_RULES
from skilltrail.domain.secrets.rules import Rule
from skilltrail.domain.secrets.values import compiled

_SHORTEST_TOKEN = 16
_TOKEN_BYTES = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-.+/=~:%!$"
_MASK = bytes(ord("t" if byte in _TOKEN_BYTES else " ") for byte in range(256))
_LONG_RUN = b"t" * _SHORTEST_TOKEN
# Every token has one of these, and few names or paths do.
_SIGN_OF_CHANCE = r"\d[A-Za-z]|[A-Za-z]\d\d|[a-z][A-Z][A-Z]|[A-Z][a-z]?[A-Z][a-z]|[A-Z]{12}|[a-z]{16}|\d{12}"


class Hit(NamedTuple):
    start: int
    end: int
    rule: Rule


def _by_trigger(*rules: Rule) -> list[tuple[str, Rule]]:
    return [(trigger.lower(), rule) for rule in rules for trigger in rule.triggers or ("",)]


_table = _by_trigger(*CONTEXT_RULES)


def add_rule(rule: Rule) -> None:
    """Applies the rule to all that this process redacts or checks from now on."""
    try:
        compiled(rule.pattern)
    except re.error as error:
        raise InvalidInputError(f"The pattern of rule {rule.kind!r} is not valid: {error}.") from error
    if isinstance(rule.triggers, str) or not all(trigger.isascii() for trigger in rule.triggers):
        raise InvalidInputError(f"The triggers of rule {rule.kind!r} must be a tuple of ASCII strings.")
    if rule.anchored and not rule.triggers:
        raise InvalidInputError(f"Rule {rule.kind!r} is anchored, so it needs a trigger.")
    _table.extend(entry for entry in _by_trigger(rule) if entry not in _table)


def scan(text: str, *, certain_only: bool = False) -> list[Hit]:
    """Every secret in the text, in no order. Hits may overlap."""
    narrow = text.encode("ascii", "replace")  # One byte for each character, so positions carry over.
    hits = list(_tokens(text, narrow.translate(_MASK))) if len(text) >= _SHORTEST_TOKEN else []
    lowered = narrow.lower().decode()
    for trigger, rule in _table:
        if (rule.certain or not certain_only) and trigger in lowered:
            spans = rule.spans(text, trigger, lowered, 0, len(text))
            hits.extend(Hit(start, end, rule) for start, end in spans if start < end)
    return [hit for hit in hits if hit.rule.certain] if certain_only else hits


def _tokens(text: str, mask: bytes) -> Iterator[Hit]:
    end = 0
    while (start := mask.find(_LONG_RUN, end)) >= 0:
        end = mask.find(b" ", start)
        if end < 0:
            end = len(mask)
        for trigger, rule in _vendor_rules_for(text[start:end]):
            for span in rule.spans(text, trigger, text, start, end):
                yield Hit(*span, rule)


def _vendor_rules_for(run: str) -> list[tuple[str, Rule]]:
    if not run.strip("0123456789abcdef-") or not compiled(_SIGN_OF_CHANCE).search(run):
        return []
    index = _vendor_index()
    pairs = index.keys() & zip(run, run[1:], strict=False)
    return [entry for pair in sorted(pairs) for entry in index[pair] if entry[0] in run]


@cache
def _vendor_index() -> dict[tuple[str, str], list[tuple[str, Rule]]]:
    """Vendors' rules by the first two characters of their triggers, which keep their case."""
    from skilltrail.domain.secrets.vendors import vendor_rules

    index: dict[tuple[str, str], list[tuple[str, Rule]]] = {}
    for rule in vendor_rules():
        for trigger in rule.triggers:
            index.setdefault((trigger[0], trigger[1]), []).append((trigger, rule))
    return index
