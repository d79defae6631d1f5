"""Reading a PraisonAI home. Nothing in it is ever written."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, get_args

import orjson

from skilltrail.adapters.sources.folders import find_skill
from skilltrail.domain import commands
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.events import ForeignEvent
from skilltrail.domain.names import check_name
from skilltrail.domain.text.document import decode
from skilltrail.domain.tree import digest_of_files, find_document
from skilltrail.projections.folders.sources import Skipped
from skilltrail.service.delivery.import_items import ImportResult
from skilltrail.service.delivery.migration import ForeignEntry, ForeignProposal

TOOL = "PraisonAI"
_QUEUE, _AUDIT_LOG, _PENDING, _ARCHIVE = (
    ".pending_skills.json",
    ".skill_audit.log",
    "pending",
    "skills_archive",
)
_PROPOSAL = ".proposal.json"
BOOKKEEPING = (".skill.bak", _PROPOSAL)
_MAX_FILE_BYTES = 64 * 2**20
# Each action's command, and the command's field for each key of the payload.
_ACTIONS: dict[str, tuple[type[commands.AnyChange], dict[str, str]]] = {
    "create": (commands.Create, {"content": "content", "category": "category"}),
    "edit": (commands.Edit, {"content": "content"}),
    "patch": (commands.Patch, {key: key for key in ("old_string", "new_string", "file_path", "replace_all")}),
    "write_file": (commands.WriteFile, {"file_path": "file_path", "file_content": "content"}),
    "remove_file": (commands.RemoveFile, {"file_path": "file_path"}),
    "delete": (commands.Delete, {"hard": "hard"}),
    "archive": (commands.Archive, {}),
    "restore": (commands.Restore, {}),
    "rollback": (commands.Rollback, {}),
}


class PraisonHome:
    """Whatever cannot be read is in `failures` or `remarks`, and stops nothing else."""

    def __init__(self, skills_folder: str, live_folder: str) -> None:
        self._folder = skills_folder
        self.live_folder = live_folder
        self.failures: list[ImportResult] = []
        self.remarks: list[Skipped] = []
        self.proposals = [*self._queued(), *self._pending_folders()]
        self.entries = list(self._audit_log())
        # A later copy has a time after its name, so this is the order in which they were archived.
        archive = os.path.join(os.path.dirname(skills_folder), _ARCHIVE)
        self.archived = list(map(find_skill, _skill_folders_in(archive)))
        # The skills in these are read here, and not as live ones.
        self.own_folders = archive, os.path.join(skills_folder, _PENDING)

    @classmethod
    def find(cls, path: str) -> PraisonHome | None:
        """`path` is the home, or the `skills` folder in it."""
        for skills in (os.path.join(path, "skills"), path):
            home, last = os.path.split(skills)
            has_records = any(os.path.isfile(os.path.join(skills, name)) for name in (_QUEUE, _AUDIT_LOG))
            if has_records or (last == "skills" and os.path.basename(home) == ".praisonai"):
                return cls(skills, skills if os.path.isdir(skills) else path)
            # Anyone might name folders so, and keep live skills elsewhere too.
            beside = (os.path.join(home, _ARCHIVE), os.path.join(skills, _PENDING))
            if last == "skills" and any(map(_skill_folders_in, beside)):
                return cls(skills, path)
        return None

    def _queued(self) -> Iterator[ForeignProposal]:
        path = os.path.join(self._folder, _QUEUE)
        try:
            records = _object(_read_text(path).strip() or "{}")
        except InvalidInputError as error:
            self.failures.append(ImportResult(_QUEUE, path, "failed", message=str(error)))
            return
        changes: list[commands.AnyChange] = []
        for label, record in records.items():
            place = f"{path} ({label[:40]})"
            name = str(record.get("name"))[:80] if isinstance(record, dict) else label[:40]
            try:
                change = _change(record)
            except InvalidInputError as error:
                self.failures.append(ImportResult(name, place, "failed", message=str(error)))
                continue
            if record.get("status", "pending") == "pending" and change not in changes:
                changes.append(change)
                yield ForeignProposal(label[:40], name, place, change)

    def _pending_folders(self) -> Iterator[ForeignProposal]:
        """Only a folder with a SKILL.md counts. Unless its notes say otherwise, it creates that skill."""
        for folder in _skill_folders_in(os.path.join(self._folder, _PENDING)):
            skill = find_skill(folder).read(folder, self.remarks, BOOKKEEPING)
            if skill.problem:
                self.failures.append(ImportResult(skill.name, folder, "failed", message=skill.problem))
                continue
            action = "create"
            with suppress(InvalidInputError):
                action = str(_object(_read_text(os.path.join(folder, _PROPOSAL))).get("action"))
            change = commands.Archive(name=skill.name) if action in ("delete", "archive") else None
            label = f"{_PENDING}/{skill.name} ({digest_of_files(skill.files)[:8]})"
            yield ForeignProposal(label, skill.name, folder, change, skill.files)

    def _audit_log(self) -> Iterator[ForeignEntry]:
        path = os.path.join(self._folder, _AUDIT_LOG)
        try:
            lines = _read_text(path, errors="replace").split("\n")
        except InvalidInputError as error:
            self.failures.append(ImportResult(_AUDIT_LOG, path, "failed", message=str(error)))
            return
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    yield _entry(_object(line))
            except InvalidInputError as error:
                self.remarks.append(Skipped(f"{path} line {number}", f"left out. {error}"))


def _change(record: object) -> commands.AnyChange:
    if not isinstance(record, dict) or str(record.get("action")) not in _ACTIONS:
        raise InvalidInputError(f"It has none of the actions that {TOOL} proposes; decide it there.")
    kind, fields = _ACTIONS[record["action"]]
    payload = record["payload"] if isinstance(record.get("payload"), dict) else {}
    given = {field: payload[key] for key, field in fields.items() if payload.get(key) is not None}
    return kind(name=record.get("name", ""), **given)


def _entry(record: dict[str, Any]) -> ForeignEntry:
    name, event = str(record.get("name")), record.get("event")
    if event not in get_args(ForeignEvent) or "name" not in record:
        raise InvalidInputError(f"It is not an event that {TOOL} logs.")
    check_name(name)
    proposal_id = _if_like("skl-[0-9a-f]{1,16}", record.get("id"))
    action = _if_like("[a-z_]{1,16}", record.get("action"))
    return ForeignEntry(name, record["event"], _time(record.get("timestamp")), proposal_id, action)


def _if_like(pattern: str, value: object) -> str | None:
    return value if isinstance(value, str) and re.fullmatch(pattern, value) else None


def _time(value: object) -> datetime:
    """The package writes seconds since 1970, and its manual shows ISO times."""
    try:
        if re.fullmatch(r"\d+(\.\d+)?", text := str(value)):
            return datetime.fromtimestamp(float(text), UTC)
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError, OSError):
        raise InvalidInputError("Its timestamp is neither seconds since 1970 nor an ISO time.") from None


def _object(text: str) -> dict[str, Any]:
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise InvalidInputError(f"It is not JSON ({error}); mend it, then import again.") from None
    if not isinstance(value, dict):
        raise InvalidInputError("It is not a JSON object; mend it, then import again.")
    return value


def _read_text(path: str, errors: str = "strict") -> str:
    """A file that is not there is empty."""
    if not os.path.isfile(path):
        return ""
    if os.path.getsize(path) > _MAX_FILE_BYTES:
        raise InvalidInputError(
            f"It has more than {_MAX_FILE_BYTES >> 20} MiB; shorten it, then import again."
        )
    with open(path, "rb") as file:
        return decode(file.read(), errors)


def _skill_folders_in(parent: str) -> list[str]:
    if not os.path.isdir(parent) or find_document(names := os.listdir(parent)):
        return []
    folders = (os.path.join(parent, name) for name in sorted(names) if not name.startswith("."))
    return [folder for folder in folders if os.path.isdir(folder) and find_document(os.listdir(folder))]
