"""How well each skill fits a text, on one scale for every text and every size of library."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from heapq import nlargest
from math import hypot, log, sqrt
from typing import NamedTuple

from skilltrail.domain.defaults import SIMILARITY_THRESHOLD
from skilltrail.projections.search.segment import Corpus, Postings
from skilltrail.projections.search.terms import pairs, specificity, term_id, words
from skilltrail.projections.search.weights import FULL_WEIGHT, WHOLE_NAME, exact_name_term, name_term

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


class Hit(NamedTuple):
    """A skill that matches, and how well."""

    key: str
    score: float  # between 0 and 1, on the scale of `select`'s threshold


class _Clue(NamedTuple):
    worth: float
    postings: Postings


def rank(corpus: Corpus, text: str, limit: int) -> list[Hit]:
    """The skills that fit a text best, best first."""
    found, proofs = _read(text)
    fits = _fits(corpus, found, proofs, max(limit, SHORTLIST))
    if limit < 1 or not fits:
        return []
    best = sorted(fits, key=lambda skill: (-fits[skill], corpus.keys[skill]))[:limit]

    # "Send Acme an invoice for three days" shares one word with `invoices`, but that word is its name.
    naming = _name_shares(corpus, best[:1], proofs)
    fits[best[0]] = hypot(fits[best[0]], naming[best[0]] ** 2)

    chance = _chance(corpus, len(proofs))
    return [Hit(corpus.keys[skill], _score(fits[skill] / chance)) for skill in best]


def times_chance(corpus: Corpus, text: str, among: Iterable[int] | None = None) -> dict[str, float]:
    """The fit of each likely skill, or of those with the given numbers, where 1 is what chance reaches."""
    found, proofs = _read(text)
    fits, chance = _fits(corpus, found, proofs, SHORTLIST, among), _chance(corpus, len(proofs))
    return {corpus.keys[skill]: fit / chance for skill, fit in fits.items()}


def _read(text: str) -> tuple[list[int], dict[int, float]]:
    """A text's terms in order, and the specificity of each."""
    if len(text) > LONGEST_TEXT:
        text = f"{text[: LONGEST_TEXT // 2]} {text[-LONGEST_TEXT // 2 :]}"
    stems = words(text)
    found = list(map(term_id, stems))
    return found, dict(zip(found, map(specificity, stems), strict=True))


def _chance(corpus: Corpus, distinct_words: int) -> float:
    return max(
        CHANCE_FIT + CHANCE_GROWTH * sqrt(log(1 + corpus.size)), CHANCE_IN_LONG_TEXT * sqrt(distinct_words)
    )


def _fits(
    corpus: Corpus,
    found: list[int],
    proofs: dict[int, float],
    shortlist: int,
    among: Iterable[int] | None = None,
) -> dict[int, float]:
    """The evidence for each likely skill, or each of `among`, relative to how much the text asks for."""
    # A pair may skip a word, so that "review Python code" finds "review code".
    phrases = [*pairs(found), *pairs(found, apart=2), exact_name_term(found)] if found else []
    word_clues, phrase_clues = _clues(corpus, found), _clues(corpus, phrases)
    clues = [_Clue(worth * proofs[word], postings) for word, (worth, postings) in word_clues.items()]
    clues += [_Clue(worth * PHRASE, postings) for worth, postings in phrase_clues.values() if postings.skills]
    if among is None:
        evidence = _evidence(clues, shortlist)
    else:
        _rescore(evidence := dict.fromkeys(among, 0.0), clues)
    named = _name_shares(corpus, evidence, dict.fromkeys(found, 1.0))

    # Words that no skill holds count here too: they say that the text is about something else.
    asked = FULL_WEIGHT * hypot(*(clue.worth for clue in word_clues.values()))
    return {
        skill: total * (1 + NAMED * named[skill] ** 2) / asked for skill, total in evidence.items() if total
    }


def _name_shares(corpus: Corpus, skills: Iterable[int], worths: dict[int, float]) -> dict[int, float]:
    """How much of each skill's name the given words cover, from 0 to 1."""
    shares = dict.fromkeys(skills, 0.0)
    _rescore(shares, (_Clue(worths[word] / WHOLE_NAME, corpus.postings(name_term(word))) for word in worths))
    return shares


def _clues(corpus: Corpus, terms: list[int]) -> dict[int, _Clue]:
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


def _score(fit: float) -> float:
    """Squeezes a fit into 0..1, so that one just beyond chance lands on the default threshold."""
    odds = fit**2 * SIMILARITY_THRESHOLD / (1 - SIMILARITY_THRESHOLD)
    return odds / (1 + odds)
