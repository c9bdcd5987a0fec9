"""Measure how long real engines take over whole plans, and fit `plan_time` to that.

python -m tools.benchmarks.plan_time measure   time the untimed rows of measurements.csv (40 CPU minutes for all)
python -m tools.benchmarks.plan_time fit       print the table for core/tfknot/cost/rates.py, from the `fit` rows
python -m tools.benchmarks.plan_time check     compare the product's estimate with every row
python -m tools.benchmarks.plan_time providers MIRROR [ENGINE]   what the AWS provider adds (about one CPU minute)
"""

import sys
from statistics import median

import tfknot
from tools.benchmarks.plan_time.fitting import fit
from tools.benchmarks.plan_time.measuring import evidence_of, measure, measurements
from tools.benchmarks.plan_time.providers import compare


def check():
    ratios = {}
    for row in measurements():
        for evidence, artifact in evidence_of(row["workspace"]):
            estimated = tfknot.analyze(artifact, engine=row["engine"]).plan_time.estimated_seconds
            ratio = estimated / float(row["cpu_seconds"])
            print(*row.values(), f"estimate from the {evidence} is {ratio:.2f}x", sep=", ")
            kind = f"large replacements, from the {evidence}" if "replacing:" in row["workspace"] else "plans"
            ratios.setdefault(f"`{row['use']}` {kind}", []).append(ratio)
    for use, found in ratios.items():
        typical = median(max(ratio, 1 / ratio) for ratio in found)
        print(f"{len(found)} {use}: {min(found):.2f}x to {max(found):.2f}x, off by {typical:.2f}x at the median")


if __name__ == "__main__":
    {"measure": measure, "fit": fit, "check": check, "providers": compare}[sys.argv[1]](*sys.argv[2:])
