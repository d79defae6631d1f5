"""The manual stays true: its examples run and print what it shows, and its links lead somewhere."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from skilltrail.adapters.cli.main import DAILY
from skilltrail.adapters.cli.main import cli as group
from tests.support import BODY, write_skill

PROJECT = Path(__file__).parent.parent
PAGES = {
    page.relative_to(PROJECT).as_posix(): page.read_text("utf-8")
    for page in sorted((*PROJECT.glob("*.md"), *PROJECT.glob("docs/**/*.md")))
}
TUTORIAL = "docs/tutorial.md"
# These need a longer history or a server, and are run in tests/audit and tests/incident.
PYTHON_RUN_ELSEWHERE = ("docs/reference/auditing.md", "docs/reference/events.md")
COMMANDS_RUN_ELSEWHERE = ("docs/how-to/incident.md",)
# What the examples take to be the reader's own.
GIVEN = """
from pydantic_ai.models.test import TestModel
def get_pull_request(number: int) -> str: return "A diff."
def comment_on_issue(number: int, text: str) -> str: return "Posted."
model, ask = TestModel(), lambda *_: True
"""
# What differs from one run to the next: times, ids, hashes and temporary folders.
VARYING = r"\d{4}-\d\d-\d\d(?: [\d:]{8}Z)?|\b(?:[0-9a-f]{7,8}|[0-9a-f]{64})\b|/\S+(?=/home/skills/)"

needs_a_posix_shell = pytest.mark.skipif(os.name == "nt", reason="The examples are for a POSIX shell.")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)


def pages_with(language, but=()):
    return [page for page in PAGES if blocks(page, language) and page not in but]


def steps(page):
    """Each command of a page's console blocks, with the output that stands under it."""
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console")), re.MULTILINE)


def assert_prints(command, shown, printed):
    """A line of `…` stands for any lines, and a command that is shown with no output may print anything."""
    shown, printed = (re.sub(VARYING, "?", text) for text in (shown, printed))
    pattern = "(?:.*\n)*".join(map(re.escape, shown.split("…\n")))
    assert not shown or re.fullmatch(pattern, printed), f"$ {command}\n{printed}"


@pytest.fixture
def library(repository):
    """What docs/README.md says that the examples start from."""
    repository.create("deploy", BODY, approve=True)
    write_skill("skills", "release-notes")


@needs_a_posix_shell
def test_the_tutorial_runs_in_one_shell_as_it_is_written(tmp_path, monkeypatch):
    for name, arguments in {"python": "", "skilltrail": "-m skilltrail"}.items():
        (tmp_path / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" {arguments} "$@"\n')
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    for variable in ("SKILLTRAIL_HOME", "SKILLTRAIL_ACTOR"):
        monkeypatch.delenv(variable)

    script = "".join(f'{command}\necho "[exit $?]"\n' for command, _ in steps(TUTORIAL))
    ran = subprocess.run(
        ["sh", "-c", "exec 2>&1\n" + script], cwd=PROJECT, capture_output=True, encoding="utf-8", check=True
    )

    results = re.findall(r"(?s)(.*?)\[exit (\d+)\]\n", ran.stdout)
    for (command, shown), (printed, status) in zip(steps(TUTORIAL), results, strict=True):
        assert_prints(command, shown, printed)
        assert int(status) == ("'evals' failed" in shown), f"$ {command}\n{printed}"
    assert not list(Path.home().iterdir()), "The tutorial must leave the reader's own library alone."


@needs_a_posix_shell
@pytest.mark.parametrize("page", pages_with("console", but=(TUTORIAL, *COMMANDS_RUN_ELSEWHERE)))
def test_the_command_line_examples_run(page, library, cli):
    assert steps(page)
    for command, shown in steps(page):
        program, *arguments = shlex.split(command, comments=True)
        if program == "skilltrail":
            ran = cli(*arguments)
            assert ran.status == 0, f"$ {command}\n{ran.out}{ran.err}"
            assert_prints(command, shown, ran.out)
        else:
            assert_prints(command, shown, subprocess.check_output(command, shell=True, text=True))


@pytest.mark.parametrize("page", pages_with("python", but=PYTHON_RUN_ELSEWHERE))
def test_the_python_examples_run(page, library, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "never-sent")
    for folder in ("team_skills", "my_skills"):
        write_skill(folder, "deploy")
    code = "\n".join(blocks(page, "python"))
    if os.name == "nt" and "$SKILL_DIR" in code:
        pytest.skip("The example's runner is for a POSIX shell.")
    given = GIVEN if "get_pull_request" in code else ""
    ran = subprocess.run([sys.executable, "-c", given + code], capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stderr


@pytest.mark.parametrize("page", pages_with("sh"))
def test_examples_that_cannot_be_run_name_real_commands_and_options(page):
    for line in re.findall(r"^skilltrail ([^>\n]*)", "".join(blocks(page, "sh")), re.MULTILINE):
        command, arguments = group, shlex.split(line, comments=True)
        while isinstance(command, click.Group):
            context = click.Context(command)
            _, (name, *arguments), _ = command.make_parser(context).parse_args(arguments)
            command = command.get_command(context, name)
            assert command, line
        command.make_parser(click.Context(command)).parse_args(arguments)


def test_every_command_is_in_the_manual_and_once_in_the_help_which_leads_with_the_daily_ones(cli):
    context = click.Context(group)
    commands = [name for name in group.list_commands(context) if not group.get_command(context, name).hidden]
    assert set(commands) <= set(re.findall(r"`([a-z-]+)", PAGES["docs/reference/command-line.md"]))
    listed = re.findall(r"^  ([a-z][a-z-]+)  ", cli("--help").out, re.MULTILINE)
    assert (listed[: len(DAILY)], sorted(listed)) == (DAILY, commands)


@pytest.mark.parametrize("words", ["", "bundle", "notify", "policy", "token"])
def test_no_summary_in_the_help_is_cut_short(cli, words):
    assert re.findall(r".*\w\.\.\.$", cli(*words.split(), "--help").out, re.MULTILINE) == []


def test_the_index_lists_every_page():
    listed = {f"docs/{path}" for path in re.findall(r"\(([\w/-]+\.md)", PAGES["docs/README.md"])}
    assert {page for page in PAGES if page.startswith("docs/")} == {*listed, "docs/README.md"}


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", PAGES[page]):
        target = (PROJECT / page).parent / path if path else PROJECT / page
        assert target.exists(), path
        if anchor:
            prose = re.sub(r"(?ms)^```.*?^```", "", target.read_text("utf-8"))
            headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings], path


def test_every_page_that_the_code_names_exists():
    sources = [
        file
        for it in ("adapters", "domain", "projections", "skilltrail")
        for file in (PROJECT / it).rglob("*.py")
    ]
    named = {page for file in sources for page in re.findall(r"docs/[\w/-]+\.md", file.read_text("utf-8"))}
    assert named
    assert named <= set(PAGES)
