"""Running the user's own git, and so with their credentials, to read skills from a repository.

Nothing is checked out. Files are copied from git's objects, so no hook, filter or submodule runs, and no
setting changes their bytes or modes.
"""

import errno
import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from skilltrail.adapters.sources.git_address import GitAddress
from skilltrail.adapters.sources.scratch_files import unpack_file
from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.secrets.redaction import redact_text

_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "protocol.ext.allow=never",
    "gc.auto=0",
    "maintenance.auto=false",
)
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
# Set when Skilltrail is itself run by a git hook. They would point git at the user's repository.
_REPOSITORY_VARIABLES = re.compile(
    "GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|SHALLOW_FILE|QUARANTINE_PATH|.*OBJECT_DIRECTOR.*)"
)
LINK, SUBMODULE, EXECUTABLE = "120000", "160000", "100755"


class GitFile(NamedTuple):
    """A file, a link or a submodule of a commit."""

    mode: str
    id: str
    size: int
    path: str


class Git:
    """The objects of the repository at `address`: a scratch `git_dir` to fetch into, or a checkout's own."""

    # A subclass for another job than fetching has settings of its own, and its own words for a `failure`.
    settings: tuple[str, ...] = ()

    def __init__(self, address: GitAddress, git_dir: str) -> None:
        self.address = address
        self._git_dir = git_dir
        # What `fetch` asked for, if it got the last commit alone.
        self._shallow_ref: str | None = None
        # A helper would store the credentials of the URL once they had worked.
        settings = (*_SETTINGS, *self.settings, *(["credential.helper="] if address.has_password else []))
        # `git init` takes a `.git` after a backslash for a bare repository.
        self._command = [
            "git",
            f"--git-dir={git_dir.replace(os.sep, '/')}",
            *(word for it in settings for word in ("-c", it)),
        ]
        self._environment = {k: v for k, v in os.environ.items() if not _REPOSITORY_VARIABLES.fullmatch(k)}
        self._environment.pop("GIT_DEFAULT_HASH", None)
        # Some of git's complaints are told apart by their words.
        self._environment |= {
            "LANGUAGE": "en",
            "GIT_NO_REPLACE_OBJECTS": "1",
        }
        if not (sys.stdin and sys.stdin.isatty()):
            self._environment["GIT_TERMINAL_PROMPT"] = "0"

    def fetch(self) -> str:
        """Fetches the commit that the address names, and returns its id."""
        try:
            return self._fetch_as("sha1")
        except NotFoundError as error:
            # Git fetches only between repositories of one hash format. Asking first would cost a login.
            if not re.search("mismatched algorithms|object format", str(error)):
                raise
        shutil.rmtree(self._git_dir)
        return self._fetch_as("sha256")

    def deepen(self, depth: int | None = None) -> None:
        """Fetches that many of the commits that lead to the fetched one, or all that the source has."""
        if self._shallow_ref and self.is_shallow():
            extent = f"--depth={depth}" if depth else "--unshallow"
            self.run(*_FETCH, extent, "--", self.address.url, self._shallow_ref)

    def is_shallow(self) -> bool:
        return self.run("rev-parse", "--is-shallow-repository").strip() == b"true"

    def commit_id(self, ref: str) -> str:
        return self.run("rev-parse", "--verify", f"{ref}^{{commit}}").decode().strip()

    def _fetch_as(self, hash_format: str) -> str:
        url, ref = self.address.url, self.address.ref or "HEAD"
        self._environment["GIT_DEFAULT_HASH"] = hash_format
        self.run("init", "--quiet", "--bare", "--template=")
        try:
            self.run(*_FETCH, "--depth=1", "--", url, ref)
            self._shallow_ref, ref = ref, "FETCH_HEAD"
        except NotFoundError as error:
            # A shortened commit cannot be asked for, and the simplest servers send whole histories only.
            if re.fullmatch("[0-9a-fA-F]{4,64}", ref):
                self.run(*_FETCH, "--", url, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
            elif "shallow" in str(error):
                self.run(*_FETCH, "--", url, ref)
                ref = "FETCH_HEAD"
            else:
                raise
        return self.commit_id(ref)

    def blobs(self, commit: str) -> list[GitFile]:
        blobs = []
        for line in self.run("ls-tree", "-r", "-l", "-z", "--full-tree", commit).split(b"\0")[:-1]:
            facts, _, path = line.partition(b"\t")
            mode, _, object_id, size = facts.decode().split()
            blobs.append(GitFile(mode, object_id, int(size) if size.isdigit() else 0, os.fsdecode(path)))
        return blobs

    def sizes(self, object_ids: Iterable[str]) -> dict[str, int]:
        """Raises if an object is missing."""
        listing = self.run("cat-file", "--batch-check", given="".join(f"{it}\n" for it in object_ids))
        rows = [line.split() for line in listing.decode().splitlines()]
        if missing := next((row for row in rows if not row[-1].isdigit()), None):
            raise self.failure(" is ".join(missing))
        return {object_id: int(size) for object_id, _, size in rows}

    def link_targets(self, links: Sequence[GitFile]) -> dict[str, str]:
        targets = {}
        output = io.BytesIO(self.run("cat-file", "--batch", given="".join(f"{it.id}\n" for it in links)))
        for link in links:
            output.readline()
            targets[link.path] = os.fsdecode(output.read(link.size + 1)[:-1])
        return targets

    def unpack(self, blobs: Iterable[GitFile], folder: str) -> None:
        command, pipe = [*self._command, "cat-file", "--batch"], subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=self._environment) as git:
            assert git.stdin is not None
            assert git.stdout is not None
            for blob in blobs:
                git.stdin.write(f"{blob.id}\n".encode())
                git.stdin.flush()
                git.stdout.readline()
                unpack_file(folder, blob.path, git.stdout, blob.size, executable=blob.mode == EXECUTABLE)
                git.stdout.readline()

    def run(self, *arguments: str, given: str = "") -> bytes:
        command = [*self._command, *arguments]
        try:
            done = subprocess.run(command, input=given.encode(), capture_output=True, env=self._environment)
        except FileNotFoundError:
            raise NotFoundError(
                "git is not installed; install it, or import a folder or a zip file."
            ) from None
        if done.returncode:
            raise self.failure(done.stderr.decode(errors="replace"))
        return done.stdout

    def feed(self, stream: Iterable[bytes], *arguments: str) -> None:
        """Runs a command on more input than should be held in memory."""
        command, pipe = [*self._command, *arguments], subprocess.PIPE
        with tempfile.TemporaryFile() as complaint:
            git = subprocess.Popen(command, stdin=pipe, stderr=complaint, env=self._environment)
            assert git.stdin is not None
            try:
                with git.stdin:
                    git.stdin.writelines(stream)
            except OSError as error:
                # Git has ended, and says why. On Windows a closed pipe is an invalid argument.
                if error.errno not in (errno.EPIPE, errno.EINVAL) or not git.wait():
                    raise
            finally:
                git.wait()
            if git.returncode:
                complaint.seek(0)
                raise self.failure(complaint.read().decode(errors="replace"))

    def failure(self, complaint: str) -> NotFoundError:
        """The error for what git wrote on standard error, without the address's credentials."""
        address = self.address
        lines = address.scrubbed(complaint).strip().splitlines() or ["no reason"]
        cause = next((line for line in lines if not line.lower().startswith(("warning", "hint"))), lines[0])
        version = f" at {address.ref}" if address.ref else ""
        return NotFoundError(
            f"git could not fetch {address.repository}{version} ({redact_text(cause)[:300]}); "
            "check the name, and that `git clone` can reach it."
        )
