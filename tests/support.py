import json
import multiprocessing
import os
import random
import string
import subprocess
import sys
from multiprocessing import forkserver
from pathlib import Path
from typing import NamedTuple
from unittest import mock

BODY = "# Deploy\n\nBuild the image.\nWait 30 seconds.\nCheck the logs.\nTell the team.\n"
MEMORY_DISK = "/dev/shm"


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def json_lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def skill_text(name, body=BODY, description="Deploy the service."):
    return f"---\nname: {name}\ndescription: {description}\n---\n\n{body}"


def write_skill(parent, name, body=BODY, *, files=None, description="Deploy the service."):
    folder = Path(parent, name)
    for path, content in {"SKILL.md": skill_text(name, body, description), **(files or {})}.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def files_under(folder):
    """Each file's bytes and executable bit."""
    return {
        path.relative_to(folder).as_posix(): (path.read_bytes(), bool(path.stat().st_mode & 0o100))
        for path in Path(folder).rglob("*")
        if path.is_file()
    }


def files_holding(folder, text):
    return [path for path, (content, _) in files_under(folder).items() if text.encode() in content]


def made_up_token(seed=0):
    return "ghp" + "_" + "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=36))


def skilltrail(*arguments, **options):
    """Runs a command in a second process."""
    command = [sys.executable, "-m", "skilltrail", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False, **options)
    return Ran(done.returncode, done.stdout, done.stderr)


def has_roomy_memory_disk():
    """A container's is small, and often runs no programs."""
    if sys.platform != "linux" or not os.access(MEMORY_DISK, os.W_OK):
        return False
    disk = os.statvfs(MEMORY_DISK)
    return disk.f_bavail * disk.f_frsize > 2 * 2**30 and not disk.f_flag & os.ST_NOEXEC


def processes():
    """Starts processes in milliseconds. They do not see a test's environment, so pass them their settings."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.preload"])
    # The server looks for what to preload on its own path, not on ours.
    with mock.patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parent.parent)):
        forkserver.ensure_running()
    return context
