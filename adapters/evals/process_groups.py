"""A command with all the processes that it starts, so that they can be stopped as one."""

import sys
from typing import Any

if sys.platform == "win32":
    import ctypes
    from ctypes.wintypes import HANDLE

    _CREATE_SUSPENDED = 0x4
    _TERMINATE_SET_QUOTA_AND_RESUME = 0x1 | 0x100 | 0x800
    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = HANDLE

    # The leader waits until it is in the job, so that nothing which it starts is outside.
    START_OPTIONS: dict[str, Any] = {"creationflags": _CREATE_SUSPENDED}

    class ProcessGroup:
        """A job object. Unlike a tree of processes, it holds on to those whose parent has ended."""

        def __init__(self, leader: int) -> None:
            self._job = HANDLE(_kernel.CreateJobObjectW(None, None))
            process = HANDLE(_kernel.OpenProcess(_TERMINATE_SET_QUOTA_AND_RESUME, False, leader))
            try:
                if not _kernel.AssignProcessToJobObject(self._job, process):
                    error = ctypes.WinError(ctypes.get_last_error())
                    _kernel.TerminateProcess(process, 1)
                    self.kill()
                    raise error
                ctypes.WinDLL("ntdll").NtResumeProcess(process)
            finally:
                _kernel.CloseHandle(process)

        def kill(self) -> None:
            _kernel.TerminateJobObject(self._job, 1)
            _kernel.CloseHandle(self._job)

else:
    import os
    import signal
    from contextlib import suppress

    START_OPTIONS: dict[str, Any] = {"start_new_session": True}

    class ProcessGroup:
        """That of a process which was started with `START_OPTIONS`."""

        def __init__(self, leader: int) -> None:
            self._leader = leader

        def kill(self) -> None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._leader, signal.SIGKILL)
