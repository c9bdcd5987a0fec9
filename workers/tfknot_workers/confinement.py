"""Limits on the memory and time of the present process."""

import faulthandler
import os
import resource
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tfknot.options import MIB

_GRACE_SECONDS = 5


class OutOfTime(BaseException):
    """Not an Exception, so that no library's handler swallows it."""


def cap_memory(mebibytes: int) -> None:
    """Past the cap an allocation raises MemoryError. Linux enforces it; macOS may not."""
    if mebibytes:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (mebibytes * MIB, resource.getrlimit(resource.RLIMIT_DATA)[1]))
    # A core dump would put states on disk.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # When the machine runs out of memory, the kernel should end a job rather than the service.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise OutOfTime in the main thread, or end the process if it is stuck where Python cannot interrupt it."""

    def interrupt(*_: object) -> None:
        raise OutOfTime

    previous = signal.signal(signal.SIGALRM, interrupt)
    with Path(os.devnull).open("w") as nowhere:
        # This watchdog is a C thread, which needs no interpreter lock.
        faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, exit=True, file=nowhere)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            faulthandler.cancel_dump_traceback_later()
            signal.signal(signal.SIGALRM, previous)
