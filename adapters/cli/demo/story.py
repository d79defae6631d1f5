"""`skilltrail demo`: one skill from its proposal to production, told with the real commands."""

import shlex
import shutil
from pathlib import Path

from skilltrail.adapters.agents.manager import SkillManager
from skilltrail.adapters.cli.demo import release_notes
from skilltrail.adapters.cli.demo.release_notes import CASES_FILE, NAME, RUNNER, temporary_home
from skilltrail.adapters.cli.main import cli
from skilltrail.adapters.cli.output import say
from skilltrail.adapters.settings import LOCAL
from skilltrail.domain.errors import SkillError

YOU = "user:you"


def run_demo() -> None:
    """Runs the story in a temporary home."""
    with (
        temporary_home() as home,
        SkillManager(
            write_approval=True, actor="agent:writer", home=home, store=LOCAL, channel="latest"
        ) as agent,
    ):
        story = _Story(home, agent)
        story.review()
        story.evaluate_and_promote()
        story.audit()
    say()
    say("That home is gone now. To start your own: skilltrail import FOLDER --approve")


class _Story:
    def __init__(self, home: str, agent: SkillManager) -> None:
        self._home = home
        self._agent = agent

    def review(self) -> None:
        _scene("An agent proposes a skill. It cannot approve it.")
        proposal = self._agent.create_skill(
            NAME, release_notes.TEXT, description=release_notes.DESCRIPTION, reason="Asked for twice."
        )
        say(f"create_skill(...) -> {proposal}")
        say(f"approve(...)      -> {self._agent.approve(proposal['id'])}")

        _scene("You read the diff and approve it.")
        self._type("diff", proposal["id"])
        self._type("approve", proposal["id"])

        _scene("A change slips through that should not have. You roll it back, and write some eval cases.")
        self._type("approve", self._propose(release_notes.HASTY))
        self._type("rollback", NAME, "--approve", "--reason", "Notes need a second reader.")
        self._type("write-file", NAME, f"evals/{CASES_FILE}", "--file", CASES_FILE, "--approve")

    def evaluate_and_promote(self) -> None:
        _scene("The next edit sounds fine, and the eval catches it.")
        say("In place of a model, runner.py picks the heading in SKILL.md that shares words with the prompt.")
        self._decide_by_eval(release_notes.PLAUSIBLE)

        _scene("This one helps. The baseline's runs are not made again.")
        self._decide_by_eval(release_notes.GOOD)

        _scene("Agents in production get it once you promote it. Each use names its revision.")
        self._type("promote", NAME, "--to", "production", "--approve")
        with (
            SkillManager(
                actor="agent:publisher", home=self._home, store=LOCAL, channel="production"
            ) as agent,
            agent.bus.subscribe(
                "skill:invoked",
                lambda e: say(f"{e['type']} {e['skill']}@{e['revision']} by {e['agent']} in {e['channel']}"),
            ),
        ):
            agent.get_instructions(NAME)

    def audit(self) -> None:
        _scene("The history says who did what, and on what evidence.")
        self._type("log", NAME, "--event", "rolled_back")
        self._type("log", NAME, "--event", "checked")

        _scene("The skill folders are written from the history: delete them, and rebuild.")
        file = Path(self._home, "skills", NAME, "SKILL.md")
        before = file.read_bytes()
        shutil.rmtree(Path(self._home, "skills"))
        self._type("rebuild")
        if file.read_bytes() != before:
            raise SkillError("The rebuilt SKILL.md differs from the one that was deleted.")
        say("SKILL.md is back, byte for byte.")

    def _propose(self, edit: release_notes.ExampleEdit) -> str:
        proposal = edit.propose(self._agent.repository)
        say(f'The agent proposes {proposal}: "{edit.reason}"')
        return proposal

    def _decide_by_eval(self, edit: release_notes.ExampleEdit) -> None:
        proposal = self._propose(edit)
        has_failed = self._type("eval", proposal, "--runner", RUNNER, "--self-graded")
        self._type("reject" if has_failed else "approve", proposal)

    def _type(self, *arguments: str) -> int | None:
        """Runs a command as you, and returns its exit status if it has one."""
        say(f"$ skilltrail {shlex.join(arguments)}", colour="cyan")
        settings = ["--home", self._home, "--store", LOCAL, "--actor", YOU]
        status: int | None = cli.main([*settings, *arguments], "skilltrail", standalone_mode=False)
        return status


def _scene(title: str) -> None:
    say()
    say(title, bold=True)
