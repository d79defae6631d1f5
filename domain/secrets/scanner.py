"""The table of rules, and the search that applies it.

Speed comes from never running a pattern over a whole text. Vendors' tokens are sought only inside long runs
of characters that are not plain words, and the other rules only where one of their triggers stands.
"""

import re
import string
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.secrets.rules import CONTEXT_RULES, Rule, Span
from skilltrail.domain.secrets.shapes import vendor_rules
from skilltrail.domain.secrets.values import compiled

_SHORTEST_TOKEN = 16
_TOKEN_BYTES = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-.+/=~:%!$"
_MASK = bytes(ord("t" if byte in _TOKEN_BYTES else " ") for byte in range(256))
_LONG_RUN = b"t" * _SHORTEST_TOKEN
_DIGEST_OR_UUID = r"[0-9a-f]{8}[0-9a-f-]*+"
# A run's shape has `0` for each digit, `A` for each capital and `a` for each small letter.
_SHAPE = bytes.maketrans(
    (string.digits + string.ascii_uppercase + string.ascii_lowercase).encode(),
    b"0" * 10 + b"A" * 26 + b"a" * 26,
)
# Every token's shape has one of these, and few names' or paths' do: a digit before a letter, a letter before
# two digits, capitals among small letters, or a long stretch of one kind. The pattern leaves out the stretch
# of small letters, so that a search can skip ahead to the next digit or capital.
_SIGN_OF_CHANCE = rb"0(?:[aA]|(?<=[aA]0)0|0{11})|A(?:(?<=aA)A|a?Aa|A{11})"
_SMALL_LETTERS = b"a" * 16
# So long a run is encoded data. It has most pairs of letters, but lacks the punctuation of most triggers.
_LONG_ENCODING = 1000
_is_certain = attrgetter("certain")


class SecretMatch(NamedTuple):
    """Where a secret lies, and the rule that found it."""

    start: int
    end: int
    rule: Rule


def _with_rules(table: dict[str, tuple[Rule, ...]], *rules: Rule) -> dict[str, tuple[Rule, ...]]:
    """A new table, so that a search under way in another thread is not disturbed."""
    table = dict(table)
    for rule in rules:
        for trigger in map(str.lower, rule.triggers or ("",)):
            table[trigger] = (*table.get(trigger, ()), rule)
    return table


_table = _with_rules({}, *CONTEXT_RULES)


def add_rule(rule: Rule) -> None:
    """Applies the rule to all that this process redacts or checks from now on."""
    global _table
    try:
        compiled(rule.pattern)
    except re.error as error:
        raise InvalidInputError(f"The pattern of rule {rule.kind!r} is not valid: {error}.") from error
    if isinstance(rule.triggers, str) or not all(trigger.isascii() for trigger in rule.triggers):
        raise InvalidInputError(f"The triggers of rule {rule.kind!r} must be a tuple of ASCII strings.")
    if rule.anchored and not rule.triggers:
        raise InvalidInputError(f"Rule {rule.kind!r} is anchored, so it needs a trigger.")
    _table = _with_rules(_table, rule)


def scan(text: str, *, certain_only: bool = False) -> list[SecretMatch]:
    """Every secret in the text, in no order. Hits may overlap."""
    narrow = text.encode("ascii", "replace")  # One byte for each character, so positions carry over.
    hits = list(_tokens(text, narrow)) if len(text) >= _SHORTEST_TOKEN else []
    lowered = narrow.lower().decode()
    for trigger, rules in _table.items():
        if certain_only:
            rules = tuple(filter(_is_certain, rules))
        if rules and trigger in lowered:
            for rule in rules:
                spans = rule.spans(text, trigger, lowered, 0, len(text))
                hits += [SecretMatch(start, end, rule) for start, end in spans if start < end]
    return [hit for hit in hits if hit.rule.certain] if certain_only else hits


def _tokens(text: str, narrow: bytes) -> Iterator[SecretMatch]:
    for start, end in _random_runs(narrow):
        for trigger, rule in _vendor_rules_for(text[start:end]):
            for span in rule.spans(text, trigger, text, start, end):
                yield SecretMatch(*span, rule)


def _random_runs(narrow: bytes) -> Iterator[Span]:
    """The long runs of token characters that do not look like a name or a path."""
    find_sign = re.compile(_SIGN_OF_CHANCE).search
    mask, end = narrow.translate(_MASK) + b" ", 0
    while (start := mask.find(_LONG_RUN, end)) >= 0:
        end = mask.find(b" ", start)
        shape = narrow[start:end].translate(_SHAPE)
        if find_sign(shape) or _SMALL_LETTERS in shape:
            yield start, end


def _vendor_rules_for(run: str) -> list[tuple[str, Rule]]:
    if compiled(_DIGEST_OR_UUID).fullmatch(run):
        return []
    index = _vendor_index()
    if len(run) < _LONG_ENCODING:
        return [it for pair in sorted(index.keys() & pairwise(run)) for it in index[pair] if it[0] in run]
    could_hold = set(run).issuperset
    return [it for pair in sorted(index) for it in index[pair] if could_hold(it[0]) and it[0] in run]


@cache
def _vendor_index() -> dict[tuple[str, str], list[tuple[str, Rule]]]:
    """Vendors' rules by the first two characters of their triggers, which keep their case."""
    index: dict[tuple[str, str], list[tuple[str, Rule]]] = {}
    for rule in vendor_rules():
        for trigger in rule.triggers:
            index.setdefault((trigger[0], trigger[1]), []).append((trigger, rule))
    return index
