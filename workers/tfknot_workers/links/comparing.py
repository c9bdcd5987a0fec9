"""Compares what a consumer last read with what its producer has now."""

import difflib
from collections.abc import Callable

from msgspec.structs import replace

from tfknot.readers.state.connections import Parameter, StateOutputs
from tfknot.report.links import LinkStatus, WorkspaceLink, status_of


def judged(
    link: WorkspaceLink,
    producer: StateOutputs | Parameter | None,
    consumer: Callable[[], StateOutputs] = StateOutputs,
    *,
    version: int | None = None,
    is_gone: bool = False,
) -> WorkspaceLink:
    """The link with its status, for `tfknot fleet` and the service alike.

    `producer` is what the link leads to. Where that was not found, `is_gone` says that it surely would have been.
    `consumer` loads the consumer's copy of the outputs, and `version` is that of a parameter as it was read.
    """
    link = replace(link, missing=(), changed=(), unused=(), renamed=())
    if producer is None:
        return replace(link, status="gone" if is_gone else "unwatched")
    if isinstance(producer, Parameter):
        return _with_versions_compared(link, version, producer)
    if link.kind == "terragrunt":
        return _with_names_compared(link, producer)
    return _with_outputs_compared(link, consumer(), producer)


def _with_outputs_compared(link: WorkspaceLink, consumer: StateOutputs, producer: StateOutputs) -> WorkspaceLink:
    if (difference := consumer.difference(link.address, producer)) is None:
        return replace(link, status="unchecked")
    status = status_of(difference.missing, difference.changed)
    return replace(
        link, status=status, missing=difference.missing, changed=difference.changed, renamed=difference.renamed
    )


def _with_names_compared(link: WorkspaceLink, producer: StateOutputs) -> WorkspaceLink:
    """For a Terragrunt unit, which keeps no copy. An output that is merged and not yet applied is not missing."""
    if producer.own is None or not link.outputs:
        return replace(link, status="unchecked")
    absent = [name for name in link.outputs if name not in producer.own]
    missing = tuple(name for name in absent if name not in link.awaited)
    awaited = tuple(name for name in absent if name in link.awaited)
    status: LinkStatus = "unchecked" if awaited and not missing else status_of(missing, ())
    others = [name for name in producer.own if name not in link.outputs]
    renamed = tuple((old, new) for old in missing for new in difflib.get_close_matches(old, others, 1))
    return replace(link, status=status, missing=missing, awaited=awaited, renamed=renamed)


def _with_versions_compared(link: WorkspaceLink, read: int | None, managed: Parameter) -> WorkspaceLink:
    """A consumer that read a later version than the producer has stored is not behind."""
    if read is None or managed.version is None:
        return replace(link, status="unchecked", outputs=(managed.address,))
    changed = (managed.address,) if read < managed.version else ()
    return replace(link, status=status_of((), changed), outputs=(managed.address,), changed=changed)
