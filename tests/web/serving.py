import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial

from skilltrail import SkillRepository
from skilltrail.adapters.web.server import WebServer


@contextmanager
def served(*arguments, port=0):
    """Runs a command that serves. The process has `link`, and `output` once it has stopped."""
    command = [sys.executable, "-m", "skilltrail", *arguments, "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            for line in server.stdout:
                if link := re.search(r"http://127\.0\.0\.1:\S+", line):
                    break
            assert link, line
            server.link = link[0]
            server.address = server.link.partition("/?")[0]
            yield server
        finally:
            server.terminate()
            server.output = server.communicate(timeout=60)[0]


@contextmanager
def in_a_thread():
    """The server that `serve` runs, without the half second that a new process takes to import it."""
    reopen = partial(SkillRepository, approved_only=True, as_found=True)
    with SkillRepository(approved_only=True) as repository:
        server = WebServer(repository, reopen=reopen)
        (thread := threading.Thread(target=server.run)).start()
        try:
            yield server
        finally:
            server.stop()
            thread.join()
            server.state.wait()
