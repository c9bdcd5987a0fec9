"""Finds the rates that bring the estimates closest to the measured times."""

import math
from statistics import geometric_mean

from tfknot.cost.plan_time import PlanCost
from tfknot.cost.rates import RATES
from tfknot.engine import MEASURED, Engine
from tfknot.graph.changes.change_set import from_plan
from tfknot.planning.inputs import open_inputs
from tools.benchmarks.plan_time.measuring import evidence_of, measurements

# This is already seconds.
_NOT_FITTED = ("provider_second",)
# How strongly an engine's rate is drawn to that of the others. It decides only where the runs say little.
_PULL = 0.004


def units_of(artifact, engine):
    workspace = open_inputs(artifact, None, engine=engine).evidence().workspace
    return PlanCost(workspace, from_plan(artifact.plan, workspace.state, workspace.graph)).units()


def fit():
    """Least squares on the logarithm of the ratio, by moving one rate at a time."""
    rows = [[] for _ in MEASURED]
    for row in measurements():
        if row["use"] == "fit":
            column = MEASURED.index(Engine.parse(row["engine"]))
            for _, artifact in evidence_of(row["workspace"]):
                rows[column].append((units_of(artifact, row["engine"]), float(row["cpu_seconds"])))
    rates = {unit: list(row) for unit, row in RATES.items()}
    for step in (1.6, 1.2, 1.05):
        for _ in range(25):
            for column, runs in enumerate(rows):
                _improve(rates, column, runs, step)
    for unit, row in rates.items():
        print(f'    "{unit}": ({", ".join(str(float(f"{rate:.2g}")) for rate in row)}),')


def _improve(rates, column, runs, step):
    estimates = [sum(rates[unit][column] * count for unit, count in units.items()) for units, _ in runs]
    for unit, row in rates.items():
        if unit in _NOT_FITTED:
            continue
        tried = []
        for rate in (row[column], row[column] * step, row[column] / step):
            moved = [
                estimate + (rate - row[column]) * units.get(unit, 0)
                for estimate, (units, _) in zip(estimates, runs, strict=True)
            ]
            error = sum(math.log(estimate / seconds) ** 2 for estimate, (_, seconds) in zip(moved, runs, strict=True))
            tried.append((error + _PULL * math.log(rate / geometric_mean(row)) ** 2, rate, moved))
        _, row[column], estimates = min(tried)
