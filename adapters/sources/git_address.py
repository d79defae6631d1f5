"""The address of a git repository: the ways that people write one, and one spelling for all of them."""

import os
import re
import sys
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, unquote_to_bytes

from skilltrail.adapters.sources.scratch_files import parts_of
from skilltrail.domain.errors import InvalidInputError

_URL = re.compile(
    r"(?P<scheme>(?:https?|ssh|git|file)://)(?:(?P<user>[^/?#]*)@)?"
    r"(?P<host>(?:\[[0-9a-f:.]+\]|\w[\w.-]*)?(?::\d+)?)(?P<path>/[^?#]*)(?P<query>\?[^#]*)?(?:#(?P<ref>.*))?",
    re.IGNORECASE,
)
_SCP = re.compile(r"(?P<user>\w[\w.-]*@)?(?P<host>\w[\w.-]+):(?P<path>[\w~/][^#@:]*)(?:#(?P<ref>.*))?")
_SHORT = re.compile(r"(?P<path>(?:github\.com/)?[A-Za-z0-9][\w-]*/[\w.-]+(?:/[^#]*)?)(?:#(?P<ref>.*))?")
_ON_GITHUB = re.compile(r"(/[^/]+/[^/]+)(?:/(?:tree|blob)/([^/]+))?(.*)")
_REF = re.compile(r"\w[^\s:*?~^\\\[]*")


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
        """One spelling for all versions of the source. On this machine, `.git` is part of a folder's name."""
        suffix = "/.git" if self.repository.startswith("file://") else ".git"
        return "/".join(filter(None, (self.repository.rstrip("/").removesuffix(suffix), self.folder)))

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
