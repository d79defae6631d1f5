"""Looking at a published repository with git itself."""

import os
import subprocess

_PLAIN = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "PATH": os.environ["PATH"]}


def git_bytes(folder, *arguments):
    identity = "-c", "user.name=Eve", "-c", "user.email=eve@example.com"
    command = ["git", "-C", str(folder), *identity, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, env=_PLAIN).stdout


def git(folder, *arguments):
    return git_bytes(folder, *arguments).decode().strip()


def bare(path, *options):
    git(".", "init", "--bare", *options, path)
    return path


def subjects(folder, ref="HEAD"):
    return git(folder, "log", "--reverse", "--format=%s", ref).splitlines()


def trailers(folder, key, ref="HEAD"):
    return git(folder, "log", "-1", f"--format=%(trailers:key={key},valueonly)", ref).splitlines()


def paths(folder, ref="HEAD"):
    return git(folder, "ls-tree", "-r", "-z", "--name-only", ref, "skills").split("\0")[:-1]


def every_object(folder):
    return git_bytes(folder, "cat-file", "--batch", "--batch-all-objects")
