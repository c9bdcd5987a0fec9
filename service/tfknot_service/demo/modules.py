"""A module with two releases, the root modules that call it, and a registry for it on the loopback address."""

import json
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tfknot_service.demo.files import DemoResource, state

MODULE, OLD_VERSION, NEW_VERSION = "acme/logs/aws", "1.4.0", "2.0.0"

_RELEASE = """variable "name" {{}}

variable "{retention}" {{
  default = 30
}}

resource "aws_cloudwatch_log_group" "this" {{
  name              = {name}
  retention_in_days = var.{retention}
}}
"""
# The new release renames an input that the ledger sets. It also lowers the name, which replaces the mailer's logs.
_RELEASES = {
    OLD_VERSION: _RELEASE.format(retention="days", name="var.name"),
    NEW_VERSION: _RELEASE.format(retention="retention_in_days", name="lower(var.name)"),
}
_CALLERS: dict[str, dict[str, str | int]] = {
    "ledger": {"name": "ledger", "days": 365},
    "mailer": {"name": "Mailer"},
    "reports": {"name": "reports"},
}


def sources(registry: str) -> Iterator[tuple[str, str]]:
    """Each caller's folder, with its configuration."""
    for folder, inputs in _CALLERS.items():
        arguments = {"source": f"{registry}/{MODULE}", "version": "~> 1.4", **inputs}
        lines = "".join(f"  {name:7} = {json.dumps(value)}\n" for name, value in arguments.items())
        yield folder, f'module "logs" {{\n{lines}}}\n'


def states() -> Iterator[tuple[str, bytes]]:
    for folder, inputs in _CALLERS.items():
        key = f"{folder}/terraform.tfstate"
        attributes = {"name": inputs["name"], "retention_in_days": inputs.get("days", 30)}
        yield key, state(key, 3, [DemoResource("module.logs.aws_cloudwatch_log_group.this", attributes=attributes)])


class _QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serving_registry(folder: Path) -> Iterator[str]:
    """Gives its host and port. The registry protocol needs only static files."""
    answers: dict[str, object] = {
        ".well-known/terraform.json": {"modules.v1": "/"},
        f"{MODULE}/versions": {"modules": [{"versions": [{"version": version} for version in _RELEASES]}]},
    }
    answers |= {f"{MODULE}/{version}/download": {"location": f"/{version}.zip"} for version in _RELEASES}
    for path, answer in answers.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(json.dumps(answer))
    for version, source in _RELEASES.items():
        with zipfile.ZipFile(folder / f"{version}.zip", "w") as package:
            package.writestr("main.tf", source)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_QuietFiles, directory=str(folder))) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
