"""Workspaces that are slow to plan, made of parts. The state is written directly, so nothing need be applied.

A workspace is spelled like `index:300x200 layers:6x20:create`: each part's shape, its sizes, and what the plan does
to it. Every id is the text "id", and so is every value that is passed around, which keeps the plan empty.
"""

import json
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import tfknot
from tfknot.addrs import module_path
from tfknot.engine import Engine
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.model import ResourceChange
from tools.lab import shapes as lab

PROVIDER = 'provider["terraform.io/builtin/terraform"]'
ID = '"id"'
_HEADER = {"version": 4, "terraform_version": "1.5.7", "serial": 1, "lineage": "shape", "outputs": {}}


@dataclass
class Resource:
    name: str
    keys: list
    values: int
    aliased: bool


@dataclass
class Body:
    """The text of a module, and what an apply of it would store."""

    prefix: str = ""
    lines: list[str] = field(default_factory=list)
    resources: list[Resource] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)
    calls: list[tuple[str, list, "Body"]] = field(default_factory=list)

    def resource(self, name, *values, count=None, for_each=None, aliased=False):
        """`for_each` is an expression, which gives `count` keys."""
        repetition, keys = _repetition(count, for_each)
        provider = "provider = terraform.other\n" if aliased else ""
        name = self.prefix + name
        listed = ", ".join(values or [ID])
        self.lines.append(
            f'resource "terraform_data" "{name}" {{\n{provider}{repetition}triggers_replace = [{listed}]\n}}'
        )
        self.resources.append(Resource(name, keys, len(values) or 1, aliased))
        return f"terraform_data.{name}"

    def read(self, name):
        settings = 'backend = "local"\nconfig = { path = "empty.tfstate" }'
        self.lines.append(f'data "terraform_remote_state" "{self.prefix}{name}" {{\n{settings}\n}}')
        self.reads.append(self.prefix + name)

    def local(self, name, value):
        self.lines.append(f"locals {{\n{self.prefix}{name} = {value}\n}}")
        return f"local.{self.prefix}{name}"

    def call(self, name, body, *arguments, count=None, for_each=None):
        repetition, keys = _repetition(count, for_each)
        name = self.prefix + name
        listed = "".join(f"{argument}\n" for argument in arguments)
        self.lines.append(f'module "{name}" {{\nsource = "../{body.folder}"\n{repetition}{listed}}}')
        self.calls.append((name, keys, body))
        return f"module.{name}"

    @property
    def folder(self):
        return f"body{id(self)}"

    def files(self):
        found = {f"modules/{self.folder}/main.tf": "\n".join(self.lines) + "\n"}
        for body in {id(body): body for _, _, body in self.calls}.values():
            found |= body.files()
        return found

    def instances(self, module=""):
        """Each instance of this module and of those that it calls."""
        yield module, self
        for name, keys, body in self.calls:
            for key in keys:
                index = "" if key is None else f"[{json.dumps(key)}]"
                yield from body.instances(f"{module}.module.{name}{index}".lstrip("."))


def _repetition(count, for_each):
    if for_each:
        return f"for_each = {for_each}\n", [f"k{n}" for n in range(count)]
    return ("", [None]) if count is None else (f"count = {count}\n", list(range(count)))


def _set(size):
    return f'toset([for n in range({size}) : "k${{n}}"])'


def _map(root, size):
    return root.local("keys", f'{{ for n in range({size}) : "k${{n}}" => "id" }}')


def _module(variables, outputs, resources, *, chained=False, width=None, reads=0):
    body = Body()
    body.lines += [f'variable "v{n}" {{\ntype = string\ndefault = "id"\n}}' for n in range(variables)]
    value = last = "var.v0" if variables else ID
    for n in range(resources):
        last = body.resource(f"r{n}", last if chained else value, count=width) + ("[0].id" if width else ".id")
    for n in range(reads):
        body.read(f"d{n}")
    body.lines += [f'output "o{n}" {{ value = {last} }}' for n in range(outputs)]
    return body


def counted(root, size, blocks=1):
    for n in range(blocks):
        root.resource(f"b{n}", count=size)


def from_set(root, size):
    root.resource("b", count=size, for_each=_set(size))


def from_local_set(root, size):
    root.resource("b", count=size, for_each=root.local("keys", _set(size)))


def from_built_map(root, size):
    root.resource("b", count=size, for_each=f"{{ for key, value in {_map(root, size)} : key => value }}")


def from_map(root, size):
    root.resource("b", "each.value", count=size, for_each=_map(root, size))


def blocks(root, size, shared=0):
    """Single resources, which all refer to the same few."""
    common = [root.resource(f"shared{n}") + ".id" for n in range(shared)]
    for n in range(size):
        root.resource(f"b{n}", *common)


def line(root, length, width=None, alias=0):
    """Each block refers to the one before. With `alias`, every other one uses another provider configuration."""
    value = ID
    for n in range(length):
        block = root.resource(f"b{n}", value, count=width, aliased=bool(alias and n % 2))
        value = block + ("[0].id" if width else ".id")


def locals_(root, length, width):
    """Rows of locals, each of which reads three of the row before."""
    row = [ID] * width
    for depth in range(length):
        values = (f"[{row[n]}, {row[n - 1]}, {row[n - 2]}][0]" for n in range(width))
        row = [root.local(f"l{depth}_{n}", value) for n, value in enumerate(values)]
    root.resource("b", row[0])


def distinct(root, size, attributes):
    """A list of objects or, with no attributes, of strings."""
    fields = ", ".join(f'a{place} = "v${{n}}"' for place in range(attributes))
    item = f"{{ {fields} }}" if attributes else '"v${n}"'
    root.local("unique", f"distinct([for n in range({size}) : {item}])")
    root.resource("b")


def index(root, readers, size, blocks=1):
    targets = [root.resource(f"big{n}", count=size) for n in range(blocks)]
    root.resource("reader", *(f"{target}[count.index % {size}].id" for target in targets), count=readers)


def index_often(root, readers, size, times):
    target = root.resource("big", count=size)
    root.resource("reader", *[f"{target}[count.index % {size}].id"] * times, count=readers)


def literal(root, readers, size):
    """Single blocks, which each name one instance."""
    target = root.resource("big", count=size)
    for n in range(readers):
        root.resource(f"reader{n}", f"{target}[{n % size}].id")


def splat(root, readers, size):
    root.resource("reader", f"element({root.resource('big', count=size)}[*].id, count.index)", count=readers)


def by_key(root, size):
    target = root.resource("big", count=size, for_each=_map(root, size))
    root.resource("reader", f"{target}[each.key].id", count=size, for_each=target)


def by_value(root, size):
    target = root.resource("big", count=size, for_each=_map(root, size))
    root.resource("reader", "each.value.id", count=size, for_each=target)


def by_local(root, size):
    target = root.local("all", root.resource("big", count=size, for_each=_map(root, size)))
    root.resource("reader", f"{target}[each.key].id", count=size, for_each=target)


def calls(root, size, variables, outputs, resources):
    body = _module(variables, outputs, resources)
    for n in range(size):
        root.call(f"m{n}", body)


def repeated(root, size, variables, outputs, resources):
    """One call with `count`, whose resources each refer to the one before."""
    root.call("m", _module(variables, outputs, resources, chained=True), count=size)


def keyed_call(root, size, variables, resources):
    arguments = (f"v{n} = each.value" for n in range(variables))
    root.call("m", _module(variables, 1, resources), *arguments, count=size, for_each=_map(root, size))


def nested(root, size, inner, variables, resources):
    outer = _module(variables, 0, 1)
    call = outer.call("inner", _module(variables, 3, resources, chained=True), "v0 = var.v0", count=inner)
    outer.lines.append(f'output "o0" {{ value = {call}[0].o0 }}')
    root.call("m", outer, count=size)


def reads_call(root, readers, size, outputs):
    call = root.call("m", _module(1, outputs, 1), count=size)
    root.resource("reader", f"{call}[count.index % {size}].o0", count=readers)


def feeds_call(root, instances, size, variables):
    target = root.resource("big", count=size)
    arguments = (f"v{n} = {target}[count.index % {size}].id" for n in range(variables))
    root.call("m", _module(variables, 1, 1), *arguments, count=instances)


def layers(root, length, resources, width=1, reads=0):
    """Modules chained by `depends_on`."""
    _chain(root, _module(0, 0, resources, width=width if width > 1 else None, reads=reads), length)


def _chain(root, body, length):
    waits = []
    for n in range(length):
        waits = [f"depends_on = [{root.call(f'm{n}', body, *waits)}]"]


def deep_layers(root, length, resources, depth):
    """The same, with the resources some calls further down."""
    body = _module(0, 0, resources)
    for _ in range(depth - 1):
        inner, body = body, Body()
        body.call("inner", inner)
    _chain(root, body, length)


def pipeline(root, length, variables, resources):
    """Modules chained by their outputs and variables."""
    body = _module(variables, variables, resources)
    arguments = []
    for n in range(length):
        call = root.call(f"m{n}", body, *arguments)
        arguments = [f"v{place} = {call}.o{place}" for place in range(variables)]


SHAPES = {
    shape.__name__.rstrip("_"): shape
    for shape in (
        *(counted, from_set, from_local_set, from_built_map, from_map, blocks, line, locals_, distinct),
        *(index, index_often, literal, splat, by_key, by_value, by_local),
        *(calls, repeated, keyed_call, nested, reads_call, feeds_call, layers, deep_layers, pipeline),
    )
}


class Generated:
    def __init__(self, spelling):
        self.parts = []
        for position, part in enumerate(spelling.split()):
            shape, sizes, *action = part.split(":")
            root = Body(f"p{position}_")
            SHAPES[shape](root, *map(int, sizes.split("x")))
            self.parts.append((root, action[0] if action else "keep"))

    def write(self, folder: Path, engine: str):
        """The configuration and the state, in which parts to `create` are absent and parts to `replace` are stale."""
        files = {"providers.tf": 'provider "terraform" {}\nprovider "terraform" { alias = "other" }\n'}
        files["empty.tfstate"] = json.dumps(_HEADER | {"resources": []})
        for root, _ in self.parts:
            files |= root.files()
            files[f"{root.prefix}.tf"] = files.pop(f"modules/{root.folder}/main.tf").replace('"../', '"./modules/')
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        graph = ConfigurationGraph(tfknot.read(folder).configuration, Engine.parse(engine))
        resources = [
            _stored(module, resource, "old" if action == "replace" else "id", graph)
            for module, resource, action in self.resources()
            if action != "create"
        ]
        (folder / "terraform.tfstate").write_text(json.dumps(_HEADER | {"resources": resources}, indent=2))

    def resources(self):
        for root, action in self.parts:
            for module, body in root.instances():
                for resource in body.resources:
                    yield module, resource, action

    def changes(self):
        actions = {"create": "create", "replace": "delete-create"}
        for module, resource, action in self.resources():
            provider = PROVIDER + ".other" * resource.aliased
            for key in resource.keys if action in actions else ():
                yield ResourceChange(block_of(module, resource), module, key, actions[action], provider)


class Replacing:
    """A shape of the lab, spelled like `replacing:chain:1x80x2`. Its first size is 1 where it uses an alias."""

    def __init__(self, spelling):
        _, shape, sizes = spelling.split(":")
        alias, *rest = map(int, sizes.split("x"))
        self.shape = lab.SHAPES[shape](bool(alias), *rest)

    def write(self, folder: Path, engine: str):
        for name, text in (self.shape.files() | {"terraform.tfstate": self.shape.state("1.5.7")}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

    def changes(self):
        for layer in self.shape.layers:
            modules = [f"module.m[{n}]" for n in range(self.shape.module_instances)] if layer.in_module else [""]
            for module, key in product(modules, range(layer.count)):
                yield ResourceChange(layer.address, module, key, "delete-create", PROVIDER + ".other" * layer.aliased)


def block_of(module, resource):
    return f"{module_path(module)}.terraform_data.{resource.name}".lstrip(".")


def _stored(module, resource, value, graph):
    triggers = {"value": [value] * resource.values, "type": ["tuple", ["string"] * resource.values]}
    instance = {
        "schema_version": 0,
        "attributes": {"id": "id", "input": None, "output": None, "triggers_replace": triggers},
        "dependencies": sorted(graph.dependencies(block_of(module, resource))),
    }
    return ({"module": module} if module else {}) | {
        "mode": "managed",
        "type": "terraform_data",
        "name": resource.name,
        "provider": PROVIDER + (".other" if resource.aliased else ""),
        "instances": [instance if key is None else instance | {"index_key": key} for key in resource.keys],
    }
