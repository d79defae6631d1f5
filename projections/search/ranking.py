"""How well each skill fits a text, on one scale for every text and every size of library.

`weigh` is how strongly a skill is about each of its terms. It depends on that skill alone, so it is stored.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from heapq import nlargest
from math import hypot, log, sqrt
from typing import NamedTuple

from skilltrail.domain.defaults import SIMILARITY_THRESHOLD
from skilltrail.projections.search.segment import Corpus, Postings, Weights, term_id, term_ids
from skilltrail.projections.search.terms import pairs, specificity, words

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
PHRASE = 0.3  # what a pair of words or an exact name proves, beyond the words alone
NAMED = 0.3  # the gain for a skill whose whole name is in the text

# Rarity is judged as if the library had this many more skills, and a term were in this many of them.
IMAGINED_SKILLS = 100
IMAGINED_HOLDERS = 1

# The fit that an unrelated text seldom passes. The best of n chance matches grows as the root of log n.
CHANCE_FIT = 0.44
CHANCE_GROWTH = 0.33
CHANCE_IN_LONG_TEXT = 0.11  # times the root of its vocabulary: pages of anything share words with any skill

LONGEST_TEXT = 8000  # characters; of a longer text, the two ends are read
SCAN_BUDGET = 4000  # postings read in full, rarest term first; the other terms only rescore the shortlist
SHORTLIST = 30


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


class Hit(NamedTuple):
    """A skill that matches, and how well."""

    key: str
    score: float  # between 0 and 1, on the scale of `select`'s threshold


class _Clue(NamedTuple):
    worth: float
    postings: Postings


def rank(corpus: Corpus, text: str, limit: int) -> list[Hit]:
    """The skills that fit a text best, best first."""
    if len(text) > LONGEST_TEXT:
        text = f"{text[: LONGEST_TEXT // 2]} {text[-LONGEST_TEXT // 2 :]}"
    found = words(text)
    fits = _fits(corpus, found, max(limit, SHORTLIST))
    if limit < 1 or not fits:
        return []
    best = sorted(fits, key=lambda skill: (-fits[skill], corpus.keys[skill]))[:limit]

    # "Send Acme an invoice for three days" shares one word with `invoices`, but that word is its name.
    naming = _name_shares(corpus, best[:1], {word: specificity(word) for word in found})
    fits[best[0]] = hypot(fits[best[0]], naming[best[0]] ** 2)

    chance = max(
        CHANCE_FIT + CHANCE_GROWTH * sqrt(log(1 + corpus.size)), CHANCE_IN_LONG_TEXT * sqrt(len(set(found)))
    )
    return [Hit(corpus.keys[skill], _score(fits[skill] / chance)) for skill in best]


def _fits(corpus: Corpus, found: list[str], shortlist: int) -> dict[int, float]:
    """The evidence for each likely skill, relative to how much the text asks for."""
    # A pair may skip a word, so that "review Python code" finds "review code".
    phrases = [*pairs(found), *pairs(found, apart=2), exact_name_term(found)] if found else []
    word_clues, phrase_clues = _clues(corpus, found), _clues(corpus, phrases)
    clues = [_Clue(worth * specificity(word), postings) for word, (worth, postings) in word_clues.items()]
    clues += [_Clue(worth * PHRASE, postings) for worth, postings in phrase_clues.values() if postings.skills]
    evidence = _evidence(clues, shortlist)
    named = _name_shares(corpus, evidence, dict.fromkeys(found, 1.0))

    # Words that no skill holds count here too: they say that the text is about something else.
    asked = FULL_WEIGHT * hypot(*(clue.worth for clue in word_clues.values()))
    return {skill: total * (1 + NAMED * named[skill] ** 2) / asked for skill, total in evidence.items()}


def _name_shares(corpus: Corpus, skills: Iterable[int], worths: dict[str, float]) -> dict[int, float]:
    """How much of each skill's name the given words cover, from 0 to 1."""
    shares = dict.fromkeys(skills, 0.0)
    _rescore(shares, (_Clue(worths[word] / WHOLE_NAME, corpus.postings(name_term(word))) for word in worths))
    return shares


def _clues(corpus: Corpus, terms: list[str]) -> dict[str, _Clue]:
    clues, skills = {}, corpus.size + IMAGINED_SKILLS
    for term, count in Counter(terms).items():
        postings = corpus.postings(term)
        clues[term] = _Clue(sqrt(count) * log(skills / (len(postings.skills) + IMAGINED_HOLDERS)), postings)
    return clues


def _evidence(clues: list[_Clue], shortlist: int) -> dict[int, float]:
    """The summed evidence for the likeliest skills."""
    waiting = sorted((c for c in clues if c.postings.skills), key=lambda c: -len(c.postings.skills))
    totals: dict[int, float] = {}
    scanned = 0
    while waiting and (scanned < SCAN_BUDGET or len(totals) < shortlist):
        worth, (skills, weights) = waiting.pop()
        scanned += len(skills)
        for skill, weight in zip(skills, weights, strict=True):
            totals[skill] = totals.get(skill, 0.0) + worth * weight
    if len(totals) > shortlist:
        least = nlargest(shortlist, totals.values())[-1]
        totals = {skill: total for skill, total in totals.items() if total >= least}
    _rescore(totals, waiting)
    return totals


def _rescore(totals: dict[int, float], clues: Iterable[_Clue]) -> None:
    for worth, (skills, weights) in clues:
        if skills:
            last = len(skills) - 1
            for skill in totals:
                if skills[at := bisect_left(skills, skill, 0, last)] == skill:
                    totals[skill] += worth * weights[at]


def _score(times_chance: float) -> float:
    """Squeezes a fit into 0..1, so that one just beyond chance lands on the default threshold."""
    odds = times_chance**2 * SIMILARITY_THRESHOLD / (1 - SIMILARITY_THRESHOLD)
    return odds / (1 + odds)
