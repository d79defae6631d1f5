"""How strongly a skill is about each of its terms. It depends on that skill alone, so it is stored."""

import re
from collections import Counter

from skilltrail.projections.search.segment import Weights, term_id, term_ids
from skilltrail.projections.search.terms import pairs, words

FULL_WEIGHT = 180  # the stored form of 1; weights reach 1 + DESCRIBED, and must fit a byte
WHOLE_NAME = 255  # shared out among the words of a name

# What one mention counts for, where a mention in the body's prose counts 1.
TITLE = 3.0  # in the name or the description
OPENING = 0.5  # added near the top of the body
CODE = 0.33  # in a fenced block
HALF_SATURATION = 1.4  # this many mentions earn half of what any number can
DESCRIBED = 0.35  # the most that the description adds, beyond what a body can earn

USUAL_DESCRIPTION = 35  # words
USUAL_BODY = 800
SHORT_BODY = 300  # a shorter body counts as this long, or a passing word would outweigh the description
OPENING_CHARACTERS = 1000

# From "Do not use for", "Not for" and the like, to the end of the sentence.
_EXCLUSION = (
    r"(?i)\b(?:(?:do not|don['\u2019]t|never) (?:use|trigger|invoke|load|activate)|not (?:intended )?for)\b"
    r"(?:[^.\n]|\.(?!\s))*"
)


def name_term(word: str) -> str:
    """The term whose weight is the word's share of a skill's name."""
    return f"name:{word}"


def exact_name_term(found: list[str]) -> str:
    """The term that only a skill named with exactly these words holds."""
    return f"name={' '.join(found)}"


def weigh(name: str, description: str, body: str) -> Weights:
    """BM25F, with fixed usual lengths in place of a library's averages."""
    named, summary = words(name), words(re.sub(_EXCLUSION, " ", description))
    described = Counter(summary + pairs(summary))
    per_mention = 1 / _relative_length(len(summary), USUAL_DESCRIPTION, influence=0.4)

    mentions = _body_mentions(body)
    _add(mentions, Counter(named + pairs(named)), TITLE)
    _add(mentions, described, TITLE * per_mention)

    # Most terms are mentioned equally often, so each count is weighed once.
    by_count = {count: _weight(count) for count in set(mentions.values())}
    weights = dict(zip(term_ids(mentions), map(by_count.__getitem__, mentions.values()), strict=True))
    for term, count in described.items():
        weights[term_id(term)] = _weight(mentions[term], DESCRIBED * count / (count + 1 / per_mention))
    weights[term_id(exact_name_term(named))] = FULL_WEIGHT
    name_words = set(named)
    return weights | {term_id(name_term(word)): WHOLE_NAME // len(name_words) for word in name_words}


def _weight(mentions: float, bonus: float = 0) -> int:
    return round(FULL_WEIGHT * (mentions / (mentions + HALF_SATURATION) + bonus)) or 1


def _body_mentions(body: str) -> dict[str, float]:
    parts = body.split("```")
    prose, code = words(" ".join(parts[::2])), words(" ".join(parts[1::2]))
    opening = words(body[:OPENING_CHARACTERS])
    per_mention = 1 / _relative_length(max(len(prose) + len(code), SHORT_BODY), USUAL_BODY, influence=0.9)

    mentions = {word: count * per_mention for word, count in Counter(prose).items()}
    _add(mentions, Counter(code), CODE * per_mention)
    _add(mentions, Counter(opening), OPENING * per_mention)
    _add(mentions, Counter(pairs(opening)), per_mention)  # the whole body's pairs would treble the index
    return mentions


def _relative_length(length: int, usual: int, influence: float) -> float:
    return 1 - influence + influence * length / usual


def _add(mentions: dict[str, float], counts: Counter[str], each: float) -> None:
    for term, count in counts.items():
        mentions[term] = mentions.get(term, 0) + count * each
