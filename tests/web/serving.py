import re
import subprocess
import sys
from contextlib import contextmanager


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
