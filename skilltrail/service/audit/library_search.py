"""A person's search of the whole library: every scope, the archive, and every text file."""

import re
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from skilltrail.domain.errors import ErasedError
from skilltrail.domain.text.display import readable_text
from skilltrail.domain.text.document import body_of
from skilltrail.domain.tree import is_document
from skilltrail.projections.file_index import FileIndex, FileMatch
from skilltrail.projections.search.terms import words
from skilltrail.projections.skills import SkillView
from skilltrail.service.library import Library
from skilltrail.service.review.analyzer import SimilarSkills

# So many of the best fits are put first, or stand in where no skill has every word.
_RANKED = 20
_LONGEST_QUERY = 1_000
_COMPARED = 10
_BEFORE, _AFTER = 60, 160


class Excerpt(NamedTuple):
    """Some of a file's text, around the words that were asked for."""

    path: str
    # The text in pieces. Every second one, from the second on, is a word that matched.
    pieces: list[str]


class SearchHit(NamedTuple):
    """A skill that matches. It has no excerpt if only its name or frontmatter does."""

    skill: SkillView
    excerpt: Excerpt | None


class SearchResult(NamedTuple):
    """One page of hits, and how many there are in all."""

    hits: list[SearchHit]
    total: int
    archived: int
    # False where no skill has every word, so that the hits are only the closest.
    is_exact: bool


class LibrarySearch:
    """Finds skills by part of a name, or by words that one of their files has."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._files = FileIndex()
        self._similar = SimilarSkills(library)

    def search(self, text: str, *, archived: bool = False, limit: int = 50, page: int = 1) -> SearchResult:
        """Names first, then the best fits, then the rest by name. A page beyond the end gives the last.

        The archive's skills come after the others, or with `archived` alone.
        """
        text = text[:_LONGEST_QUERY]
        views, terms = self._library.views, set(words(text))
        found = {match.key: match for match in self._files.matching(views, terms)}
        named = self._named(text)
        ranked = [] if archived else [skill.key for skill in self._similar.search(text, _RANKED)]
        best = [found[key] for key in ranked if key in found]
        unique = {it.key: found.get(it.key, it) for it in (*named, *best, *found.values())}
        exact = sorted((it for it in unique.values() if it.is_archived or not archived), key=_is_archived)
        matches = exact or [FileMatch(key, "", is_archived=False) for key in ranked]
        start = min(page - 1, max(0, len(matches) - 1) // limit) * limit
        pattern = _pattern(text, terms)
        hits = [self._hit(match, pattern) for match in matches[start : start + limit]]
        return SearchResult(hits, len(matches), sum(map(_is_archived, matches)), bool(exact))

    def _named(self, text: str) -> list[FileMatch]:
        view, part = self._library.store.views.skills, "-".join(text.lower().split())
        skills = (*view.page("active", part, -1), *view.page("archived", part, -1))
        return [FileMatch(it.key, "", it.status == "archived") for it in skills]

    def _hit(self, match: FileMatch, pattern: re.Pattern[str]) -> SearchHit:
        view, contents = self._library.store.views.skills, self._library.contents()
        skill = view.get(match.key) or SkillView(*match.key)
        if self._library.is_withheld(match.key):
            return SearchHit(skill._replace(description=""), None)
        skill = view.described(skill) if match.is_archived else skill
        with suppress(ErasedError):
            for path, file in contents.files(skill.tree, [match.path]).items():
                text = body_of(file.content) if is_document(path) else readable_text(file.content)
                if pieces := _around(text or "", pattern):
                    return SearchHit(skill, Excerpt(path, pieces))
        return SearchHit(skill, None)


def _is_archived(match: FileMatch) -> bool:
    return match.is_archived


def _pattern(text: str, terms: set[str]) -> re.Pattern[str]:
    """Matches the words as they were typed, and those that start with their stems."""
    typed = (word for word in re.findall(r"\w+", text.lower()) if words(word))
    spellings = sorted({*typed, *terms}, key=len, reverse=True)
    # Only a script with spaces has starts and ends of words to go by.
    each = (rf"(?<![^\W_]){re.escape(it)}[^\W_]*" if it.isascii() else re.escape(it) for it in spellings)
    return re.compile(f"({'|'.join(each) or '(?!)'})", re.IGNORECASE)


def _around(text: str, pattern: re.Pattern[str]) -> list[str]:
    """Of the first lines that match, the one with the most of the words."""
    lines = (_line_at(text, found) for found in islice(pattern.finditer(text), _COMPARED))
    best = max(lines, key=lambda line: len(set(pattern.findall(line.lower()))), default="")
    return pattern.split(best) if best else []


def _line_at(text: str, found: re.Match[str]) -> str:
    start, end = max(0, found.start() - _BEFORE), found.end() + _AFTER
    _, has_start, before = text[start : found.start()].rpartition("\n")
    after, has_end, _ = text[found.start() : end].partition("\n")
    lead, tail = "" if has_start or not start else "…", "" if has_end or end >= len(text) else "…"
    return lead + " ".join((before + after).split()) + tail
