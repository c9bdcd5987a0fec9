"""Writes states and binary plans in Terraform's formats, for the sample fleet."""

import io
import json
import uuid
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from tfknot.addrs import is_managed, label_of, parse_address, resource_type
from tfknot.readers.plan.schema import PlanMessage

BUCKET = "tfknot-demo"
_ACTIONS = {"create": 1, "read": 2, "update": 3, "delete": 5, "replace": 6, "create-delete": 7}
_CANNOT_UPDATE, _DEPENDENCY_PENDING = 3, 11
_UNKNOWN = msgspec.msgpack.Ext(0, b"\0")


@dataclass(frozen=True)
class DemoResource:
    """A resource of a sample state."""

    address: str
    """With its module instance, as in `module.role["a"].aws_iam_role.this`."""
    dependencies: Sequence[str] = ()
    keys: Sequence[int | str | None] = (None,)
    alias: str = ""
    create_before_destroy: bool = False
    deposed: bool = False
    """It also has a deposed object."""
    attributes: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class SampleChange:
    """A change in a sample plan."""

    address: str
    action: str
    forced_by: str = ""
    unknown: bool = False
    """The attribute that forces the replacement is not known until apply."""


def _parts(address: str) -> tuple[str, str, str, str]:
    module, resource, _ = parse_address(address)
    return module, "managed" if is_managed(resource) else "data", resource_type(resource), label_of(resource)


def _provider(address: str, alias: str = "") -> str:
    name = _parts(address)[2].partition("_")[0]
    namespace = "terraform.io/builtin" if name == "terraform" else "registry.terraform.io/hashicorp"
    return f'provider["{namespace}/{name}"]' + (f".{alias}" if alias else "")


def state(key: str, serial: int, resources: Sequence[DemoResource], version: str = "1.10.3", **outputs: str) -> bytes:
    lineage = str(uuid.uuid5(uuid.NAMESPACE_URL, key))
    header = {"version": 4, "terraform_version": version, "serial": serial, "lineage": lineage}
    values = {name: {"value": value, "type": "string"} for name, value in outputs.items()}
    return msgspec.json.encode(header | {"outputs": values, "resources": list(map(_entry, resources))})


def remote_state(producer: str, **outputs: str) -> DemoResource:
    """A data source that has read these outputs from the sample workspace in the folder `producer`."""
    copies = {"config": {"path": f"../{producer}/terraform.tfstate"}, "outputs": outputs}
    typed = {name: {"value": each, "type": ["object", dict.fromkeys(each, "string")]} for name, each in copies.items()}
    return DemoResource(f"data.terraform_remote_state.{producer}", attributes={"backend": "local"} | typed)


def _entry(resource: DemoResource) -> dict[str, Any]:
    module, mode, kind, name = _parts(resource.address)
    attributes = {"id": name, **resource.attributes}
    common = {"schema_version": 0, "attributes": attributes, "dependencies": sorted(resource.dependencies)}
    common |= {"create_before_destroy": True} if resource.create_before_destroy else {}
    instances = [common if key is None else {"index_key": key} | common for key in resource.keys]
    instances += [instances[0] | {"deposed": "5f3a9c01"}] if resource.deposed else []
    entry = {"mode": mode, "type": kind, "name": name, "provider": _provider(resource.address, resource.alias)}
    return ({"module": module} if module else {}) | entry | {"instances": instances}


def plan(key: str, prior_state: bytes, modules: Mapping[str, str], changes: Sequence[SampleChange] = ()) -> bytes:
    """`modules` holds each module's source, by its name; the root's is empty."""
    message = PlanMessage(
        format=3, engine_version=json.loads(prior_state)["terraform_version"], applyable=int(bool(changes))
    )
    message.backend.type, message.backend.workspace = "s3", "default"
    message.backend.config.msgpack = msgspec.msgpack.encode({"bucket": BUCKET, "key": key})
    for change in changes:
        _add_change(message, change)
    manifest = [{"Key": name, "Dir": name or ".", "Source": name and f"./{name}"} for name in modules]
    entries = {"tfplan": message.SerializeToString(), "tfstate": prior_state, "tfstate-prev": prior_state}
    entries |= {f"tfconfig/m-{name}/main.tf": source for name, source in modules.items()}
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as plan_file:
        for name, content in (entries | {"tfconfig/modules.json": json.dumps(manifest)}).items():
            plan_file.writestr(zipfile.ZipInfo(name), content)
    return archive.getvalue()


def _add_change(message: Any, change: SampleChange) -> None:
    entry = message.changes.add(address=change.address, provider=_provider(change.address))
    entry.change.action = _ACTIONS[change.action]
    attribute = change.forced_by or "description"
    before: object = {attribute: "old"}
    after: object = {attribute: _UNKNOWN if change.unknown else "new"}
    for value in {"create": [after], "delete": [before]}.get(change.action, [before, after]):
        entry.change.values.add(msgpack=msgspec.msgpack.encode(value))
    if change.forced_by:
        entry.forcing_paths.add().steps.add(attribute=change.forced_by)
        entry.reason = _CANNOT_UPDATE
    elif change.action == "read":
        entry.reason = _DEPENDENCY_PENDING
