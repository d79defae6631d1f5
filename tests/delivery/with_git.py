"""Real git, for tests of folders that are in a repository."""

import shutil
import subprocess

import pytest


def git(folder, *arguments):
    if not shutil.which("git"):
        pytest.skip("git is not installed.")
    command = ["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.com", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def commit_all(folder, *options):
    git(folder, "init", "--initial-branch=main")
    git(folder, "add", "--all", *options)
    git(folder, "commit", "--allow-empty", "--message=Save")
