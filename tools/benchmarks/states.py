"""Writes a large state to standard output.

python -m tools.benchmarks.states estate 400      400 modules of 20 blocks, each module built on an earlier one
python -m tools.benchmarks.states identity 1135   1,135 role modules under an alias, and one block that uses them all
"""

import json
import random
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TextIO

DEFAULT_PROVIDER = 'provider["registry.terraform.io/hashicorp/aws"]'
ALIASED_PROVIDER = f"{DEFAULT_PROVIDER}.other"
BLOCKS_PER_MODULE = 20


def estate(modules: int) -> Iterator[dict[str, Any]]:
    """Stored dependencies are transitive, so they lengthen with each layer of modules."""
    chooser = random.Random(0)
    offered: list[list[str]] = []
    for number in range(modules):
        module = f"module.part_{number}"
        dependencies = list(chooser.choice(offered[: number // 8])) if number >= 8 else []
        provider = DEFAULT_PROVIDER if number % 4 else ALIASED_PROVIDER
        for block in range(BLOCKS_PER_MODULE):
            address = f"aws_instance.tier_{block}"
            yield _resource(module, address, provider, [None] if block % 5 else range(3), sorted(dependencies))
            if block % 4 == 0:
                dependencies.append(f"{module}.{address}")
        offered.append(dependencies)


def identity(roles: int) -> Iterator[dict[str, Any]]:
    """Few blocks, but every association depends on every role, and across providers."""
    on_role = ["module.role.aws_iam_role.this"]
    for number in range(roles):
        module = f'module.role["team-{number}"]'
        yield _resource(module, "aws_iam_role.this", ALIASED_PROVIDER, [0], [])
        yield _resource(module, "aws_iam_role_policy_attachment.this", ALIASED_PROVIDER, range(3), on_role)
    keys = [f"team-{number}/{cluster}" for number in range(roles) for cluster in ("dev", "stage", "prod")]
    yield _resource("", "aws_eks_pod_identity_association.this", DEFAULT_PROVIDER, keys, on_role)


SHAPES: dict[str, Callable[[int], Iterable[dict[str, Any]]]] = {"estate": estate, "identity": identity}


def write_state(shape: str, size: int, file: TextIO) -> None:
    """Indented, as the engine writes it."""
    header = {"version": 4, "terraform_version": "1.10.3", "serial": 1, "lineage": shape, "outputs": {}}
    json.dump(header | {"resources": list(SHAPES[shape](size))}, file, indent=2)


def _resource(
    module: str, address: str, provider: str, keys: Sequence[object], dependencies: list[str]
) -> dict[str, Any]:
    kind, name = address.split(".")
    instances = []
    for key in keys:
        instance = {"schema_version": 0, "attributes": _attributes(f"{name}-{key}"), "dependencies": dependencies}
        instances.append(instance if key is None else {"index_key": key} | instance)
    resource = {"mode": "managed", "type": kind, "name": name, "provider": provider, "instances": instances}
    return {"module": module} | resource if module else resource


def _attributes(name: str) -> dict[str, Any]:
    """Most of a real state is values that tfknot skips, so each object gets about a kilobyte of them."""
    return {
        "id": name,
        "arn": f"arn:aws:ec2:eu-west-1:111122223333:instance/{name}",
        "user_data": f"echo {name}\n" * 25,
        "tags": {f"label-{number}": name for number in range(8)},
        "ebs_block_device": [{"device_name": f"/dev/sd{letter}", "volume_size": 100} for letter in "fg"],
    }


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in SHAPES or not sys.argv[2].isdigit():
        raise SystemExit(__doc__)
    write_state(sys.argv[1], int(sys.argv[2]), sys.stdout)
