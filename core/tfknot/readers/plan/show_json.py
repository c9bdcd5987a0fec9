"""The output of `terraform show -json`, for plans and for states."""

from collections.abc import Iterator
from typing import Any, get_args

import msgspec
from msgspec import Raw, Struct

from tfknot.addrs import (
    Address,
    Key,
    LocalProvider,
    ModuleInstance,
    ModulePath,
    ProviderAddress,
    Resource,
    module_path,
    parse_address,
    parse_module,
    parse_provider,
    without_keys,
)
from tfknot.engine import Engine
from tfknot.errors import InputError
from tfknot.model import Action, Artifact, Diagnostic, Objects, Plan, ResourceChange, State, StoredKey
from tfknot.readers.hidden_keys import without_secret_keys
from tfknot.readers.json_values import NULL, decoded, fields
from tfknot.readers.obstacles import with_obstacles
from tfknot.readers.origin import identify_engine
from tfknot.readers.plan import gaps
from tfknot.readers.plan.renames import with_pairings
from tfknot.readers.plan.show_json_configuration import JsonConfiguration, read_json_configuration
from tfknot.readers.plan.values import COMPARED_ACTIONS, UNKNOWN, output_actions, with_value_facts
from tfknot.readers.secrets import GENERATED, flagged, sensitive_outputs
from tfknot.readers.state.legacy_dependencies import resolve_relative

_ACTIONS: dict[tuple[str, ...], Action] = {
    **{tuple(action.split("-")): action for action in get_args(Action) if action != "no-op"},
    ("no-op",): "no-op",
    ("forget", "create"): "create-forget",
}
_PASSED_OVER = {
    *("resource_drift", "relevant_attributes", "complete", "proposed_unknown", "condition_results", "provider_schemas")
}


class _Resource(Struct, kw_only=True):
    type: str
    name: str
    mode: str = "managed"
    index: StoredKey = None
    provider_name: str = ""

    def address(self, module: ModuleInstance) -> Address:
        """Built from its parts, because the address that 0.12 prints lacks the module and the index."""
        prefix = "" if self.mode == "managed" else f"{self.mode}."
        return Address(module, f"{prefix}{self.type}.{self.name}", self.index)

    def default_provider(self) -> str:
        name = self.provider_name or self.type.partition("_")[0]
        source, alias = (name, "") if "/" in name else LocalProvider.parse(name)
        return str(parse_provider(str(ProviderAddress(ModulePath(""), source, alias))))


class _StateResource(_Resource):
    depends_on: list[str] | None = None
    tainted: bool = False
    deposed_key: str = ""
    values: Raw = NULL
    sensitive_values: Raw = NULL


class _Module(Struct):
    address: str = ""
    resources: list[_StateResource] | None = None
    child_modules: list["_Module"] | None = None


class _Values(Struct):
    root_module: _Module | None = None
    outputs: Raw = NULL


class _State(Struct):
    terraform_version: Any = None
    values: _Values | None = None


class _Difference(Struct):
    actions: tuple[str, ...] = ()
    before: Raw = NULL
    after: Raw = NULL
    after_unknown: Raw = NULL
    after_sensitive: Raw = NULL
    replace_paths: list[list[Any]] | None = None
    importing: Raw = NULL


class _Change(_Resource):
    change: _Difference
    module_address: str = ""
    deposed: str = ""
    action_reason: str = ""
    previous_address: str = ""


class _Checked(Struct):
    kind: str = ""
    module: str = ""


class _Check(Struct):
    address: _Checked | None = None


class _Document(_State):
    format_version: str = ""
    variables: Raw = NULL
    prior_state: _State | None = None
    planned_values: Raw = Raw()
    resource_changes: list[_Change] | None = None
    output_changes: dict[str, _Difference] | None = None
    configuration: JsonConfiguration | None = None
    errored: bool = False
    applyable: bool | None = None
    timestamp: str | None = None
    checks: list[_Check] | None = None
    deferred_changes: list[Raw] | None = None
    action_invocations: list[Raw] | None = None


def read_show_json(data: bytes) -> Artifact:
    document = msgspec.json.decode(data, type=_Document)
    if document.format_version.partition(".")[0] not in ("0", "1"):
        raise InputError("this JSON's format_version is not 0.x or 1.x, which tfknot reads: supply the binary plan")
    version = document.terraform_version or (document.prior_state and document.prior_state.terraform_version)
    relative = not Engine.of("terraform", version).behaviour.stores_absolute_dependencies
    plan_parts = (document.resource_changes, document.configuration, document.prior_state)
    if not document.planned_values and all(part is None for part in plan_parts):
        state = _read_state(document, {}, relative)
        return Artifact("state-json", identify_engine(version, {item.provider for item in state.objects}), state)
    return without_secret_keys(_read_plan(document, version, relative, data), _marked(document))


def _read_plan(document: _Document, version: object, relative: bool, data: bytes) -> Artifact:
    listed = [item for item in document.resource_changes or () if item.change.actions in _ACTIONS]
    sources = {item.address(parse_module(item.module_address)).block: item.default_provider() for item in listed}
    configuration, providers = read_json_configuration(document.configuration, sources)
    state = _read_state(document.prior_state or _State(), providers, relative)
    read = (_read_change(item, providers) for item in listed)
    changes = with_obstacles(read, lambda position: _objects(listed[position].change), configuration)
    changes = with_pairings(changes, lambda position: _objects(listed[position].change))
    engine = identify_engine(
        version,
        {change.provider for change in changes} | {item.provider for item in state.objects},
        applyable=document.applyable is not None,
    )
    # Nothing else deletes, with no reason given, everything that the configuration still declares.
    destroys = bool(changes) and all(
        change.action == "delete" and not change.reason for change in changes if change.managed
    )
    is_destroy = destroys and any(change.managed and change.block in providers for change in changes)
    outputs = document.output_changes or {}
    plan = Plan(
        changes,
        "destroy" if is_destroy else "normal",
        errored=document.errored,
        timestamp=document.timestamp,
        diagnostics=tuple(_gaps(document, data)),
        null_outputs=tuple(name for name, change in outputs.items() if _becomes_null(change)),
        outputs=output_actions((name, _ACTIONS.get(change.actions)) for name, change in outputs.items()),
    )
    return Artifact("plan-json", engine, state, configuration, plan)


def _marked(document: _Document) -> Iterator[object]:
    """The values that are marked as sensitive. A plan can be large, so only the objects with a mark are decoded."""
    root = document.configuration and document.configuration.root_module
    for name, given in fields(decoded(document.variables)).items():
        if root and fields(fields(root.variables).get(name)).get("sensitive"):
            yield given
    state = (document.prior_state and document.prior_state.values) or _Values()
    yield from sensitive_outputs(state.outputs)
    objects = [(item.change.after, item.change.after_sensitive) for item in document.resource_changes or ()]
    for _, item in _walk(state.root_module):
        objects.append((item.values, item.sensitive_values))
        yield fields(decoded(item.values)).get("result") if item.type in GENERATED else None
    for value, flags in objects:
        if b"true" in bytes(flags):
            yield from flagged(decoded(value), decoded(flags))


def _becomes_null(change: _Difference) -> bool:
    is_known = bytes(change.after_unknown) in (b"false", b"null")
    return change.actions == ("update",) and is_known and bytes(change.after) == b"null"


def _gaps(document: _Document, data: bytes) -> Iterator[Diagnostic]:
    changes = document.resource_changes or []
    unknown = (item for item in changes if item.change.actions not in _ACTIONS and item.mode != "ephemeral")
    addresses = [str(item.address(parse_module(item.module_address))) for item in unknown]
    others = msgspec.json.decode(data, type=dict[str, Raw]).keys() - _PASSED_OVER - set(_Document.__struct_fields__)
    names = [f"the field {name[:80]}" for name in sorted(others)]
    yield from gaps.not_understood(addresses, names, defers=bool(document.deferred_changes))
    root = document.configuration and document.configuration.root_module
    if document.action_invocations or (root and root.has_actions):
        yield Diagnostic.of("plan-json-hides-actions")
    checks = (item.address for item in document.checks or () if item.address)
    checked_modules = {check.module for check in checks if check.kind == "check" and check.module}
    if any(
        item.change.actions == ("read",) and module_path(item.module_address) in checked_modules for item in changes
    ):
        yield Diagnostic.of("plan-json-hides-checks")


def _walk(root: _Module | None) -> Iterator[tuple[Address, _StateResource]]:
    pending = [root] if root else []
    while pending:
        module = pending.pop()
        address = parse_module(module.address)
        yield from ((resource.address(address), resource) for resource in module.resources or ())
        pending.extend(reversed(module.child_modules or ()))


def _read_state(state: _State, providers: dict[Resource, str], may_be_relative: bool) -> State:
    groups: dict[Objects, list[Key]] = {}
    for address, resource in _walk(state.values.root_module if state.values else None):
        traits = Objects(
            address.block,
            address.module,
            providers.get(address.block) or resource.default_provider(),
            (),
            tuple(dict.fromkeys(Resource(without_keys(name)) for name in resource.depends_on or ())),
            managed=resource.mode == "managed",
            tainted=resource.tainted,
            deposed=resource.deposed_key,
        )
        groups.setdefault(traits, []).append(address.key)
    objects = [msgspec.structs.replace(traits, keys=tuple(keys)) for traits, keys in groups.items()]
    blocks = {item.block for item in objects}
    # 0.12 changed from relative to absolute names midway; absolute ones all name blocks of this state.
    relative = {
        position: item.dependencies
        for position, item in enumerate(objects)
        if may_be_relative and item.dependencies and blocks.isdisjoint(item.dependencies)
    }
    return State(resolve_relative(objects, relative), complete=False)


def _read_change(item: _Change, providers: dict[Resource, str]) -> ResourceChange:
    address = item.address(parse_module(item.module_address))
    change = ResourceChange(
        address.block,
        address.module,
        address.key,
        _ACTIONS[item.change.actions],
        providers.get(address.block) or item.default_provider(),
        managed=item.mode == "managed",
        deposed=item.deposed,
        reason=item.action_reason,
        moved_from=item.previous_address and str(parse_address(item.previous_address)),
        imported=bytes(item.change.importing) != b"null",
    )
    if change.action not in COMPARED_ACTIONS:
        return change
    before, after = _objects(item.change)
    return with_value_facts(change, before, after, item.change.replace_paths or ())


def _objects(change: _Difference) -> tuple[Any, Any]:
    decode = msgspec.json.decode
    return decode(change.before), _mark_unknown(decode(change.after), decode(change.after_unknown))


def _mark_unknown(value: Any, unknown: Any) -> Any:
    if unknown is True:
        return UNKNOWN
    if isinstance(unknown, dict) and isinstance(value, dict):
        return {name: _mark_unknown(value.get(name), unknown.get(name)) for name in value | unknown}
    if isinstance(unknown, list) and isinstance(value, list) and len(unknown) == len(value):
        return list(map(_mark_unknown, value, unknown))
    return value
