"""The changing side of a manager: every change and decision, answered with a dictionary."""

from __future__ import annotations

from typing import Any

from skilltrail.adapters.agents.answers import Answer, answering, failure, or_else
from skilltrail.adapters.agents.arguments import folder_in
from skilltrail.adapters.agents.reading import ReadingManager
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.results import Outcome
from skilltrail.logs import log
from skilltrail.service.discovery import PathLike
from skilltrail.service.library import Options
from skilltrail.service.review.reviewing import diff_report


class ChangingManager(ReadingManager):
    """`propose` is True to propose, False to write directly, and None to follow `write_approval`."""

    @answering
    def create_skill(
        self,
        name: str,
        content: str,
        category: str | None = None,
        agent_created: bool = True,
        propose: bool | None = None,
        base_dir: PathLike | None = None,
        *,
        description: str | None = None,
        reason: str | None = None,
        allow_secrets: bool = False,
    ) -> Answer:
        outcome = self.repository.create(
            name,
            content,
            description=description,
            category=category,
            agent_created=agent_created,
            skill_dir=None if base_dir is None else folder_in(base_dir),
            propose=propose,
            reason=reason,
            allow_secrets=allow_secrets,
        )
        return self._answer(outcome)

    @answering
    def edit_skill(
        self,
        name: str,
        content: str | None = None,
        propose: bool | None = None,
        *,
        description: str | None = None,
        base: int | None = None,
        reason: str | None = None,
        allow_secrets: bool = False,
    ) -> Answer:
        options = Options(propose=propose, reason=reason, allow_secrets=allow_secrets)
        return self._answer(
            self.repository.edit(name, content, description=description, base=base, **options)
        )

    @answering
    def patch_skill(
        self,
        name: str,
        old_string: str,
        new_string: str,
        file_path: str | None = None,
        replace_all: bool = False,
        propose: bool | None = None,
        *,
        reason: str | None = None,
        allow_secrets: bool = False,
    ) -> Answer:
        outcome = self.repository.patch(
            name,
            old_string,
            new_string,
            file_path=file_path,
            replace_all=replace_all,
            propose=propose,
            reason=reason,
            allow_secrets=allow_secrets,
        )
        return self._answer(outcome)

    @answering
    def delete_skill(
        self, name: str, hard: bool = False, propose: bool | None = None, *, reason: str | None = None
    ) -> Answer:
        return self._answer(self.repository.delete(name, hard=hard, propose=propose, reason=reason))

    @answering
    def write_skill_file(
        self,
        name: str,
        file_path: str,
        file_content: str | bytes,
        propose: bool | None = None,
        *,
        executable: bool | None = None,
        base: int | None = None,
        reason: str | None = None,
        allow_secrets: bool = False,
    ) -> Answer:
        outcome = self.repository.write_file(
            name,
            file_path,
            file_content,
            executable=executable,
            base=base,
            propose=propose,
            reason=reason,
            allow_secrets=allow_secrets,
        )
        return self._answer(outcome, file_path)

    @answering
    def remove_skill_file(
        self, name: str, file_path: str, propose: bool | None = None, *, reason: str | None = None
    ) -> Answer:
        return self._answer(
            self.repository.remove_file(name, file_path, propose=propose, reason=reason), file_path
        )

    @answering
    def archive_skill(self, name: str, propose: bool | None = None, *, reason: str | None = None) -> Answer:
        return self._answer(self.repository.archive(name, propose=propose, reason=reason))

    @answering
    def restore_skill(
        self,
        name: str,
        skill_dir: PathLike | None = None,
        propose: bool | None = None,
        *,
        reason: str | None = None,
    ) -> Answer:
        folder = None if skill_dir is None else folder_in(skill_dir)
        return self._answer(self.repository.restore(name, skill_dir=folder, propose=propose, reason=reason))

    @answering
    def rollback_skill(
        self, name: str, propose: bool | None = None, *, to: int | None = None, reason: str | None = None
    ) -> Answer:
        """One step back, again and again, or to revision number `to`."""
        return self._answer(self.repository.rollback(name, to=to, propose=propose, reason=reason))

    edit = edit_skill
    write_file = write_skill_file
    remove_file = remove_skill_file

    def create(
        self,
        name: str,
        content: str,
        category: str | None = None,
        propose: bool | None = None,
        **options: Any,
    ) -> Answer:
        return self.create_skill(name, content, category, propose=propose, **options)

    def patch(
        self,
        name: str,
        old: str = "",
        new: str | None = None,
        file_path: str | None = None,
        replace_all: bool = False,
        propose: bool | None = None,
        *,
        old_string: str = "",
        new_string: str | None = None,
        reason: str | None = None,
        allow_secrets: bool = False,
    ) -> Answer:
        """`patch_skill`, with the two texts under either pair of names."""
        if (old and old_string) or (new is not None and new_string is not None):
            return failure(InvalidInputError("Give each of a patch's texts under one name."))
        if (new := new_string if new is None else new) is None:
            return failure(InvalidInputError("A patch needs the new text; give '' to delete the old."))
        old = old or old_string
        return self.patch_skill(
            name, old, new, file_path, replace_all, propose, reason=reason, allow_secrets=allow_secrets
        )

    def delete(
        self, name: str, propose: bool | None = None, *, hard: bool = False, reason: str | None = None
    ) -> Answer:
        return self.delete_skill(name, hard, propose, reason=reason)

    @or_else(list[str], "The archive cannot be listed.")
    def list_archived_skills(self) -> list[str]:
        return sorted({skill.name for skill in self.repository.archived()})

    @or_else(list[Answer], "The proposals cannot be listed.")
    def list_pending(self, name: str | None = None) -> list[Answer]:
        if name is not None and not isinstance(name, str):
            return []
        self.repository.check_folders()
        return [proposal.as_dict() for proposal in self.repository.pending(name)]

    @answering
    def diff(self, id: str) -> Answer:
        """What approving now would do. Pass `digest` to `approve` as `expect`."""
        return diff_report(self.repository.preview(id), self.repository)

    @answering
    def approve(self, id: str, *, reason: str | None = None, expect: str | None = None) -> Answer:
        return self._answer(self.repository.approve(id, reason=reason, expect=expect))

    @answering
    def reject(self, id: str, reason: str | None = None, *, expect: str | None = None) -> Answer:
        return self._answer(self.repository.reject(id, reason=reason, expect=expect))

    def _answer(self, outcome: Outcome, file: str | None = None) -> Answer:
        answer: Answer = {"success": True, "skill": outcome.name}
        if outcome.status in ("pending", "rejected"):
            answer |= {"status": outcome.status, "id": outcome.id, "action": outcome.action}
            return answer | {"note": outcome.note} if outcome.note else answer
        if outcome.status == "unchanged":
            answer["status"] = "unchanged"
        if file:
            answer["file"] = file
        if outcome.replacements is not None:
            answer["replacements"] = outcome.replacements
        if outcome.action in ("create", "import", "delete", "archive", "restore"):
            answer["path"] = self.repository.folder_of(outcome.key)
        if outcome.action == "create":
            log.info("Skill created: %s (SKILL.md at %s/SKILL.md)", outcome.name, answer["path"])
        return answer
