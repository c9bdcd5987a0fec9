"""CPU seconds for each unit of work, on the reference machine of docs/accuracy.md."""

from tfknot.engine import Engine
from tfknot.graph.timing.work import Unit

MEASURED = (
    Engine("terraform", "1.5.7"),
    Engine("terraform", "1.10.3"),
    Engine("terraform", "1.15.5"),
    Engine("opentofu", "1.11.5"),
)
LONGEST_MEASURED_SECONDS = 120
MOST_MEASURED_INSTANCES = 6000

# From `python -m benchmarks.plan_time fit`, with a column for each measured engine.
RATES: dict[Unit, tuple[float, ...]] = {
    "start": (0.05, 0.06, 0.076, 0.069),
    "instance": (0.00015, 0.00029, 0.00015, 0.00035),
    "instance_pair": (1.5e-10, 1.5e-10, 1.5e-10, 1.5e-10),
    "stored_instance": (0.0007, 0.00074, 0.00064, 0.00073),
    "sibling_pair": (2.7e-07, 4.1e-07, 4.8e-07, 3.7e-07),
    "changed": (0.0019, 0.0025, 0.0019, 0.002),
    "block": (0.00082, 0.00093, 0.00074, 0.00066),
    "value": (0.00035, 0.00043, 0.00021, 0.00038),
    "call": (0.00054, 0.001, 0.001, 0.00047),
    "call_node": (9.2e-08, 7.5e-08, 4.2e-08, 1.2e-07),
    "walked_edge": (1.6e-07, 2.7e-07, 5e-07, 2.7e-07),
    "ancestor": (5.7e-06, 6.7e-06, 5e-06, 6.3e-06),
    "module_instance": (9.5e-06, 8.9e-06, 8.9e-06, 9.8e-06),
    "module_instance_pair": (2.8e-08, 2.5e-08, 1.9e-08, 2.4e-08),
    "value_instance": (2.9e-05, 2.1e-05, 3.3e-05, 4.8e-05),
    "output_instance": (2e-05, 7.5e-05, 0.00057, 0.00021),
    "output_pair": (1.6e-07, 1.4e-07, 1.8e-08, 2.8e-08),
    "reference": (9e-05, 0.00012, 9.5e-05, 0.00013),
    "decoded": (1.5e-05, 3.1e-06, 1.6e-06, 9.4e-06),
    "decoded_change": (1.4e-08, 4.3e-09, 8.2e-09, 2.8e-09),
    "searched_change": (2.1e-08, 4.9e-08, 4.7e-08, 6.4e-08),
    "copied_change": (1.2e-07, 1.2e-07, 2.8e-06, 2.4e-06),
    "gathered_output": (4.6e-06, 3.6e-07, 3.4e-07, 2.4e-06),
    "searched_output": (9.8e-07, 1.4e-06, 1.5e-06, 2.3e-06),
    "map_key": (3e-06, 3.5e-06, 7.4e-07, 1.7e-06),
    "object_key": (2.8e-06, 4.1e-06, 2.1e-07, 3.7e-07),
    "built_key": (1.3e-06, 1.5e-06, 2e-06, 2.4e-06),
    "set_comparison": (2.5e-06, 3.3e-06, 1.9e-06, 1.5e-06),
    "built_set_comparison": (3.1e-06, 8.5e-07, 1.7e-06, 1.1e-06),
    "dependency": (2e-06, 2.3e-06, 2.6e-06, 4.6e-06),
    "module_dependency": (5.7e-06, 5.4e-06, 4.9e-06, 5.3e-06),
    "new_dependency": (2.7e-05, 2e-05, 2.8e-05, 2.2e-05),
    "awaited_change": (7.3e-07, 3.3e-07, 2.7e-07, 4.4e-07),
    "apply_edge": (2.6e-05, 3e-05, 1.1e-05, 9.2e-06),
    "destroy_edge": (1.7e-05, 1.9e-05, 4.5e-06, 3.8e-06),
    "reduced_edge": (1.7e-08, 1.3e-08, 1.6e-08, 9.5e-09),
    "check_second": (1.1, 1.1, 1.1, 1.1),
    "provider_second": (1.0, 1.0, 1.0, 1.0),
}


def nearest_measured(engine: Engine) -> Engine:
    """Terraform 1.10 and 1.13 changed how a reference is evaluated."""
    if engine.name == "opentofu":
        return MEASURED[3]
    return MEASURED[(engine.numbers >= (1, 10, 0)) + (engine.numbers >= (1, 13, 0))]


def rates_of(engine: Engine) -> dict[Unit, float]:
    column = MEASURED.index(nearest_measured(engine))
    return {unit: row[column] for unit, row in RATES.items()}
