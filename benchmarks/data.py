"""Reads the public data that benchmarks are given as an argument."""

from __future__ import annotations

import gzip
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import orjson


def rows(data: Path, name: str) -> Iterator[dict[str, Any]]:
    with gzip.open(data / f"{name}.jsonl.gz") as lines:
        yield from map(orjson.loads, lines)


def write_library(skills: Iterable[dict[str, Any]], folder: Path) -> Path:
    for skill in skills:
        (folder / skill["folder"]).mkdir(parents=True)
        (folder / skill["folder"] / "SKILL.md").write_bytes(skill["text"].encode())
    return folder
