"""Reading skills from a git repository, through the user's own git and so with their credentials.

Nothing is checked out. Files are copied from git's objects, so no hook, filter or submodule runs, and no
setting changes their bytes or modes.
"""

import io
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, unquote_to_bytes

from skilltrail.adapters.sources.unpacking import parts_of, unpack_file
from skilltrail.domain.errors import InvalidInputError, NotFoundError
from skilltrail.domain.secrets.redaction import redact_text

_URL = re.compile(
    r"(?P<scheme>(?:https?|ssh|git|file)://)(?:(?P<user>[^/?#]*)@)?"
    r"(?P<host>(?:\[[0-9a-f:.]+\]|\w[\w.-]*)?(?::\d+)?)(?P<path>/[^?#]*)(?P<query>\?[^#]*)?(?:#(?P<ref>.*))?",
    re.IGNORECASE,
)
_SCP = re.compile(r"(?P<user>\w[\w.-]*@)?(?P<host>\w[\w.-]+):(?P<path>[\w~/][^#@:]*)(?:#(?P<ref>.*))?")
_SHORT = re.compile(r"(?P<path>(?:github\.com/)?[A-Za-z0-9][\w-]*/[\w.-]+(?:/[^#]*)?)(?:#(?P<ref>.*))?")
_ON_GITHUB = re.compile(r"(/[^/]+/[^/]+)(?:/(?:tree|blob)/([^/]+))?(.*)")
_REF = re.compile(r"\w[^\s:*?~^\\\[]*")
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


class GitAddress(NamedTuple):
    """A repository, a folder in it, and a version."""

    # Given to git and to nothing else, since it may hold credentials.
    url: str
    # The same without them.
    repository: str
    folder: str = ""
    ref: str | None = None
    secrets: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"GitAddress({self.address!r})"

    @property
    def address(self) -> str:
        """One spelling for all versions of the source."""
        return "/".join(filter(None, (self.repository.rstrip("/").removesuffix(".git"), self.folder)))

    @property
    def has_password(self) -> bool:
        return re.match("[a-z]+://[^/@]*:[^/]*@", self.url) is not None

    def scrubbed(self, text: str) -> str:
        """The text without the address's credentials."""
        text = text.replace(self.url, self.repository)
        for secret in sorted({*self.secrets, *map(unquote, self.secrets)} - {""}, key=len, reverse=True):
            text = text.replace(secret, "***")
        return text


def parse_git_address(text: str) -> GitAddress | None:
    """None for what is meant as a path on this machine."""
    if "://" in text:
        return _from_url(text)
    path, _, ref = text.rpartition("#")
    if path and os.path.isdir(os.path.expanduser(path)):
        return local_address(os.path.expanduser(path), ref)
    if found := _SCP.fullmatch(text):
        repository, folder = _split_at_repository(found["path"])
        url = f"{found['user'] or ''}{found['host']}:{repository}"
        return GitAddress(url, url, folder, _checked_ref(found["ref"]))
    # `skills/tpyo` beside a folder `skills` is no reason to ask GitHub.
    if (found := _SHORT.fullmatch(text)) and not os.path.isdir(text.partition("/")[0]):
        return _from_url(
            f"https://github.com/{found['path'].removeprefix('github.com/')}#{found['ref'] or ''}"
        )
    return None


def canonical(address: str) -> str:
    """One spelling for an address in the history: a real path, or `host/repository/folder`."""
    if address.startswith("file://"):
        address = _path_of(address)
    if os.path.isabs(address):
        return os.path.realpath(re.sub(r"/\.git(?=/|$)", "", address))
    if not (found := _URL.fullmatch(address) or _SCP.fullmatch(address)):
        return address
    host = re.sub(r"^(?:www|ssh)\.(?=github\.com)|:(?:22|80|443|9418)$", "", found["host"].lower())
    parts = found["path"].strip("/").split("/")
    if host == "github.com":
        parts[:2] = map(str.lower, parts[:2])
    return "/".join((host, *parts))


def _path_of(url: str) -> str:
    path = os.fsdecode(unquote_to_bytes(url.removeprefix("file://").removeprefix("localhost")))
    if sys.platform != "win32":
        return path
    # file:///C:/repo is on a drive, and file://server/share on another machine.
    return re.sub("^/(?=[A-Za-z]:)", "", path) if path.startswith("/") else f"//{path}"


def local_address(folder: str, ref: str = "") -> GitAddress:
    """The address of a repository on this machine."""
    url = Path(os.path.realpath(folder)).as_uri()
    return GitAddress(url, url, ref=_checked_ref(ref))


def is_bare_repository(folder: str) -> bool:
    """Whether a folder is a git repository with no work tree."""
    return all(os.path.exists(os.path.join(folder, name)) for name in ("HEAD", "objects", "refs"))


def _from_url(text: str) -> GitAddress:
    found = _URL.fullmatch(text)
    if not found or not text.isprintable():
        # The text is not repeated: there is no telling which part of it is a password.
        raise InvalidInputError(
            "That is not an https, ssh, git or file URL that git can use; percent-encode any password in it."
        )
    scheme, user, host, query = found["scheme"].lower(), found["user"], found["host"].lower(), found["query"]
    path, ref = found["path"], found["ref"]
    if scheme.startswith("http") and path.endswith((".skill", ".zip", ".tar", ".tar.gz", ".tgz")):
        raise InvalidInputError("That URL is a file and not a repository; download it, then import the file.")
    if host == "github.com" and (page := _ON_GITHUB.fullmatch(path)):
        repository, ref = page[1].removesuffix(".git") + ".git", ref or page[2]
        folder = _folder(page[3].removesuffix("/SKILL.md"))
    else:
        repository, folder = _split_at_repository(path)
    login, _, password = (user or "").partition(":")
    if login.startswith("-"):
        raise InvalidInputError("A user's name cannot start with '-'; check the URL.")
    # Over HTTP a token often stands in the place of the user's name.
    keeps_login = scheme == "ssh://" and bool(login)
    secrets = (password, "" if keeps_login else login, (query or "")[1:])
    return GitAddress(
        f"{scheme}{f'{user}@' if user else ''}{host}{repository}{query or ''}",
        f"{scheme}{f'{login}@' * keeps_login}{host}{repository}",
        folder,
        _checked_ref(ref),
        tuple(filter(None, secrets)),
    )


def _split_at_repository(path: str) -> tuple[str, str]:
    """A folder follows `.git/` or `//`."""
    if found := re.search(r"(?<=[^/]\.git)/|(?<=[^/])//", path):
        return path[: found.start()], _folder(path[found.end() :])
    return path, ""


def _folder(path: str) -> str:
    return "/".join(parts_of(unquote(path).strip("/")))


def _checked_ref(ref: str | None) -> str | None:
    if ref and not _REF.fullmatch(ref):
        raise InvalidInputError("What follows '#' is not a branch, tag or commit; write it like '#v1.2'.")
    return ref or None


class GitFile(NamedTuple):
    """A file, a link or a submodule of a commit."""

    mode: str
    id: str
    size: int
    path: str


class Git:
    """The objects of the repository at `address`: a scratch `git_dir` to fetch into, or a checkout's own."""

    def __init__(self, address: GitAddress, git_dir: str) -> None:
        self.address = address
        self._git_dir = git_dir
        # What `fetch` asked for, if it got the last commit alone.
        self._shallow_ref: str | None = None
        # A helper would store the credentials of the URL once they had worked.
        settings = (*_SETTINGS, *(["credential.helper="] if address.has_password else []))
        self._command = ["git", f"--git-dir={git_dir}", *(word for it in settings for word in ("-c", it))]
        self._environment = {k: v for k, v in os.environ.items() if not _REPOSITORY_VARIABLES.fullmatch(k)}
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
            raise self._failure(" is ".join(missing))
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
            raise self._failure(done.stderr.decode(errors="replace"))
        return done.stdout

    def _failure(self, complaint: str) -> NotFoundError:
        address = self.address
        lines = address.scrubbed(complaint).strip().splitlines() or ["no reason"]
        cause = next((line for line in lines if not line.lower().startswith(("warning", "hint"))), lines[0])
        version = f" at {address.ref}" if address.ref else ""
        return NotFoundError(
            f"git could not fetch {address.repository}{version} ({redact_text(cause)[:300]}); "
            "check the name, and that `git clone` can reach it."
        )
