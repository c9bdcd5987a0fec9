"""Which outputs of another workspace a module's expressions take. A state holds a copy of them all."""

from collections import defaultdict
from collections.abc import Iterator

from tfknot.hcl import expressions as nodes
from tfknot.hcl.syntax import Attribute, Body, Index
from tfknot.hcl.walker import Occurrence, attributes_in, references, walk
from tfknot.model import OutputNeed, OutputUse
from tfknot.readers.configuration.merging import MergedModule

_HOLDERS = {"terraform_remote_state": ("outputs",), "tfe_outputs": ("values", "nonsensitive_values")}
_STRENGTH: tuple[OutputNeed, ...] = ("guarded", "unknown", "required")
_Steps = tuple[str | None, ...]


def output_uses(module: MergedModule) -> dict[str, OutputUse]:
    """By the name of each data source that reads another workspace."""
    readers = {
        name: block for name, block in module.blocks.items() if block.type == "data" and block.labels[0] in _HOLDERS
    }
    if not readers:
        return {}
    # A local that only gives the outputs a shorter name is followed.
    aliases = {
        name: steps
        for name, attribute in module.local_values.items()
        if (steps := _names(walk(attribute.expression)[0]))
        and _output(steps, readers) == (_reader(steps, readers), None)
    }
    attributes = [attribute for name, attribute in module.local_values.items() if name not in aliases]
    attributes += [item for block in (*module.blocks.values(), *module.others) for item in _arguments(block)]
    needs: dict[str, dict[str | None, OutputNeed]] = defaultdict(dict)
    lines: dict[tuple[str, str | None], set[tuple[str, int]]] = defaultdict(set)
    for attribute in attributes:
        for steps, need, line in _references(attribute):
            if steps[0] == "local" and steps[1:2] and steps[1] in aliases:
                steps = (*aliases[str(steps[1])], *steps[2:])
            if read := _output(steps, readers):
                reader, output = read
                needs[reader][output] = max(need, needs[reader].get(output, need), key=_STRENGTH.index)
                lines[read].add((attribute.file, line))
    return {
        name: OutputUse(
            needs={output: need for output, need in needs[name].items() if output},
            takes_any=None in needs[name],
            lines={output: tuple(sorted(lines[name, output])) for output in needs[name] if output},
        )
        for name in readers
    }


def required_references(body: Body) -> Iterator[_Steps]:
    """Those that are evaluated whatever the conditions, and whose failure nothing catches."""
    found = (each for attribute in _arguments(body) for each in _references(attribute))
    return (steps for steps, need, _ in found if need == "required")


def _reader(steps: _Steps, readers: dict[str, Body]) -> str | None:
    name = ".".join(filter(None, steps[:3]))
    return name if name in readers else None


def _output(steps: _Steps, readers: dict[str, Body]) -> tuple[str, str | None] | None:
    """The data source, and the output's name or None for any. None where no output is taken."""
    if not (reader := _reader(steps, readers)):
        return None
    block = readers[reader]
    rest = steps[4:] if {"count", "for_each"} & block.attributes.keys() else steps[3:]
    if rest and rest[0] and rest[0] not in _HOLDERS[block.labels[0]]:
        return None
    return reader, next(iter(rest[1:]), None)


def _arguments(body: Body) -> Iterator[Attribute]:
    return (attribute for name, attribute in attributes_in(body) if name != "depends_on")


def _references(attribute: Attribute) -> Iterator[tuple[_Steps, OutputNeed, int]]:
    """Each with its line."""
    for item in references(attribute.expression):
        line = item.root.line if item.root else attribute.line
        match item.parent and item.parent.node:
            case nodes.FunctionCall("lookup", (source, nodes.Literal(str(name)), *default)) if source is item.node:
                yield (*_names(item), name), "guarded" if default else need_of(item), line
            case _:
                yield _names(item), need_of(item), line


def need_of(item: Occurrence) -> OutputNeed:
    need: OutputNeed = "required"
    for outer, inner in item.enclosing():
        match outer:
            case nodes.FunctionCall("can" | "try" as name, arguments) if name == "can" or inner is not arguments[-1]:
                return "guarded"
            # The engine drops the errors of a branch that is not taken, and a loop may have no turns.
            case nodes.FunctionCall("try") | nodes.Conditional() | nodes.For() if inner is not nodes.children(outer)[0]:
                need = "unknown"
    return need


def _names(item: Occurrence) -> _Steps:
    """Empty for what is no reference. None stands for a number, a computed key or a splat."""
    keys = (step.key if isinstance(step, Index) else step for step in item.steps)
    return tuple(key if isinstance(key, str) else None for key in keys)
