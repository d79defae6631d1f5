"""Seeded fuzzing of the SKILL.md reader and the log readers: any input is read, or refused with a message.

Run as `python -m benchmarks.fuzz [DOCUMENTS] [LOGS] [SEED]`.
"""

from __future__ import annotations

import gzip
import json
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from skilltrail import SkillRepository
from skilltrail.adapters.learning.logs import read_log
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.text.document import body_of, read_document
from skilltrail.domain.text.lint import lint
from skilltrail.domain.traits import decode_traits, encode_traits
from skilltrail.service.learning.observer import Observer

DOCUMENTS = [
    "---\nname: deploy\ndescription: Use when: a #12\nargument-hint: [a] [b]\n---\n\n# Deploy\n---\nGo.\n",
    "---\nname: 'é'\ndescription: >-\n  Folded\n  text\nmetadata:\n  a: &x [1, {b: 2}]\n  c: *x\n---\nBody",
    '\n---\r\ndescription: "q\\n"\r\nrequires_tools:\r\n- a\r\nallowed-tools: Bash(git *) Read\r\n---\r\n',
]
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

_CALL = {"name": "fetch", "arguments": '{"pr": 1}'}
_ASKING = {"role": "user", "content": "Review é"}
_ANTHROPIC = [
    _ASKING,
    {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "fetch", "input": {"pr": 1}}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "is_error": False}]},
]
_CHAT = [
    _ASKING,
    {"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": _CALL}]},
    {"role": "tool", "tool_call_id": "a", "content": "Error: gone"},
]
_RESPONSES = [
    {"type": "function_call", "call_id": "a", **_CALL},
    {"type": "function_call_output", "call_id": "a", "output": "fine"},
]
_ROW = {"sessionId": "s", "timestamp": "2027-01-02T00:00:00Z", "isSidechain": False}
LOGS: list[list[Any]] = [
    _ANTHROPIC,
    _CHAT,
    [{"id": "run", "succeeded": True, "messages": _CHAT}, {"input": [_ASKING], "output": _RESPONSES}],
    [{"type": it["role"], "message": it, "uuid": str(n), **_ROW} for n, it in enumerate(_ANTHROPIC)],
]


class Result(NamedTuple):
    # How many were read, refused, or crashed the reader.
    counts: Counter[str]
    slowest_seconds: float
    crashes: list[str]


def fuzz_documents(count: int, seed: int = 0) -> Result:
    def read(content: bytes) -> None:
        lint(content, "deploy")
        document = read_document(content, "deploy")
        decode_traits(encode_traits(document.fields))
        if body_of(content) != document.body:
            raise RuntimeError("The two readers give different bodies.")

    return _fuzz(count, seed, lambda rng: _saved(_garbled(rng.choice(DOCUMENTS), rng), rng), read)


def fuzz_logs(count: int, seed: int = 0) -> Result:
    with tempfile.TemporaryDirectory() as folder, SkillRepository(store=":memory:") as repository:
        path, observer = Path(folder, "log"), Observer(repository._library)

        def read(content: bytes) -> None:
            path.write_bytes(content)
            for logged in read_log(path).runs:
                calls = [call._asdict() for call in logged.calls]
                run = observer.run_of(calls, logged.succeeded, logged.task, logged.id)
                orjson.dumps([run.id, run.task, *(call._asdict() for call in run.calls)])

        return _fuzz(count, seed, _log, read)


def _fuzz(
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


def _garbled(text: str, rng: random.Random) -> str:
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(text) + 1)
        end = start + rng.choice((0, 0, 1, rng.randrange(20)))
        text = text[:start] + rng.choice((rng.choice(PIECES), "", text[start:end] * 3)) + text[end:]
    return text


def _saved(text: str, rng: random.Random) -> bytes:
    content = text.encode(rng.choice(("utf-8",) * 6 + ("utf-8-sig", "utf-16")), "surrogatepass")
    return content[: rng.randrange(len(content) + 1)] if rng.random() < 0.05 else content


def _log(rng: random.Random) -> bytes:
    values = [_twisted(value, rng) for value in rng.choice(LOGS)]
    text = "\n".join(map(json.dumps, values)) if rng.random() < 0.5 else json.dumps(values)
    content = _saved(_garbled(text, rng) if rng.random() < 0.2 else text, rng)
    return gzip.compress(content, 1, mtime=0)[: rng.choice((None, -9))] if rng.random() < 0.05 else content


def _twisted(value: Any, rng: random.Random) -> Any:
    """Still JSON, with a few parts missing or of another kind."""
    if rng.random() < 0.05:
        return rng.choice(VALUES)
    if isinstance(value, dict):
        return {key: _twisted(inner, rng) for key, inner in value.items() if rng.random() > 0.02}
    return [_twisted(inner, rng) for inner in value] if isinstance(value, list) else value


def main(documents: str = "1000000", logs: str = "300000", seed: str = "0") -> None:
    crashed = False
    for kind, fuzz, count in (("documents", fuzz_documents, documents), ("logs", fuzz_logs, logs)):
        counts, slowest, crashes = fuzz(int(count), int(seed))
        print(
            f"{counts.total():,} {kind}: {dict(counts)}, the slowest in {slowest * 1000:.0f} ms",
            *crashes,
            sep="\n",
        )
        crashed |= bool(crashes)
    sys.exit(crashed)


if __name__ == "__main__":
    main(*sys.argv[1:])
