"""Measure how long real engines take to plan large replacements, and fit tfknot's estimate to that.

python -m benchmarks.calibrate measure   run the engines (about 15 CPU minutes); rows already on file are kept
python -m benchmarks.calibrate fit       print coefficients for core/tfknot/cost/change.py, from the `fit` rows
python -m benchmarks.calibrate check     compare the product's estimate with every row
"""

import csv
import math
import sys
import tempfile
from pathlib import Path

import tfknot
from tests.lab.driver import Workspace
from tests.lab.shapes import SHAPES, chain
from tfknot.cost.change import FITTED, Model, estimate
from tfknot.engine import Engine

MEASUREMENTS = Path(__file__).with_name("calibrate.csv")
COLUMNS = ("engine", "shape", "alias", "sizes", "use", "cpu_seconds")

ONE_PROVIDER = [
    ("chain", (300, 2), "fit"),
    ("chain", (110, 4), "check"),
    ("chain", (12, 30), "fit"),
    ("fan_in", (30, 20, 200), "check"),
    ("fan_out", (1, 2000), "fit"),
    ("tree", (360, 6), "check"),
    ("modules", (300, 0), "fit"),
    ("modules", (200, 400), "check"),
]
WHOLE_GRAPH_SEARCH = [
    ("chain", (80, 2), "fit"),
    ("chain", (30, 4), "check"),
    ("chain", (5, 20), "fit"),
    ("chain", (20, 2, 1500), "fit"),
    ("fan_in", (20, 8, 30), "check"),
    ("fan_out", (2, 700), "fit"),
    ("tree", (120, 4), "check"),
    ("modules", (45, 135), "check"),
]
WALK = [
    ("chain", (400, 2), "fit"),
    ("chain", (700, 2), "check"),
    ("chain", (170, 3), "fit"),
    ("chain", (100, 4), "check"),
    ("chain", (10, 24), "fit"),
    ("chain", (30, 10), "check"),
    ("fan_in", (30, 20, 200), "check"),
    ("tree", (360, 6), "fit"),
    ("modules", (250, 750), "check"),
]
RUNS = [
    ("terraform@1.10.3", True, WHOLE_GRAPH_SEARCH),
    ("terraform@1.15.5", True, WALK),
    ("opentofu@1.11.5", True, WHOLE_GRAPH_SEARCH),
    ("terraform@1.10.3", False, ONE_PROVIDER),
    ("terraform@1.15.5", False, ONE_PROVIDER),
    ("opentofu@1.11.5", False, ONE_PROVIDER),
    ("terraform@1.5.7", True, [("chain", (70, 2), "check"), ("tree", (120, 4), "check")]),
    ("terraform@1.5.7", False, [("chain", (110, 4), "check"), ("modules", (200, 400), "check")]),
]


def plan_seconds(engine, shape):
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(engine, folder)
        workspace.write(shape.files())
        workspace.state.write_text(shape.state("1.5.7"))
        return workspace.must("plan").cpu_seconds


def measurements():
    with MEASUREMENTS.open() as file:
        return list(csv.DictReader(file))


def measure():
    if not MEASUREMENTS.exists():
        MEASUREMENTS.write_text(",".join(COLUMNS) + "\n")
    done = {tuple(row.values())[:4] for row in measurements()}
    for engine, alias, runs in RUNS:
        start_up = min(plan_seconds(engine, chain(False, 1, 1)) for _ in range(3))
        for name, sizes, use in runs:
            key = (engine, name, "yes" if alias else "no", "x".join(map(str, sizes)))
            if key not in done:
                seconds = plan_seconds(engine, SHAPES[name](alias, *sizes)) - start_up
                with MEASUREMENTS.open("a") as file:
                    print(*key, use, f"{seconds:.1f}", sep=",", file=file)
                print(*key, f"{seconds:.1f} s", flush=True)


def shape_of(row):
    return SHAPES[row["shape"]](row["alias"] == "yes", *map(int, row["sizes"].split("x")))


def fit():
    """Least squares on the logarithm of the ratio, by moving one coefficient at a time."""
    rows = [
        (Engine.parse(row["engine"]), shape_of(row).load(), float(row["cpu_seconds"]))
        for row in measurements()
        if row["use"] == "fit"
    ]

    def error(model):
        return sum(math.log(estimate(engine, load, model).seconds / seconds) ** 2 for engine, load, seconds in rows)

    model = FITTED
    for step in (2, 1.3, 1.1, 1.02):
        for _ in range(100):
            moves = [
                model._replace(**{name: getattr(model, name) * by}) for name in Model._fields for by in (step, 1 / step)
            ]
            model = min([model, *moves], key=error)
    print(Model(*(float(f"{value:.2g}") for value in model)))


def predicted_seconds(row):
    """What a user gets from the state alone, so that the product's own counts are checked too."""
    shape = shape_of(row)
    report = tfknot.analyze(shape.state("1.5.7").encode(), engine=row["engine"], replace=[shape.layers[0].address])
    return report.change.estimated_seconds


def check():
    ratios = {"fit": [], "check": []}
    for row in measurements():
        ratio = predicted_seconds(row) / float(row["cpu_seconds"])
        print(*row.values(), f"estimate is {ratio:.2f}x")
        ratios[row["use"]].append(ratio)
    for use, found in ratios.items():
        print(f"{len(found)} `{use}` rows: from {min(found):.2f}x to {max(found):.2f}x")


if __name__ == "__main__":
    {"measure": measure, "fit": fit, "check": check}[sys.argv[1]]()
