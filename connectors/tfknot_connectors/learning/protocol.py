"""The few messages of the plugin protocol, versions 5 and 6, that measuring needs, and the schemas in them."""

import json
from typing import Any, Literal, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from tfknot.providers.tables import Field, Schema

Message: TypeAlias = Any
"""The message classes are made at run time, so they have no static type."""

# Message: its fields as number:name:type. A type that starts with * is repeated.
_MESSAGES = {
    "Empty": "",
    "Schemas": "1:provider:Schema 2:resources:*Entry 3:data_sources:*Entry 4:diagnostics:*Diagnostic "
    "8:ephemerals:*Entry",
    "Entry": "1:name:string 2:schema:Schema",
    "Schema": "1:version:int64 2:block:Block",
    "Block": "2:attributes:*Attribute 3:blocks:*Nested 6:deprecated:bool",
    "Attribute": "1:name:string 2:type:bytes 4:required:bool 5:optional:bool 6:computed:bool 7:sensitive:bool "
    "9:deprecated:bool",
    "Object": "1:attributes:*Attribute 3:nesting:int64",
    "Nested": "1:name:string 2:block:Block 3:nesting:int64 4:min_items:int64 5:max_items:int64",
    "Value": "1:msgpack:bytes",
    "Path": "1:steps:*Step",
    "Step": "1:attribute:string",
    "Diagnostic": "1:severity:int64 2:summary:string 3:detail:string 4:path:Path",
    "Configure": "1:engine_version:string 2:configuration:Value",
    "Validate": "1:type:string 2:configuration:Value",
    "Diagnostics": "1:diagnostics:*Diagnostic",
    "Plan": "1:type:string 2:prior:Value 3:proposed:Value 4:configuration:Value 6:meta:Value",
    "Planned": "1:value:Value 2:forcing:*Path 4:diagnostics:*Diagnostic 5:legacy:bool",
}
# The two versions give the same number to different fields of an attribute.
_ATTRIBUTE_ENDINGS = {"5": " 10:write_only:bool 1000:nested:Object", "6": " 10:nested:Object 11:write_only:bool"}
_NESTING: dict[int, Literal["single", "list", "set", "map"]] = {1: "single", 2: "list", 3: "set", 4: "map", 5: "single"}
_MOST_FIELDS = 600
_MOST_DEPTH = 7


def _message_classes(protocol: str) -> dict[str, Message]:
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="plugin.proto", package="plugin")
    messages = _MESSAGES | {"Attribute": _MESSAGES["Attribute"] + _ATTRIBUTE_ENDINGS[protocol]}
    for message_name, fields in messages.items():
        message = file.message_type.add(name=message_name)
        for number, name, kind in (field.split(":") for field in fields.split()):
            label = kinds.LABEL_REPEATED if kind.startswith("*") else kinds.LABEL_OPTIONAL
            added = message.field.add(name=name, number=int(number), label=label)
            if kind.islower():
                added.type = getattr(kinds, f"TYPE_{kind.upper()}")
            else:
                added.type_name = f".plugin.{kind.removeprefix('*')}"
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"plugin.{name}")) for name in messages}


MESSAGES = {protocol: _message_classes(protocol) for protocol in _ATTRIBUTE_ENDINGS}
"""By the protocol's version, and then by name."""


def declared_schema(message: Message, *, shallow: bool = False) -> Schema:
    """A schema as the provider declares it, as deep as is worth storing: a web ACL has over 100,000 fields."""
    fields = _fields_of(message.block, 0 if shallow else 1)
    for depth in () if shallow else range(2, _MOST_DEPTH + 1):
        if _count(deeper := _fields_of(message.block, depth)) > _MOST_FIELDS:
            break
        fields = deeper
    return Schema(fields, version=message.version, deprecated=message.block.deprecated)


def _count(fields: dict[str, Field]) -> int:
    return sum(1 + _count(field.fields) for field in fields.values())


def _fields_of(block: Message, depth: int) -> dict[str, Field]:
    fields = {attribute.name: _attribute(attribute, depth) for attribute in block.attributes}
    for nested in block.blocks:
        fields[nested.name] = Field(
            nesting=_NESTING[nested.nesting],
            fields=_fields_of(nested.block, depth - 1) if depth else {},
            block=True,
            truncated=not depth and bool(nested.block.attributes or nested.block.blocks),
            min_items=nested.min_items,
            max_items=nested.max_items,
            deprecated=nested.block.deprecated,
            required=nested.min_items > 0,
        )
    return fields


def _attribute(attribute: Message, depth: int) -> Field:
    settable = attribute.required or attribute.optional
    if attribute.HasField("nested"):
        fields = {inner.name: _attribute(inner, depth - 1) for inner in attribute.nested.attributes} if depth else {}
        nesting = _NESTING[attribute.nested.nesting]
        field = Field(nesting=nesting, fields=fields, nested_type=True, truncated=not depth, settable=settable)
    else:
        field = _typed(json.loads(attribute.type), settable)
    field.required, field.computed, field.write_only = attribute.required, attribute.computed, attribute.write_only
    field.sensitive, field.deprecated = attribute.sensitive, attribute.deprecated
    return field


def _typed(spelling: Any, settable: bool) -> Field:
    """An argument that holds objects is probed like a block. SDKv2 lets users write it as one, too."""
    if settable and spelling[0] in ("list", "set") and spelling[1][0] == "object":
        return Field(nesting=spelling[0], fields={name: _typed(kind, True) for name, kind in spelling[1][1].items()})
    return Field(spelling=spelling, settable=settable)


def completed(fields: dict[str, Field], values: dict[str, Any]) -> dict[str, Any]:
    """The protocol wants every attribute of an object, and an empty collection for blocks that are left out."""
    absent: dict[str, Any] = {"list": [], "set": [], "map": {}}
    return {
        name: values.get(name, absent.get(field.nesting) if field.block else None) for name, field in fields.items()
    }
