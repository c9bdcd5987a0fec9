"""Reads what a caller sent in a short-lived process with capped memory and time, so no upload can harm the service.

The bytes travel through a pipe, and only the value-free result comes back.
"""

import pickle
import subprocess
import sys
import threading
from subprocess import DEVNULL, PIPE
from typing import Any, Literal

from tfknot.errors import EncryptedError, InputError, LimitError
from tfknot.options import Keys
from tfknot_connectors.backends import SourceError
from tfknot_workers.errors import in_field

Operation = Literal["upload", "read-prediction", "explain", "cycle-errors"]

_turns = threading.BoundedSemaphore(2)
_running: set[subprocess.Popen[bytes]] = set()


def run_isolated(operation: Operation, arguments: dict[str, Any], *, seconds: float, memory_mib: int) -> bytes:
    """Gives a packed `Reduced`, a stored artifact, a report's JSON, or a log's cycles alone. Raises InputError."""
    request = pickle.dumps((operation, arguments, seconds, memory_mib))
    command = [sys.executable, "-P", "-m", __name__]
    with _turns, subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL) as process:
        _running.add(process)
        try:
            output, _ = process.communicate(request)
        finally:
            _running.discard(process)
    if process.returncode:
        raise LimitError("reading this input took more time or memory than a job may use")
    answer: bytes | Exception = pickle.loads(output)
    if isinstance(answer, Exception):
        raise answer
    return answer


def stop_all() -> None:
    for process in list(_running):
        process.kill()


def _perform(operation: Operation, arguments: dict[str, Any]) -> bytes:
    import msgspec

    import tfknot
    from tfknot.planning.evaluation import evaluated
    from tfknot.readers.reader import open_input

    limits, keys = arguments.pop("limits"), arguments.pop("keys")
    if operation == "upload":
        return msgspec.msgpack.encode(arguments["upload"].reduce(limits, keys))
    if operation == "read-prediction":
        from tfknot_workers.sent_predictions import read_prediction

        return read_prediction(arguments["source"], limits).to_bytes()
    if operation == "cycle-errors":
        from tfknot.readers.cycle_log import read_cycles

        cycles = read_cycles(arguments["log"][-limits.log_size :])
        return "\n\n".join(f"Error: Cycle: {', '.join(map(str, nodes))}" for nodes in cycles).encode(errors="replace")
    for name in ("plan", "state", "config"):
        if isinstance(arguments.get(name), bytes):
            with in_field(name):
                opened = open_input(arguments[name], limits=limits, keys=keys, as_configuration=name == "config")
                arguments[name] = evaluated(opened, limits).artifact
    return tfknot.explain(**arguments).to_json()


def _main() -> None:
    from tfknot_workers.confinement import OutOfTime, cap_memory, time_limit

    operation, arguments, seconds, memory_mib = pickle.load(sys.stdin.buffer)
    answer: bytes | Exception
    try:
        if source := arguments.pop("source_settings", None):
            own = source.decryption_keys()
            arguments["keys"] = Keys(
                passphrases=(*own.passphrases, *arguments["keys"].passphrases), kms_decrypt=own.kms_decrypt
            )
        cap_memory(memory_mib)
        with time_limit(seconds):
            answer = _perform(operation, arguments)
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
