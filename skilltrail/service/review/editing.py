"""A reviewer's edit of a proposal, in the terminal or on the page."""

from __future__ import annotations

from collections.abc import Mapping

from skilltrail.domain.errors import ConflictError, NotAllowedError
from skilltrail.domain.landing import TEXTLESS
from skilltrail.domain.results import Outcome
from skilltrail.domain.text.retyping import is_typable
from skilltrail.domain.tree import is_document
from skilltrail.service.previews import Preview
from skilltrail.service.repository import SkillService


def editable_files(preview: Preview) -> dict[str, bytes]:
    """The text files that a reviewer can edit, SKILL.md first. Of a stale proposal, those in conflict."""
    if preview.proposal.action in TEXTLESS:
        return {}
    files = preview.conflicts if preview.proposal.stale else preview.after
    paths = sorted(files, key=lambda path: (not is_document(path), path))
    return {path: files[path].content for path in paths if is_typable(files[path].content)}


def save_edit(
    repository: SkillService,
    proposal: str,
    files: Mapping[str, bytes],
    *,
    seen: str,
    approve: bool,
    shown: str | None = None,
    reason: str | None = None,
) -> Outcome:
    """`seen` is that of the preview that was edited. If approving fails, the edit stays in the queue."""
    saved = repository.amend(proposal, files, reason=reason, expect=seen, shown=shown)
    if not approve:
        return saved
    try:
        return repository.approve(proposal, reason=reason, expect=saved.digest)
    except (ConflictError, NotAllowedError) as error:
        return saved._replace(note=f"Your edit is saved. {error}")
