"""Publishing to a git repository, through the user's own git and so with their credentials.

Commits are built by `git fast-import` in a scratch repository, where no hook, filter, ignore rule or setting
has a say in them. One push without force then adds all of them or none.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate

from skilltrail.adapters.sources.git import Git
from skilltrail.adapters.sources.git_address import (
    GitAddress,
    canonical,
    is_bare_repository,
    local_address,
    parse_git_address,
)
from skilltrail.domain.errors import ConflictError, InvalidInputError, NotFoundError
from skilltrail.domain.secrets.redaction import redact_text
from skilltrail.service.delivery.commits import COMMITTER, PublishedCommit, mode_of
from skilltrail.service.delivery.publisher import BranchTip, Publication, Publisher
from skilltrail.service.discovery import PathLike, absolute
from skilltrail.service.library import Library

DEFAULT_BRANCH = "main"
_HEADS = "refs/heads/"
_SCRATCH_REF = "refs/skilltrail/published"
# As for git itself, a colon before the first slash makes a URL. One letter is a drive.
_IS_URL = re.compile(r"[^/\\]{2,}:")
# Git then brings the work tree along, and refuses if it has changes.
_RECEIVE_INTO_CHECKOUT = "--receive-pack=git -c receive.denyCurrentBranch=updateInstead receive-pack"


def publish(library: Library, repository: PathLike, scope: str, channel: str | None = None) -> Publication:
    """Adds a scope's changes to a git repository: a URL, or a path, made if need be. `#BRANCH` may follow."""
    address, folder = _destination(repository)
    publisher = Publisher(library, scope, channel)
    with tempfile.TemporaryDirectory(prefix="skilltrail-publish-") as scratch:
        return publisher.publish(GitBranch(address, folder, scratch))


def _destination(repository: PathLike) -> tuple[GitAddress, str | None]:
    """The address, and the folder if it is on this machine. `owner/repo` is a path, and never GitHub."""
    text = os.fspath(repository)
    is_plain_path = not isinstance(repository, str) or os.path.lexists(absolute(text))
    if not is_plain_path and _IS_URL.match(text):
        address = parse_git_address(text)
        if address is None or address.folder:
            raise InvalidInputError("That is not the URL of a whole repository; give one that git can clone.")
        if not address.url.startswith("file://"):
            return address, None
        path, branch = canonical(address.repository), address.ref or ""
    else:
        path, _, branch = (text, "", "") if is_plain_path or "#" not in text else text.rpartition("#")
    if not path:
        raise InvalidInputError("Name the repository to publish to, as a path or a URL.")
    folder = os.path.realpath(absolute(path)).removesuffix(f"{os.sep}.git")
    return local_address(folder, branch)._replace(repository=folder), folder


class _PublishingGit(Git):
    """Git with the settings and the messages of publishing."""

    settings = (
        f"init.defaultBranch={DEFAULT_BRANCH}",
        # Only this version tells the default branch of an empty repository.
        "protocol.version=2",
        "core.ignoreCase=false",
        "push.gpgSign=false",
        "push.negotiate=false",
    )

    def text(self, *arguments: str) -> str:
        return os.fsdecode(self.run(*arguments)).removesuffix("\n")

    def create(self, hash_format: str, *options: str) -> None:
        self.run("init", "--quiet", "--template=", f"--object-format={hash_format}", *options)

    def failure(self, complaint: str) -> NotFoundError:
        lines = [" ".join(line.split()) for line in self.address.scrubbed(complaint).strip().splitlines()]
        causes = [line for line in lines if not line.lower().startswith(("warning", "hint", "to "))]
        return NotFoundError(
            f"git could not publish to {self.address.repository} "
            f"({redact_text(next(iter(causes), 'no reason'))[:300]}), so nothing was changed; "
            "check that `git push` can reach it, and try again."
        )


class GitBranch:
    """A `Branch`. `folder` is the repository's own, if it is on this machine."""

    def __init__(self, address: GitAddress, folder: str | None, scratch: str) -> None:
        self._address, self._folder = address, folder
        self._git_dir = os.path.join(scratch, "objects")
        self._git = _PublishingGit(address, self._git_dir)
        self._is_new = folder is not None and _is_vacant(folder)
        self.repository = address.repository
        self.name = address.ref or DEFAULT_BRANCH
        self.hash_format = "sha1"
        self.tip: BranchTip | None = None
        if self._is_new:
            self._start_scratch()
        else:
            self._look_at_remote()

    def append(self, new: Iterable[PublishedCommit], read: Callable[[str], bytes]) -> str:
        """Adds all the commits or none, and returns the id of the last."""
        stream = _fast_import_stream(new, self.tip.id if self.tip else None, read)
        self._git.feed(stream, "fast-import", "--quiet", "--done")
        head = self._git.commit_id(_SCRATCH_REF)
        if self._folder and self._is_new:
            self._create(self._folder)
        options = self._checkout_options(self._folder, head) if self._folder else []
        self._push(f"{head}:{_HEADS}{self.name}", *options)
        return head

    def _look_at_remote(self) -> None:
        git, url = self._git, self._address.url
        listed = [line.split("\t") for line in git.text("ls-remote", "--symref", "--", url).splitlines()]
        ids = {ref: value for value, ref in listed if not value.startswith("ref: ")}
        if not self._address.ref:
            targets = [value for value, ref in listed if ref == "HEAD" and value.startswith("ref: ")]
            if "HEAD" in ids and not targets:
                raise ConflictError(f"{self.repository} is on no branch; name one after it, like '#main'.")
            self.name = (targets[0] if targets else self._unborn_head()).partition(_HEADS)[2]
            if _HEADS + self.name not in ids and any(ref.startswith(_HEADS) for ref in ids):
                raise ConflictError(
                    f"{self.repository} has other branches than its default one, {self.name}, which is "
                    f"empty; name the one to publish to after it, like '#{self.name}'."
                )
        if ids:
            self.hash_format = "sha256" if len(next(iter(ids.values()))) == 64 else "sha1"
        self._start_scratch()
        if not ids:
            self._find_hash_format()
        elif _HEADS + self.name in ids:
            git.run("fetch", "--quiet", "--no-tags", "--depth=1", "--", url, _HEADS + self.name)
            self.tip = self._read_tip(git.commit_id("FETCH_HEAD"))

    def _unborn_head(self) -> str:
        """The branch that a clone would be on. While it has no commit, git tells it to nothing else."""
        options = "--quiet", "--bare", "--template=", "--depth=1", "--no-tags"
        self._git.run("clone", *options, "--", self._address.url, self._git_dir)
        return self._git.text("symbolic-ref", "HEAD")

    def _find_hash_format(self) -> None:
        """An empty repository shows its format only by refusing a push. A dry run sends nothing."""
        try:
            empty_tree = self._git.text("hash-object", "-w", "-t", "tree", "--stdin")
            self._push(f"{empty_tree}:{_SCRATCH_REF}", "--dry-run")
        except NotFoundError as error:
            if "hash algorithm" not in str(error):
                raise
            self.hash_format = "sha256"
            self._start_scratch()

    def _start_scratch(self) -> None:
        shutil.rmtree(self._git_dir, ignore_errors=True)
        self._git.create(self.hash_format, "--bare")
        try:
            self._git.run("check-ref-format", _HEADS + self.name)
        except NotFoundError:
            raise InvalidInputError("What follows '#' is not a branch; write it like '#main'.") from None

    def _read_tip(self, commit: str) -> BranchTip:
        headers, _, message = self._git.text("cat-file", "commit", commit).partition("\n\n")
        committer = re.search("^committer (.*>)", headers, re.MULTILINE)
        files = {blob.path: (blob.mode, blob.id) for blob in self._git.blobs(commit)}
        return BranchTip(commit, committer[1] if committer else "", message, files)

    def _create(self, folder: str) -> None:
        """A bare repository if its name ends in `.git`, and otherwise a checkout."""
        is_bare = folder.endswith(".git")
        git_dir = folder if is_bare else os.path.join(folder, ".git")
        os.makedirs(os.path.join(git_dir, "info"), exist_ok=True)
        options = f"--initial-branch={self.name}", *["--bare"] * is_bare
        _PublishingGit(self._address, git_dir).create(self.hash_format, *options)
        # This outranks a skill's own .gitattributes, so that the work tree has the approved bytes too.
        with open(os.path.join(git_dir, "info", "attributes"), "wb") as file:
            file.write(b"* -text -filter -ident -working-tree-encoding\n")

    def _checkout_options(self, folder: str, head: str) -> list[str]:
        """What a push needs if the folder has the branch checked out. Raises if work would be lost."""
        if is_bare_repository(folder):
            return []
        checkout = _PublishingGit(self._address, os.path.join(folder, ".git"))
        there = "-C", folder, "--no-optional-locks"
        if checkout.text(*there, "branch", "--show-current") != self.name:
            return []
        changed = [it[3:] for it in checkout.text(*there, "status", "--porcelain", "-z", "-uno").split("\0")]
        # Git would overwrite an ignored file without a word.
        untracked = checkout.text(*there, "ls-files", "--others", "-z").split("\0")[:-1]
        coming = [blob.path for blob in self._git.blobs(head)]
        if path := changed[0] or next(_in_the_way(untracked, coming), None):
            raise ConflictError(
                f"{os.path.join(folder, path)} has work that is not committed, so nothing was changed; "
                "move it away or undo it, or publish to a bare repository."
            )
        return [_RECEIVE_INTO_CHECKOUT]

    def _push(self, refspec: str, *options: str) -> None:
        plain = "--quiet", "--no-follow-tags", "--recurse-submodules=no"
        self._git.run("push", *plain, *options, "--", self._address.url, refspec)


def _is_vacant(folder: str) -> bool:
    """Whether a repository has yet to be made there. Raises if something else is there."""
    if not os.path.lexists(folder) or (os.path.isdir(folder) and not os.listdir(folder)):
        return True
    if is_bare_repository(folder) or os.path.exists(os.path.join(folder, ".git")):
        return False
    raise ConflictError(f"{folder} is neither a git repository nor an empty folder; name a new one.")


def _in_the_way(paths: Iterable[str], coming: Iterable[str]) -> Iterator[str]:
    """The paths that are, hold or lie under one of the coming files, also on a disk that ignores case."""

    def with_parents(path: str) -> Iterator[str]:
        return accumulate(path.rstrip("/").lower().split("/"), "{}/{}".format)

    files = {path.lower() for path in coming}
    taken = {place for path in files for place in with_parents(path)}
    return (it for it in paths if it.rstrip("/").lower() in taken or not files.isdisjoint(with_parents(it)))


def _fast_import_stream(
    commits: Iterable[PublishedCommit], parent: str | None, read: Callable[[str], bytes]
) -> Iterator[bytes]:
    """Paths need no quoting: none starts with a quote, or holds a line break."""

    def data(content: bytes) -> bytes:
        return b"data %d\n%s\n" % (len(content), content)

    marks: dict[str, int] = {}
    for commit in commits:
        lines = [f"from {parent}\n"] if parent else []
        for folder, tree in commit.folders.items():
            lines.append(f"D {folder}\n")
            for path, (digest, executable) in tree.items():
                if digest not in marks:
                    marks[digest] = len(marks) + 1
                    yield b"blob\nmark :%d\n%s" % (marks[digest], data(read(digest)))
                lines.append(f"M {mode_of(executable)} :{marks[digest]} {folder}/{path}\n")
        when = f"{commit.time} +0000"
        yield f"commit {_SCRATCH_REF}\nauthor {commit.author} {when}\ncommitter {COMMITTER} {when}\n".encode()
        yield data(commit.message.encode()) + "".join(lines).encode()
        for path, content in commit.files.items():
            yield f"M 100644 inline {path}\n".encode() + data(content)
        parent = None
    yield b"done\n"
