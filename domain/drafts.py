"""Turns a command into a validated change: a whole tree, against a base."""

from collections.abc import Callable
from itertools import filterfalse

from skilltrail.domain import commands
from skilltrail.domain.channels import check_channel
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import ConflictError, ErasedError, InvalidInputError, NotFoundError, StaleError
from skilltrail.domain.events import Change
from skilltrail.domain.limits import IMPORTED, WRITTEN, SizeLimits
from skilltrail.domain.moves import as_named, renamed_tree
from skilltrail.domain.names import check_name
from skilltrail.domain.paths import check_new_path, check_path, check_portable, is_portable
from skilltrail.domain.results import Action, Revision
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.skill import Skill
from skilltrail.domain.text.compose import edited_document, new_document, redescribed, with_summary_renewed
from skilltrail.domain.text.document import decode, read_document, text_field
from skilltrail.domain.text.patch import patch
from skilltrail.domain.tree import (
    DOCUMENT,
    File,
    Files,
    Tree,
    document_path,
    existing_path,
    find_document,
    is_document,
    path_in,
)
from skilltrail.domain.validation import check_frontmatter_kept, check_name_kept, check_tree


class Drafter:
    """Drafts the changes of one skill. `revision` looks up one of its revisions by number."""

    def __init__(
        self, skill: Skill, contents: Contents, revision: Callable[[int], Revision], *, allow_secrets: bool
    ) -> None:
        self._skill = skill
        self._contents = contents
        self._revision = revision
        self._allow_secrets = allow_secrets

    def create(self, command: commands.Create) -> Change:
        """A new skill."""
        name = self._skill.name
        check_name(name)
        if self._skill.status == "active":
            raise ConflictError(f"Skill '{name}' already exists; edit or patch it, or choose another name.")
        WRITTEN.check(DOCUMENT, len(command.content.encode()))
        content = new_document(
            name,
            command.content,
            description=command.description,
            category=command.category,
            agent_created=command.agent_created,
        )
        return self._writing("create", None, {DOCUMENT: File(content)})

    def edit(self, command: commands.Edit) -> Change:
        """A new SKILL.md, a new description, or both."""
        base, name = self._base_of(command), self._skill.name
        path, file = self._file(base, DOCUMENT)
        content, description = file.content, (command.description or "").strip()
        if command.content is None and not description:
            raise InvalidInputError("An edit needs content, or a description.")
        if command.content is not None:
            WRITTEN.check(path, len(command.content.encode()), len(file.content))
            content = _with_name_and_description(content, edited_document(content, command.content), name)
        if description:
            old, new = (read_document(it, name).fields.get("description") for it in (file.content, content))
            if new not in (old, description):
                raise InvalidInputError("The frontmatter has another description; make the two agree.")
            content = content if new == description else redescribed(name, content, description)
        return self._writing("edit", base, {path: file._replace(content=content)}, renew=not description)

    def patch(self, command: commands.Patch) -> Change:
        """One file with some of its text replaced."""
        base = self._base_of(command)
        path, file = self._file(base, command.file_path or DOCUMENT)
        WRITTEN.check(path, len(command.new_string), len(file.content))
        patched = patch(
            file.content,
            command.old_string,
            command.new_string,
            replace_all=command.replace_all,
            is_document=is_document(path),
        )
        change = self._writing("patch", base, {path: file._replace(content=patched.content)})
        return change.model_copy(update={"replacements": patched.replacements})

    def write_file(self, command: commands.WriteFile) -> Change:
        """A file added or replaced."""
        base = self._base_of(command)
        path = self._spelling(base, command.file_path)
        entry = self._contents.tree(base).get(path)
        if entry is None:
            check_new_path(path)
        executable = bool(entry and entry.executable) if command.executable is None else command.executable
        content = command.content.encode() if isinstance(command.content, str) else command.content.base64
        return self._writing("write_file", base, {path: File(content, executable)})

    def remove_file(self, command: commands.RemoveFile) -> Change:
        """A file other than SKILL.md taken out."""
        base = self._base_of(command)
        removed, _ = self._file(base, command.file_path)
        tree = {path: entry for path, entry in self._contents.tree(base).items() if path != removed}
        document_path(tree)
        return Change(action="remove_file", base=base, tree=self._contents.add_tree(tree))

    def archive(self, command: commands.Archive) -> Change:
        """The skill taken out of use."""
        tree = self._live_tree()
        source = command.gone_from and self._contents.add_text(command.gone_from)
        return Change(action="archive", base=tree, tree=tree, source=source)

    def delete(self, command: commands.Delete) -> Change:
        """The skill archived, or removed for good."""
        archived = command.hard and self._skill.status == "archived"
        tree = self._archived_tree() if archived else self._live_tree()
        return Change(action="delete", base=tree, tree=tree, permanent=command.hard)

    def restore(self, _: commands.Restore) -> Change:
        """The archived skill brought back."""
        tree = self._archived_tree()
        self._contents.files(tree)  # Refuses erased content.
        return Change(action="restore", base=tree, tree=tree)

    def rollback(self, command: commands.Rollback) -> Change:
        """An earlier revision as the next one."""
        base = self._live_tree()
        number = self._skill.previous if command.to is None else command.to
        if number is None:
            raise NotFoundError(
                f"'{self._skill.name}' has no earlier step to go back to; name a revision, or archive it."
            )
        target = self._revision(number)
        self._contents.files(target.tree)  # Refuses erased content.
        tree = as_named(target.tree, self._skill.name, self._contents)
        return Change(action="rollback", base=base, tree=tree, to=number, previous=target.previous)

    def resume(self, _: commands.Resume) -> Change:
        """The suspended skill served again."""
        tree = self._live_tree()
        if not self._skill.suspended:
            raise ConflictError(f"'{self._skill.name}' is not suspended; there is nothing to resume.")
        return Change(action="resume", base=tree, tree=tree)

    def promote(self, command: commands.Promote) -> Change:
        """A channel pointed at a revision."""
        number = self._skill.revision if command.revision is None else command.revision
        return self._pointing("promote", command.channel, number)

    def demote(self, command: commands.Demote) -> Change:
        """A channel pointed at what it served before its last promotion, which may be nothing."""
        check_channel(command.channel)
        if self._skill.status != "archived":  # A purge also takes an archived skill out of its channels.
            self._live_tree()
        if (pointer := self._skill.pointers.get(command.channel)) is None:
            raise NotFoundError(
                f"'{self._skill.name}' is not promoted to {command.channel}; there is nothing to take back."
            )
        if pointer.came_by_move and not command.entirely:
            raise ConflictError(
                f"'{self._skill.name}' came to {command.channel} by a move, which cannot be taken back; "
                "roll the skill back, or suspend it."
            )
        if pointer.earlier and not command.entirely:
            try:
                return self._pointing("demote", command.channel, pointer.earlier[-1])
            except ErasedError:
                raise ErasedError(
                    f"Revision {pointer.earlier[-1]}, which {command.channel} served before, was purged; "
                    "name another with `--to`, or suspend the skill."
                ) from None
        return Change(action="demote", base=pointer.tree, tree=pointer.tree, channel=command.channel)

    def move(self, command: commands.Move) -> Change:
        """The skill under another name, or in another scope."""
        base, destination = self._live_tree(), SkillKey.parse(command.destination)
        check_name(destination.name)
        check_portable(destination.name)
        if self._skill.suspended:
            raise StaleError(f"'{self._skill.name}' is suspended; resume it before it is moved.")
        if not (self._skill.key.is_shared and destination.is_shared):
            raise InvalidInputError(
                "A skill moves only within the user's and projects' scopes; import or share any other."
            )
        if destination == self._skill.key:
            raise InvalidInputError(f"'{destination}' is where the skill is now; name another place.")
        tree = renamed_tree(base, destination.name, self._contents)
        return Change(action="move", base=base, tree=tree, destination=str(destination))

    def commit(self, command: commands.ImportCommit) -> str:
        """The tree of a commit, in which the skill may have had another name."""
        check_name(self._skill.name)
        if self._skill.status != "absent":
            raise ConflictError(
                f"'{self._skill.name}' has a history here already, which no commit can precede."
            )
        tree = self._contents.add_files(command.files)
        before, after = map(self._contents.tree, (self._skill.tree, tree))
        check_tree(self._name_in(tree), before, after, self._contents, IMPORTED)
        self._check_new_names(before, after)
        return tree

    def import_files(self, command: commands.Import) -> Change:
        """A source's version of the skill."""
        skill = self._skill
        check_name(skill.name)
        source = self._contents.add_text(command.source)
        # Only the same source continues a skill. Any other replaces it whole, as the diff then shows.
        base = skill.upstream if source == skill.source else skill.live_tree
        if command.ancestor and base and source != skill.source:
            base = self._checked(base, self._contents.add_files(command.ancestor), IMPORTED)
        return Change(
            action="import",
            base=base,
            tree=self._checked(skill.live_tree, self._contents.add_files(command.files), IMPORTED),
            source=source,
            source_version=command.source_version and self._contents.add_text(command.source_version),
        )

    def disk_edit(self, command: commands.RecordDiskEdit) -> Change:
        """The skill as it was found in its folder. With no base, it may be new to the history."""
        skill = self._skill
        tree = self._contents.add_files(command.files)
        if skill.status != "active" and (skill.key.is_source or not command.base):
            check_name(skill.name)
            return Change(action="import", tree=self._checked(None, tree, IMPORTED))
        base = command.base or self._live_tree()
        limits = IMPORTED if skill.key.is_source else WRITTEN
        return Change(action="edit", base=base, tree=self._checked(base, tree, limits))

    def _pointing(self, action: Action, channel: str, number: int) -> Change:
        skill = self._skill
        check_channel(channel)
        self._live_tree()
        if skill.key.is_source:
            raise InvalidInputError(
                f"'{skill.name}' is a source skill, and has no channels; import it first."
            )
        tree = self._revision(number).tree
        self._contents.files(tree)  # Refuses erased content.
        if self._name_in(tree) != self._name_in(self._live_tree()):
            raise InvalidInputError(
                f"Revision {number} gives '{skill.name}' its old name; roll back to it, and promote that."
            )
        pointer = skill.pointers.get(channel)
        return Change(action=action, base=pointer and pointer.tree, tree=tree, to=number, channel=channel)

    def _writing(self, action: Action, base: str | None, files: Files, *, renew: bool = True) -> Change:
        path = base and find_document(files)
        before = self._contents.document(base) if base and path else b""
        if path and renew:
            files = {
                **files,
                path: files[path]._replace(content=with_summary_renewed(before, files[path].content)),
            }
        tree = self._checked(base, self._contents.add_files(files, onto=self._contents.tree(base)), WRITTEN)
        if path:
            check = check_frontmatter_kept if action == "patch" else check_name_kept
            check(self._skill.name, files[path].content, before)
        return Change(action=action, base=base, tree=tree)

    def _base_of(self, command: commands.FileCommand | commands.Patch) -> str:
        live = self._live_tree()
        if command.base in (None, self._skill.revision):
            return live
        try:
            return as_named(self._revision(command.base or 0).tree, self._skill.name, self._contents)
        except ErasedError:
            raise StaleError(
                f"Revision {command.base} of '{self._skill.name}' was erased; read the skill again first."
            ) from None

    def _name_in(self, tree: str) -> str:
        return read_document(self._contents.document(tree), self._skill.name).name

    def _checked(self, base: str | None, tree: str, limits: SizeLimits) -> str:
        before, after = self._contents.tree(base), self._contents.tree(tree)
        check_tree(self._skill.name, before, after, self._contents, limits, allow_secrets=self._allow_secrets)
        self._check_new_names(before, after)
        return tree

    def _check_new_names(self, before: Tree, after: Tree) -> None:
        """A source skill stays on its owner's disk, and a name that is in the history carries on."""
        skill = self._skill
        if skill.key.is_source:
            return
        if skill.status == "absent":
            check_portable(skill.name)
        for path in filterfalse(is_portable, after.keys() - before.keys()):
            if path not in self._contents.tree(skill.upstream):
                check_portable(path)

    def _live_tree(self) -> str:
        if tree := self._skill.live_tree:
            return tree
        if self._skill.status == "archived":
            raise NotFoundError(f"Skill '{self._skill.name}' is archived; restore it first.")
        raise NotFoundError(f"Skill {self._skill.name[:80]!r} not found; create it first.")

    def _archived_tree(self) -> str:
        if self._skill.status == "archived" and self._skill.tree:
            return self._skill.tree
        raise NotFoundError(
            f"Skill {self._skill.name[:80]!r} is not in the archive; there is nothing to restore."
        )

    def _spelling(self, tree: str, path: str) -> str:
        check_path(path := path_in(self._contents.tree(tree), path))
        return path

    def _file(self, tree: str, path: str) -> tuple[str, File]:
        path = existing_path(self._contents.tree(tree), self._spelling(tree, path), f"'{self._skill.name}'")
        return path, self._contents.files(tree, [path])[path]


def _with_name_and_description(old: bytes, new: bytes, name: str) -> bytes:
    """A new frontmatter that leaves out either of these keeps the old one's."""
    try:
        before, after = read_document(old, name), read_document(new, name)
    except InvalidInputError:
        return new  # Validation says what is wrong with it.
    if not any(before.fields.get(key) and not after.fields.get(key) for key in ("name", "description")):
        return new
    called = text_field(after.fields, "name") or name
    kept = None if after.fields.get("description") else before.description
    return new_document(called, decode(new), description=kept)
