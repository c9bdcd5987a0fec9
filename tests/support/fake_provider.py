"""A provider of plugin protocol 6 with nested attributes, and with types that crash and hang. It logs its calls."""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import msgspec

from tfknot_connectors.learning.plugin import UNKNOWN
from tfknot_connectors.learning.protocol import MESSAGES

SOURCE = "example.com/acme/acme"
_MESSAGES = MESSAGES["6"]
_SINGLE, _LIST, _MAP = 1, 2, 4


def install(root, kinds=("acme_thing",), source=SOURCE):
    """As `init` would, in version 1.2.0. Gives the program."""
    folder = root / ".terraform/providers" / source / "1.2.0/linux_amd64"
    folder.mkdir(parents=True)
    program = folder / f"terraform-provider-{source.rpartition('/')[2]}_v1.2.0"
    call = f"runpy.run_path({__file__!r})['serve']({str(root / 'calls')!r}, {kinds!r})"
    program.write_text(f"#!{sys.executable}\nimport runpy\n{call}\n")
    program.chmod(0o755)
    return program


def calls(root):
    log = root / "calls"
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def _text(name, **flags):
    return {"name": name, "type": b'"string"', "optional": "required" not in flags} | flags


def _nested(name, nesting, *attributes, **flags):
    return {"name": name, "optional": True, "nested": {"nesting": nesting, "attributes": attributes}} | flags


_ATTRIBUTES = (
    _text("id", computed=True, optional=False),
    _text("title", required=True),
    _text("note"),
    _text("token", write_only=True),
    _nested("disk", _SINGLE, _text("kind"), _text("label"), computed=True),
    _nested("rules", _LIST, _text("port", required=True), _text("mode", computed=True)),
    _nested("users", _MAP, _text("shell"), _text("password", sensitive=True), _text("team")),
)


def _planned(request):
    if request.type.endswith("crashes"):
        os._exit(2)
    if request.type.endswith("hangs"):
        time.sleep(600)
    prior, value, given = (
        msgspec.msgpack.decode(each.msgpack) for each in (request.prior, request.proposed, request.configuration)
    )
    value["id"] = prior["id"] if prior else UNKNOWN
    if given["disk"] is None:
        value["disk"] = {"kind": "ssd", "label": None}
    if isinstance(given["rules"], list):
        value["rules"] = [rule | {"mode": rule["mode"] or "allow"} for rule in given["rules"]]
    paths = (("title",), ("disk", "kind"), ("users", "shell"))
    forcing = [path for path in paths if prior and _at(prior, path) != _at(value, path)]
    steps = [{"steps": [{"attribute": name} for name in path]} for path in forcing]
    return _MESSAGES["Planned"](value={"msgpack": msgspec.msgpack.encode(value)}, forcing=steps)


def _at(value, path):
    for name in path:
        value = value.get("key", value).get(name) if isinstance(value, dict) else value
    return value


def serve(log, kinds):
    def note(entry):
        with Path(log).open("a") as file:
            file.write(json.dumps(entry) + "\n")

    def handler(request, answer):
        return grpc.unary_unary_rpc_method_handler(
            lambda message, _: answer(message).SerializeToString(), _MESSAGES[request].FromString
        )

    def configure(_):
        note("configured")
        return _MESSAGES["Diagnostics"]()

    note({"environment": dict(os.environ), "folder": str(Path.cwd())})
    types = [{"name": kind, "schema": {"version": 3, "block": {"attributes": _ATTRIBUTES}}} for kind in kinds]
    handlers = {
        "GetProviderSchema": handler("Empty", lambda _: _MESSAGES["Schemas"](resources=types)),
        "ConfigureProvider": handler("Configure", configure),
        "ValidateResourceConfig": handler("Validate", lambda _: _MESSAGES["Diagnostics"]()),
        "PlanResourceChange": handler("Plan", _planned),
    }
    server = grpc.server(ThreadPoolExecutor(2), [grpc.method_handlers_generic_handler("tfplugin6.Provider", handlers)])
    socket = Path(os.environ["TMPDIR"], "socket")
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    print(f"1|6|unix|{socket}|grpc|", flush=True)
    server.wait_for_termination()
