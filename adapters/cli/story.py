"""The demo: an agent and a person really use Skilltrail, in a home that is thrown away."""

from __future__ import annotations

import shlex
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

from skilltrail.adapters.agents.manager import SkillManager
from skilltrail.adapters.cli.main import cli
from skilltrail.adapters.cli.output import say, say_text
from skilltrail.adapters.settings import LOCAL
from skilltrail.domain.errors import SkillError

NAME = "release-notes"
AGENT = "agent:writer"
PERSON = "user:you"
TEXT = """# Release notes

1. List the pull requests merged since the last tag.
2. Group them into features, fixes and breaking changes.
3. Ask a maintainer to read the notes before publishing.
"""


def run_demo() -> None:
    """Runs the story in a temporary home."""
    with tempfile.TemporaryDirectory(prefix="skilltrail-demo-") as folder, chdir(folder):
        home = Path(folder, "home")
        with SkillManager(write_approval=True, actor=AGENT, home=home, store=LOCAL) as agent:
            _Story(home, agent).tell()
    say()
    say("That home is gone now. To start your own: skilltrail import FOLDER --approve")


class _Story:
    def __init__(self, home: Path, agent: SkillManager) -> None:
        self._home = home
        self._agent = agent
        self._file = home / "skills" / NAME / "SKILL.md"

    def tell(self) -> None:
        agent = self._agent
        _scene("An agent proposes a skill. It cannot approve it.")
        proposal = agent.create_skill(
            NAME,
            TEXT,
            description="Write release notes from merged pull requests.",
            reason="Asked for twice.",
        )
        say(f"create_skill(...) -> {proposal}")
        say(f"approve(...)      -> {agent.approve(proposal['id'])}")

        _scene("You read the diff and approve it. Only now does the file appear.")
        self._type("diff", proposal["id"])
        self._type("approve", proposal["id"], "--reason", "Matches how we release.")
        say_text(self._file.read_text(encoding="utf-8"))

        _scene("The agent uses it, and the bus says which revision.")
        agent.reload()
        with agent.bus.subscribe(
            "skill:*", lambda e: say(f"{e['type']} {e['skill']}@{e['revision']} by {e['agent']}")
        ):
            agent.get_instructions(NAME)

        _scene("A change slips through that should not have. You roll it back.")
        patch = agent.patch_skill(
            NAME, "Ask a maintainer to read the notes before publishing.", "Publish at once."
        )
        self._type("approve", patch["id"])
        self._type("rollback", NAME, "--approve", "--reason", "Notes need a second reader.")

        _scene("The history says who did what.")
        self._type("log", NAME)

        _scene("The files are only a projection: delete them, and rebuild.")
        before = self._file.read_bytes()
        shutil.rmtree(self._home / "skills")
        self._type("rebuild")
        if self._file.read_bytes() != before:
            raise SkillError("The rebuilt SKILL.md differs from the one that was deleted.")
        say("SKILL.md is back, byte for byte.")

    def _type(self, *arguments: str) -> None:
        say(f"$ skilltrail {shlex.join(arguments)}", colour="cyan")
        settings = ["--home", str(self._home), "--store", LOCAL, "--actor", PERSON]
        cli.main([*settings, *arguments], "skilltrail", standalone_mode=False)


def _scene(title: str) -> None:
    say()
    say(title, bold=True)
