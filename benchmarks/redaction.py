"""Speed of redaction on real skills and tool calls, and how many skills are said to hold a credential.

python -m benchmarks.redaction DATA_DIR
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from time import process_time
from typing import TypeVar

from benchmarks.data import rows
from skilltrail.domain.secrets.credentials import find_credentials, find_unmistakable
from skilltrail.domain.secrets.redaction import redact, redact_text

T = TypeVar("T")

SHORT_TEXTS = (
    "Fix the deploy step, which timed out on Tuesday",
    "7f3c2a9e-51b0-4c7d-9a11-0e6b8d24f5c3",
    "run-9f3a2b1c4d5e6f70",
)
HOSTILE_UNITS = ("token", "a_key=", 'token="', "sk-", "eyJa-", "://a:", "curl ", "-----BEGIN ", "a1", "pass ")


def seconds(work: Callable[[T], object], inputs: Sequence[T]) -> float:
    start = process_time()
    for item in inputs:
        work(item)
    return process_time() - start


def main(data: Path) -> None:
    for text in SHORT_TEXTS:
        first, later = seconds(redact_text, [text]), seconds(redact_text, [text] * 10_000) / 10_000
        print(f"{text!r}: {first * 1e3:.2f} ms the first time, then {later * 1e6:.1f} µs")

    skills = [row["text"] for row in rows(data, "skills")]
    megabytes = sum(len(text.encode()) for text in skills) / 1e6
    print(f"redact_text: {megabytes / seconds(redact_text, skills):.1f} MB/s on {len(skills)} skills")
    typical = [text for text in skills if 5000 <= len(text) <= 7000]
    print(f"find_unmistakable: {seconds(find_unmistakable, typical) / len(typical) * 1e6:.0f} µs on 6 KB")
    print(f"skills with an unmistakable credential: {sum(bool(find_unmistakable(text)) for text in skills)}")
    print(f"skills with a likely one: {sum(bool(find_credentials(text)) for text in skills)}")

    inputs = [call["input"] for run in rows(data, "runs") for call in run["calls"]]
    print(
        f"redact: {seconds(redact, inputs) / len(inputs) * 1e6:.0f} µs on each of {len(inputs)} tool inputs"
    )
    print(f"tool inputs changed: {sum(redact(value) != value for value in inputs)}")

    for unit in HOSTILE_UNITS:
        small, large = (seconds(redact_text, [unit * (size // len(unit))]) for size in (50_000, 200_000))
        print(
            f"{unit!r} repeated: {0.2 / large:.1f} MB/s; four times the text takes {large / small:.1f} times"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
