"""What a file inside a skill may be called."""

import re
import unicodedata
from collections.abc import Iterable

from skilltrail.domain.errors import InvalidInputError

SUPPORT_FOLDERS = ("references", "templates", "scripts", "assets", "evals")
MAX_PATH_BYTES = 512
MAX_PART_BYTES = 255

_IGNORED = frozenset({".git", "__pycache__", "node_modules", ".ds_store", "thumbs.db", "4913"})
_PRIVATE = re.compile(
    r"\.env([._-].*)?|.+\.env|\.envrc|\.?venv|\.venv[._\d-].*|\..+_cache|\.(parcel-|eslint)?cache"
    r"|\.(coverage|direnv|hypothesis|ipynb_checkpoints|nox|tox|turbo)"
)
_EXAMPLE = re.compile(r"example|sample|template|\.(dist|tmpl|tpl)$")
# A folder that holds one of these is a virtual environment or a cache, whatever it is called.
PRIVATE_FOLDER_MARKS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
_SWAP_SUFFIXES = ("~", ".swp", ".swo", ".swx", ".kate-swp", "___jb_tmp___", "___jb_old___", ".crswap")
_ESCAPES = re.compile(r"\\|(?:^|/)[A-Za-z]:|%(?:2[eEfF5]|5[cC]|00)")
# What Windows refuses, takes for a device, a stream or a pattern, or drops from the end of a name.
_RESERVED = re.compile(
    r"(?i)(?:^|/)(?:con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[1-9¹²³]) *(?:[./]|$)"
    r"|[<>:\"|?*\x00-\x1f]|[. ](?:/|$)"
)
_PERCENT_ENCODED = re.compile(r"%[0-9A-Fa-f]{2}")


def is_ignored(part: str) -> bool:
    """Whether a file or folder of this name is never part of a skill."""
    return (
        part.lower() in _IGNORED
        or part.endswith(_SWAP_SUFFIXES)
        or part.startswith((".#", "._", ".goutputstream-", ".skilltrail-"))
        or (part.startswith("#") and part.endswith("#"))
    )


def is_private(part: str) -> bool:
    """Whether this is the name of a machine's own file or folder: settings, an environment or a cache.

    Unlike an ignored name, it can be in a revision, and is then a file of the skill like any other.
    """
    return bool(_PRIVATE.fullmatch(name := part.lower())) and not _EXAMPLE.search(name)


def is_portable(path: str) -> bool:
    """Whether Windows too can have a file or a folder at this path."""
    return not _RESERVED.search(path)


def check_portable(path: str) -> None:
    """Refuses a new name that Windows cannot have, on any system: the history is the whole team's."""
    if not is_portable(path):
        raise InvalidInputError(
            f"{path[:120]!r} could not be written on Windows; choose a name that is no device's (such as "
            'aux, con or nul), has none of < > : " | ? *, and ends in no dot or space.'
        )


def check_path(path: str) -> None:
    """Refuses a path that leaves the skill, is too long, or is never part of one."""
    parts = path.split("/")
    if re.search("/[A-Za-z]:", path):
        check_portable(path)  # It leads nowhere else, though Windows would take it for a drive.
    if not _is_legible(path) or _ESCAPES.search(path) or any(part in ("", ".", "..") for part in parts):
        raise InvalidInputError(
            f"{path[:120]!r} is not a plain path inside the skill; write it like 'scripts/run.py'."
        )
    if len(path.encode()) > MAX_PATH_BYTES or any(len(part.encode()) > MAX_PART_BYTES for part in parts):
        raise InvalidInputError(
            f"{path[:60]!r}… is too long: a path has up to {MAX_PATH_BYTES} bytes, a name {MAX_PART_BYTES}."
        )
    if any(map(is_ignored, parts)):
        raise InvalidInputError(f"{path!r} is a name that is never part of a skill; choose another.")


def check_new_path(path: str) -> None:
    """The stricter rule for a file that a change adds. Imported skills keep the paths that they have."""
    check_path(path)
    check_portable(path)
    if any(map(is_private, path.split("/"))):
        raise InvalidInputError(f"{path!r} is a name for a machine's private files; choose another.")
    if _PERCENT_ENCODED.search(path):
        raise InvalidInputError(f"{path!r} is percent-encoded; write the path with plain characters.")
    folder, _, rest = path.partition("/")
    if not rest or folder not in SUPPORT_FOLDERS:
        folders = ", ".join(f"{name}/" for name in SUPPORT_FOLDERS)
        raise InvalidInputError(f"A new file goes under one of {folders}, and {path!r} does not.")


def check_paths_coexist(paths: Iterable[str]) -> None:
    """Refuses paths that some file system would take for one."""
    spellings: dict[str, str] = {}
    for path in paths:
        parts = path.split("/")
        for spelling in (*("/".join(parts[:depth]) + "/" for depth in range(1, len(parts))), path):
            other = spellings.setdefault(unicodedata.normalize("NFC", spelling.rstrip("/")).lower(), spelling)
            if other != spelling:
                raise InvalidInputError(
                    f"{spelling!r} and {other!r} would be one name on some disks; rename one of them."
                )


def _is_legible(path: str) -> bool:
    # Spaces of other widths are common in saved file names; control and direction marks are not.
    return path.isprintable() or not any(unicodedata.category(c) in ("Cc", "Cf", "Cs") for c in path)
