"""Users' programs rely on the names that the docs show, so each must exist."""

import inspect
import re
from contextlib import closing
from pathlib import Path

import pytest
import typer

import tfknot
from tests.service.serving import client_for
from tests.workers.harness import Harness
from tfknot import render
from tfknot_service.cli import app
from tfknot_workers.settings import Settings

ROOT = Path(__file__).parents[2]
MANUAL = "\n".join(path.read_text() for path in (ROOT / "README.md", *(ROOT / "docs").rglob("*.md")))


def table_rows(page, *headers):
    """The names in the first two cells of each row, from the tables whose first column has one of these headers."""
    tables = re.findall(r"(?m)^\| (\w+) .*\n\|-.*\n((?:\|.*\n)+)", (ROOT / "docs" / page).read_text())
    rows = [line.split(" | ") for header, body in tables if header in headers for line in body.splitlines()]
    assert rows
    return [[re.findall("`(.+?)`", cell) for cell in row[:2]] for row in rows]


def first_column(page, *headers):
    return [name for names, _ in table_rows(page, *headers) for name in names]


@pytest.fixture
def http(tmp_path):
    with closing(Harness(tmp_path)) as harness:
        yield client_for(harness)


def test_library():
    for names, mentioned in table_rows("report.md", "Name"):
        if names == ["tfknot.render"]:
            assert all(callable(getattr(render, name)) for name in mentioned)
            continue
        for name in names:
            path, _, arguments = name.partition("(")
            owner, _, method = path.partition(".")
            assert owner in tfknot.__all__
            item = getattr(getattr(tfknot, owner), method) if method else getattr(tfknot, owner)
            if arguments:
                assert set(re.findall(r"\w+", arguments)) <= set(inspect.signature(item).parameters), name


def test_commands_and_flags():
    commands = typer.main.get_command(app).commands
    flags = {name: {flag for each in command.params for flag in each.opts} for name, command in commands.items()}
    examples = re.findall(r"(?m)(?:^|`|\| )tfknot ([a-z]+)( [^`|#\n]*--[^`|#\n]*)", MANUAL)
    assert examples
    for command, rest in examples:
        assert set(re.findall(r"--[a-z-]+", rest)) <= flags[command], command
    for page, known in (
        ("cli.md", set().union(*flags.values())),
        ("split.md", flags["split"]),
        ("links.md", flags["fleet"]),
    ):
        assert set(re.findall(r"--[a-z-]+", " ".join(first_column(page, "Option")))) <= known


def test_routes(http):
    def shape(path):
        return re.sub(r"\{\w+\}", "{}", path)

    paths = http.get("/openapi.json").json()["paths"]
    routes = {(method.upper(), shape(path)) for path, methods in paths.items() for method in methods}
    for names, _ in table_rows("api.md", "Route"):
        for methods, path in re.findall(r"((?:[A-Z]+ )*)(/\S+)", " ".join(names)):
            assert {(method, f"/api/v1{shape(path)}") for method in methods.split() or ["GET"]} <= routes


def test_settings():
    schema = Settings.model_json_schema()
    sections = [schema, *schema["$defs"].values()]
    nested = {name for section in sections for name in section.get("properties", ())}
    for name in first_column("configuration.md", "Setting"):
        first, *rest = name.split(".")
        assert first in Settings.model_fields and set(rest) <= nested, name
    assert set(first_column("configuration.md", "Key")) <= nested
