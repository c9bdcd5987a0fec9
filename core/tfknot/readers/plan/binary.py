"""Binary plans: a zip of the changes, two states and the whole configuration."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import msgspec
from google.protobuf.message import DecodeError
from msgspec import Raw
from msgspec.msgpack import Ext

from tfknot.addrs import Address, is_managed, kind_of, parse_address, parse_module, parse_provider
from tfknot.engine import Engine
from tfknot.errors import InputError, LimitError
from tfknot.model import Action, Artifact, Configuration, Diagnostic, Plan, ResourceChange, State, StateLocator
from tfknot.options import Limits
from tfknot.readers.json_document import read_json
from tfknot.readers.locator import BACKEND_TYPES, locate_state
from tfknot.readers.obstacles import with_obstacles
from tfknot.readers.origin import LOCK_FILE, identify_engine
from tfknot.readers.plan import gaps
from tfknot.readers.plan.renames import with_pairings
from tfknot.readers.plan.schema import PlanMessage, unknown_field_numbers
from tfknot.readers.plan.values import COMPARED_ACTIONS, output_actions, with_value_facts

_ACTIONS: dict[int, Action] = {
    0: "no-op",
    1: "create",
    2: "read",
    3: "update",
    5: "delete",
    6: "delete-create",
    7: "create-delete",
    8: "forget",
    9: "create-forget",
    10: "create-forget",
}
_OPEN = 9
_NULL = msgspec.msgpack.encode(None)
_NEWEST_FORMAT = 3
_REASONS = {
    0: "",
    1: "replace_because_tainted",
    2: "replace_by_request",
    3: "replace_because_cannot_update",
    8: "delete_because_no_module",
    9: "replace_by_triggers",
    10: "read_because_config_unknown",
    11: "read_because_dependency_pending",
    13: "read_because_check_nested",
}
_MODES: dict[int, Literal["destroy", "refresh-only"]] = {1: "destroy", 2: "refresh-only"}
_TIMESTAMP = re.compile(r"[0-9T:.+Z-]{20,40}")


def read_binary_plan(files: Mapping[str, bytes], configuration: Configuration | None, limits: Limits) -> Artifact:
    message = PlanMessage()
    try:
        message.ParseFromString(files["tfplan"])
        listed = [item for item in message.changes if item.change.action in _ACTIONS and not _opens_ephemeral(item)]
        changes = with_obstacles(map(_read_change, listed), lambda at: _objects(listed[at].change), configuration)
        changes = with_pairings(changes, lambda at: _objects(listed[at].change))
        not_understood = tuple(_gaps(message))
        locator = _read_backend(message.backend)
        null_outputs = tuple(_text(item.name) for item in message.outputs if _becomes_null(item.change))
        outputs = output_actions((_text(item.name), _ACTIONS.get(item.change.action)) for item in message.outputs)
    except (DecodeError, msgspec.DecodeError, UnicodeDecodeError, OverflowError):
        raise InputError("the plan is damaged: its tfplan entry cannot be decoded") from None
    if not message.format:
        raise InputError("the plan is damaged: its tfplan entry names no format")

    state = _read_state(files, "tfstate", limits)
    if state is None:
        raise InputError("the plan is damaged: it has no tfstate entry")
    has_changes = any(change.action != "no-op" for change in changes if change.managed)
    engine = identify_engine(
        message.engine_version,
        {change.provider for change in changes} | {item.provider for item in state.objects},
        lock_file=files.get(LOCK_FILE),
        state_text=files["tfstate"],
        applyable=bool(message.applyable) if has_changes and not message.errored else None,
    )
    plan = Plan(
        changes,
        _MODES.get(message.mode) or _implied_mode(engine, changes, message.targets),
        errored=bool(message.errored),
        targets=tuple(str(parse_address(_text(target))) for target in message.targets),
        locator=locator,
        timestamp=message.timestamp if _TIMESTAMP.fullmatch(_text(message.timestamp)) else None,
        previous_state=_read_state(files, "tfstate-prev", limits),
        diagnostics=not_understood,
        null_outputs=null_outputs,
        outputs=outputs,
    )
    return Artifact("plan", engine, state, configuration, plan)


def read_variables(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """The root variables of a plan that `read_binary_plan` has accepted, each still in msgpack."""
    message = PlanMessage()
    message.ParseFromString(files["tfplan"])
    return {item.name.decode(errors="replace"): item.value.msgpack for item in message.variables}


def _opens_ephemeral(item: Any) -> bool:
    """OpenTofu 1.11 gives this the number of Terraform's create-then-forget. It adds no edge to those of the block."""
    return item.change.action == _OPEN and kind_of(_address(item).resource) == "ephemeral"


def _gaps(message: Any) -> Iterator[Diagnostic]:
    addresses = [str(_address(item)) for item in message.changes if item.change.action not in _ACTIONS]
    names = [f"field {number}" for number in sorted(unknown_field_numbers(message))]
    in_changes = {number for item in message.changes for number in unknown_field_numbers(item)}
    names += [f"field {number} of a change" for number in sorted(in_changes)]
    if message.format > _NEWEST_FORMAT:
        names.append(f"format {message.format}")
    if message.mode and message.mode not in _MODES:
        names.append(f"mode {message.mode}")
    yield from gaps.not_understood(addresses, names, defers=bool(message.deferred_changes or message.deferred_actions))
    if message.invoked_actions:
        yield Diagnostic.of("plan-invokes-action")


def _implied_mode(engine: Engine, changes: tuple[ResourceChange, ...], targets: Any) -> Literal["normal", "destroy"]:
    """Plans from before 0.15 do not record their mode."""
    only_deletes = bool(changes) and all(change.action == "delete" for change in changes)
    return "destroy" if not engine.behaviour.plans_record_mode and only_deletes and not targets else "normal"


def _read_state(files: Mapping[str, bytes], name: str, limits: Limits) -> State | None:
    if name not in files:
        return None
    try:
        return read_json(files[name], limits).state
    except LimitError:
        raise
    except InputError as error:
        raise InputError(f"the plan's {name} entry cannot be read: {error}") from None


def _text(value: str | bytes) -> str:
    """protobuf hands over bytes where a string field is not UTF-8."""
    if isinstance(value, bytes):
        raise InputError("the plan is damaged: a name in it is not text")
    return value


def _address(item: Any) -> Address:
    if item.address:
        address = parse_address(_text(item.address))
    else:
        key = _text(item.string_key) if item.HasField("string_key") else None
        address = Address(
            parse_module(_text(item.module)),
            f"{'data.' if item.is_data else ''}{_text(item.type)}.{_text(item.name)}",
            item.number_key if item.HasField("number_key") else key,
        )
    if not address.resource:
        raise InputError("the plan is damaged: a change names no resource")
    return address


def _read_change(item: Any) -> ResourceChange:
    address = _address(item)
    earlier = parse_address(_text(item.previous_address)) if item.previous_address else address
    change = ResourceChange(
        address.block,
        address.module,
        address.key,
        _ACTIONS[item.change.action],
        str(parse_provider(_text(item.provider))),
        managed=is_managed(address.resource),
        deposed=_text(item.deposed),
        reason=_REASONS.get(item.reason, "other"),
        moved_from=str(earlier) if earlier != address else "",
        imported=item.change.HasField("importing"),
    )
    if change.action not in COMPARED_ACTIONS or len(item.change.values) != 2:
        return change
    before, after = (_decode(value) for value in item.change.values)
    paths = ([step.attribute or _decode(step.key) for step in path.steps] for path in item.forcing_paths)
    return with_value_facts(change, before, after, paths)


def _objects(change: Any) -> tuple[Any, Any]:
    """A change with one value has the new object if it creates that, and otherwise the old one."""
    values = [*map(_decode, change.values), None, None]
    return (None, values[0]) if _ACTIONS[change.action] == "create" else (values[0], values[1])


def _becomes_null(change: Any) -> bool:
    """An output's value comes with its type, unless it is a bare null or unknown."""
    if _ACTIONS.get(change.action) != "update" or len(change.values) != 2:
        return False
    typed = msgspec.msgpack.decode(change.values[1].msgpack, type=list[Raw] | Ext | None)
    return typed is None or (isinstance(typed, list) and list(map(bytes, typed[1:])) == [_NULL])


def _decode(value: Any) -> Any:
    if not value.msgpack:
        return None
    decoded = msgspec.msgpack.decode(value.msgpack)
    # A path's key is wrapped with its type.
    return decoded[1] if isinstance(decoded, list) and len(decoded) == 2 else decoded


def _read_backend(backend: Any) -> StateLocator | None:
    settings = _decode(backend.config) if backend.type in BACKEND_TYPES else None
    return locate_state(backend.type, settings, _text(backend.workspace)) if isinstance(settings, dict) else None
