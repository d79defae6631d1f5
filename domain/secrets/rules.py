"""What a rule is, and how one is applied to text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from skilltrail.domain.secrets.values import compiled, is_placeholder

Span = tuple[int, int]
Locate = Callable[[re.Match[str]], Iterable[Span]]


def secret_span(match: re.Match[str]) -> Span:
    return match.span("secret") if "secret" in match.re.groupindex else match.span()


def unless_placeholder(match: re.Match[str]) -> Iterator[Span]:
    start, end = secret_span(match)
    if not is_placeholder(match.string[start:end]):
        yield start, end


class Rule(NamedTuple):
    """One way to recognise a secret.

    The secret is the pattern's group named `secret`, or else its whole match. The pattern is tried only on
    text that holds one of the `triggers`, in any case; with none, it is tried on all text.
    """

    kind: str
    pattern: str
    triggers: tuple[str, ...] = ()
    certain: bool = False
    """A match is unmistakable, so a proposal that adds one is refused."""
    anchored: bool = False
    """Every match starts with a trigger, so the pattern need be tried only there."""
    locate: Locate = unless_placeholder
    """Has the last word on a match: gives the secrets in it, if any."""

    def spans(self, text: str, trigger: str, haystack: str, start: int, end: int) -> Iterator[Span]:
        """The secrets in `text[start:end]`. `haystack` is the text in the trigger's case."""
        pattern = compiled(self.pattern)
        if not self.anchored:
            for found in pattern.finditer(text, start, end):
                yield from self.locate(found)
            return
        while (start := haystack.find(trigger, start, end)) >= 0:
            match = pattern.match(text, start, end)
            start += 1
            if match:
                start = max(start, match.end())
                for span in self.locate(match):
                    start = max(start, span[1])
                    yield span
