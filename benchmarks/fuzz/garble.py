"""Making bad inputs from good ones, and counting what a reader makes of them."""

from __future__ import annotations

import json
import random
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from skilltrail.domain.errors import InvalidInputError

PIECES = [
    *"\n\r\t :#-[]{},&*!|>'\"%@`?\\\0\x85\u2028\ufeff\ud800图",
    *("---\n", "...\n", "  ", ": ", "- ", "&x ", "*x", "<<: *x\n", "!!binary ", "!!python/object ", "\\U"),
    *("name: ", "description: ", "metadata:\n", "requires_env: ", "2027-01-02", "1e999", "[" * 40, "|9\n"),
]
VALUES: list[Any] = [
    None,
    True,
    -1,
    10**30,
    1e308,
    float("nan"),
    "",
    "\ud800",
    "{",
    "tool",
    [],
    {},
    [[]],
    [1],
]


class Result(NamedTuple):
    # How many were read, refused, or crashed the reader.
    counts: Counter[str]
    slowest_seconds: float
    crashes: list[str]


def fuzz(
    count: int, seed: int, make: Callable[[random.Random], bytes], read: Callable[[bytes], None]
) -> Result:
    rng, counts, slowest, crashes = random.Random(seed), Counter[str](), 0.0, dict[str, str]()
    for _ in range(count):
        content, started = make(rng), time.process_time()
        try:
            read(content)
            counts["read"] += 1
        except InvalidInputError:
            counts["refused"] += 1
        except Exception as error:
            counts["crashed"] += 1
            crashes.setdefault(repr(error)[:40], f"{error!r} for {content!r}")
        slowest = max(slowest, time.process_time() - started)
    return Result(counts, slowest, list(crashes.values()))


def garbled(text: str, rng: random.Random) -> str:
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(text) + 1)
        end = start + rng.choice((0, 0, 1, rng.randrange(20)))
        text = text[:start] + rng.choice((rng.choice(PIECES), "", text[start:end] * 3)) + text[end:]
    return text


def saved(text: str, rng: random.Random) -> bytes:
    content = text.encode(rng.choice(("utf-8",) * 6 + ("utf-8-sig", "utf-16")), "surrogatepass")
    return content[: rng.randrange(len(content) + 1)] if rng.random() < 0.05 else content


def damaged(text: str, rng: random.Random) -> bytes:
    """Most stay well-formed, or few would get past the parser."""
    return saved(garbled(text, rng) if rng.random() < 0.2 else text, rng)


def garbled_json(value: Any, rng: random.Random) -> bytes:
    return damaged(json.dumps(twisted(value, rng), indent=rng.choice((None, 2))), rng)


def twisted(value: Any, rng: random.Random) -> Any:
    """Still JSON, with a few parts missing or of another kind."""
    if rng.random() < 0.05:
        return rng.choice(VALUES)
    if isinstance(value, dict):
        return {key: twisted(inner, rng) for key, inner in value.items() if rng.random() > 0.02}
    return [twisted(inner, rng) for inner in value] if isinstance(value, list) else value
