"""Where things are on this machine: the home, the project, and the folders that skills are looked for in."""

import os
import re
from contextlib import suppress

from skilltrail.adapters.storage.local import HISTORY_FILE
from skilltrail.domain.actors import AGENT_PREFIX
from skilltrail.domain.errors import StoreError
from skilltrail.domain.scopes import PROJECT_PREFIX, USER
from skilltrail.domain.tree import digest_of
from skilltrail.projections.folders.atomic import entries_of, is_reserved, write_once
from skilltrail.projections.folders.manifest import RootFolder
from skilltrail.projections.folders.markers import (
    OWN_FILES,
    keep_out_of_git,
    replace_if_changed,
    untracked_name,
)
from skilltrail.service.ports import DefaultFolder, Layout

PROJECT_FOLDER = ".skilltrail"
SKILLS = "skills"
# In the home, it has a folder for each shared store.
STORES = "stores"
PROJECT_ID_FILE = "project-id"
# Names the store whose skills are in the `skills` folder beside it.
OWNER_FILE = "owner"
# This machine's copy of the id, for while git has stashed or cleaned away one that was never committed.
_LOCAL_ID_FILE = ".skilltrail-project-id"
# What a project's folder holds of this machine's own.
LOCAL_FILES = (f"{OWNER_FILE}*", OWN_FILES)
_AGENTS = "agents"
OTHER_TOOLS = (".agents", ".claude", ".praisonai")
SYSTEM_FOLDERS = ("/etc/skilltrail/skills", "/etc/praison/skills")


class LocalWorkspace:
    """The Workspace of one store: its folders in the home, and in the projects around the working folder.

    `store_name` is None for the home's own store. A store that is not `lasting` stays out of projects.
    """

    def __init__(self, home: str, store_name: str | None = None, *, lasting: bool = True) -> None:
        self.home = os.path.realpath(home)
        self.store_folder = os.path.join(self.home, STORES, store_name) if store_name else self.home
        self.cache_folder = os.path.join(self.store_folder, "cache")
        self._lasting = lasting
        try:
            os.makedirs(self.home, mode=0o700, exist_ok=True)
            os.makedirs(self.store_folder, exist_ok=True)
            self._user_folder = self._claim(self.home)
        except OSError as error:
            raise StoreError(
                f"The home {home} cannot be used ({error.strerror}); set SKILLTRAIL_HOME to a writable one."
            ) from error
        self._layout: tuple[tuple[str, bool], Layout] | None = None

    def layout(self) -> Layout:
        try:
            here = os.getcwd()
        except FileNotFoundError:
            here = self.home
        situation = here, os.path.isdir(f"{here}/{PROJECT_FOLDER}/{SKILLS}")
        if self._layout is None or self._layout[0] != situation:
            self._layout = situation, self._lay_out(here)
        return self._layout[1]

    def library_folder(self, scope: str) -> str | None:
        if scope.startswith(AGENT_PREFIX):
            return os.path.join(self.store_folder, _AGENTS, _folder_name(scope.removeprefix(AGENT_PREFIX)))
        return self._user_folder if scope == USER else None

    def owns(self, root: RootFolder) -> bool:
        if root.kind != "library":
            # Its path had no link in it. One that has come since leads to someone else's folder.
            return os.path.isdir(os.path.dirname(root.path)) and os.path.realpath(root.path) == root.path
        scope = root.scopes[0]
        if not scope.startswith(PROJECT_PREFIX):
            return root.path == self.library_folder(scope)
        base = os.path.dirname(root.path)
        same_project = PROJECT_PREFIX + _project_id(base) == scope
        return same_project and self._claim(base) == root.path

    def is_write_path(self, path: str) -> bool:
        return any(
            name.partition("-")[0] in (SKILLS, _AGENTS)
            and (base in (self.home, self.store_folder) or os.path.basename(base) == PROJECT_FOLDER)
            for base, name in map(os.path.split, _upwards(path))
        )

    def agent_folders(self) -> dict[str, str]:
        agents = os.path.join(self.store_folder, _AGENTS)
        return {AGENT_PREFIX + name: os.path.join(agents, name) for name in entries_of(agents)}

    def scope_at(self, write_path: str) -> tuple[str, str] | None:
        base, last = os.path.split(os.path.realpath(write_path))
        if last == SKILLS and base == self.home:
            return USER, self._user_folder
        return self._project_at(base) if last == SKILLS and os.path.basename(base) == PROJECT_FOLDER else None

    def _lay_out(self, here: str) -> Layout:
        user_home = os.path.realpath(os.path.expanduser("~"))
        libraries: dict[str, str] = {}
        write_scope = USER
        defaults: dict[str, bool] = {}
        for folder in _upwards(here):
            base = os.path.join(folder, PROJECT_FOLDER)
            if project := self._project_at(base, create=folder == here):
                libraries.setdefault(*project)
                write_scope = project[0] if folder == here else write_scope
            if folder != user_home and base != self.home:
                ours = [] if _is_home(base) else [PROJECT_FOLDER]
                defaults |= {
                    os.path.join(folder, tool, SKILLS): folder == here for tool in (*ours, *OTHER_TOOLS)
                }
                if ours and _first_line(os.path.join(base, OWNER_FILE)):
                    # Another store's folder is that store's to write.
                    is_ours = os.path.join(os.path.realpath(base), SKILLS) in libraries.values()
                    defaults[os.path.join(base, SKILLS)] &= is_ours
        praison = os.path.expanduser(
            os.environ.get("PRAISONAI_HOME") or os.path.join(user_home, ".praisonai")
        )
        homes = (
            os.path.join(user_home, ".agents"),
            os.path.join(user_home, ".claude"),
            os.path.abspath(praison),
        )
        defaults |= dict.fromkeys((self._user_folder, *(os.path.join(h, SKILLS) for h in homes)), True)
        defaults |= dict.fromkeys(SYSTEM_FOLDERS, False)
        folders = tuple(DefaultFolder(*item) for item in defaults.items())
        return Layout({**libraries, USER: self._user_folder}, write_scope, folders)

    def _project_at(self, base: str, *, create: bool = True) -> tuple[str, str] | None:
        """A project is known by an id that is kept in it, and so survives a move."""
        if (
            not (self._lasting and os.path.isdir(base))
            or os.path.realpath(base) == self.home
            or _is_home(base)
        ):
            return None
        id_file = os.path.join(base, PROJECT_ID_FILE)
        if create and os.path.isdir(os.path.join(base, SKILLS)) and not _project_id(base):
            _write_once(id_file, os.urandom(8).hex())
        project_id = _project_id(base)
        if not project_id:
            return None
        if not re.fullmatch("[0-9a-f]{16}", project_id):
            raise StoreError(f"{id_file} does not hold a project's id; restore it from version control.")
        base = os.path.realpath(base)
        with suppress(OSError):
            if not os.path.exists(os.path.join(base, _LOCAL_ID_FILE)):
                keep_out_of_git(base, LOCAL_FILES, self.cache_folder)
            replace_if_changed(os.path.join(base, _LOCAL_ID_FILE), f"{project_id}\n".encode())
        return PROJECT_PREFIX + project_id, self._claim(base)

    def _claim(self, base: str) -> str:
        """The `skills` folder goes to the first store that asks. Any other gets a folder of its own."""
        owner_file = os.path.join(base, OWNER_FILE)
        if base != self.home:  # The home's holds no machine's path.
            owner_file = untracked_name(owner_file, self.cache_folder)
        ours = os.path.relpath(self.store_folder, base) if base == self.home else self.store_folder
        owner = _first_line(owner_file)
        if owner and owner != ours and not os.path.isdir(os.path.join(base, owner)):
            with suppress(OSError):
                os.unlink(owner_file)  # That store has moved, or is gone.
            owner = ""
        if not owner:
            _write_once(owner_file, ours)
            owner = _first_line(owner_file) or ours
        return os.path.join(base, SKILLS if owner == ours else f"{SKILLS}-{digest_of(os.fsencode(ours))[:8]}")


def _upwards(folder: str) -> list[str]:
    parent = os.path.dirname(folder)
    return [folder] if parent == folder else [folder, *_upwards(parent)]


def _project_id(base: str) -> str:
    return _first_line(os.path.join(base, PROJECT_ID_FILE)) or _first_line(os.path.join(base, _LOCAL_ID_FILE))


def _is_home(base: str) -> bool:
    return any(os.path.exists(os.path.join(base, entry)) for entry in (HISTORY_FILE, STORES))


def _folder_name(text: str) -> str:
    """An agent's name or, if that cannot be a folder's here, one made from it that no other agent has."""
    plain = re.sub("[^a-z0-9_-]+", "-", text.lower())[:64]
    return plain if plain == text and not is_reserved(plain) else f"{plain}-{digest_of(text.encode())[:8]}"


def _first_line(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.readline(4096)).strip("\ufeff \t\r\n")
    except OSError:
        return ""


def _write_once(path: str, line: str) -> None:
    if not os.path.exists(path):
        with suppress(OSError):
            write_once(path, os.fsencode(line) + b"\n")
