"""Runs a command, and prints what it cost: python stopwatch.py PROGRAM ARGUMENT...

A script of its own, and a small one, because a child's peak memory starts from its parent's.
"""

import os
import sys
import time

if __name__ == "__main__":
    heard, held = os.pipe()
    os.set_inheritable(held, True)
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    started = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
    elapsed = time.perf_counter() - started
    # What a hook leaves running is not timed, and must not slow what is timed next.
    os.close(held)
    os.read(heard, 1)
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(1000 * elapsed, 1000 * (usage.ru_utime + usage.ru_stime), megabytes)
    sys.exit(os.waitstatus_to_exitcode(status))
