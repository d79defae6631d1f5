"""How long `import --history` takes, and whether its revisions and its blame agree with git.

python -m benchmarks.git_history [REPOSITORY...]

Each repository is a clone on this machine. With none, it times a made-up one of 600 commits and 150 skills.
"""

import os
import random
import shlex
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from benchmarks.machine import Machine, print_table
from skilltrail import SkillRepository
from skilltrail.adapters.sources.folders import FolderOfSkills
from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.text.document import read_document
from skilltrail.domain.tree import Files, document_path

COMMITS, SKILLS = 600, 150
_WORDS = ["check", "deploy", "the", "service", "logs", "before", "each", "release", "and", "tell", "owner"]


def git(folder: Path, *arguments: str, given: bytes = b"") -> bytes:
    return subprocess.run(
        ["git", "-C", folder, *arguments], input=given, check=True, capture_output=True
    ).stdout


def made_up_commits() -> Iterator[str]:
    """For `git fast-import`: skills of 100 lines and 4 more files, edited three at a time, and some moved."""
    chance = random.Random(0)
    folders: list[str] = []
    texts: list[list[str]] = []

    def lines(count: int) -> list[str]:
        return [" ".join(chance.choices(_WORDS, k=12)) + ".\n" for _ in range(count)]

    def data(text: str) -> str:
        return f"data {len(text)}\n{text}\n"

    for number in range(COMMITS):
        yield f"commit refs/heads/main\ncommitter Ada <ada@example.com> {1_700_000_000 + number} +0000\n"
        yield data(f"Change {number}")
        if number < SKILLS:
            folders.append(f"skills/skill-{number}")
            texts.append([f"---\nname: skill-{number}\ndescription: Job {number}.\n---\n", *lines(100)])
            for part in range(4):
                yield f"M 100644 inline {folders[-1]}/references/{part}.md\n{data(''.join(lines(60)))}"
        elif number % 30 == 0:
            moved = chance.randrange(SKILLS)
            old, folders[moved] = folders[moved], f"group-{number}/skill-{moved}"
            yield f"R {old} {folders[moved]}\n"
        for edited in [number] if number < SKILLS else chance.sample(range(SKILLS), 3):
            texts[edited].insert(chance.randrange(1, 100), *lines(1))
            yield f"M 100644 inline {folders[edited]}/SKILL.md\n{data(''.join(texts[edited]))}"


def plain_import(source: Path, commit: str, names: Collection[str]) -> dict[str, Files]:
    """What importing those skills from one commit gives. They are named, since some began as examples."""
    with SkillRepository(store=":memory:") as repository:
        with suppress(NotFoundError):
            repository.import_skills(f"{source}#{commit}", only=names, approve=True)
        return {skill.name: repository.files(skill.name) for skill in repository.active()}


def compare_revisions(repository: SkillRepository, source: Path) -> Counter[str]:
    """How many revisions `equal` their commit's plain import, are a `lone` file of it, or `differ`."""
    by_commit: dict[str, dict[str, Files]] = defaultdict(dict)
    for entry in repository.history(event="commit_imported"):
        assert entry.commit
        files = repository.files(entry.name, entry.revision)
        name_then = read_document(files[document_path(files)].content, entry.name).name
        by_commit[entry.commit.id][name_then] = files
    counts: Counter[str] = Counter()
    for commit, skills in by_commit.items():
        plain = plain_import(source, commit, skills)
        for name, files in skills.items():
            if name in plain:
                counts["equal" if plain[name] == files else "differ"] += 1
            else:
                counts["lone" if is_lone_file(source, commit, files) else "differ"] += 1
    return counts


def is_lone_file(source: Path, commit: str, files: Files) -> bool:
    """Whether the skill is one file of the commit that is not yet called SKILL.md."""
    blob = git(source, "hash-object", "--stdin", given=files[document_path(files)].content).strip()
    listing = git(source, "ls-tree", "-r", commit).splitlines()
    return len(files) == 1 and any(blob in row and not row.endswith(b"SKILL.md") for row in listing)


def agreeing_lines(repository: SkillRepository, source: Path) -> tuple[int, int]:
    """For how many lines of the SKILL.md files blame names git's commit, and how many there are."""
    found = FolderOfSkills(str(source)).by_name
    agreeing = total = 0
    for skill in repository.active():
        path = os.path.join(found[skill.name][0].folder, document_path(repository.files(skill.name)))
        listing = git(
            source, "blame", "--first-parent", "--root", "-ls", "HEAD", "--", os.path.realpath(path)
        )
        theirs = [line.split()[0].decode() for line in listing.split(b"\n")[:-1]]
        ours = [line.as_dict()["commit"] for line in repository.blame(skill.name)]
        agreeing += sum(a == b for a, b in zip(ours, theirs, strict=False))
        total += len(theirs)
    return agreeing, total


def measure(source: Path, scratch: Path, *, compare: bool) -> list[str]:
    machine = Machine(Path(tempfile.mkdtemp(dir=scratch)), scratch / "bytecode")
    machine.compile()
    cost = machine.run(f"import {shlex.quote(source.as_uri())} --history --approve")
    commits = git(source, "rev-list", "--first-parent", "--count", "HEAD").decode().strip()
    os.environ.update(HOME=str(machine.user), SKILLTRAIL_HOME=str(machine.home))
    os.chdir(machine.work)
    with SkillRepository() as repository:
        revisions = sum(1 for _ in repository.history(event="commit_imported"))
        row = [source.name, commits, str(len(repository.active())), f"{revisions:,}", f"{cost.ms / 1000:.1f}"]
        if not compare:
            return [*row, "", "", "", ""]
        counts = compare_revisions(repository, source)
        agreeing, lines = agreeing_lines(repository, source)
    return [
        *row,
        *(f"{counts[kind]:,}" for kind in ("equal", "lone", "differ")),
        f"{agreeing / lines:.1%} of {lines:,}",
    ]


def main(sources: list[Path]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        rows = [measure(source, scratch, compare=True) for source in sources]
        if not sources:
            git(scratch, "init", "--bare", "--initial-branch=main", "made-up")
            git(scratch / "made-up", "fast-import", given="".join(made_up_commits()).encode())
            rows.append(measure(scratch / "made-up", scratch, compare=False))
    columns = ["repository", "commits", "skills", "revisions", "seconds"]
    columns += ["equal to a plain import", "from a lone file", "different", "blame as git"]
    print_table(columns, rows)


if __name__ == "__main__":
    main([Path(argument).resolve() for argument in sys.argv[1:]])
