"""Turns text in any script into the words that skills and tasks are compared by."""

from __future__ import annotations

import re
import unicodedata
from functools import cache, reduce
from operator import iadd
from typing import TYPE_CHECKING
from zlib import crc32

from skilltrail.projections.search.english import COMMON_WORDS, EVERYDAY_WORDS, FUNCTION_WORDS

if TYPE_CHECKING:
    from tantivy import TextAnalyzer

COMMON = 0.5  # what a common word proves, where a word of a trade proves 1
EVERYDAY = 0.7
LONGEST_WORD = 64  # bytes; anything longer is a digest or encoded data
REMEMBERED_CHUNKS = 150_000  # 7,000 real skills have 110,000

# Puts ASCII in lower case, and a space for each of its characters that no word has.
_CUT = bytes(c if c > 127 or chr(c).isalnum() or chr(c) in "+#" else ord(" ") for c in range(256)).lower()
_SPELLED_OUT = {"c++": "cpp ", "c#": "csharp ", "f#": "fsharp "}
_INVISIBLE_OR_ACCENT = "[\u00ad\u200c\u200d\u2060\u0300-\u036f]"
# Runs of one script that does not mark where words end.
_UNSPACED = (
    "(?P<han>[\u3005\u3400-\u9fff\U00020000-\U000323af]+)"
    "|(?P<syllabic>[\u3041-\u3096]+|[\u30a1-\u30fa\u30fc]+|[\uac00-\ud7a3]+)"  # hiragana, katakana, Hangul
    "|(?P<alphabetic>[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]+)"  # Thai, Lao, Burmese, Khmer
)


def words(text: str) -> list[str]:
    """Stems in order, without case, accents or English function words."""
    return _analyze(b" ".join(_chunks(text)).decode())


def term_id(term: str) -> int:
    """Terms are stored as hashes. Two that collide are taken for one, which costs a stray match at worst."""
    return crc32(term.encode())


def pairs(terms: list[int], apart: int = 1) -> list[int]:
    """The id of each term together with the one that many places after it."""
    return [(31 * first + second) & 0xFFFFFFFF for first, second in zip(terms, terms[apart:], strict=False)]


class Vocabulary(dict[bytes, tuple[int, ...]]):
    """The terms of each chunk of text seen so far. Skills share most words, so each is stemmed only once."""

    def terms(self, text: str) -> list[int]:
        """The ids of the text's `words`."""
        # Extending one list takes half the time of chaining millions of short tuples.
        return reduce(iadd, map(self.__getitem__, _chunks(text)), [])

    def __missing__(self, chunk: bytes) -> tuple[int, ...]:
        terms = tuple(map(term_id, _analyze(chunk.decode())))
        if len(self) >= REMEMBERED_CHUNKS:
            self.clear()
        if len(chunk) <= LONGEST_WORD:
            self[chunk] = terms
        return terms


def _chunks(text: str) -> list[bytes]:
    return text.encode(errors="replace").translate(_CUT).split()


def _analyze(text: str) -> list[str]:
    if not text.isascii():
        text = re.sub(r"[^\x00-\x7f]+", _plain, text)
    text = text.lower()
    for symbol, spelling in _SPELLED_OUT.items():
        text = text.replace(symbol, spelling)
    return _analyzer().analyze(text)


def specificity(word: str) -> float:
    """How much a shared word proves, whatever the library: a small one cannot tell which words are common."""
    if word.isascii():
        return COMMON if word.isdigit() and len(word) <= 3 else _ordinary_words().get(word, 1.0)
    is_hiragana = "\u3041" <= word[0] <= "\u3096"  # mostly particles and endings
    return COMMON if len(word) == 1 or is_hiragana else 1.0


def _plain(run: re.Match[str]) -> str:
    text = unicodedata.normalize("NFKD", run[0].replace("™", " ")).casefold()
    text = re.sub(_INVISIBLE_OR_ACCENT, "", text)
    text = unicodedata.normalize("NFC", text)
    return text if max(text, default="") < "\u0e00" else re.sub(_UNSPACED, _pieces, text)


def _pieces(run: re.Match[str]) -> str:
    """Overlapping pieces stand in for words, which only a dictionary could find."""
    letters = "".join(filter(str.isalnum, run[0]))
    width = 3 if run.lastgroup == "alphabetic" else 2
    pieces = [letters[at : at + width] for at in range(max(1, len(letters) - width + 1))]
    if run.lastgroup == "han" and len(letters) > 1:
        pieces += letters  # one ideograph can be a word
    return f" {' '.join(pieces)} "


@cache
def _ordinary_words() -> dict[str, float]:
    return dict.fromkeys(words(EVERYDAY_WORDS), EVERYDAY) | dict.fromkeys(words(COMMON_WORDS), COMMON)


@cache
def _analyzer() -> TextAnalyzer:
    from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

    return (
        TextAnalyzerBuilder(Tokenizer.simple())
        .filter(Filter.remove_long(LONGEST_WORD))
        .filter(Filter.ascii_fold())
        .filter(Filter.custom_stopword(FUNCTION_WORDS.split()))
        .filter(Filter.stemmer("english"))
        .build()
    )
