"""The `skills-lock.json` that `npx skills` leaves. It is untrusted, and reading it fetches nothing."""

import hashlib
import json
import os
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, Field, ValidationError

from skilltrail.adapters.sources.git_address import GitAddress, parse_git_address
from skilltrail.adapters.sources.scratch_files import parts_of
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.names import skill_name_for
from skilltrail.domain.tree import Files
from skilltrail.projections.folders.sources import Skipped
from skilltrail.service.delivery.source_tracker import TrackedSource

SKILLS_LOCK = "skills-lock.json"
# The installer hashes this file, and does not copy it.
NOT_INSTALLED = "metadata.json"
# The order of JavaScript's localeCompare, by which the installer sorts paths.
_COLLATION = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz"


class _LockEntry(BaseModel, str_max_length=2000, str_strip_whitespace=True):
    source: str = Field(min_length=1)
    kind: str = Field(alias="sourceType")
    url: str | None = Field(None, alias="sourceUrl")
    ref: str | None = None
    path: str | None = Field(None, alias="skillPath")
    hash: str = Field("", alias="computedHash", pattern="^[0-9a-f]{0,64}$")


class LockedSkill(NamedTuple):
    """Where an installed skill came from, its folder there if that is known, and the hash of its files."""

    source: TrackedSource
    place: str | None
    hash: str


class SkillsLocks:
    """The locks beside the folders that skills were installed in. What cannot be used goes to `remarks`."""

    def __init__(self, remarks: list[Skipped]) -> None:
        self._remarks = remarks
        self._entries: dict[Path, dict[str, object]] = {}

    def find(self, folder: str, name: str) -> LockedSkill | None:
        """What the lock says of a skill in a folder such as `.agents/skills/NAME`."""
        skills = Path(folder).parent
        if skills.name != "skills" or not skills.parent.name.startswith("."):
            return None
        lock = skills.parent.with_name(SKILLS_LOCK)
        if lock not in self._entries:
            self._entries[lock] = _read(lock)
        if (stated := self._entries[lock].get(name)) is None:
            return None
        try:
            entry = _LockEntry.model_validate(stated)
            place = "/".join(parts_of(entry.path.replace("\\", "/"))[:-1]) if entry.path else None
            return LockedSkill(_source_of(entry, lock.parent), place, entry.hash)
        except ValidationError as error:
            problem = f"its {'.'.join(map(str, error.errors()[0]['loc'])) or 'entry'} is missing or damaged"
        except InvalidInputError as error:
            problem = str(error).rstrip(".")
        self._remarks.append(Skipped(str(lock), f"'{name}' follows its installed copy only ({problem})"))
        return None


def installer_hash(files: Files) -> str:
    """What a lock has as `computedHash` for these files."""

    def order(path: str) -> tuple[list[int], str]:
        ranks = [_COLLATION.find(it) if it in _COLLATION else ord(it) for it in path.lower()]
        return ranks, path.swapcase()

    digest = hashlib.sha256()
    for path in sorted(files, key=order):
        digest.update(os.fsencode(path) + files[path].content)
    return digest.hexdigest()


def tracked_repository(address: GitAddress) -> TrackedSource:
    """A git source as it is remembered, which is without its credentials."""
    return TrackedSource(
        address=address.address, repository=address.repository, folder=address.folder, ref=address.ref
    )


def _read(lock: Path) -> dict[str, object]:
    if not lock.is_file():
        return {}
    try:
        stated = json.loads(lock.read_bytes())
        if stated["version"] != 1:
            raise ValueError("its version is not the number 1")
        return {skill_name_for(name): entry for name, entry in stated["skills"].items()}
    except (ValueError, RecursionError, OSError) as error:
        problem = str(error)
    except (LookupError, TypeError, AttributeError):
        problem = "it lacks `version` or `skills`"
    raise InvalidInputError(f"{lock} cannot be read ({problem}); mend it or move it away, and import again.")


def _source_of(entry: _LockEntry, project: Path) -> TrackedSource:
    text = entry.url or entry.source
    if not text.isprintable():
        raise InvalidInputError("its source has control characters")
    if entry.kind == "local":
        return TrackedSource(address=os.path.normpath(project / text))
    if entry.kind == "github" and ":" not in text:
        text = f"https://github.com/{text}"
    is_git = entry.kind in ("github", "gitlab", "git") and ":" in text
    if not (is_git and (address := parse_git_address(f"{text}#{entry.ref}" if entry.ref else text))):
        raise InvalidInputError(f"a source of type {entry.kind[:40]!r} at that address cannot be fetched")
    return tracked_repository(address)
