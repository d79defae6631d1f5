"""Git histories whose commits have garbled authors, times, messages, paths and files. It needs git."""

from __future__ import annotations

import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import orjson

from benchmarks.fuzz.garble import Result, damaged, fuzz, garbled
from skilltrail import SkillRepository
from skilltrail.domain.errors import InvalidInputError

# Git takes far longer to start than to read a commit.
COMMITS_PER_HISTORY = 100
_DOCUMENT = "---\nname: deploy\ndescription: Ship it.\n---\n\nStep {}.\n"
# On Windows, `git fast-import` takes times of 32 bits.
_TIMES = (0, 1_800_000_000, 2**31, *(() if sys.platform == "win32" else (2**40, 2**62)))
_MODES = ("644", "644", "755", "120000")


def fuzz_commits(count: int, seed: int = 0) -> Result:
    """A commit that gives no revision counts as refused. None may keep the last one from landing."""
    outcomes = Counter[str]()

    def read(stream: bytes) -> None:
        with tempfile.TemporaryDirectory() as folder, SkillRepository(store=":memory:") as repository:
            subprocess.run(["git", "init", "--quiet", "--bare", "--initial-branch=main", folder], check=True)
            # Git for Windows would refuse some of the paths, which a commit from elsewhere can hold.
            fast_import = ["git", "-c", "core.protectNTFS=false", "fast-import", "--quiet"]
            subprocess.run(fast_import, input=stream, cwd=folder, check=True)
            try:
                repository.import_skills(Path(folder).as_uri(), history=True, approve=True)
            except InvalidInputError as error:
                raise RuntimeError(f"A past commit stopped the import: {error}") from None
            if not repository.active() or repository.verify().problem:
                raise RuntimeError("The last commit is not served, or the history does not verify.")
            repository.blame("deploy")
            entries = list(repository.history(event="commit_imported"))
            orjson.dumps([entry.as_message() for entry in entries])
            outcomes.update(read=len(entries), refused=COMMITS_PER_HISTORY - len(entries))

    result = fuzz(count // COMMITS_PER_HISTORY, seed, _history, read)
    return result._replace(counts=outcomes + Counter(crashed=result.counts["crashed"]))


def _history(rng: random.Random) -> bytes:
    """A stream for `git fast-import`. Its last commit is sound."""
    commits = []
    for number in range(1, COMMITS_PER_HISTORY):
        path = "assets/a.md" if rng.random() < 0.7 else garbled("assets/a.md", rng)
        files = [
            ("644", "SKILL.md", damaged(_DOCUMENT.format(number), rng)),
            (
                rng.choice(_MODES),
                "/".join(filter(None, _without(path, "\0").split("/"))) or "a",
                b"../SKILL.md",
            ),
        ]
        author, message = _without(garbled("Ada é", rng), "\0\n<>"), damaged("Fix é\n\nMore.", rng)
        commits.append(_commit(author, rng.choice(_TIMES), message, files))
    return b"".join([*commits, _commit("Ada", 1, b"Last", [("644", "SKILL.md", _DOCUMENT.encode())])])


def _commit(author: str, time: int, message: bytes, files: list[tuple[str, str, bytes]]) -> bytes:
    head = f"commit refs/heads/main\ncommitter {author} <ada@example.com> {time} +0000\n"
    stream = head.encode(errors="surrogatepass") + _data(message) + b"deleteall\n"
    for mode, path, content in files:
        quoted = "".join(f"\\{byte:03o}" for byte in f"deploy/{path}".encode(errors="surrogatepass"))
        stream += f'M {mode} inline "{quoted}"\n'.encode() + _data(content)
    return stream


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)


def _without(text: str, characters: str) -> str:
    """Git itself refuses these."""
    return text.translate(dict.fromkeys(map(ord, characters)))
