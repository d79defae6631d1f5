import os
import re
import select
import subprocess
import sys

# The command must own the terminal, or Ctrl-C would be an ordinary character to it.
_TAKE_TERMINAL = """
import fcntl, runpy, signal, termios
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
signal.signal(signal.SIGINT, signal.default_int_handler)
runpy.run_module("skilltrail", run_name="__main__")
"""


class Terminal:
    """A command in a real pseudo-terminal."""

    def __init__(self, *arguments):
        self.keyboard, self.device = os.openpty()
        self.raw = ""
        self._read_to = 0
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.device)
        command = [sys.executable, "-c", _TAKE_TERMINAL, *arguments]
        self.process = subprocess.Popen(command, start_new_session=True, **streams)

    @property
    def screen(self):
        return re.sub(r"\x1b\[\d+m", "", self.raw)

    def wait_for(self, text):
        while (found := self.screen.find(text, self._read_to)) < 0:
            assert select.select([self.keyboard], [], [], 60)[0], f"No {text!r} in:\n{self.screen}"
            self.raw += os.read(self.keyboard, 65_536).decode(errors="replace")
        self._read_to = found + len(text)

    def type(self, keys):
        os.write(self.keyboard, keys.encode())

    def answer(self, keys, prompt="[q]uit? "):
        self.wait_for(prompt)
        self.type(keys)

    def finish(self):
        self.wait_for("still pending.")
        return self.process.wait(60)

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.keyboard)
        os.close(self.device)
