"""Talks to a provider over its plugin protocol, as the engine does. A plan takes a millisecond or two this way."""

import json
import subprocess
import tempfile
from dataclasses import dataclass

import grpc
import msgspec
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from tfknot.providers.tables import Field

UNKNOWN = msgspec.msgpack.Ext(0, b"\0")
HANDSHAKE = {
    "TF_PLUGIN_MAGIC_COOKIE": "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
    "PLUGIN_PROTOCOL_VERSIONS": "5,6",
}
_RENAMED_IN_6 = {
    "GetSchema": "GetProviderSchema",
    "Configure": "ConfigureProvider",
    "ValidateResourceTypeConfig": "ValidateResourceConfig",
}
_NESTING = {1: "single", 2: "list", 3: "set", 4: "map", 5: "single"}
_ERROR = 1
# Message: its fields as number:name:type. A type that starts with * is repeated.
_MESSAGES = {
    "Schemas": "1:provider:Schema 2:resources:*Entry 3:data_sources:*Entry",
    "Entry": "1:name:string 2:schema:Schema",
    "Schema": "2:block:Block",
    "Block": "2:attributes:*Attribute 3:blocks:*Nested",
    "Attribute": "1:name:string 2:type:bytes 4:required:bool 5:optional:bool 6:computed:bool 7:sensitive:bool "
    "10:write_only:bool",
    "Nested": "1:name:string 2:block:Block 3:nesting:int64 4:least:int64",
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


def _message_classes():
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="plugin.proto", package="plugin")
    for message_name, fields in _MESSAGES.items():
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
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"plugin.{name}")) for name in _MESSAGES}


MESSAGES = _message_classes()


@dataclass(frozen=True)
class Answer:
    value: dict | None = None
    forcing: frozenset = frozenset()
    """Paths of names, without indexes and keys."""
    errors: tuple = ()
    """The path and the text of each."""
    legacy: bool = False
    crashed: bool = False


def fields_of(block, depth):
    """Blocks below this depth are left without fields: a web ACL's rules would have hundreds of thousands."""
    fields = {}
    # Protocol 6 gives no type for an attribute that nests others. It is left out, so a change to it is in doubt.
    for attribute in (attribute for attribute in block.attributes if attribute.type):
        fields[attribute.name] = field = _typed(json.loads(attribute.type), attribute.required or attribute.optional)
        field.required, field.computed, field.write_only = attribute.required, attribute.computed, attribute.write_only
        field.sensitive = attribute.sensitive
    for nested in block.blocks:
        inner = fields_of(nested.block, depth - 1) if depth else {}
        fields[nested.name] = Field(
            nesting=_NESTING[nested.nesting], fields=inner, block=True, required=nested.least > 0
        )
    return fields


def _typed(spelling, settable):
    """An argument that holds objects is probed like a block. SDKv2 lets users write it as one, too."""
    if settable and spelling[0] in ("list", "set") and spelling[1][0] == "object":
        return Field(nesting=spelling[0], fields={name: _typed(kind, True) for name, kind in spelling[1][1].items()})
    return Field(spelling=spelling, settable=settable)


def completed(fields, values):
    """The protocol wants every attribute of an object."""
    return {
        name: values.get(name, [] if field.block and field.nesting in ("list", "set") else None)
        for name, field in fields.items()
    }


def _packed(value):
    return {"msgpack": msgspec.msgpack.encode(value)}


def _names(path):
    return tuple(step.attribute for step in path.steps if step.attribute)


class Plugin:
    def __init__(self, program, environment, settings):
        """With None for `settings`, the provider is never configured."""
        self.program, self.environment, self.settings = program, environment, settings or {}
        self.is_configured = settings is not None
        self.schemas = None
        self.calls = self.crashes = 0
        self._start()

    def _start(self):
        self.home = tempfile.TemporaryDirectory()
        environment = self.environment | HANDSHAKE | {"HOME": self.home.name, "TMPDIR": self.home.name}
        self.process = subprocess.Popen(
            [self.program], env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        _, self.protocol, _, socket, *_ = self.process.stdout.readline().split("|")
        options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
        self.channel = grpc.insecure_channel(f"unix:{socket}", options)
        self.schemas = self.schemas or self._call("GetSchema", b"", "Schemas")
        if self.is_configured:
            self._configure()

    def _configure(self):
        fields = fields_of(self.schemas.provider.block, 1)
        # Google's provider has a setting for each service's address.
        endpoints = [name for name in fields if name.endswith("_custom_endpoint")]
        settings = dict.fromkeys(endpoints, f"{self.environment['HTTP_PROXY']}/v1/") | self.settings
        request = MESSAGES["Configure"](engine_version="1.15.5", configuration=_packed(completed(fields, settings)))
        for problem in self._call("Configure", request.SerializeToString(), "Diagnostics").diagnostics:
            if problem.severity == _ERROR:
                self.stop()
                raise RuntimeError(f"{problem.summary}: {problem.detail}")

    def stop(self):
        self.channel.close()
        self.process.kill()
        self.process.communicate()
        self.home.cleanup()

    def _call(self, method, request, response, timeout=120):
        method = _RENAMED_IN_6.get(method, method) if self.protocol == "6" else method
        call = self.channel.unary_unary(f"/tfplugin{self.protocol}.Provider/{method}")
        return MESSAGES[response].FromString(call(request, timeout=timeout))

    def _ask(self, method, request, response):
        """The response, and an `Answer` with the errors if there are any."""
        self.calls += 1
        try:
            reply = self._call(method, request.SerializeToString(), response, timeout=30)
        except grpc.RpcError as error:
            # Made-up values make some types panic, which ends the process.
            crashed = error.code() != grpc.StatusCode.UNKNOWN
            if crashed:
                self.crashes += 1
                self.stop()
                self._start()
            return None, Answer(errors=(((), str(error.details())),), crashed=crashed)
        errors = tuple(
            (_names(problem.path), f"{problem.summary}: {problem.detail}")
            for problem in reply.diagnostics
            if problem.severity == _ERROR
        )
        return reply, Answer(errors=errors)

    def validate(self, kind, configuration):
        request = MESSAGES["Validate"](type=kind, configuration=_packed(configuration))
        return self._ask("ValidateResourceTypeConfig", request, "Diagnostics")[1].errors

    def plan(self, kind, prior, proposed, configuration):
        request = MESSAGES["Plan"](
            type=kind, prior=_packed(prior), proposed=_packed(proposed), configuration=_packed(configuration)
        )
        planned, refusal = self._ask("PlanResourceChange", request, "Planned")
        if refusal.errors:
            return refusal
        value = msgspec.msgpack.decode(planned.value.msgpack)
        return Answer(value, frozenset(map(_names, planned.forcing)), legacy=planned.legacy)
