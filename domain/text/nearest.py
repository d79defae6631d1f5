"""The passage most like one that is not there, to show when a patch misses."""

from __future__ import annotations

import re
from collections import Counter
from itertools import accumulate, islice
from typing import NamedTuple

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese, Chinese and Korean put no space at the end of each word.
_UNSPACED = r"\u0e00-\u109f\u1780-\u17ff\u3005-\u9fff\uac00-\ud7af\uff66-\uff9f\U00020000-\U0003ffff"
# Part of a longer word. In those scripts, each character counts as a word.
LETTER = rf"[^\W{_UNSPACED}]"
MAX_SHOWN = 400
_MAX_SPELLINGS = 2_000


class Passage(NamedTuple):
    line: int
    text: str


def nearest_text(text: str, wanted: str) -> Passage | None:
    """The run of lines that shares most words with `wanted`, rare words counting for more."""
    counts = Counter(_words(text))
    words = set(_words(wanted))
    shared = (words & counts.keys()) or _similar_spellings(words, counts)
    if not shared:
        return None
    lines = text.split("\n")
    height = min(wanted.strip().count("\n") + 1, len(lines))
    weights = {word: 1 + 1 / counts[word] for word in shared}
    scores = {line: sum(weights[word] for word in sorted(shared & {*_words(line)})) for line in set(lines)}
    totals = [0, *accumulate(round(1000 * scores[line]) for line in lines)]
    first = max(range(len(lines) - height + 1), key=lambda top: totals[top + height] - totals[top])
    while not scores[lines[first]]:
        first += 1
    passage = "\n".join(lines[first : first + height]).rstrip()
    return Passage(
        first + 1, _clipped(passage, max(sorted(shared & {*_words(passage)}), key=weights.__getitem__))
    )


def _words(text: str) -> list[str]:
    return re.findall(rf"{LETTER}+|\w", text.lower())


def _similar_spellings(words: set[str], counts: Counter[str]) -> set[str]:
    from difflib import get_close_matches

    known = [word for word in islice(counts, _MAX_SPELLINGS) if len(word) < 40]
    return {match for word in sorted(words)[:3] for match in get_close_matches(word[:40], known, n=1)}


def _clipped(passage: str, word: str) -> str:
    """At most `MAX_SHOWN` characters around `word`."""
    start = max(0, min(passage.lower().find(word) - MAX_SHOWN // 2, len(passage) - MAX_SHOWN))
    end = start + MAX_SHOWN
    return "…" * (start > 0) + passage[start:end] + "…" * (end < len(passage))
