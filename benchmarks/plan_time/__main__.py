"""Measure how long real engines take over whole plans, and fit `plan_time` to that.

python -m benchmarks.plan_time measure   run the engines (about 25 CPU minutes); rows already on file are kept
python -m benchmarks.plan_time fit       print the table for core/tfknot/cost/rates.py, from the `fit` rows
python -m benchmarks.plan_time check     compare the product's estimate with every row
python -m benchmarks.plan_time providers MIRROR [ENGINE]   what the AWS provider adds (about one CPU minute)
"""

import sys
from statistics import median

import tfknot
from benchmarks.plan_time.fitting import fit
from benchmarks.plan_time.measuring import artifact_of, measure, measurements
from benchmarks.plan_time.providers import compare


def check():
    ratios = {}
    for row in measurements():
        estimated = tfknot.analyze(artifact_of(row["workspace"]), engine=row["engine"]).plan_time.estimated_seconds
        ratio = estimated / float(row["cpu_seconds"])
        print(*row.values(), f"estimate is {ratio:.2f}x", sep=", ")
        length = "over" if float(row["cpu_seconds"]) > 5 else "up to"
        ratios.setdefault(f"`{row['use']}` rows {length} 5 seconds", []).append(ratio)
    for use, found in ratios.items():
        typical = median(max(ratio, 1 / ratio) for ratio in found)
        print(f"{len(found)} {use}: {min(found):.2f}x to {max(found):.2f}x, off by {typical:.2f}x at the median")


if __name__ == "__main__":
    {"measure": measure, "fit": fit, "check": check, "providers": compare}[sys.argv[1]](*sys.argv[2:])
