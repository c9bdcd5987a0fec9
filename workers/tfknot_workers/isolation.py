"""Reads what a caller sent in a short-lived process with capped memory and time, so no upload can harm the service.

The bytes travel through a pipe, and only the value-free result comes back.
"""

import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from subprocess import DEVNULL, PIPE
from typing import TypeVar

from tfknot.errors import EncryptedError, InputError, LimitError
from tfknot_connectors.backends import SourceError
from tfknot_workers.confinement import OutOfTime, cap_memory, time_limit

Answer = TypeVar("Answer")
_turns = threading.BoundedSemaphore(2)
_running: set[subprocess.Popen[bytes]] = set()


def run_isolated(call: Callable[[], Answer], *, seconds: float, memory_mib: int) -> Answer:
    """Both `call` and its answer are pickled. Raises InputError."""
    request = pickle.dumps((call, seconds, memory_mib))
    command = [sys.executable, "-P", "-m", __name__]
    with _turns, subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL) as process:
        _running.add(process)
        try:
            output, _ = process.communicate(request)
        finally:
            _running.discard(process)
    if process.returncode:
        raise LimitError("reading this input took more time or memory than a job may use")
    answer: Answer | Exception = pickle.loads(output)
    if isinstance(answer, Exception):
        raise answer
    return answer


def stop_all() -> None:
    for process in list(_running):
        process.kill()


def _main() -> None:
    call, seconds, memory_mib = pickle.load(sys.stdin.buffer)
    try:
        cap_memory(memory_mib)
        with time_limit(seconds):
            answer = call()
    except InputError as error:
        answer = error
    except SourceError as error:
        answer = EncryptedError(f"it is encrypted, and AWS KMS did not give the key: {error}")
    except MemoryError:
        answer = LimitError(f"reading this input takes more than the {memory_mib} MiB that a job may use")
    except OutOfTime:
        answer = LimitError(f"reading this input takes more than the {seconds:g} s that a job may use")
    except Exception as error:
        from tfknot_workers.logs import fault

        answer = InputError(f"tfknot itself failed on this input, with {fault(error)}")
    pickle.dump(answer, sys.stdout.buffer)


if __name__ == "__main__":
    _main()
