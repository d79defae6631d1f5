"""What an agent's shell command does: whether it starts Skilltrail, and which files it prints.

The whole command is refused, not a list of its subcommands, so a new way to decide is covered from the start.
This stops a slip, not an agent that is set on getting round it.
"""

import re
from collections.abc import Iterator
from pathlib import PureWindowsPath

from skilltrail.adapters.harnesses.launcher import FOLDER

PROGRAM = "skilltrail"
REFUSAL = (
    "The skilltrail command acts in a person's name, so an agent may not run it. Read skills and propose "
    "changes with the skilltrail MCP server's tools, and ask the user for anything else."
)
# The usual ways to start it, for a harness's own rules. Those hold even where no hook runs.
SPELLINGS = (
    PROGRAM,
    f"*/bin/{PROGRAM}",
    f"* -m {PROGRAM}",
    f"uvx {PROGRAM}",
    f"* run {PROGRAM}",
)

_SEPARATORS = ";&|()\n`"
_TOKEN = re.compile(rf"""[{_SEPARATORS}]|(?:"(?:[^"\\]|\\.)*"|'[^']*'|[^\s{_SEPARATORS}])+""", re.DOTALL)
_QUOTED = re.compile(r"""(["'])(.*?)\1""", re.DOTALL)
_BEFORE_PROGRAM = re.compile(r"\w+=.*|[!{]|if|then|elif|else|while|until|do", re.DOTALL)
_PYTHON = re.compile(r"py(thon|py)?[\d.]*w?")
# Programs that run the rest of their line, and those that take a line as one argument.
_WRAPPERS = {"command", "env", "exec", "nice", "nohup", "sudo", "time", "timeout", "uvx", "xargs"}
_SHELLS = {"bash", "cmd", "dash", "eval", "fish", "powershell", "pwsh", "sh", "source", "zsh", ""}
_READERS = {"awk", "bat", "cat", "gc", "get-content", "head", "less", "more", "nl", "sed", "tail", "type"}


def starts_skilltrail(line: str) -> bool:
    """Whether a command line, of a POSIX shell or of PowerShell, runs the `skilltrail` command."""
    return any(
        (program == PROGRAM and bool(arguments))
        or FOLDER in path
        or bool(_PYTHON.fullmatch(program) and re.search(rf"(^| )-\w*m ?{PROGRAM}\b", " ".join(arguments)))
        for path, program, arguments in _commands(line)
    )


def files_printed(line: str) -> Iterator[str]:
    """The arguments of each program that prints files, with any `cd` before it applied."""
    folder = ""
    for _, program, arguments in _commands(line):
        paths = [it if _is_absolute(it) else folder + it for it in arguments]
        if program == "cd" and paths:
            folder = f"{paths[-1]}/"
        elif program in _READERS and not any(re.match("-i|--in-place", it) for it in arguments):
            yield from paths


def _is_absolute(path: str) -> bool:
    return path.startswith(("~", "$")) or bool(PureWindowsPath(path).anchor)


def _commands(line: str) -> Iterator[tuple[str, str, list[str]]]:
    """The path, the name and the arguments of each program that the line may start."""
    for words in _split(line):
        while words and _BEFORE_PROGRAM.fullmatch(words[0]):
            del words[0]
        if not words:
            continue
        first = _name(words[0])
        wraps = first in _WRAPPERS or first in _SHELLS or "run" in words[1:3]
        for at in range(len(words) if wraps else 1):
            yield words[at], _name(words[at]), words[at + 1 :]
            if at and " " in words[at] and any(_name(it) in _SHELLS for it in words[:at]):
                yield from _commands(words[at])


def _split(line: str) -> Iterator[list[str]]:
    """Each simple command's words, without quotes or what is written to. Unlike shlex, it takes any text."""
    words: list[str] = []
    tokens = iter(_TOKEN.findall(line.replace("\\\n", " ") + "\n"))
    for token in tokens:
        if token in _SEPARATORS:
            yield words
            words = []
        elif token in (">", ">>"):
            next(tokens, None)
        else:
            words.append(_QUOTED.sub(r"\2", token))
            if token.endswith('"') and "$(" in token:
                yield from _split(token.partition("$(")[2].removesuffix('"'))


def _name(path: str) -> str:
    return PureWindowsPath(path).name.lower().removesuffix(".exe")
