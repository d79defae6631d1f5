"""How often the trigger finding fires on the edits of descriptions, and the new skills, in git histories.

python -m benchmarks.triggers [--show] REPOSITORY...

Each change meets the descriptions of the commit before it, and every example prompt of the last commit.
An edit is a rewording if it keeps nine in ten of the description's terms, and at most one in ten is new.
"""

from __future__ import annotations

import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.evals.cases import is_case_file, read_case_file
from skilltrail.domain.text.document import read_document
from skilltrail.projections.search.index import SearchIndex
from skilltrail.projections.search.inputs import texts_of_skill
from skilltrail.projections.search.replay import Redescription, Replay, Shift
from skilltrail.projections.search.terms import words
from skilltrail.projections.search.weights import Indexed

KEPT_BY_A_REWORDING = 0.9
DOCUMENTS = ":(glob)**/SKILL.md"


def git(repository: str, *arguments: str) -> bytes:
    return subprocess.run(["git", "-C", repository, *arguments], capture_output=True, check=True).stdout


def examples_at_tip(repository: str) -> dict[str, tuple[str, ...]]:
    paths = git(repository, "ls-tree", "-rz", "--name-only", "HEAD").decode().split("\0")
    examples = {}
    for folder in (path.removesuffix("SKILL.md") for path in paths if path.endswith("/SKILL.md")):
        name, prompts = PurePosixPath(folder).name, []
        for path in (it.removeprefix(folder) for it in paths if it.startswith(folder)):
            with suppress(InvalidInputError):
                if is_case_file(path):
                    cases = read_case_file(path, git(repository, "show", f"HEAD:{folder}{path}"), name)
                    prompts += [case.prompt for case in cases if case.should_trigger]
        with suppress(InvalidInputError):
            document = git(repository, "show", f"HEAD:{folder}SKILL.md")
            examples[name] = texts_of_skill(name, "", document, prompts).examples
    return examples


def libraries(repository: str) -> Iterator[dict[str, str]]:
    """The descriptions by name, after each commit that touches a SKILL.md."""
    options = "--first-parent", "--reverse", "--raw", "--no-abbrev", "--no-renames", "--format=%x00"
    described: dict[str, str] = {}
    for commit in git(repository, "log", *options, "--", DOCUMENTS).decode().split("\0")[1:]:
        for change in filter(None, commit.split("\n")):
            fields, _, path = change.partition("\t")
            described.pop(path, None)
            if not fields.endswith("D"):
                with suppress(InvalidInputError):
                    document = git(repository, "show", fields.split()[3])
                    described[path] = read_document(document, "skill").description
        yield {PurePosixPath(path).parent.name: text for path, text in described.items()}


def kind_of(old: str | None, new: str) -> str:
    if old is None:
        return "new skill"
    before, after = set(words(old)), set(words(new))
    is_rewording = len(before & after) >= KEPT_BY_A_REWORDING * max(len(before), len(after))
    return "rewording" if is_rewording else "larger edit"


def measure(repository: str, *, show: bool) -> None:
    examples, index = examples_at_tip(repository), SearchIndex(None)
    changes, fired = Counter[str](), Counter[str]()
    before: dict[str, str] = {}
    for after in libraries(repository):
        index.update(before, {name: Indexed(name, text) for name, text in before.items()}.get)
        replay = Replay(index.corpus)
        # A skill with no example prompts can lose none, and would flatter the figures.
        for name in (it for it in after if after[it] != before.get(it) and before and examples.get(it)):
            old, kind = before.get(name), kind_of(before.get(name), after[name])
            change = Redescription(Indexed(name, old) if old else Indexed("", ""), Indexed(name, after[name]))
            lost, taken = list(replay.lost(change, examples[name])), list[Shift]()
            for owner in sorted(before.keys() - {name}):
                prompts = (it for it in examples.get(owner, ()) if it not in examples[name])
                taken += replay.taken(change, Indexed(owner, before[owner]), prompts)
            changes[kind] += 1
            fired[kind] += bool(lost or taken)
            if show and old and (lost or taken):
                print(f"{name}, {kind}\n- {old}\n+ {after[name]}\nlost: {lost}\ntaken: {taken}\n")
        before = after
    print(repository, *(f"{kind}: {fired[kind]} of {changes[kind]}" for kind in sorted(changes)), sep="\n  ")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        if argument != "--show":
            measure(argument, show="--show" in sys.argv)
