"""How strongly a skill is about each of its terms. That depends on the skill alone, so it is stored."""

import re
from collections import Counter
from typing import NamedTuple

from skilltrail.projections.search.segment import Weights
from skilltrail.projections.search.terms import Vocabulary, pairs, term_id

FULL_WEIGHT = 180  # the stored form of 1; weights reach 1 + DESCRIBED, and must fit a byte
WHOLE_NAME = 255  # shared out among the words of a name

# What one mention counts for, where a mention in the body's prose counts 1.
TITLE = 3.0  # in the name or the description
EXAMPLE = 1.5  # in an example of a request
OPENING = 0.5  # added near the top of the body
CODE = 0.33  # in a fenced block
HALF_SATURATION = 1.4  # this many mentions earn half of what any number can
DESCRIBED = 0.35  # the most that the description adds, beyond what a body can earn

USUAL_DESCRIPTION = 35  # words
USUAL_EXAMPLES = 60  # of all together; fewer count as this many
USUAL_BODY = 800
SHORT_BODY = 300  # a shorter body counts as this long, or a passing word would outweigh the description
OPENING_CHARACTERS = 1000

# From "Do not use for", "Not for" and the like, to the end of the sentence.
_EXCLUSION = (
    r"(?i)\b(?:(?:do not|don['\u2019]t|never) (?:use|trigger|invoke|load|activate)|not (?:intended )?for)\b"
    r"(?:[^.\n]|\.(?!\s))*"
)


class Indexed(NamedTuple):
    """The texts of a skill that are searched."""

    name: str
    description: str
    body: str = ""
    when_to_use: tuple[str, ...] = ()
    # Requests that should start the skill.
    examples: tuple[str, ...] = ()


def name_term(word: int) -> int:
    """The term whose weight is the word's share of a skill's name."""
    return term_id(f"name:{word}")


def exact_name_term(found: list[int]) -> int:
    """The term that only a skill named with exactly these words holds."""
    return term_id(f"name={found}")


def weigh(skill: Indexed, vocabulary: Vocabulary) -> Weights:
    """BM25F, with fixed usual lengths in place of a library's averages."""
    named = vocabulary.terms(skill.name)
    summary = vocabulary.terms(re.sub(_EXCLUSION, " ", "\n".join((skill.description, *skill.when_to_use))))
    described = Counter(summary + pairs(summary))
    description_length = _relative_length(len(summary), USUAL_DESCRIPTION, influence=0.4)

    # Nearly all terms are the body's. Their counts stay as they are, and the other fields are scaled to them.
    mentions, body_length = _body_mentions(skill.body, vocabulary)
    _add(mentions, named + pairs(named), TITLE * body_length)
    examples = [vocabulary.terms(example) for example in skill.examples]
    examples_length = _relative_length(max(sum(map(len, examples)), USUAL_EXAMPLES), USUAL_EXAMPLES, 0.75)
    for example in examples:
        _add(mentions, example + pairs(example), EXAMPLE / examples_length * body_length)

    # Most terms are mentioned equally often, so each count is weighed once.
    by_count = {count: _weight(count / body_length) for count in set(mentions.values())}
    weights = dict(zip(mentions, map(by_count.__getitem__, mentions.values()), strict=True))
    for term, count in described.items():
        total = mentions.get(term, 0) / body_length + TITLE * count / description_length
        weights[term] = _weight(total, DESCRIBED * count / (count + description_length))
    weights[exact_name_term(named)] = FULL_WEIGHT
    name_words = set(named)
    weights.update({name_term(word): WHOLE_NAME // len(name_words) for word in name_words})
    return weights


def _weight(mentions: float, bonus: float = 0) -> int:
    return round(FULL_WEIGHT * (mentions / (mentions + HALF_SATURATION) + bonus)) or 1


def _body_mentions(body: str, vocabulary: Vocabulary) -> tuple[dict[int, float], float]:
    """What each term's mentions count for, and the body's relative length."""
    parts = body.split("```")
    prose, code = vocabulary.terms(" ".join(parts[::2])), vocabulary.terms(" ".join(parts[1::2]))
    opening = vocabulary.terms(body[:OPENING_CHARACTERS])
    length = _relative_length(max(len(prose) + len(code), SHORT_BODY), USUAL_BODY, influence=0.9)

    # The whole body's pairs would treble the index.
    mentions: dict[int, float] = dict(Counter(prose + pairs(opening)))
    _add(mentions, code, CODE)
    _add(mentions, opening, OPENING)
    return mentions, length


def _relative_length(length: int, usual: int, influence: float) -> float:
    return 1 - influence + influence * length / usual


def _add(mentions: dict[int, float], terms: list[int], each: float) -> None:
    for term in terms:
        mentions[term] = mentions.get(term, 0.0) + each
