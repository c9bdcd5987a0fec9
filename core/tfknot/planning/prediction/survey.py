"""Evaluates a configuration with no state, to learn what its references alone do not show.

Every resource is taken to exist, with attributes that are unseen. Only the expressions in question are evaluated.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from msgspec.structs import replace

from tfknot.addrs import Key, Resource, is_managed, join, parse_provider
from tfknot.engine import Engine
from tfknot.errors import LimitError
from tfknot.graph.configuration.deferral import Deferral
from tfknot.graph.configuration.flow import REPETITION, shared_flow
from tfknot.graph.walks import reachable
from tfknot.hcl.syntax import Body, argument_name
from tfknot.lang.bodies import evaluate_body
from tfknot.lang.errors import EvaluationError
from tfknot.lang.values import OpenObject, Unknown, UnseenCause, Value, causes_of, derived, summary, unseen
from tfknot.model import Declaration, Evaluation, State
from tfknot.options import Limits
from tfknot.planning.prediction.context import Revision
from tfknot.planning.prediction.expansion import Expansion, UnknownInstancesError
from tfknot.planning.prediction.modules import ModuleScope, ModuleTree
from tfknot.planning.prediction.secret_keys import HIDDEN, Secrecy
from tfknot.planning.prediction.variables import Given
from tfknot.planning.prediction.walk import VALUE_KINDS, Setting, Walk
from tfknot.planning.scenario import Scenario
from tfknot.providers.catalog import schema_name
from tfknot.readers.configuration.costly import distinct_callers, repeated_without_resources
from tfknot.readers.configuration.loader import LoadedConfiguration, sensitive_variables
from tfknot.readers.hidden_keys import KeyMask

# A few seconds of work. What is not evaluated by then is judged by its references.
_MOST_STEPS = 2_000_000


def survey(
    loaded: LoadedConfiguration, variables: dict[str, Given], engine: Engine, limits: Limits, state: State | None
) -> Evaluation:
    """With no `state` it also asks which blocks have no instances, which a state tells better."""
    walk = _Survey(loaded, variables, engine, limits, state)
    graph = walk.context.plan_graph.graph
    switched_off: list[Resource] = []
    first_keys: dict[Resource, tuple[Key, ...]] = {}
    unaffected: dict[Resource, list[tuple[Resource, str]]] = defaultdict(list)
    module_instances: dict[str, int] = {}
    comparisons: dict[str, tuple[int, int]] = {}
    if not walk.context.plan_graph.has_cycle:
        # What is found before a limit is reached is kept.
        with suppress(LimitError, RecursionError), walk.environment.memory:
            switched_off.extend(block for block in graph.blocks if state is None and not walk.has_instances(block))
            for block in graph.blocks:
                if any(item.target == block for item in graph.references[block]):
                    first_keys[block] = walk.first_keys(block)
            for read, use in walk.unaffected_uses():
                unaffected[read].append(use)
            walk.start_anew()
            comparisons.update(walk.comparisons())
            module_instances.update(walk.module_instances())
    if first_keys:
        first_keys = _without_secrets(first_keys, _Survey(loaded, variables, engine, limits, state, Secrecy()))
    uses = {read: tuple(found) for read, found in unaffected.items()}
    return Evaluation(tuple(switched_off), uses, first_keys, module_instances, comparisons)


def repeated_by_secrets(
    loaded: LoadedConfiguration, variables: dict[str, Given], engine: Engine, limits: Limits
) -> set[str]:
    """The blocks and module calls whose keys come out of `nonsensitive()`, or for which that is not ruled out."""
    walk = _Unmarking(loaded, variables, engine, limits)
    suspects = {
        join(path, item.name)
        for path, item in loaded.configuration.all_declarations()
        if item.repetition == "for_each" and item.kind != "provider"
    }
    with suppress(LimitError, RecursionError), walk.environment.memory:
        for address in sorted(suspects):
            with suppress(EvaluationError, UnknownInstancesError):
                if not walk.has_secret_keys(Resource(address)):
                    suspects.remove(address)
    return suspects


def _without_secrets(found: dict[Resource, tuple[Key, ...]], hiding: "_Survey") -> dict[Resource, tuple[Key, ...]]:
    shown: set[Key] = set()
    with suppress(LimitError, RecursionError), hiding.environment.memory:
        for block in found:
            shown.update(hiding.first_keys(block))
    secret = (key for keys in found.values() for key in keys if isinstance(key, str) and key not in shown)
    mask = KeyMask(dict.fromkeys(secret))
    return {block: tuple(map(mask.key, keys)) for block, keys in found.items()}


class _Survey(Walk):
    def __init__(
        self,
        loaded: LoadedConfiguration,
        variables: dict[str, Given],
        engine: Engine,
        limits: Limits,
        state: State | None = None,
        secrecy: Secrecy | None = None,
    ) -> None:
        setting = Setting(
            engine=engine,
            limits=replace(limits, evaluation_steps=min(limits.evaluation_steps, _MOST_STEPS)),
            sensitive_variables=sensitive_variables(loaded),
            # With the same providers, a prediction on that state can use the same graph.
            providers_in_use=state.providers if state else (),
        )
        super().__init__(setting, Revision(loaded, variables), Scenario(), None, secrecy=secrecy)
        self.environment.on_call = self._note_call
        self._deferred: Resource | None = None
        self._compared: list[tuple[int, int]] = []
        """For each recent call of `distinct`, the pairs that the engine compares and the attributes of an item."""

    def start_anew(self, deferred: Resource | None = None) -> None:
        self._deferred, self.modules = deferred, ModuleTree(self)

    def module_instances(self) -> Iterator[tuple[str, int]]:
        """Of each call that no state can count, where the number is certain."""
        for call in repeated_without_resources(self.loaded.configuration):
            with suppress(EvaluationError, UnknownInstancesError):
                found = list(self._expansions(Resource(call)))
                if not any(each.doubt or module.doubt for module, _, each in found):
                    yield call, sum(len(each.items) for _, _, each in found)

    def comparisons(self) -> Iterator[tuple[str, tuple[int, int]]]:
        """In the graph's order, so that a call counts for the declaration that holds it, not for one that uses it."""
        graph, seen = self.context.plan_graph.graph, self._compared
        callers = set(distinct_callers(self.loaded))
        for visit in self.context.plan_graph.visits() if callers else ():
            if (address := visit.starts_module or visit.node) not in callers:
                continue
            callers.remove(address)
            pairs = attributes = 0
            with suppress(EvaluationError, UnknownInstancesError):
                for times in self._evaluate(address, graph.declarations[address]):
                    pairs += times * sum(count for count, _ in seen)
                    attributes += times * sum(count * size for count, size in seen)
                    seen.clear()
            if pairs:
                yield address, (pairs, attributes)

    def _evaluate(self, address: str, declaration: Declaration) -> Iterator[int]:
        """Evaluates one part of a declaration at a time, and then gives how often the engine does so."""
        modules = self.modules.at(self.context.plan_graph.graph.paths[address])
        self._compared.clear()
        for module in modules if declaration.kind in (*VALUE_KINDS, "module") else ():
            if declaration.kind not in ("resource", "data", "module"):
                module.value(declaration.name)
                yield 1
            elif body := module.source.merged.blocks.get(declaration.name):
                expansion = self.expand(module, declaration.name, body)
                # Each instance of a resource evaluates its for_each again.
                is_repeated = declaration.repetition == "for_each" and declaration.kind != "module"
                yield 1 + is_repeated * len(expansion.items)
                for key in islice(expansion.items, 1):
                    evaluate_body(module.scope, body, expansion.bindings(key), ("count", "for_each", "depends_on"))
                    yield len(expansion.items)

    def _note_call(self, name: str, arguments: list[Value], result: Value) -> None:
        if name == "distinct" and isinstance(arguments[0], tuple) and isinstance(result, tuple) and result:
            self._compared.append((len(arguments[0]) * (len(result) - 1) // 2, _attributes(result[0])))

    def has_instances(self, block: Resource) -> bool:
        """True where that is not seen."""
        try:
            return any(expansion.items for _, _, expansion in self._expansions(block))
        except (EvaluationError, UnknownInstancesError):
            return True

    def first_keys(self, block: Resource) -> tuple[Key, ...]:
        """Of up to two instances that surely share a module instance."""
        try:
            found = (each for module, _, each in self._expansions(block) if not (each.doubt or module.doubt))
            keys = [tuple(islice(each.items, 2)) for each in found]
        except (EvaluationError, UnknownInstancesError):
            return ()
        return max(keys, key=len, default=())

    def unaffected_uses(self) -> Iterator[tuple[Resource, tuple[Resource, str]]]:
        """Each read that can be deferred, with an argument that refers to it and yet stays known."""
        graph = self.context.plan_graph.graph
        waiting = [read for read, waits in Deferral(graph).waits.items() if waits]
        waiting_bits = graph.bits(waiting)
        consumers = shared_flow(graph).consumers_among(lambda node: bool(graph.reach(node) & waiting_bits))

        def further_reads(read: Resource) -> list[Resource]:
            return [block for block, _ in consumers.get(read, ()) if graph.bit(block) and not is_managed(block)]

        reads = [read for read in reachable(waiting, further_reads) if read in consumers]
        for read in list(filter(self.has_instances, reads)):
            self.start_anew(deferred=read)
            yield from ((read, use) for use in consumers[read] if self._stays_known(*use))

    def resource(self, module: ModuleScope, name: str, body: Body) -> Value:
        expansion, block = self.expand(module, name, body), Resource(join(module.path, name))
        value = OpenObject({}, Unknown()) if block == self._deferred else self._existing(block)
        return expansion.collect(dict.fromkeys(expansion.items, value))

    def ambient(self, kind: str, name: str) -> Value:
        is_workspace = kind != "path" and name in ("workspace", "env")
        return unseen(UnseenCause("variable", "workspace")) if is_workspace else super().ambient(kind, name)

    def _existing(self, block: Resource) -> Value:
        """Its attributes are listed where the type is known, so that a `try` of one is known to succeed."""
        hidden = unseen(UnseenCause("attribute", block))
        source = parse_provider(self.context.plan_graph.graph.providers[block]).source
        schema = self.context.providers.catalog(source).schema(schema_name(block))
        return OpenObject({name: derived("index", hidden, name) for name in (schema.fields if schema else ())}, hidden)

    def _expansions(self, address: Resource) -> Iterator[tuple[ModuleScope, Body, Expansion]]:
        """Of a block or a module call, in each instance of its module."""
        graph = self.context.plan_graph.graph
        declaration = graph.declarations[address]
        for module in self.modules.at(graph.paths[address]):
            if declaration.check:
                raise EvaluationError("a check's read is not surveyed")
            body = module.source.merged.blocks[declaration.name]
            yield module, body, self.expand(module, declaration.name, body)

    def _stays_known(self, address: Resource, argument: str) -> bool:
        """False where there is no instance to judge by."""
        values: list[Value] = []
        try:
            for module, body, expansion in self._expansions(address):
                values += (expansion.doubt, module.doubt) if expansion.items or argument == REPETITION else ()
                if argument != REPETITION:
                    others = {*body.attributes, *map(argument_name, body.blocks)} - {argument}
                    for key in expansion.items:
                        values.append(evaluate_body(module.scope, body, expansion.bindings(key), others))
        except (EvaluationError, UnknownInstancesError):
            return False
        held = summary(tuple(values))
        is_understood = all(cause.kind != "error" for cause in held.causes)
        return bool(values) and is_understood and not (held.unknown or held.may_be_unknown)


def _attributes(value: Value) -> int:
    """Its attributes and elements, at any depth."""
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, tuple) else ()
    return sum(1 + _attributes(part) for part in parts)


class _Unmarking(_Survey):
    """Hides only what passes through `nonsensitive()`: the engine lets no other sensitive value become a key."""

    def _unmark(self, *arguments: Value) -> Value:
        return unseen(HIDDEN, *arguments)

    def has_secret_keys(self, address: Resource) -> bool:
        return HIDDEN in causes_of(tuple(expansion.doubt for _, _, expansion in self._expansions(address)))
