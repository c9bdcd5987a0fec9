"""Holds one link against its producer."""

from msgspec.structs import replace

from tfknot.options import Limits
from tfknot.readers.reader import open_input
from tfknot.readers.state.connections import Parameter, StateOutputs, read_outputs
from tfknot.report.links import LinkStatus, WorkspaceLink, status_of
from tfknot_connectors.backends import Source


def fetch_outputs(source: Source, key: str, limits: Limits) -> StateOutputs:
    """They are values, and must end with the job."""
    return read_outputs(open_input(source.get(key, limits.size).data, limits=limits, keys=source.keys).state_text)


def with_outputs_compared(link: WorkspaceLink, consumer: StateOutputs, producer: StateOutputs) -> WorkspaceLink:
    if (difference := consumer.difference(link.address, producer)) is None:
        return replace(link, status="unchecked", missing=(), changed=())
    status = status_of(difference.missing, difference.changed)
    return replace(link, status=status, missing=difference.missing, changed=difference.changed)


def with_names_compared(link: WorkspaceLink, producer: StateOutputs) -> WorkspaceLink:
    """For a Terragrunt unit, which keeps no copy. An output that is merged and not yet applied is not missing."""
    if producer.own is None or not link.outputs:
        return replace(link, status="unchecked", missing=())
    absent = [name for name in link.outputs if name not in producer.own]
    missing = tuple(name for name in absent if name not in link.awaited)
    awaited = tuple(name for name in absent if name in link.awaited)
    status: LinkStatus = "unchecked" if awaited and not missing else status_of(missing, ())
    return replace(link, status=status, missing=missing, awaited=awaited)


def with_versions_compared(link: WorkspaceLink, read: int | None, managed: Parameter) -> WorkspaceLink:
    """A consumer that read a later version than the producer has stored is not behind."""
    if read is None or managed.version is None:
        return replace(link, status="unchecked", outputs=(managed.address,), changed=())
    changed = (managed.address,) if read < managed.version else ()
    return replace(link, status=status_of((), changed), outputs=(managed.address,), changed=changed)
