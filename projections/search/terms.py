"""Turns text into terms."""

from __future__ import annotations

from functools import cache
from zlib import crc32

import tantivy


@cache
def _analyzer() -> tantivy.TextAnalyzer:
    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
    for step in (
        tantivy.Filter.lowercase(),
        tantivy.Filter.ascii_fold(),
        tantivy.Filter.stopword("english"),
        tantivy.Filter.stemmer("english"),
    ):
        builder = builder.filter(step)
    return builder.build()


def terms(text: str) -> list[int]:
    return [crc32(word.encode()) for word in _analyzer().analyze(text.encode(errors="replace").decode())]
