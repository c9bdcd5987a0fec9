"""What a state reads from other workspaces, and what it offers them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Struct

from tfknot.addrs import resource_type, spell_key
from tfknot.errors import InputError
from tfknot.model import StateLocator
from tfknot.readers.json_values import decoded, fields
from tfknot.readers.locator import locate_state
from tfknot.readers.reader import OpenedInput
from tfknot.readers.state.current import StateJson, StoredResource
from tfknot.report.links import LINK_TYPES, PARAMETER, LinkKind, WorkspaceLink

# Only an ARN is taken as a parameter's name. AWS's own public parameters have no account, and belong to no workspace.
_PARAMETER_ARN = re.compile(r"arn:[\w-]+:ssm:[\w-]+:[0-9]+:parameter/(?!aws/service/)[\w./-]+")


class Parameter(Struct, frozen=True):
    """An SSM parameter that a state manages, without its value."""

    address: str
    arn: str
    version: int | None = None


class RemoteRead(Struct, frozen=True, omit_defaults=True):
    """A data source's instance, or a Terragrunt `dependency` block. It holds names only."""

    address: str
    kind: LinkKind
    locator: StateLocator | None = None
    """None where the backend is not known. A local path is as it was written."""
    parameter: Parameter | None = None
    outputs: tuple[str, ...] = ()
    """Those that it copied and has no default for. For a `dependency` block, those that must exist."""

    @classmethod
    def of_dependency(cls, label: str, outputs: tuple[str, ...], locator: StateLocator | None = None) -> "RemoteRead":
        return cls(f"dependency.{label}", "terragrunt", locator, outputs=outputs)

    def link(self, consumer: str, producer: str | None) -> WorkspaceLink:
        return WorkspaceLink(
            consumer=consumer, producer=producer, address=self.address, kind=self.kind, outputs=self.outputs
        )


class Connections(Struct, frozen=True, omit_defaults=True):
    """What a state reads from other workspaces, and what it offers them."""

    reads: tuple[RemoteRead, ...] = ()
    parameters: tuple[Parameter, ...] = ()
    """The SSM parameters that it manages."""


@dataclass(repr=False)
class StateOutputs:
    """A state's outputs and its copies of other states' outputs. These are values, so they end with the job."""

    connections: Connections = Connections()  # noqa: RUF009 - immutable
    own: dict[str, Any] | None = None
    """None where they cannot be read."""
    copies: dict[str, dict[str, Any]] = field(default_factory=dict)
    defaults: dict[str, dict[str, Any]] = field(default_factory=dict)


def read_connections(opened: OpenedInput) -> Connections:
    """Most states have none, and are spared a second pass."""
    objects = opened.artifact.state.objects if opened.artifact.state else ()
    has_any = any(resource_type(item.block) in LINK_TYPES for item in objects)
    return read_outputs(opened.state_text).connections if has_any else Connections()


def read_outputs(state_text: bytes | None) -> StateOutputs:
    """For the text of a state file that `read` accepted."""
    try:
        state = msgspec.json.decode(state_text or b"{}", type=StateJson)
        return _read(state) if state.version == 4 else StateOutputs()
    except (msgspec.DecodeError, RecursionError, InputError):
        return StateOutputs()


def _read(state: StateJson) -> StateOutputs:
    own = fields(decoded(state.outputs))
    found = StateOutputs(own={name: fields(output).get("value") for name, output in own.items()})
    reads: list[RemoteRead] = []
    parameters: list[Parameter] = []
    for resource, address, attributes in _instances(state):
        if resource.mode == "managed":
            parameters += _parameters(address, attributes)
        elif resource.type.startswith(PARAMETER):
            reads += (RemoteRead(address, "ssm_parameter", parameter=item) for item in _parameters(address, attributes))
        else:
            is_hcp = resource.type == "tfe_outputs"
            copy = found.copies[address] = _dynamic(attributes.get("values" if is_hcp else "outputs"))
            defaults = found.defaults[address] = _dynamic(attributes.get("defaults"))
            kind: LinkKind = "tfe_outputs" if is_hcp else "terraform_remote_state"
            names = tuple(sorted(copy.keys() - defaults.keys()))
            reads.append(RemoteRead(address, kind, (_hcp_locator if is_hcp else _locator)(attributes), outputs=names))
    found.connections = Connections(tuple(reads), tuple(parameters))
    return found


def _instances(state: StateJson) -> Iterator[tuple[StoredResource, str, dict[str, Any]]]:
    for resource in state.resources or ():
        if resource.type != PARAMETER and not (resource.mode == "data" and resource.type in LINK_TYPES):
            continue
        block = resource.address(resource.module or "")
        for instance in resource.instances or ():
            if not instance.deposed:
                yield resource, block + spell_key(instance.index_key), fields(decoded(instance.attributes))


def _parameters(address: str, attributes: dict[str, Any]) -> Iterator[Parameter]:
    arns, version = attributes.get("arns"), attributes.get("version")
    for arn in arns if isinstance(arns, list) else [attributes.get("arn")]:
        if isinstance(arn, str) and _PARAMETER_ARN.fullmatch(arn):
            yield Parameter(address, arn, version if type(version) is int and 0 <= version < 2**31 else None)


def _locator(attributes: dict[str, Any]) -> StateLocator | None:
    backend, workspace = attributes.get("backend"), attributes.get("workspace")
    if not isinstance(backend, str):
        return None
    return locate_state(backend, _dynamic(attributes.get("config")), workspace if isinstance(workspace, str) else None)


def _hcp_locator(attributes: dict[str, Any]) -> StateLocator | None:
    """The host is the provider's, and is in no state. The default stands in for it."""
    settings = {"organization": attributes.get("organization"), "workspaces": {"name": attributes.get("workspace")}}
    return locate_state("remote", settings)


def _dynamic(stored: Any) -> dict[str, Any]:
    """An attribute of any type is stored with that type."""
    return fields(fields(stored).get("value"))
