"""nginx on loopback, set up as docs/how-to/deploy.md says, with a certificate of its own."""

import os
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from benchmarks.cluster import free_port
from tests.team.places import eventually

GUIDE = Path(__file__).parents[2] / "docs/how-to/deploy.md"
BUFFERS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


class TlsProxy:
    """Its `url` is known before it runs, since the server behind it has to be told."""

    def __init__(self, folder):
        self._nginx, openssl = _program("nginx"), _program("openssl")
        self._folder, self._port = folder, free_port()
        self.url = f"https://127.0.0.1:{self._port}"
        self.certificate = str(folder / "skills.pem")
        folder.mkdir()
        request = "req -x509 -nodes -days 1 -newkey rsa:2048 -keyout skills.key -out skills.pem"
        names = "-subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(
            [openssl, *request.split(), *names.split()], cwd=folder, capture_output=True, check=True
        )

    @contextmanager
    def in_front_of(self, address):
        server = re.search(r"```nginx\n(.*?)```", GUIDE.read_text(encoding="utf-8"), re.DOTALL)[1]
        for documented, ours in {
            "listen 443": f"listen 127.0.0.1:{self._port}",
            "/etc/ssl": str(self._folder),
            "http://127.0.0.1:8747": address,
        }.items():
            assert documented in server
            server = server.replace(documented, ours)
        buffers = " ".join(f"{name}_temp_path {name};" for name in BUFFERS)
        (self._folder / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; events {}\n"
            f"http {{ access_log off; {buffers}\n{server}}}\n"
        )
        command = [self._nginx, "-p", self._folder, "-c", "nginx.conf", "-e", "stderr"]
        with subprocess.Popen(command) as nginx:
            try:
                eventually(lambda: nginx.poll() is not None or self._listens())
                assert nginx.poll() is None
                yield
            finally:
                nginx.terminate()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0


def _program(name):
    if not (path := shutil.which(name) or shutil.which(name, path="/usr/sbin")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"There is no {name} on PATH or in /usr/sbin.")
    return path
