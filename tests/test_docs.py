"""The manual stays true: its examples run, its links lead somewhere, and it names every command."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from skilltrail.adapters.cli.main import cli as group
from tests.support import write_skill

PROJECT = Path(__file__).parent.parent
PAGES = {
    page.relative_to(PROJECT).as_posix(): page.read_text("utf-8")
    for page in (*PROJECT.glob("*.md"), *PROJECT.glob("docs/*.md"))
}
# These need a history to read, or a server, and are run beside the tests that have one.
RUN_ELSEWHERE = ("docs/auditing.md", "docs/events.md", "docs/teams.md", "docs/server-api.md")
# What the examples take to be the reader's own.
GIVEN = """
from pydantic_ai.models.test import TestModel
def get_pull_request(number: int) -> str: return "A diff."
def comment_on_issue(number: int, text: str) -> str: return "Posted."
model, ask = TestModel(), lambda *_: True
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python") and page not in RUN_ELSEWHERE]
)
def test_the_python_examples_run(page, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "never-sent")
    for folder in ("skills", "team_skills", "my_skills"):
        write_skill(folder, "deploy")
    code = "\n".join(blocks(page, "python"))
    given = GIVEN if "get_pull_request" in code else ""
    ran = subprocess.run([sys.executable, "-c", given + code], capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stderr


@pytest.mark.parametrize("page", ["README.md", "docs/command-line.md"])
def test_the_command_line_examples_run(page, cli):
    write_skill("skills", "release-notes")
    commands = re.findall(r"^\$ skilltrail (.*)", "".join(blocks(page, "console")), re.MULTILINE)
    assert commands
    for command in commands:
        ran = cli(*shlex.split(command, comments=True))
        assert ran.status == 0, ran.err


def test_every_command_is_in_the_manual():
    context = click.Context(group)
    commands = {name for name in group.list_commands(context) if not group.get_command(context, name).hidden}
    assert commands <= set(re.findall(r"`([a-z-]+)", PAGES["docs/command-line.md"]))


def test_the_readme_lists_every_page():
    assert {page for page in PAGES if page.startswith("docs/")} <= set(
        re.findall(r"\((docs/[\w-]+\.md)", PAGES["README.md"])
    )


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", PAGES[page]):
        target = (PROJECT / page).parent / path if path else PROJECT / page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings], path
