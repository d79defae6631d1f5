"""How many of the eval files under some folders are read, and why each of the others is refused.

python -m benchmarks.eval_files FOLDER...
"""

from __future__ import annotations

import sys
from collections import Counter
from pathlib import Path

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.evals.cases import FOLDER, is_case_file, read_case_file


def count(folder: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for file in sorted(folder.rglob("*.json")):
        path, is_main = FOLDER + file.name, file.name == "evals.json"
        if not (is_main or (file.parent.name == "evals" and is_case_file(path))):
            continue
        kind = "evals.json" if is_main else "trigger files"
        try:
            cases = read_case_file(path, file.read_bytes(), file.parent.parent.name)
        except InvalidInputError as error:
            print(f"refused {file.parent}: {error}")
            counts[f"{kind} refused"] += 1
            continue
        counts[f"{kind} read"] += 1
        counts["files with no case"] += not cases
        counts["cases"] += len(cases)
        counts["with something to grade"] += sum(bool(case.criteria) for case in cases)
        counts["that must not fire"] += sum(not case.should_trigger for case in cases)
    return counts


def main(folders: list[Path]) -> None:
    counts = {folder.name: count(folder) for folder in folders}
    for name, counted in {**counts, "all": sum(counts.values(), Counter())}.items():
        print(f"{name}: " + ", ".join(f"{number:,} {what}" for what, number in counted.items() if number))


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
