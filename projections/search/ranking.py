"""How strongly a skill is about a term, and how well it fits a task."""

from __future__ import annotations

from collections import Counter
from heapq import nlargest
from math import hypot, log, sqrt

from skilltrail.projections.search.library import Library
from skilltrail.projections.search.segment import Weights
from skilltrail.projections.search.terms import terms


def weigh(name: str, description: str, body: str) -> Weights:
    weights: dict[int, float] = {}
    for text, usual in ((name, 3), (description, 40), (body, 900)):
        found = terms(text)
        half = 1.2 * (0.25 + 0.75 * len(found) / usual)
        for term, count in Counter(found).items():
            weights[term] = weights.get(term, 0) + 85 * count / (count + half)
    return {term: max(1, int(weight)) for term, weight in weights.items()}


def rank(library: Library, text: str, limit: int) -> list[tuple[str, float]]:
    totals: dict[int, float] = {}
    needs = []
    for term, count in Counter(terms(text)).items():
        skills, weights = library.postings(term)
        need = sqrt(count) * log((library.size + 20) / (len(skills) + 0.5))
        needs.append(need)
        for skill, weight in zip(skills, weights, strict=True):
            totals[skill] = totals.get(skill, 0) + need * weight
    half = 150 * hypot(*needs)
    best = nlargest(limit, totals, key=totals.__getitem__)
    return [(library.keys[skill], totals[skill] / (totals[skill] + half)) for skill in best]
