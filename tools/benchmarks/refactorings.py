"""Times a change that renames, moves or removes many instances, against one a tenth of its size.

    python -m tools.benchmarks.refactorings [--instances 1000] [SHAPE...]

Times are CPU seconds of the analysis alone. Linear work takes ten times as long.
"""

import argparse
import gc
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tfknot
from tools.benchmarks.analysis import BUILTIN

KEYS = "toset([for pair in setproduct(range(%d), range(100)) : tostring(pair[0] * 100 + pair[1])])"
Shape = tuple[list[dict[str, Any]], str]


def stored(name: str, triggers: dict[int | None, str]) -> dict[str, Any]:
    instances = [
        {"index_key": key, "attributes": {"id": f"{name}{key}", "triggers_replace": {"value": text, "type": "string"}}}
        for key, text in triggers.items()
    ]
    return {"mode": "managed", "type": "terraform_data", "name": name, "provider": BUILTIN, "instances": instances}


def block(name: str, trigger: str, repetition: str = "") -> str:
    return f'resource "terraform_data" "{name}" {{\n  {repetition}\n  triggers_replace = {trigger}\n}}\n'


def rekeyed(size: int) -> Shape:
    text = block("a", '"v${each.key}"', f"for_each = {KEYS % (size // 100)}")
    return [stored("a", {n: f"v{n}" for n in range(size)})], text


def identical(size: int) -> Shape:
    return [stored("a", dict.fromkeys(range(size), "same"))], block("b", '"same"', f"count = {size}")


def chained(size: int) -> Shape:
    """Each resource is renamed, and has the id of the one before as its argument."""
    resources = [stored(f"a{n}", {None: f"a{n - 1}None" if n % 100 else f"v{n}"}) for n in range(size)]
    blocks = (block(f"b{n}", f"terraform_data.b{n - 1}.id" if n % 100 else f'"v{n}"') for n in range(size))
    return resources, "".join(blocks)


def moved(size: int) -> Shape:
    resources, text = rekeyed(size)
    moves = (f'moved {{\n  from = terraform_data.a[{n}]\n  to = terraform_data.a["{n}"]\n}}\n' for n in range(size))
    return resources, text + "".join(moves)


def removed(size: int) -> Shape:
    blocks = (f"removed {{\n  from = terraform_data.a{n}\n  lifecycle {{ destroy = false }}\n}}\n" for n in range(size))
    return [stored(f"a{n}", {None: "v"}) for n in range(size)], "".join(blocks)


SHAPES: dict[str, Callable[[int], Shape]] = {
    shape.__name__: shape for shape in (rekeyed, identical, chained, moved, removed)
}


def seconds(shape: Shape) -> float:
    resources, text = shape
    state = {"version": 4, "terraform_version": "1.15.5", "serial": 1, "lineage": "benchmark", "resources": resources}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "main.tf").write_text(text)
        gc.collect()
        start = time.process_time()
        report = tfknot.analyze(json.dumps(state).encode(), config=folder, patches=True)
        spent = time.process_time() - start
    if not all(item.fixes[0].patch for item in report.findings if item.rule == "needless-destroy"):
        raise SystemExit("a rename got no patch")
    return spent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--instances", type=int, default=1000)
    parser.add_argument("shapes", nargs="*", help=", ".join(SHAPES))
    options = parser.parse_args()
    # As in the command. Python's full collections set in only for the larger run, and would add a quarter to it.
    gc.disable()
    seconds(rekeyed(100))  # Imports what a prediction needs.
    for name in options.shapes or SHAPES:
        small, large = (seconds(SHAPES[name](size)) for size in (options.instances, 10 * options.instances))
        print(f"{name}: {small:.2f} s, and {large:.2f} s for ten times as many: {large / small:.1f}x", flush=True)


if __name__ == "__main__":
    main()
