"""CPU seconds for each unit of work, on the reference machine of docs/accuracy.md."""

from tfknot.cost.work import Unit
from tfknot.engine import MEASURED, Engine

LONGEST_MEASURED_SECONDS = 120
MOST_MEASURED_INSTANCES = 6000

# From `python -m benchmarks.plan_time fit`, with a column for each measured engine.
RATES: dict[Unit, tuple[float, ...]] = {
    "start": (0.048, 0.06, 0.076, 0.069),
    "instance": (0.0004, 0.00065, 0.00053, 0.00067),
    "instance_pair": (1.8e-08, 4.6e-08, 3.1e-08, 2.9e-08),
    "stored_instance": (0.0003, 0.00022, 0.00016, 0.00036),
    "sibling_pair": (9.5e-07, 8e-07, 8.5e-07, 6.3e-07),
    "changed": (0.0012, 0.0017, 0.0012, 0.0013),
    "changed_pair": (3.3e-08, 2.2e-08, 2.8e-08, 3e-08),
    "block": (0.00079, 0.00087, 0.00065, 0.00055),
    "value": (0.00037, 0.00043, 0.00023, 0.0004),
    "call": (0.00016, 0.00058, 0.00046, 0.00038),
    "call_node": (2.1e-07, 2.1e-07, 2e-07, 1.3e-07),
    "walked_edge": (1.2e-07, 3.5e-07, 4.6e-07, 2.2e-07),
    "ancestor": (5.2e-06, 1.2e-05, 1.4e-05, 1.8e-05),
    "module_instance": (0.00012, 0.00012, 4.1e-05, 5.6e-05),
    "module_instance_pair": (6.9e-08, 1.6e-08, 1e-08, 1.4e-08),
    "value_instance": (2.9e-05, 2.2e-05, 3.5e-05, 4.6e-05),
    "output_instance": (2.5e-05, 6.9e-05, 0.00057, 0.00021),
    "output_pair": (1.5e-07, 1.6e-07, 1.6e-08, 2.4e-08),
    "reference": (0.00011, 0.00012, 9.8e-05, 0.00014),
    "decoded": (1.5e-05, 1.3e-06, 1.9e-06, 9e-06),
    "decoded_change": (1.5e-08, 9.4e-09, 6.4e-09, 3.3e-09),
    "searched_change": (1.4e-08, 9.6e-08, 4.3e-08, 3.9e-08),
    "copied_change": (8.6e-08, 1.5e-07, 3.2e-06, 2.4e-06),
    "gathered_output": (4.7e-06, 2.9e-07, 3.9e-07, 2.2e-06),
    "searched_output": (3.4e-07, 1.3e-06, 1.6e-06, 2.2e-06),
    "map_key": (2.5e-06, 3.1e-06, 5.1e-07, 1.5e-06),
    "object_key": (4e-06, 5.2e-06, 2.4e-07, 4.4e-07),
    "built_key": (1.4e-06, 1.8e-06, 2.2e-06, 2.5e-06),
    "set_comparison": (2.5e-06, 3.3e-06, 1.8e-06, 1.5e-06),
    "built_set_comparison": (3.3e-06, 8.9e-07, 1.7e-06, 1.1e-06),
    "dependency": (3.3e-06, 2.5e-06, 2.2e-06, 4.1e-06),
    "module_dependency": (4.3e-06, 3.8e-06, 3.9e-06, 3.3e-06),
    "new_dependency": (2.5e-05, 1.2e-05, 1.7e-05, 9e-06),
    "awaited_block": (0.00012, 4.1e-05, 3.3e-05, 8e-05),
    "awaited_change": (1.3e-07, 1.8e-07, 1.5e-07, 9.2e-08),
    "apply_edge": (2.4e-05, 2.6e-05, 9e-06, 6.4e-06),
    "skipped_pair": (7.3e-06, 1e-05, 6.7e-06, 5.7e-06),
    "destroy_edge": (2e-05, 2e-05, 2.3e-06, 1.9e-06),
    "reduced_edge": (1.5e-08, 2.3e-08, 4.1e-08, 3.6e-08),
    "check_second": (1.1, 1.1, 1.1, 1.1),
    "provider_second": (1.0, 1.0, 1.0, 1.0),
}


def rates_of(engine: Engine) -> dict[Unit, float]:
    column = MEASURED.index(engine.behaviour.timed_as)
    return {unit: row[column] for unit, row in RATES.items()}
