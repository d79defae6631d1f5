"""The launcher: a script in the project that starts this machine's Skilltrail, and is kept out of git.

A harness's settings name only the launcher, so they are the same on every machine and can be committed.
"""

import shlex
import sys
from typing import NamedTuple

FOLDER = ".skilltrail-local"
RECORD_PROMPTS = "SKILLTRAIL_RECORD_PROMPTS"
_HEADING = "Written by `skilltrail connect`, for this machine only."
# Hooks see every command and every read. The few that mention a skill are all that must wait for Python.
_SCREEN = """if [ "$1" = hook ]; then
  payload=$(command -p cat)
  case $payload in
    *[Ss]kill*|*SKILL*) ;;
    *'"tool_name"'*|*'"toolName"'*|*'ShellExecution"'*|*'"beforeReadFile"'*) exit 0 ;;
  esac
  exec <<END
$payload
END
fi
"""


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
        """The text of each script, by its path. On Windows too, a hook may run in a POSIX shell."""
        variables = [f"{RECORD_PROMPTS}={self.record_prompts:d}"]
        variables += [f"SKILLTRAIL_CHANNEL={self.channel}"] * bool(self.channel)
        exports = "".join(f"export {it}\n" for it in variables)
        scripts = {self.path: f'# {_HEADING}\n{exports}{_SCREEN}exec {shlex.join(self.command)} "$@"\n'}
        if sys.platform == "win32":
            line = " ".join(f'"{part}"' for part in self.command).replace("%", "%%")
            lines = (f"rem {_HEADING}", "chcp 65001 >nul", *(f"set {it}" for it in variables), f"{line} %*")
            scripts[f"{self.path}.cmd"] = "".join(f"@{it}\r\n" for it in lines)
        return scripts

    @property
    def search(self) -> str:
        """Shell code that runs the nearest launcher that is the user's own, from the folder `$0` upwards."""
        return f'cd "$0"; until [ -O {self.path} ] || [ . -ef .. ]; do cd .. || exit; done; . ./{self.path}'

    def server_command(self, start: str = ".") -> list[str]:
        """The program and the arguments that start the MCP server."""
        command = ["/bin/sh", "-c", self.search, start]
        if sys.platform == "win32":
            command = ["cmd", "/c", f"{start}\\{FOLDER}\\{self.harness}.cmd"]
        return [*command, "mcp", "--agent", self.harness]

    def server(self, reference: str = "", start: str = ".") -> dict[str, object]:
        """An MCP server's entry. `reference` is how the harness spells the value of the variable NAME."""
        program, *arguments = self.server_command(start)
        passed = {name: reference.replace("NAME", name) for name in self.variables if reference}
        return {"command": program, "args": arguments, **({"env": passed} if passed else {})}

    def hook(self) -> str:
        """A hook's command line, for a harness that takes one line and gives it to this system's shell."""
        return self.windows_hook if sys.platform == "win32" else self.posix_hook()

    def posix_hook(self, start: str = ".") -> str:
        """It always succeeds: a status of 2 would block the agent, even where Skilltrail is uninstalled."""
        return f"/bin/sh -c '{self.search}' {start} hook {self.harness} 2>/dev/null || true"

    @property
    def windows_hook(self) -> str:
        """It means the same to PowerShell and to cmd."""
        return f"cmd /c {FOLDER}\\{self.harness}.cmd hook {self.harness}"

    def is_hook(self, item: object) -> bool:
        """Whether any connection wrote this hook. A group to which the user has added one is theirs."""
        match item:
            case {"hooks": [hook]}:
                return self.is_hook(hook)
            case {"args": list(arguments)}:
                line = " ".join(map(str, arguments))
            case {"command": str(line)} | {"bash": str(line)}:
                pass
            case _:
                return False
        # Some settings name Python itself, and no launcher.
        return (FOLDER in line or " -m skilltrail " in line) and f" hook {self.harness}" in line
