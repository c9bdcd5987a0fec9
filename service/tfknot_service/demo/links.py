"""The sample fleet's workspaces that read each other."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from tfknot_service.demo.files import DemoResource, plan, state

_PLATFORM = "platform/terraform.tfstate"
_CHECKOUT = """
data "terraform_remote_state" "platform" {}

resource "aws_instance" "web" {
  subnet_id = data.terraform_remote_state.platform.outputs.private_subnet
}
"""


def linked_workspaces(first_day: int) -> Iterator[tuple[int, str, bytes]]:
    """The platform team renames an output that checkout uses, and changes one that search has read."""
    outputs = {"private_subnet": "subnet-1", "cluster": "blue"}
    yield first_day, _PLATFORM, _state("platform", 30, outputs, {})
    yield 1, _PLATFORM, _state("platform", 31, {"private_subnet_id": "subnet-1", "cluster": "green"}, {})

    key, checkout = "checkout/terraform.tfstate", _state("checkout", 12, {}, {"platform": outputs})
    yield first_day, key, checkout
    yield first_day, "plans/nightly/checkout.tfplan", plan(key, checkout, {"": _CHECKOUT})

    # These two also read each other.
    search, edge = {"address": "search.internal"}, {"zone": "Z1"}
    yield (
        first_day,
        "search/terraform.tfstate",
        _state("search", 8, search, {"platform": {"cluster": "blue"}, "edge": edge}),
    )
    yield first_day, "edge/terraform.tfstate", _state("edge", 5, edge, {"search": search})


def _state(name: str, serial: int, outputs: Mapping[str, str], copies: Mapping[str, Mapping[str, str]]) -> bytes:
    document = json.loads(state(f"{name}/terraform.tfstate", serial, [DemoResource("aws_instance.web")]))
    document["outputs"] = {output: {"value": value, "type": "string"} for output, value in outputs.items()}
    document["resources"] += [_remote_state(producer, copy) for producer, copy in copies.items()]
    return json.dumps(document).encode()


def _remote_state(producer: str, copy: Mapping[str, str]) -> dict[str, Any]:
    def typed(value: Mapping[str, str]) -> dict[str, Any]:
        return {"value": value, "type": ["object", dict.fromkeys(value, "string")]}

    attributes = {
        "backend": "local",
        "config": typed({"path": f"../{producer}/terraform.tfstate"}),
        "outputs": typed(copy),
    }
    return {
        "mode": "data",
        "type": "terraform_remote_state",
        "name": producer,
        "provider": 'provider["terraform.io/builtin/terraform"]',
        "instances": [{"schema_version": 0, "attributes": attributes}],
    }
