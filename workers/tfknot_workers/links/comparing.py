"""Compares what a consumer last read with what its producer has now."""

import difflib
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from msgspec.structs import replace

from tfknot.readers.state.connections import Parameter, StateOutputs
from tfknot.report.links import LinkStatus, WorkspaceLink, status_of

Place = tuple[str, str]
"""A source's name, and a state's key there."""


class LinkEnds(NamedTuple):
    """The states at the two ends of a link."""

    consumer: Place
    producer: Place | None
    """None where no source would watch it."""
    would_be_seen: bool = True
    """A producer that is not found is surely gone. One that was never seen may be hidden from the credentials."""
    parameter: Parameter | None = None
    """As the producer manages it."""


def judged(
    link: WorkspaceLink, ends: LinkEnds, outputs_at: Callable[[Place], StateOutputs | None], version: int | None
) -> WorkspaceLink:
    """The link with its status, for `tfknot fleet` and the service alike.

    `outputs_at` gives None for a state that is not there, and `version` is that of a parameter as it was read.
    """
    link = replace(link, missing=(), changed=(), unused=(), renamed=())
    if not ends.producer:
        return replace(link, status="unwatched")
    if ends.parameter:
        return _with_versions_compared(link, version, ends.parameter)
    producer = outputs_at(ends.producer)
    if link.kind == "terragrunt":
        return _with_names_compared(link, producer or StateOutputs())
    if not producer:
        return replace(link, status="gone" if ends.would_be_seen else "unwatched")
    return _with_outputs_compared(link, outputs_at(ends.consumer) or StateOutputs(), producer)


def _with_outputs_compared(link: WorkspaceLink, consumer: StateOutputs, producer: StateOutputs) -> WorkspaceLink:
    if link.address not in consumer.copies or producer.own is None:
        return replace(link, status="unchecked")
    now, copy = consumer.defaults[link.address] | producer.own, consumer.copies[link.address]
    missing = tuple(sorted(copy.keys() - now.keys()))
    changed = tuple(sorted(name for name in copy if name in now and not _is_same(copy[name], now[name])))
    renamed = _renamed(missing, now.keys() - copy.keys())
    return replace(link, status=status_of(missing, changed), missing=missing, changed=changed, renamed=renamed)


def _is_same(one: Any, other: Any) -> bool:
    """Python holds true and 1 to be equal."""
    return bool(one == other) and isinstance(one, bool) is isinstance(other, bool)


def _renamed(missing: Iterable[str], added: set[str]) -> tuple[tuple[str, str], ...]:
    return tuple((old, new) for old in missing for new in difflib.get_close_matches(old, added, 1))


def _with_names_compared(link: WorkspaceLink, producer: StateOutputs) -> WorkspaceLink:
    """For a Terragrunt unit, which keeps no copy. An output that is merged and not yet applied is not missing."""
    if producer.own is None or not link.outputs:
        return replace(link, status="unchecked")
    absent = [name for name in link.outputs if name not in producer.own]
    missing = tuple(name for name in absent if name not in link.awaited)
    awaited = tuple(name for name in absent if name in link.awaited)
    status: LinkStatus = "unchecked" if awaited and not missing else status_of(missing, ())
    renamed = _renamed(missing, producer.own.keys() - link.outputs)
    return replace(link, status=status, missing=missing, awaited=awaited, renamed=renamed)


def _with_versions_compared(link: WorkspaceLink, read: int | None, managed: Parameter) -> WorkspaceLink:
    """A consumer that read a later version than the producer has stored is not behind."""
    if read is None or managed.version is None:
        return replace(link, status="unchecked", outputs=(managed.address,))
    changed = (managed.address,) if read < managed.version else ()
    return replace(link, status=status_of((), changed), outputs=(managed.address,), changed=changed)
