"""A copy of one revision to hand to someone: a folder or a `.skill` file."""

import io
import os
import stat
import tempfile
import zipfile
from typing import NamedTuple

from skilltrail.domain.errors import ConflictError
from skilltrail.domain.tree import Files
from skilltrail.projections.folders import atomic
from skilltrail.projections.folders.scan import has_exactly
from skilltrail.service.audit.revisions import Reference, resolve
from skilltrail.service.discovery import PathLike, absolute
from skilltrail.service.evals.subjects import proposed_skill
from skilltrail.service.library import Library, takes_repository

_PACKED = (".skill", ".zip")
_UNIX = 3


class Exported(NamedTuple):
    """The revision that was exported, and where to."""

    name: str
    # None for a proposal.
    revision: int | None
    digest: str
    path: str


@takes_repository
def export_skill(
    library: Library, skill: str, to: PathLike | None = None, *, force: bool = False
) -> Exported:
    """Copies a revision or a proposal to a file or a folder.

    `skill` is `NAME`, `NAME@REV` or a proposal's id. `to` is a .skill or .zip file, by default
    `NAME.skill`, or a folder, in which the skill gets one of its own name. `force` replaces a file that
    differs, but never a folder.
    """
    if library.views.audit.knows_id(skill):
        (name, _, digest, files), revision = proposed_skill(library, skill), None
    else:
        entry = resolve(library, Reference.parse(skill))
        name, revision, digest = entry.name, entry.revision or 0, str(entry.digest)
        files = library.contents().files(digest)
    path = absolute(f"{name}.skill" if to is None else to)
    if path.lower().endswith(_PACKED) and not os.path.isdir(path):
        _write_file(path, packed(name, files), force=force)
    else:
        path = path if os.path.basename(path) == name else os.path.join(path, name)
        _write_folder(path, files)
    return Exported(name, revision, digest, path)


def packed(name: str, files: Files) -> bytes:
    """The same bytes on every machine: no times, a fixed order, and no compression, as zlibs differ."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_STORED) as archive:
        for path, file in sorted(files.items()):
            info = zipfile.ZipInfo(f"{name}/{path}")
            info.create_system = _UNIX
            info.external_attr = (stat.S_IFREG | (0o755 if file.executable else 0o644)) << 16
            archive.writestr(info, file.content)
    return buffer.getvalue()


def _write_file(path: str, content: bytes, *, force: bool) -> None:
    if os.path.exists(path) and not force:
        with open(path, "rb") as file:
            if file.read(len(content) + 1) != content:
                raise ConflictError(f"{path} exists with other content; name another file, or use --force.")
    atomic.write_whole(path, content)


def _write_folder(path: str, files: Files) -> None:
    if os.path.lexists(path) and (not os.path.isdir(path) or os.listdir(path)):
        if has_exactly(path, files):
            return
        raise ConflictError(f"{path} exists with other content; move it away, or name another folder.")
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=atomic.WORK_FOLDER, dir=os.path.dirname(path)) as work:
        atomic.create_folder(path, files, work)
