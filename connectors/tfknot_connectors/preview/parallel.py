"""Runs one function on many items, on all cores."""

import gc
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from tfknot.readers.configuration.parsing import remember_parsed_files

Item = TypeVar("Item")
Result = TypeVar("Result")

# Only on Linux may a process go on after a fork. Elsewhere each starts the program anew, which takes a moment.
_FORKS = sys.platform == "linux"
_WORTH_SPAWNING_SECONDS = 1.0

_work: list[Callable[[Any], Any]] = []


def on_all_cores(
    work: Callable[[Item], Result], items: Sequence[Item], if_killed: Callable[[Item], Result]
) -> Iterator[Result]:
    """Yields in the order of `items`. They, `work` and its results must be fit for pickle."""
    done, alone_until = 0, time.monotonic() + _WORTH_SPAWNING_SECONDS
    while done < len(items) and (len(items) == 1 or (not _FORKS and time.monotonic() < alone_until)):
        yield work(items[done])
        gc.collect(0)
        done += 1
    while done < len(items):
        for result in _until_killed(work, items[done:]):
            done += 1
            yield result
        # One process that dies, as for want of memory, ends all. The next item runs alone to tell if it is the cause.
        for item in items[done : done + 1]:
            done += 1
            yield from list(_until_killed(work, [item])) or [if_killed(item)]


def _until_killed(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    # The preview of one root module starts sooner without these.
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    context = multiprocessing.get_context("fork" if _FORKS else "spawn")
    pool = ProcessPoolExecutor(min(len(items), cores), context, _start, (work,))
    try:
        yield from pool.map(_run, items)
    except BrokenProcessPool:
        return
    finally:
        pool.shutdown(cancel_futures=True)


def _start(work: Callable[[Any], Any]) -> None:
    _work[:] = [work]
    remember_parsed_files()
    gc.freeze()
    gc.disable()


def _run(item: Any) -> Any:
    result = _work[0](item)
    # With the collector off, the youngest generation is all that this item left behind.
    gc.collect(0)
    return result
