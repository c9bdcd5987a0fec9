"""The few protobuf fields of a binary plan that are read."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.unknown_fields import UnknownFieldSet

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {"string": _Field.TYPE_STRING, "bytes": _Field.TYPE_BYTES, "int": _Field.TYPE_INT64}

# Message: {field: (number, type)}. A type that starts with * is repeated.
_MESSAGES = {
    "Plan": {
        "format": (1, "int"),
        "variables": (2, "*Variable"),
        "changes": (3, "*ResourceChange"),
        "outputs": (4, "*OutputChange"),
        "targets": (5, "*string"),
        "backend": (13, "Backend"),
        "engine_version": (14, "string"),
        "mode": (17, "int"),
        "errored": (20, "int"),
        "timestamp": (21, "string"),
        "applyable": (25, "int"),
        "deferred_changes": (27, "*Opaque"),
        "deferred_actions": (31, "*Opaque"),
        "invoked_actions": (32, "*string"),
    },
    "Opaque": {},
    "Variable": {"name": (1, "bytes"), "value": (2, "Value")},
    "Backend": {"type": (1, "string"), "config": (2, "Value"), "workspace": (3, "string")},
    "ResourceChange": {
        # Up to 0.14 the address comes in pieces.
        "module": (1, "string"),
        "is_data": (2, "int"),
        "type": (3, "string"),
        "name": (4, "string"),
        "string_key": (5, "string"),
        "number_key": (6, "int"),
        "deposed": (7, "string"),
        "provider": (8, "string"),
        "change": (9, "Change"),
        "forcing_paths": (11, "*Path"),
        "reason": (12, "int"),
        "address": (13, "string"),
        "previous_address": (14, "string"),
    },
    "OutputChange": {"name": (1, "string"), "change": (2, "Change")},
    "Change": {"action": (1, "int"), "values": (2, "*Value"), "importing": (5, "Opaque")},
    "Value": {"msgpack": (1, "bytes")},
    "Path": {"steps": (1, "*Step")},
    "Step": {"attribute": (1, "string"), "key": (2, "Value")},
}
# Drift, check results and the like: what is known not to bear on the graph, or only through the
# changes and the configuration.
_PASSED_OVER = {"Plan": {6, 15, 16, 18, 19, 22, 26, 28, 29, 30, 500_000_001}, "ResourceChange": {10}}


def unknown_field_numbers(message: Any) -> set[int]:
    unknown: Any = UnknownFieldSet(message)
    return {field.field_number for field in unknown} - _PASSED_OVER[message.DESCRIPTOR.name]


def _plan_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="plan.proto", package="tfknot")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, (number, kind) in fields.items():
            label = _Field.LABEL_REPEATED if kind.startswith("*") else _Field.LABEL_OPTIONAL
            kind = kind.removeprefix("*")
            if kind in _SCALARS:
                message.field.add(name=name, number=number, label=label, type=_SCALARS[kind])
            else:
                message.field.add(name=name, number=number, label=label, type_name=f".tfknot.{kind}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("tfknot.Plan"))


PlanMessage = _plan_class()
