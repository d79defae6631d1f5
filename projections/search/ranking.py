"""How well each skill fits a text, on one scale for every text and every size of library."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from heapq import nlargest
from math import hypot, log, sqrt
from typing import NamedTuple

from skilltrail.domain.defaults import SIMILARITY_THRESHOLD
from skilltrail.projections.search.segment import Corpus, Postings, Weights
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


class Query:
    """A text, with what each of its terms proves in one corpus."""

    def __init__(self, corpus: Corpus, text: str) -> None:
        if len(text) > LONGEST_TEXT:
            text = f"{text[: LONGEST_TEXT // 2]} {text[-LONGEST_TEXT // 2 :]}"
        stems = words(text)
        found = list(map(term_id, stems))
        # A pair may skip a word, so that "review Python code" finds "review code".
        phrases = [*pairs(found), *pairs(found, apart=2), exact_name_term(found)] if found else []
        word_clues = _clues(corpus, found)

        self._corpus = corpus
        self._specificity = dict(zip(found, map(specificity, stems), strict=True))
        self._names = {word: name_term(word) for word in word_clues}
        self._clues = _clues(corpus, phrases, PHRASE)
        for word, (worth, postings) in word_clues.items():
            self._clues[word] = _Clue(worth * self._specificity[word], postings)
        # Words that no skill holds count here too: they say that the text is about something else.
        self._asked = FULL_WEIGHT * hypot(*(clue.worth for clue in word_clues.values())) or 1.0
        self.chance = max(
            CHANCE_FIT + CHANCE_GROWTH * sqrt(log(1 + corpus.size)),
            CHANCE_IN_LONG_TEXT * sqrt(len(word_clues)),
        )

    def fits(self, shortlist: int = SHORTLIST) -> dict[int, float]:
        """The evidence for each likely skill, by its number, relative to how much the text asks for."""
        evidence = _evidence(self._clues.values(), shortlist)
        named = self._name_shares(evidence, dict.fromkeys(self._names, 1.0))
        return {skill: self._fit(total, named[skill]) for skill, total in evidence.items()}

    def fit_of(self, skill: Weights) -> float:
        """The same for one skill, which need not be in the corpus."""
        evidence = sum(self._clues[term].worth * skill[term] for term in self._clues.keys() & skill.keys())
        return self._fit(evidence, sum(skill.get(term, 0) for term in self._names.values()) / WHOLE_NAME)

    def naming(self, skill: int) -> float:
        """How much of a skill's name the text holds in specific words, from 0 to 1."""
        return self._name_shares([skill], self._specificity)[skill]

    def _fit(self, evidence: float, name_share: float) -> float:
        return evidence * (1 + NAMED * name_share**2) / self._asked

    def _name_shares(self, skills: Iterable[int], worths: dict[int, float]) -> dict[int, float]:
        shares, postings = dict.fromkeys(skills, 0.0), self._corpus.postings
        _rescore(shares, (_Clue(worths[word] / WHOLE_NAME, postings(it)) for word, it in self._names.items()))
        return shares


def rank(corpus: Corpus, text: str, limit: int) -> list[Hit]:
    """The skills that fit a text best, best first."""
    query = Query(corpus, text)
    fits = query.fits(max(limit, SHORTLIST))
    if limit < 1 or not fits:
        return []
    best = sorted(fits, key=lambda skill: (-fits[skill], corpus.keys[skill]))[:limit]
    # "Send Acme an invoice for three days" shares one word with `invoices`, but that word is its name.
    fits[best[0]] = hypot(fits[best[0]], query.naming(best[0]) ** 2)
    return [Hit(corpus.keys[skill], _score(fits[skill] / query.chance)) for skill in best]


def _clues(corpus: Corpus, terms: list[int], each: float = 1.0) -> dict[int, _Clue]:
    clues, skills = {}, corpus.size + IMAGINED_SKILLS
    for term, count in Counter(terms).items():
        postings = corpus.postings(term)
        rarity = log(skills / (len(postings.skills) + IMAGINED_HOLDERS))
        clues[term] = _Clue(each * sqrt(count) * rarity, postings)
    return clues


def _evidence(clues: Iterable[_Clue], shortlist: int) -> dict[int, float]:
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
