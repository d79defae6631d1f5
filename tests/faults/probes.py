"""Everything that an agent or a person may try on a stocked home, whatever state it is in."""

import io
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout

from skilltrail import SkillManager
from skilltrail.adapters.cli.main import run
from tests.support import BODY, Ran, processes

READING = [
    "list",
    "show deploy",
    "search image",
    "pending",
    "log",
    "blame deploy",
    "status",
    "reload",
    "lint",
]
WRITING = ["create new --content Text.", "archive spare --approve", "reject deploy", "rebuild"]


def serves(manager):
    return (
        manager.reload() is not None
        and manager.skill_names == ["deploy", "spare"]
        and manager.get_instructions("deploy") == BODY.strip()
        and "Deploy: Build the image." in manager.to_prompt()
        and [found["name"] for found in manager.search("image")] == ["deploy"]
    )


def ask_everything(manager):
    """None of this may raise. Returns the answers to the calls that write."""
    manager.discover()
    manager.list_pending()
    manager.list_archived_skills()
    manager.discovery_report()
    manager.history()
    manager.usage("deploy")
    manager.diff("deploy")
    manager.at(1)
    manager.learn("bot")
    manager.curate()
    manager.observe("bot", [{"tool": "read"}])
    for skill in manager:
        _ = skill.properties.use_count, skill.properties.patch_count, skill.metadata, skill.get_scripts()
    with manager.use("deploy"):
        pass
    return [manager.create_skill("new", "Text."), manager.approve("deploy"), manager.archive_skill("spare")]


def command(line):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with redirect_stdout(out), redirect_stderr(err):
        status = run(line.split() if isinstance(line, str) else line)
    return Ran(status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def reads_work_and_writes_say(cause):
    with SkillManager() as manager:
        assert serves(manager)
        for answer in ask_everything(manager):
            assert cause in answer["error"], answer
        assert serves(manager)
    for line in READING:
        assert (ran := command(line)).status == 0, (line, ran)
    for line in WRITING:
        assert (ran := command(line)).status == 1, (line, ran)
        assert cause in ran.err.splitlines()[-1], (line, ran)


def apart(work, *arguments):
    """Runs `work` in a process of its own, with this test's environment and working folder."""
    with ProcessPoolExecutor(1, processes()) as pool:
        return pool.submit(_with, dict(os.environ), os.getcwd(), work, *arguments).result()


def _with(environment, folder, work, *arguments):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    return work(*arguments)
