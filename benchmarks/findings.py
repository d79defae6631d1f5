"""The share of real skills that raise each finding when proposed as new, and when a sentence is added.

python -m benchmarks.findings DATA_DIR
"""

from __future__ import annotations

import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path
from time import process_time

from benchmarks.data import rows
from skilltrail.domain.findings import KINDS, findings, is_near_duplicate
from skilltrail.domain.tree import DOCUMENT, File, Files

SENTENCE = "\n\nCheck the result before you report it.\n"


def files(text: str) -> Files:
    return {DOCUMENT: File(text.encode())}


def main(data: Path) -> None:
    texts = [row["text"] for row in sorted(rows(data, "skills"), key=lambda row: row["folder"])]
    start = process_time()
    as_new = [{finding.kind for finding in findings({}, files(text))} for text in texts]
    print(f"{len(texts):,} skills, {(process_time() - start) / len(texts) * 1e3:.2f} ms each")
    counts = Counter(kind for kinds in as_new for kind in kinds)
    for kind in KINDS:
        print(f"{kind:14}{counts[kind]:6,}{counts[kind] / len(texts):8.2%}")
    print(f"no finding: {as_new.count(set()) / len(texts):.1%}")
    noisy = sum(bool(findings(files(text), files(text + SENTENCE))) for text in texts)
    print(f"with a finding for one more plain sentence: {noisy}")
    alike = sum(is_near_duplicate(*pair) for pair in pairwise(texts))
    print(f"near duplicates of the next skill by name: {alike}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
