"""One process of the local pool. Its parent sends a name and the settings, and then a byte whenever jobs are due."""

import gc
import os
import pickle
import signal
import threading

_STDIN = 0
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main() -> None:
    # Ctrl-C and a supervisor's SIGTERM reach the whole group; the parent decides when this process ends.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # Imports make much that lasts and little garbage, so looking for it would only slow the start.
    gc.disable()
    with open(_STDIN, "rb", closefd=False) as pipe:
        name, settings = pickle.load(pipe)
    due = threading.Event()
    threading.Thread(target=_listen, args=[due], daemon=True).start()

    # These take a while, and the parent may die meanwhile.
    from tfknot_workers.confinement import cap_memory
    from tfknot_workers.context import Context
    from tfknot_workers.jobs.runner import JobRunner
    from tfknot_workers.logs import configure_logging

    configure_logging(settings)
    runner = JobRunner(Context(settings), name)
    gc.freeze()
    # Python's default would look through a batch's results many times before they are recorded and freed.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    gc.enable()
    cap_memory(settings.job_memory_mib)
    while due.wait():
        due.clear()
        while runner.run_batch():
            pass


def _listen(due: threading.Event) -> None:
    while os.read(_STDIN, 64):
        due.set()
    os._exit(0)


if __name__ == "__main__":
    main()
