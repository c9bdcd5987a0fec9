"""The names that users' programs rely on, one a line.

python -m tests.service.public_names >tests/workers/releases/VERSION.names.txt
"""

import inspect
import sys
import tempfile
from contextlib import closing, redirect_stdout
from pathlib import Path

import typer
from prometheus_client.parser import text_string_to_metric_families
from pydantic import BaseModel

import tfknot
from tests.service.serving import client_for
from tests.workers import samples
from tests.workers.harness import Harness
from tfknot import render
from tfknot_service.cli import app


def public_names(folder):
    with closing(Harness(folder)) as harness:
        harness.write(samples.KEY, samples.slow())
        http = client_for(harness)
        service = [*_api(http.get("/openapi.json").json()), *_metrics(http.get("/metrics").text)]
        return {*_library(), *_flags(), *service, *_settings("", harness.context.settings)}


def _library():
    exported = {name: getattr(tfknot, name) for name in tfknot.__all__}
    exported |= {f"render.{name}": getattr(render, name) for name in dir(render) if name.startswith("as_")}
    for name, item in exported.items():
        parts = inspect.signature(item).parameters if inspect.isfunction(item) else vars(item)
        yield " ".join([f"python {name}", *(part for part in parts if not part.startswith("_"))])


def _flags():
    for name, command in typer.main.get_command(app).commands.items():
        yield " ".join([f"command {name}", *(flag for parameter in command.params for flag in parameter.opts)])


def _api(document):
    schemas = document["components"]["schemas"]
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            yield " ".join([f"route {method}:{path}", *(each["name"] for each in route.get("parameters", ()))])
    for name, schema in schemas.items():
        yield " ".join([f"schema {name}", *schema.get("properties", ())])


def _metrics(text):
    for family in text_string_to_metric_families(text):
        labels = {label for sample in family.samples for label in sample.labels}
        yield " ".join([f"metric {family.name}", family.type, *sorted(labels)])


def _settings(path, section):
    names = type(section).model_fields
    yield " ".join([f"settings {path or 'top'}", *names])
    for name in names:
        value = getattr(section, name)
        first = value[0] if isinstance(value, list | tuple) and value else value
        if isinstance(first, BaseModel):
            yield from _settings(name, first)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        lines = sorted(public_names(Path(scratch)))
    print(*lines, sep="\n")
