"""Talks to a provider over its plugin protocol, as the engine does. A plan takes a millisecond or two this way."""

import re
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import grpc
import msgspec

from tfknot.errors import InputError
from tfknot.providers.tables import Field
from tfknot_connectors.learning.offline import OfflineSetup
from tfknot_connectors.learning.protocol import MESSAGES, Message, completed, declared_schema

Names: TypeAlias = tuple[str, ...]
"""The path to a field, without indexes and keys."""
Errors: TypeAlias = tuple[tuple[Names, str], ...]
Object: TypeAlias = dict[str, Any]

UNKNOWN = msgspec.msgpack.Ext(0, b"\0")
ANSWER_SECONDS = 30.0

_START_SECONDS = 120
_ASKED_FOR = {
    "TF_PLUGIN_MAGIC_COOKIE": "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
    "PLUGIN_PROTOCOL_VERSIONS": "5,6",
}
_HANDSHAKE = re.compile(r"1\|([56])\|(?:unix\|([^|]+)|tcp\|(127\.0\.0\.1:\d+))\|grpc")
_RENAMED_IN_6 = {
    "GetSchema": "GetProviderSchema",
    "Configure": "ConfigureProvider",
    "ValidateResourceTypeConfig": "ValidateResourceConfig",
}
_ERROR = 1


@dataclass(frozen=True)
class Reply:
    """What a provider said to one request: a planned object, or else its errors."""

    value: Object = field(default_factory=dict)
    forcing: frozenset[Names] = frozenset()
    errors: Errors = ()
    legacy: bool = False
    crashed: bool = False
    """It ended or did not answer in time, and was started anew."""


class Plugin:
    """A running provider, which is started anew when it crashes or hangs. It is only asked to validate and plan."""

    def __init__(self, program: Path, setup: OfflineSetup, answer_seconds: float = ANSWER_SECONDS) -> None:
        self.settings = setup.settings or {}
        self.hangs = 0
        self._program, self._setup, self._answer_seconds = program, setup, answer_seconds
        self._running = ExitStack()

    def __enter__(self) -> "Plugin":
        try:
            self._start()
            self.schemas = self._call("GetSchema", "Empty", "Schemas", _START_SECONDS)
            if errors := _errors_in(self.schemas):
                raise InputError(f"it cannot list its schemas: {errors[0][1]}")
            self._configure()
        except BaseException as error:
            self._running.close()
            if isinstance(error, grpc.RpcError):
                raise InputError("it crashed or hung when it was asked for its schemas") from None
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def validate(self, kind: str, configuration: Object) -> Errors:
        request = {"type": kind, "configuration": _packed(configuration)}
        try:
            return _errors_in(self._call("ValidateResourceTypeConfig", "Validate", "Diagnostics", **request))
        except grpc.RpcError as error:
            return self._recovered(error).errors

    def plan(self, kind: str, prior: Object | None, proposed: Object, configuration: Object) -> Reply:
        values = {"prior": _packed(prior), "proposed": _packed(proposed), "configuration": _packed(configuration)}
        try:
            planned = self._call("PlanResourceChange", "Plan", "Planned", type=kind, **values)
        except grpc.RpcError as error:
            return self._recovered(error)
        if errors := _errors_in(planned):
            return Reply(errors=errors)
        value = None
        with suppress(msgspec.DecodeError):
            value = msgspec.msgpack.decode(planned.value.msgpack)
        if not isinstance(value, dict) or not value.keys() >= configuration.keys():
            return Reply(errors=(((), "no object was planned"),))
        return Reply(value, frozenset(map(_names, planned.forcing)), legacy=planned.legacy)

    def _start(self) -> None:
        home = Path(self._running.enter_context(tempfile.TemporaryDirectory(prefix="tfknot-")))
        environment = self._setup.environment(home) | _ASKED_FOR
        # A file, unlike a pipe, cannot block us when the provider says nothing, nor the provider when it says much.
        output = self._running.enter_context((home / "output").open("a+b"))
        self._setup.furnish(home)
        try:
            process = subprocess.Popen(
                [self._program],
                env=environment,
                cwd=home,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.DEVNULL,
            )
        except OSError as error:
            raise InputError(f"its program cannot be started here: {error.strerror}") from None
        self._running.callback(process.wait)
        self._running.callback(process.kill)
        line, deadline = b"", time.monotonic() + _START_SECONDS
        while not line.endswith(b"\n") and process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.01)
            output.seek(0)
            line = output.readline(4096)
        if not (handshake := _HANDSHAKE.match(line.decode(errors="replace"))):
            raise InputError("its program did not start as a provider of plugin protocol 5 or 6")
        self._protocol = handshake[1]
        options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
        self._channel = grpc.insecure_channel(handshake[3] or f"unix:{handshake[2]}", options)
        self._running.callback(self._channel.close)

    def _configure(self) -> None:
        if self._setup.settings is None:
            return
        fields = declared_schema(self.schemas.provider).fields
        configuration = _packed(_whole(fields, self._setup.settings_for(fields)))
        try:
            request = {"engine_version": "1.15.5", "configuration": configuration}
            errors = _errors_in(self._call("Configure", "Configure", "Diagnostics", _START_SECONDS, **request))
        except grpc.RpcError:
            errors = (((), "it crashed or hung"),)
        if errors:
            raise SettingsRefusedError(f"it refuses the settings that keep it offline: {errors[0][1]}")

    def _call(self, method: str, request: str, response: str, seconds: float = 0, /, **fields: Any) -> Message:
        messages = MESSAGES[self._protocol]
        method = _RENAMED_IN_6.get(method, method) if self._protocol == "6" else method
        call = self._channel.unary_unary(
            f"/tfplugin{self._protocol}.Provider/{method}", response_deserializer=messages[response].FromString
        )
        return call(messages[request](**fields).SerializeToString(), timeout=seconds or self._answer_seconds)

    def _recovered(self, error: Any) -> Reply:
        """Made-up values make some types panic, which ends the process. UNKNOWN is an error that it returned."""
        crashed = error.code() != grpc.StatusCode.UNKNOWN
        self.hangs += error.code() == grpc.StatusCode.DEADLINE_EXCEEDED
        if crashed:
            self._running.close()
            self._start()
            self._configure()
        return Reply(errors=(((), str(error.details())),), crashed=crashed)


class SettingsRefusedError(InputError):
    """This release of a provider does not take the settings that are known for it."""


def _whole(fields: dict[str, Field], settings: Object) -> Object:
    """Settings in the shape that this release wants. Some were a block or a flag in one and are not in the next."""
    values: Object = {}
    for name in settings.keys() & fields.keys():
        value, wanted = settings[name], fields[name]
        if wanted.nesting:
            value = _whole(wanted.fields, value) if wanted.nesting == "single" else [_whole(wanted.fields, value)]
        values[name] = "true" if value is True and wanted.spelling == "string" else value
    return completed(fields, values)


def _packed(value: Object | None) -> dict[str, bytes]:
    return {"msgpack": msgspec.msgpack.encode(value)}


def _names(path: Message) -> Names:
    return tuple(step.attribute for step in path.steps if step.attribute)


def _errors_in(reply: Message) -> Errors:
    errors = (problem for problem in reply.diagnostics if problem.severity == _ERROR)
    return tuple((_names(problem.path), f"{problem.summary}: {problem.detail}") for problem in errors)
