"""Runs one function on many items, on all cores."""

import gc
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from tfknot.readers.configuration.parsing import remember_parsed_files

Item = TypeVar("Item")
Result = TypeVar("Result")

_inherited: list[Callable[[int], Any]] = []


def on_all_cores(
    work: Callable[[Item], Result], items: Sequence[Item], if_killed: Callable[[Item], Result]
) -> Iterator[Result]:
    """Yields in the order of `items`. The processes are forked, so only the results need to be fit for pickle."""
    # Only on Linux may a process go on after a fork, without starting a program anew.
    if len(items) < 2 or sys.platform != "linux":
        for item in items:
            yield work(item)
            gc.collect(0)
        return
    done = 0
    while done < len(items):
        for result in _until_killed(work, items[done:]):
            done += 1
            yield result
        # One process that dies, as for want of memory, ends all. The next item runs alone to tell if it is the cause.
        for item in items[done : done + 1]:
            done += 1
            yield from list(_until_killed(work, [item])) or [if_killed(item)]


def _until_killed(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    count = min(len(items), len(os.sched_getaffinity(0)))
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _start, (lambda at: work(items[at]),))
    try:
        yield from pool.map(_run, range(len(items)))
    except BrokenProcessPool:
        return
    finally:
        pool.shutdown(cancel_futures=True)


def _start(work: Callable[[int], Any]) -> None:
    _inherited[:] = [work]
    remember_parsed_files()
    gc.freeze()
    gc.disable()


def _run(position: int) -> Any:
    result = _inherited[0](position)
    # With the collector off, the youngest generation is all that this item left behind.
    gc.collect(0)
    return result
