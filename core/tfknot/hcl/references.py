"""Turns the traversals in an expression into references."""

import re
from collections.abc import Collection, Iterator
from typing import Literal

from msgspec.structs import replace

from tfknot.addrs import kind_of, spell_key, unquote
from tfknot.hcl.expressions import Conditional, For
from tfknot.hcl.syntax import Attribute, Choice, Computed, Dynamic, Index, Traversal, TraversalStep, Value
from tfknot.hcl.walker import calls, split_target, walk
from tfknot.model import OwnIndex, Reference, Via

_STEP = re.compile(r'\.?([^\s.\[\]"]+)|\[([0-9]{1,18})\]|\["((?:[^"\\]|\\.)*+)"\]|(\[\*\])')
# How much of a value's structure survives at the place that receives it.
_Shape = Literal["same", "keys", "lost"]
_NOT_IN_GRAPH = frozenset({"self", "count", "path", "terraform", "tofu"})
_OWN_INDEXES: dict[TraversalStep, OwnIndex] = {Dynamic.OWN_KEY: "key", Dynamic.OWN_VALUE: "value"}


def references_in(
    attribute: Attribute, into: tuple[str, ...], via: Via, bound: Collection[str] = ()
) -> Iterator[Reference]:
    """`bound` holds the iterators of enclosing dynamic blocks."""
    found = list(_references(attribute, into, via, bound))
    if "each" in bound or "count" in bound:
        found = [replace(item, own_index="") for item in found]
    if any(map(_names_output, found)) and _may_drop_errors(attribute):
        return (replace(item, guarded=_names_output(item)) for item in found)
    return iter(found)


def _names_output(reference: Reference) -> bool:
    return bool(reference.path) and kind_of(reference.target) == "module"


def _references(attribute: Attribute, into: tuple[str, ...], via: Via, bound: Collection[str]) -> Iterator[Reference]:
    pending: list[tuple[Value, tuple[str, ...], _Shape]] = [(attribute.value, into, "same")]
    while pending:
        value, into, shape = pending.pop()
        if isinstance(value, Computed):
            kept = shape if value.whole else "lost"
            for each in value.traversals:
                if each.steps[0] not in bound and (found := _reference(each, into, via, kept, attribute.file)):
                    yield found if found.line else replace(found, line=attribute.line)
        elif isinstance(value, Choice):
            inner: _Shape = "keys" if value.keys_only and shape == "same" else shape
            pending += [*((option, into, inner) for option in reversed(value.options)), (value.deciders, into, "lost")]
        elif isinstance(value, dict):
            inner = "same" if shape == "same" else "lost"
            for name, item in reversed(value.items()):
                pending.append((item, into if shape == "lost" else (*into, name), inner))
        elif isinstance(value, list):
            pending.extend((item, into, "lost") for item in reversed(value))


def _may_drop_errors(attribute: Attribute) -> bool:
    """The engine says nothing of a branch that is not taken, nor of a `for` over no elements."""
    has_branches = any(isinstance(item.node, Conditional | For) for item in walk(attribute.expression))
    return has_branches or calls(attribute, ("try", "can"))


def listed_references(attribute: Attribute | None, via: Via) -> Iterator[Reference]:
    """A list such as `depends_on`, whose items are strings in JSON and in 0.11."""
    if attribute is None:
        return
    for item in attribute.value if isinstance(attribute.value, list) else [attribute.value]:
        value = Computed([Traversal(_steps(item), attribute.line)]) if isinstance(item, str) and _steps(item) else item
        yield from references_in(attribute._replace(value=value), (), via)


def key_references(value: Value, file: str, via: Via) -> Iterator[Reference]:
    """Those in the computed keys of an address, such as `aws.region[local.home]`. The address itself is none."""
    if isinstance(value, Computed):
        yield from references_in(Attribute(Computed(value.traversals[1:]), file, 0), (), via)


def reference_from_text(text: str, into: tuple[str, ...], via: Via) -> Reference | None:
    return _reference(Traversal(_steps(text), 0), into, via, "lost", "")


def keyword(value: Value) -> str:
    """The text of a bare name such as `aws.west` or `destroy`, quoted or not."""
    if not isinstance(value, Computed):
        return value if isinstance(value, str) else ""
    steps = value.traversals[0].steps if value.traversals else ()
    parts = (
        f".{step}" if isinstance(step, str) else spell_key(step.key) for step in steps if not isinstance(step, Dynamic)
    )
    return "".join(parts)[1:]


def _steps(text: str) -> tuple[TraversalStep, ...]:
    steps: list[TraversalStep] = []
    for match in _STEP.finditer(text):
        name, number, string, splat = match.groups()
        if splat or name == "*":
            steps.append(Dynamic.INDEX)
        elif number or (name and name.isascii() and name.isdigit()):
            steps.append(Index(int((number or name)[:18])))
        else:
            steps.append(name or Index(unquote(string)))
    return tuple(steps)


def _reference(traversal: Traversal, into: tuple[str, ...], via: Via, shape: _Shape, file: str) -> Reference | None:
    first = traversal.steps[0] if traversal.steps else ""
    if isinstance(first, str) and first.startswith("provider::"):
        # `provider::aws::west::arn_parse` is a function of the configuration `provider.aws.west`.
        return Reference(".".join(first.split("::")[:-1]), into=into, via=via, file=file)
    names, rest = split_target(traversal.steps)
    if not names or names[0] in _NOT_IN_GRAPH:
        return None
    key = None
    if rest and isinstance(rest[0], Index) and names[0] not in ("var", "local", "each"):
        key, rest = rest[0].key, rest[1:]
    dynamic = bool(rest) and isinstance(rest[0], Dynamic)
    own_index = _OWN_INDEXES.get(rest[0], "") if dynamic else ""
    if dynamic and names[0] not in ("var", "local", "each"):
        rest = rest[1:]
    path: list[str] = []
    for step in rest:
        name = step.key if isinstance(step, Index) and names[0] in ("var", "local") else step
        if not isinstance(name, str):
            own_index = own_index if dynamic else _OWN_INDEXES.get(step, "")
            shape = "lost"
            break
        path.append(name)
    target, whole, keyed = ".".join(names), shape == "same", shape == "keys"
    return Reference(
        target, key, tuple(path), dynamic, into, whole, keyed, via, file, traversal.line, own_index=own_index
    )
