"""Large workspaces of a few shapes, in which every instance follows the replacement of the first block."""

import json
from dataclasses import dataclass, field

from tfknot.cost.change import ChangeWork

PROVIDER = 'provider["terraform.io/builtin/terraform"]'


@dataclass(frozen=True)
class Layer:
    """One resource block. `needs` names the blocks that it refers to."""

    name: str
    count: int
    needs: tuple[str, ...] = ()
    aliased: bool = False
    in_module: bool = False

    @property
    def address(self):
        return f"{'module.m.' if self.in_module else ''}terraform_data.{self.name}"


@dataclass
class Shape:
    layers: list[Layer]
    module_instances: int = 0
    idle_blocks: int = 0
    ancestors: dict[str, list[Layer]] = field(init=False, default_factory=dict)

    def __post_init__(self):
        for layer in self.layers:
            names = {*layer.needs, *(above.name for need in layer.needs for above in self.ancestors[need])}
            self.ancestors[layer.name] = [other for other in self.layers if other.name in names]

    def state(self, version):
        resources = [
            self._resource(layer, f"module.m[{index}]" if layer.in_module else "")
            for layer in self.layers
            for index in range(self.module_instances if layer.in_module else 1)
        ]
        resources += [self._resource(Layer(f"idle{index}", 1), "") for index in range(self.idle_blocks)]
        header = {"version": 4, "terraform_version": version, "serial": 1, "lineage": "shape", "outputs": {}}
        return json.dumps(header | {"resources": resources})

    def files(self):
        """The configuration, with the change in it."""
        root = ['provider "terraform" {}', 'provider "terraform" { alias = "other" }']
        root += [self._block(layer) for layer in self.layers if not layer.in_module]
        root += [
            f'resource "terraform_data" "idle{index}" {{\ncount = 1\ntriggers_replace = "old"\n}}'
            for index in range(self.idle_blocks)
        ]
        inside = [layer for layer in self.layers if layer.in_module]
        if not inside:
            return {"main.tf": "\n".join(root)}
        passed = "terraform.other" if inside[0].aliased else "terraform"
        root.append(
            f'module "m" {{\nsource = "./modules/m"\ncount = {self.module_instances}\n'
            f"providers = {{ terraform = {passed} }}\n}}"
        )
        module = [*map(self._block, inside), f'output "id" {{ value = terraform_data.{inside[0].name}[0].id }}']
        return {"main.tf": "\n".join(root), "modules/m/main.tf": "\n".join(module)}

    def load(self):
        """The counts of the change, worked out apart from the product."""
        below = {
            layer.name: {
                other.name: self._pairs(other, layer) // self._size(layer)
                for other in self.layers
                if layer in self.ancestors[other.name]
            }
            for layer in self.layers
        }
        edges = checks = walked = 0
        for layer in self.layers:
            walk = sum(count * (1 + sum(below[name].values())) for name, count in below[layer.name].items())
            for above in self.ancestors[layer.name]:
                pairs = self._pairs(layer, above)
                edges += 3 * pairs
                if layer.aliased != above.aliased:
                    checks += 2 * pairs
                    walked += 2 * pairs * walk
        return ChangeWork(
            instances=sum(map(self._size, self.layers)),
            destroy_edges=edges,
            checks=checks,
            walked_edges=walked,
            stored_instances=sum(map(self._size, self.layers)) + self.idle_blocks,
            nodes=len(self.layers) + self.idle_blocks,
            from_state=True,
        )

    def _size(self, layer):
        return layer.count * (self.module_instances if layer.in_module else 1)

    def _pairs(self, one, other):
        return self._size(one) * (other.count if one.in_module and other.in_module else self._size(other))

    def _resource(self, layer, module):
        instances = [
            {
                "index_key": index,
                "schema_version": 0,
                "attributes": {
                    "id": f"{layer.name}-{index}",
                    "input": None,
                    "output": None,
                    "triggers_replace": {"value": "old", "type": "string"},
                },
                "dependencies": [above.address for above in self.ancestors.get(layer.name, ())],
            }
            for index in range(layer.count)
        ]
        return ({"module": module} if module else {}) | {
            "mode": "managed",
            "type": "terraform_data",
            "name": layer.name,
            "provider": PROVIDER + (".other" if layer.aliased else ""),
            "instances": instances,
        }

    def _block(self, layer):
        values = [
            # A computed index would make the engine store a dependency on everything in the module.
            "module.m[0].id"
            if above.in_module and not layer.in_module
            else f"terraform_data.{above.name}[count.index % {above.count}].id"
            for above in self.layers
            if above.name in layer.needs
        ]
        provider = "provider = terraform.other\n" if layer.aliased and not layer.in_module else ""
        return (
            f'resource "terraform_data" "{layer.name}" {{\n{provider}count = {layer.count}\n'
            f"triggers_replace = [{', '.join(values)}]\n}}"
        )


def chain(alias, width, depth, idle_blocks=0):
    """Each block depends on the one before; every other one uses the alias."""
    layers = [Layer(f"b{n}", width, (f"b{n - 1}",) if n else (), alias and n % 2 == 1) for n in range(depth)]
    return Shape(layers, idle_blocks=idle_blocks)


def fan_out(alias, sources, dependents):
    return Shape([Layer("source", sources), Layer("dependent", dependents, ("source",), alias)])


def fan_in(alias, blocks, width, sinks):
    """One block, under the alias, depends on many."""
    middle = [Layer(f"b{n}", width, ("root",)) for n in range(blocks)]
    return Shape([Layer("root", 1), *middle, Layer("sink", sinks, tuple(layer.name for layer in middle), alias)])


def tree(alias, blocks, width):
    """Each block has three dependents, and every fourth uses the alias."""
    return Shape(
        [Layer(f"b{n}", width, (f"b{(n - 1) // 3}",) if n else (), alias and n % 4 == 3) for n in range(blocks)]
    )


def modules(alias, instances, outside):
    """A role and its attachments in each module instance, and a block outside that depends on the roles."""
    layers = [Layer("role", 1, (), alias, True), Layer("attachment", 3, ("role",), alias, True)]
    return Shape([*layers, Layer("association", outside, ("role",))] if outside else layers, instances)


SHAPES = {shape.__name__: shape for shape in (chain, fan_out, fan_in, tree, modules)}
