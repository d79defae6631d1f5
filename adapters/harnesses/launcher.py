"""The launcher: a script in the project that starts this machine's Skilltrail, and is kept out of git.

A harness's settings name only the launcher, so they are the same on every machine and can be committed.
"""

import shlex
import sys
from typing import NamedTuple

FOLDER = ".skilltrail-local"
RECORD_PROMPTS = "SKILLTRAIL_RECORD_PROMPTS"
_HEADING = "Written by `skilltrail connect`, for this machine only."


class Launcher(NamedTuple):
    """How one harness starts Skilltrail on this machine."""

    harness: str
    # Starts this installation, on this store.
    command: tuple[str, ...]
    # What holds credentials is passed on by name, and never written into a file.
    variables: tuple[str, ...] = ()
    record_prompts: bool = False
    channel: str | None = None

    @property
    def path(self) -> str:
        return f"{FOLDER}/{self.harness}"

    def scripts(self) -> dict[str, str]:
        """The text of each script, by its path. On Windows too, hooks run in a POSIX shell."""
        consent = f"export {RECORD_PROMPTS}={self.record_prompts:d}"
        channel = f"export SKILLTRAIL_CHANNEL={self.channel}\n" if self.channel else ""
        scripts = {self.path: f'# {_HEADING}\n{consent}\n{channel}exec {shlex.join(self.command)} "$@"\n'}
        if sys.platform == "win32":
            line = " ".join(f'"{part}"' for part in self.command).replace("%", "%%")
            channel = f"@set SKILLTRAIL_CHANNEL={self.channel}\r\n" if self.channel else ""
            scripts[f"{self.path}.cmd"] = f"@rem {_HEADING}\r\n@chcp 65001 >nul\r\n{channel}@{line} %*\r\n"
        return scripts

    @property
    def search(self) -> str:
        """Shell code that runs the nearest launcher that is the user's own, from the folder `$0` upwards."""
        return f'cd "$0"; until [ -O {self.path} ] || [ . -ef .. ]; do cd .. || exit; done; . ./{self.path}'

    def server(self, reference: str = "", start: str = ".") -> dict[str, object]:
        """An MCP server's entry. `reference` is how the harness spells the value of the variable NAME."""
        program, *arguments = "/bin/sh", "-c", self.search, start
        if sys.platform == "win32":
            program, *arguments = "cmd", "/c", f"{start}\\{FOLDER}\\{self.harness}.cmd"
        passed = {name: reference.replace("NAME", name) for name in self.variables if reference}
        server: dict[str, object] = {"command": program, "args": [*arguments, "mcp", "--agent", self.harness]}
        return server | ({"env": passed} if passed else {})
