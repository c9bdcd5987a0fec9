"""Where values come from: through locals, variables and outputs, field by field, back to resources and reads."""

import copy
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple
from weakref import WeakValueDictionary

from tfknot.addrs import Key, Resource, enclosing_modules, join, kind_of, label_of, module_of
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.configuration.nodes import expand_node
from tfknot.graph.walks import ReachableMarks, reachable, shortest_path
from tfknot.grouping import grouped
from tfknot.model import Reference

REPETITION = "(count or for_each)"
TRIGGER = "(replace_triggered_by)"
# Steps of a path that stand for an element of a collection, and for its keys alone. The first is followed by the
# resource or module call whose own key picks the element.
_EACH = "(each)"
_KEYS = "(keys)"
# A local that refers to a field of itself would lengthen the path for ever.
_LONGEST_PATH = 8
_LONGEST_TRAIL = 50


class Slot(NamedTuple):
    """A value, or a field within it. For a resource, `reading` tells its arguments from its results."""

    node: str
    path: tuple[str, ...] = ()
    reading: bool = False
    key: Key = None
    """The literal index of a resource."""
    module: tuple[str, Key] | None = None
    """The last module call that was entered through a literal index."""


class Feed(NamedTuple):
    """A result of a resource or a read that reaches an argument."""

    block: Resource
    attribute: str
    """Empty where it can be any."""
    key: Key = None
    module: tuple[str, Key] | None = None


class KeyOf(NamedTuple):
    """The key that the reading instance has in a resource or a module call with `count` or `for_each`."""

    repeater: str


Pick = tuple[str, KeyOf | Key]
"""A resource or a module call, and the key by which it is indexed. None where that can be any."""
Pairing = tuple[Pick, ...]
"""What a reader fixes of the instance that it reads."""


class _Step(NamedTuple):
    slot: Slot
    reference: Reference
    pick: Pick | None = None


class Flow:
    """Traces each value back through locals, variables and outputs to the resources that it comes from."""

    def __init__(self, graph: ConfigurationGraph) -> None:
        self._graph = graph
        self._steps: dict[Slot, dict[Slot, Reference]] = {}
        self._leading: dict[str, list[Reference]] = {}
        self._by_argument: dict[str, dict[str | None, list[Reference]]] = {}
        self.feeds, self.pairings = cache(self._feeds), cache(self._pairings)
        self._reach = ReachableMarks(self._inputs, lambda slot: 0 if slot.reading else graph.bit(slot.node))
        self._hidden = ReachableMarks(self._inputs_or_guesses, lambda slot: 0 if slot.reading else graph.bit(slot.node))
        self._opaque = ReachableMarks(self._inputs, self._is_hidden)

    def sources(self, block: str, argument: str) -> tuple[Resource, ...]:
        """The resources and data sources whose results reach an argument, with none in between."""
        return self._graph.blocks_in(self._reach(_argument(block, argument)))

    def _feeds(self, block: str, argument: str) -> tuple[Feed, ...]:
        """As `sources`, with the attribute and the instance that each reference picks."""
        starts = self._inputs(_argument(block, argument))
        slots = reachable(starts, lambda slot: filter(self._reach, self._inputs(slot)))
        results = (slot for slot in slots if self._graph.bit(slot.node))
        return tuple(Feed(Resource(slot.node), "".join(slot.path), slot.key, slot.module) for slot in results)

    def taken(self, block: str, argument: str, source: Resource) -> set[str]:
        """The attributes of a source that reach an argument. The empty name stands for any."""
        return {feed.attribute for feed in self.feeds(block, argument) if feed.block == source}

    def _pairings(self, block: Resource, argument: str, source: Resource) -> set[Pairing]:
        """For each way in which a source reaches an argument, which of its instances an instance of the block reads."""
        graph = self._graph

        def following(place: tuple[Slot, frozenset[Pick]]) -> Iterator[tuple[Slot, frozenset[Pick]]]:
            slot, picks = place
            for step in () if self._is_result(slot) else self._follow(slot):
                if self._reach(step.slot) & graph.bit(source):
                    yield step.slot, _with_pick(picks, step.pick)

        repeated = (name for name in repeaters(block) if graph.declarations[name].repetition)
        own = frozenset[Pick]((name, KeyOf(name)) for name in repeated)
        places = reachable([(_argument(block, argument), own)], following)
        ends = [dict(picks) for slot, picks in places if self._is_result(slot)]
        return {tuple((name, keys[name]) for name in repeaters(source) if keys.get(name) is not None) for keys in ends}

    def hidden_sources(self, block: str, argument: str) -> int:
        """The blocks, as bits, that may reach an argument through what plan JSON leaves out. Mostly none."""
        start = _argument(block, argument)
        return self._hidden(start) if self._opaque(start) else 0

    def route(self, block: str, argument: str, source: str) -> list[tuple[Slot, Reference]]:
        """From the argument back to the source: each slot that is read, and the reference that reads it."""
        start = _argument(block, argument)
        path = shortest_path(start, lambda slot: slot.node == source and not slot.reading, self._inputs) or []
        return [(following, self._inputs(slot)[following]) for slot, following in itertools.pairwise(path)]

    def watched(self, block: str) -> list[str]:
        """The arguments that hold a reference, less those under ignore_changes."""
        ignored = self._graph.declarations[block].ignore_changes
        names = (item.into[0] for item in self._graph.references[block] if item.via == "value" and item.into)
        return [] if "*" in ignored else [name for name in dict.fromkeys(names) if name not in ignored]

    @cached_property
    def consumers(self) -> dict[Resource, list[tuple[Resource, str]]]:
        """For each source, the blocks and arguments that it reaches. A module call takes only REPETITION."""
        return self.consumers_among(lambda _: True)

    def consumers_among(self, is_wanted: Callable[[str], bool]) -> dict[Resource, list[tuple[Resource, str]]]:
        """`is_wanted` is asked of each block, and of the node that starts each module."""
        graph = self._graph
        calls = (name for name, item in graph.declarations.items() if item.kind == "module")
        wanted_calls = (Resource(name) for name in calls if is_wanted(expand_node(name)))
        blocks = (*filter(is_wanted, graph.blocks), *wanted_calls)
        arguments = ((block, argument) for block in blocks for argument in self._arguments(block))
        return dict(grouped((source, consumer) for consumer in arguments for source in self.sources(*consumer)))

    def affected_by(self, source: Resource) -> list[tuple[Resource, str]]:
        """Its `consumers`, less those that were evaluated and make no use of it."""
        unaffected = set(self._graph.configuration.evaluation.unaffected.get(source, ()))
        return [consumer for consumer in self.consumers.get(source, ()) if consumer not in unaffected]

    def _arguments(self, block: Resource) -> Iterator[str]:
        is_call = not self._graph.bit(block)
        ways = {item.via for item in self._leads(expand_node(block) if is_call else block)}
        if "value" in ways and not is_call:
            yield from (name for name in self.watched(block) if self._reaching(block, name))
        if ways & {"count", "for_each"}:
            yield REPETITION
        if "replace_triggered_by" in ways:
            yield TRIGGER

    def _inputs(self, slot: Slot) -> dict[Slot, Reference]:
        if slot not in self._steps:
            steps = () if self._is_result(slot) else self._follow(slot)
            self._steps[slot] = {step.slot: step.reference for step in steps}
        return self._steps[slot]

    def _is_result(self, slot: Slot) -> bool:
        return not slot.reading and bool(self._graph.bit(slot.node))

    def _follow(self, slot: Slot) -> Iterator[_Step]:
        node, path, via = slot.node, slot.path, "value"
        if slot.reading and path[0].startswith((REPETITION, _EACH)):
            node = node if self._graph.bit(node) else expand_node(node)
            # The values of a for_each may be unknown; only its keys may not.
            path, via = (_KEYS,) if path[0] == REPETITION else path, "for_each"
        is_argument = slot.reading and not path[0].startswith("(")
        for reference in self._reaching(node, path[0]) if is_argument else self._leads(node):
            if (reference.via, slot.path) in (("count", (REPETITION,)), ("replace_triggered_by", (TRIGGER,))):
                yield from self._read(slot, reference, ())
            elif reference.via == via and all(
                step == field or step.startswith(_EACH) for step, field in zip(path, reference.into, strict=False)
            ):
                rest = path[len(reference.into) :]
                yield from self._read(slot, reference, rest if reference.whole else rest[:1] if reference.keyed else ())

    def _reaching(self, block: str, argument: str) -> Sequence[Reference]:
        """A block can have hundreds of arguments, so its references are sorted by argument once."""
        references = self._leads(block)
        if block not in self._by_argument:
            values = (item for item in references if item.via == "value")
            self._by_argument[block] = grouped((item.into[0] if item.into else None, item) for item in values)
        return references if None in self._by_argument[block] else self._by_argument[block].get(argument, ())

    def _leads(self, node: str) -> list[Reference]:
        """Those of a node's references that may lead to a block. Most go to variables that keep their defaults."""
        if node not in self._leading:
            self._leading[node] = [
                item for item in self._graph.references.get(node, ()) if not self._is_dead_end(item.target)
            ]
        return self._leading[node]

    def _is_dead_end(self, node: str) -> bool:
        graph = self._graph
        item = graph.declarations.get(node)
        if item is None or item.kind not in ("variable", "local"):
            return False
        return not (graph.references[node] and (graph.reach(node) or not graph.configuration.complete))

    def _read(self, reader: Slot, reference: Reference, rest: tuple[str, ...]) -> Iterator[_Step]:
        graph, target = self._graph, reference.target
        item = graph.declarations.get(target)
        # What uses `each` or `count` is a resource's argument, or else the variable of a module call.
        owner = reader.node if reader.reading else graph.paths.get(reader.node, "")
        own_element = (_EACH + owner,) if self._indexes_by_key(owner, reference) else ()
        # A computed index picks an instance of what repeats, and an element of anything else.
        is_instance = reference.dynamic and item is not None and bool(item.repetition)
        is_element = own_element and not is_instance and not (reference.dynamic and reference.path)
        path = (*reference.path, *(own_element if is_element else rest))[:_LONGEST_PATH]
        if item is None and kind_of(target) == "each":
            if owner and label_of(target) == "value":
                yield from self._follow(Slot(owner, (_EACH + owner, *path), reading=True, module=reader.module))
            return
        if graph.node(target).kind == "provider":
            return
        if item is None or item.kind in ("local", "variable"):
            yield _Step(Slot(target, path, module=reader.module), reference)
            return
        key: KeyOf | Key = KeyOf(owner) if is_instance and own_element else reference.key
        if item.repetition and reference.key is None and not reference.dynamic:
            # The whole collection of instances, whose keys are always known.
            if path[:1] == (_KEYS,):
                return
            if path and path[0].startswith(_EACH):
                key = KeyOf(path[0].removeprefix(_EACH))
            path = path[1:]
        pick = (target, key) if item.repetition else None
        name = () if path and path[0].startswith((_EACH, _KEYS)) else path[:1]
        if item.kind != "module":
            yield _Step(Slot(target, name, key=reference.key, module=reader.module), reference, pick)
            return
        module = reader.module if reference.key is None else (target, reference.key)
        if name and (output := join(target, "output", *name)) in graph.edges:
            yield _Step(Slot(output, path[1:], module=module), reference, pick)
        else:
            yield from (_Step(Slot(output, module=module), reference, pick) for output in graph.outputs(target))

    def _indexes_by_key(self, owner: str, reference: Reference) -> bool:
        """Over a set, `each.value` is the key too."""
        if reference.own_index != "value":
            return reference.own_index == "key"
        return owner in self._graph.declarations and collection_of(self._graph, owner) == "set"

    def _is_hidden(self, slot: Slot) -> bool:
        """Whether plan JSON left it out: a local, a dynamic block or replace_triggered_by."""
        if self._graph.configuration.complete:
            return False
        item = self._graph.declarations.get(slot.node)
        return item is None or (slot.reading and slot.path[0] not in (*item.arguments, REPETITION))

    def _inputs_or_guesses(self, slot: Slot) -> Iterable[Slot]:
        """What is hidden can read anything that its module can name."""
        if not self._is_hidden(slot):
            return self._inputs(slot)
        nameable = self._nameable.get(module_of(slot.node), ())
        if slot.path == (TRIGGER,):
            return [other for other in nameable if self._graph.bit(other.node) & self._graph.managed_bits]
        return nameable

    @cached_property
    def _nameable(self) -> dict[str, list[Slot]]:
        graph = self._graph
        found: dict[str, list[Slot]] = defaultdict(list)
        for name, item in graph.declarations.items():
            if item.kind == "module":
                found[graph.paths[name]] += map(Slot, graph.outputs(name))
            elif item.kind not in ("output", "provider"):
                found[graph.paths[name]].append(Slot(name))
        return found


# A flow holds its graph's edges, so that their identity is not given to others while the entry lasts.
_in_use: WeakValueDictionary[int, Flow] = WeakValueDictionary()


def shared_flow(graph: ConfigurationGraph) -> Flow:
    """What is traced for one of the graphs that `shared_graph` gives for the same modules serves them all."""
    flow = _in_use[id(graph.edges)] = copy.copy(_in_use.get(id(graph.edges)) or Flow(graph))
    flow._graph = graph
    return flow


def _with_pick(picks: frozenset[Pick], pick: Pick | None) -> frozenset[Pick]:
    """A key that is taken from a module call is the one by which that call was entered."""
    if pick is None:
        return picks
    keys, (name, key) = dict(picks), pick
    return frozenset((keys | {name: keys.get(key.repeater) if isinstance(key, KeyOf) else key}).items())


def repeaters(block: Resource) -> Iterator[Resource]:
    """The block and the module calls around it: all whose count or for_each decides its instances."""
    yield block
    yield from map(Resource, reversed(enclosing_modules(module_of(block))))


def _argument(block: str, argument: str) -> Slot:
    return Slot(block, (argument,), reading=True)


def whole_reference(graph: ConfigurationGraph, address: str) -> Reference | None:
    """The reference that is the whole of a `for_each`, or of a value."""
    item = graph.declarations[address]
    via = "for_each" if item.repetition else "value"
    references = graph.references[expand_node(address) if item.kind == "module" else address]
    return next((found for found in references if found.via == via and found.whole), None)


def collection_of(graph: ConfigurationGraph, address: str) -> str:
    """`set`, `map`, or `block` for the instances of a resource or a module call. Empty where no text shows it."""
    for step in range(_LONGEST_TRAIL):
        item = graph.declarations[address]
        if step and item.kind not in ("local", "variable"):
            return "block"
        if item.collection:
            return item.collection
        source = whole_reference(graph, address)
        if source is None or source.path or source.target not in graph.declarations:
            break
        address = source.target
    return ""
