"""No package but addrs takes an address apart as text."""

import ast
import re
from pathlib import Path

import pytest

TOP = Path(__file__).parents[2]
CUTS = {"split", "rsplit", "partition", "rpartition", "count", "find", "rfind", "index"}
TRIMS = {"startswith", "endswith", "removeprefix", "removesuffix"}
PREFIX = re.compile(r"\.?(module|data|ephemeral|var|local|output|provider|check|action|each)\.")
# Versions, numbers, host names, cookies, file names and HCL's own traversals have dots too.
NO_ADDRESS = re.compile(r"version|numbers|label|advance\(\)|domain|cookie|basename|file_name|dotted")


def literals(node):
    items = node.elts if isinstance(node, ast.Tuple) else [node]
    for item in items:
        if isinstance(item, ast.Constant) and isinstance(item.value, str):
            yield item.value
        elif isinstance(item, ast.JoinedStr):
            yield "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in item.values)


def is_surgery(node):
    match node:
        case ast.Compare(left=ast.Constant("[" | "module."), ops=[ast.In() | ast.NotIn()]):
            return True
        case ast.Call(func=ast.Attribute(value=text, attr=method), args=[first, *_]) if method in CUTS | TRIMS:
            if method in CUTS:
                marks = (".", "[") if "partition" in method or "split" in method else (".",)
            else:
                marks = ("{}.", "{}[", "]")
            is_suspect = any(item in marks or PREFIX.match(item.removeprefix("{}")) for item in literals(first))
            return is_suspect and not NO_ADDRESS.search(ast.unparse(text))
    return False


def surgery_in(source):
    return [f"{node.lineno}: {ast.unparse(node)}" for node in ast.walk(ast.parse(source)) if is_surgery(node)]


def test_only_addrs_takes_addresses_apart():
    files = (path for top in ("core", "connectors", "workers", "service") for path in (TOP / top).rglob("*.py"))
    outside = (path for path in files if path.parent.name != "addrs")
    found = [f"{path.relative_to(TOP)}:{line}" for path in outside for line in surgery_in(path.read_text())]
    assert found == [], "use a function of tfknot.addrs, or add one"


@pytest.mark.parametrize(
    "line",
    [
        '"[" in module',
        'name.startswith(("var.", "local."))',
        'path.split(".")[-2:]',
        'module.partition("[")',
        'source.startswith(f"{path}.")',
        'address.count("module.")',
    ],
)
def test_the_search_sees(line):
    assert surgery_in(line)
