"""Finds the values for which the engine refuses a plan: failing expressions and conditions, and misplaced marks."""

from collections.abc import Iterator
from itertools import chain

from tfknot.addrs import Address, Resource, join, split_module
from tfknot.graph.configuration.ownership import Ownership
from tfknot.grouping import grouped
from tfknot.hcl.syntax import Attribute, Body
from tfknot.lang.conversion import convert
from tfknot.lang.errors import CircularError, EvaluationError, MissingFileError
from tfknot.lang.loops import Bindings
from tfknot.lang.marks import Marks
from tfknot.lang.operators import operand
from tfknot.lang.types import ANY, BOOL, STRING
from tfknot.lang.values import Unknown, causes_of
from tfknot.messages import DOUBTS
from tfknot.model import Diagnostic
from tfknot.planning.prediction.expansion import UnknownInstancesError, repetition_of
from tfknot.planning.prediction.marked_values import MarkedValues
from tfknot.planning.prediction.modules import ModuleScope
from tfknot.planning.prediction.plan_graph import Visit
from tfknot.planning.prediction.review import Review
from tfknot.planning.prediction.uninstantiated import Uninstantiated
from tfknot.planning.prediction.walk import VALUE_KINDS, Walk

_MOST_NAMED = 20
_REPEATABLE = ("resource", "data", "ephemeral", "module")


def refusals(walk: Walk, *, knows_workspace: bool) -> list[Diagnostic]:
    """What a review does not confirm is in doubt. A failing expression is then left to its gap."""
    context = walk.context
    is_what_if = context.scenario.destroy or context.scenario.removed
    suspected = [] if is_what_if else _Checks(walk, walk).run()
    causes = chain(context.outcomes.doubt_causes, *map(causes_of, context.evaluated.planned.values()))
    has_failed = walk.environment.failures or any(cause.kind == "error" for cause in causes)
    if not (suspected or has_failed or context.outcomes.unplannable):
        return []
    confirmed = [] if is_what_if else _Checks(walk, Review(walk, knows_workspace=knows_workspace)).run()
    if any(item.kind == "rejected" for item in confirmed):
        return confirmed[:_MOST_NAMED]
    suspected += (Diagnostic.of("instances-unknown-until-apply", block) for block in context.outcomes.unplannable)
    doubted = {item.address: item.in_doubt(DOUBTS["assumptions"]) for item in suspected}
    return list((doubted | {item.address: item for item in confirmed}).values())[:_MOST_NAMED]


class _Checks:
    """Goes through the nodes in the engine's order. Like the engine, it leaves out what waits for one that failed."""

    def __init__(self, walk: Walk, host: Walk | Review) -> None:
        self._walk = walk
        self._host = host
        self._marked = (MarkedValues(walk, "sensitive"), MarkedValues(walk, "ephemeral"))
        self._ownership = Ownership(walk.configuration)
        self._uninstantiated: dict[int, Uninstantiated] = {}
        """By the identity of the blocks, which all the calls of one folder share."""
        by_block = grouped((address.block, address) for address in walk.context.outcomes.imports)
        self._imported: dict[str, set[Address]] = {block: set(found) for block, found in by_block.items()}

    def run(self) -> list[Diagnostic]:
        walk, edges = self._walk, self._walk.context.plan_graph.graph.edges
        found: list[Diagnostic] = []
        failed: set[str] = set()
        with walk.environment.memory:
            for visit in walk.visited:
                if failed and not failed.isdisjoint(edges[visit.node]):
                    failed.add(visit.node)
                elif refusal := self._visit(visit):
                    failed.add(visit.node)
                    found.append(refusal)
        return found

    def _visit(self, visit: Visit) -> Diagnostic | None:
        path: str
        if visit.starts_module:
            path, name = split_module(visit.starts_module)
        elif visit.declaration and visit.declaration.kind in (*VALUE_KINDS, "check") and not visit.declaration.check:
            path, name = visit.path, visit.declaration.name
        else:
            return None
        body = self._walk.loaded.modules[path].merged.blocks.get(name)
        is_stopped = visit.node in self._walk.stopped
        if body and not is_stopped and (found := self._without_instances(path, name, body)):
            return found
        if self._host is self._walk and (is_stopped or not (body and self._has_checks(visit.node, body))):
            return None
        for module in self._host.modules.at(path):
            # Even an instance that may not exist is evaluated now, so that its failures are not blamed on a reader.
            found = self._instances(module, name, body) if body and body.type in _REPEATABLE else None
            if not (found or is_stopped):
                found = next(self._declaration(module, name, body), None)
            if found and not module.doubt:
                return found
        return None

    def _without_instances(self, path: str, name: str, body: Body) -> Diagnostic | None:
        """A published module has passed `validate`, so only the team's own code is worth the time."""
        walk, address = self._walk, join(path, name)
        if body.type not in ("resource", "data") or not self._ownership.is_own(address):
            return None
        if any(walk.expansions[module.address, name].items for module in walk.modules.at(path)):
            return None
        module = walk.loaded.modules[path]
        if id(module.merged) not in self._uninstantiated:
            self._uninstantiated[id(module.merged)] = Uninstantiated(walk.environment, module)
        failure = self._uninstantiated[id(module.merged)].first_failure(body)
        return failure and _failing("invalid-expression", address, *failure)

    def _has_checks(self, node: str, body: Body) -> bool:
        has_conditions = bool(body.children("validation", "precondition", "lifecycle", "assert"))
        return has_conditions or node in self._imported or any(node in marked.reached for marked in self._marked)

    def _instances(self, module: ModuleScope, name: str, body: Body) -> Diagnostic | None:
        repetition, attribute = repetition_of(body)
        address = join(module.path, name)
        if isinstance(self._host, Review):
            self._host.environment.failures.clear()
            try:
                self._host.expand(module, name, body)
            except UnknownInstancesError:
                return Diagnostic.of("instances-unknown-until-apply", address, _place(attribute or body))
        if attribute is None:
            return None
        for marked in self._marked:
            # Both engines take a sensitive count.
            is_refused = repetition != "count" or marked.kind == "ephemeral"
            if is_refused and self._marks(marked, module, attribute) is True:
                return Diagnostic.of(f"{marked.kind}-instances", address, _place(attribute), name=repetition)
        return next(iter(self._failures("invalid-instances", address, name=repetition)), None)

    def _declaration(self, module: ModuleScope, name: str, body: Body | None) -> Iterator[Diagnostic]:
        """Only the first counts, and nothing is evaluated beyond it. A local value has no body."""
        address, kind = join(module.path, name), body.type if body else "local"
        failures = []
        if isinstance(self._host, Review) and kind not in ("module", "check"):
            self._host.environment.failures.clear()
            module.value(name)
            failures = self._failures("invalid-variable" if kind == "variable" else "invalid-expression", address)
        if body is None or kind in ("variable", "check"):
            yield from failures
            yield from self._conditions(module, address, body.children("validation", "assert") if body else [], {})
        # A precondition is there to guard the expressions, so it is the cause where both fail.
        elif kind == "output":
            yield from self._conditions(module, address, body.children("precondition"), {})
            yield from failures
            yield from self._output(module, address, body)
        elif kind != "module":
            yield from self._lifecycle(module, name, body, "precondition")
            yield from failures
            yield from self._mistyped_arguments(module, name, body)
            yield from self._imports(Resource(address))
            yield from self._ephemeral_arguments(module, name, body)
            yield from self._lifecycle(module, name, body, "postcondition")

    def _failures(self, code: str, address: str, **names: str) -> list[Diagnostic]:
        """Those that the review met in the node at hand."""
        failures = self._host.environment.failures if isinstance(self._host, Review) else []
        own = (failure for failure in failures if not isinstance(failure[2], CircularError))
        return [_failing(code, address, file, line, error, **names) for file, line, error in own]

    def _lifecycle(self, module: ModuleScope, name: str, body: Body, kind: str) -> Iterator[Diagnostic]:
        blocks = [block for lifecycle in body.children("lifecycle") for block in lifecycle.children(kind)]
        expansion = self._host.expansions.get((module.address, name))
        targeted, block = self._walk.context.targeted, Resource(join(module.path, name))
        for key in expansion.items if blocks and expansion and not expansion.doubt else ():
            if expansion and (not targeted or targeted.plans(block, module.address, key)):
                bindings = expansion.bindings(key) | {"self": expansion.instance_in(module.value(name), key)}
                yield from self._conditions(module, block, blocks, bindings)

    def _conditions(
        self, module: ModuleScope, address: str, blocks: list[Body], bindings: Bindings
    ) -> Iterator[Diagnostic]:
        for block in (block for block in blocks if "condition" in block.attributes):
            attribute = block.attributes["condition"]
            try:
                holds = operand(module.scope.evaluate(attribute.expression, bindings), BOOL)
                if holds is False and block.type != "assert":
                    yield Diagnostic.of(f"{block.type}-fails", address, _place(attribute))
                elif holds is True:
                    # The engine works out the message even where it has no use for it.
                    attribute = block.attributes.get("error_message", attribute)
                    module.scope.evaluate(attribute.expression, bindings)
            except EvaluationError as error:
                yield _failing("invalid-expression", address, attribute.file, attribute.line, error)

    def _marks(self, marked: MarkedValues, module: ModuleScope, attribute: Attribute) -> Marks:
        """They are the same in a review, and only the walk has all the values that they follow."""
        walked = self._walk.modules.by_address.get(module.address)
        return bool(marked.reached) and walked is not None and marked.of(walked, attribute)

    def _output(self, module: ModuleScope, address: str, body: Body) -> Iterator[Diagnostic]:
        value = body.attributes.get("value")
        for marked in self._marked:
            is_allowed = body.flag(marked.kind) is not False or (marked.kind == "sensitive" and module.path)
            if value and not is_allowed and self._marks(marked, module, value):
                yield Diagnostic.of(f"{marked.kind}-output", address, _place(value))

    def _mistyped_arguments(self, module: ModuleScope, name: str, body: Body) -> Iterator[Diagnostic]:
        context, block = self._walk.context, Resource(join(module.path, name))
        if not isinstance(self._host, Review) or body.type == "ephemeral" or not (schema := context.schema(block)):
            return
        catalog = context.providers.get(context.plan_graph.graph.providers[block]).catalog
        for arguments in self._host.arguments.pop((module.address, name), ()):
            for word in (word for word in body.attributes if word in schema.fields and word in arguments):
                try:
                    convert(arguments[word], ANY if schema.fields[word].nesting else schema.fields[word].type)
                except EvaluationError as error:
                    at = _place(body.attributes[word])
                    found = Diagnostic.of("mistyped-argument", block, at, name=word, reason=str(error))
                    yield found if catalog.exact or catalog.is_built_in else found.in_doubt(DOUBTS["other-schema"])

    def _ephemeral_arguments(self, module: ModuleScope, name: str, body: Body) -> Iterator[Diagnostic]:
        marked, block = self._marked[1], Resource(join(module.path, name))
        schema = self._walk.context.schema(block) if block in marked.reached and body.type != "ephemeral" else None
        for word, attribute in body.attributes.items() if schema else ():
            field = schema.fields.get(word) if schema else None
            if field and not (field.write_only or field.fields) and self._marks(marked, module, attribute):
                yield Diagnostic.of("ephemeral-argument", block, _place(attribute), name=word)

    def _imports(self, block: Resource) -> Iterator[Diagnostic]:
        """Engines differ in whether they look at the id of an object that the state has already."""
        context = self._walk.context
        refused_marks = self._marked if context.environment.engine.name == "opentofu" else ()
        ids = context.imports.ids(block, self._imported.get(block, ()), self._host.modules.at)
        for module, attribute, bindings in ids:
            try:
                value = convert(module.scope.evaluate(attribute.expression, bindings), STRING)
            except EvaluationError as error:
                yield _failing("invalid-expression", block, attribute.file, attribute.line, error)
                continue
            faults = {
                "is not known until apply": isinstance(value, Unknown),
                "is null": value is None,
                **{f"is {marked.kind}": self._marks(marked, module, attribute) for marked in refused_marks},
            }
            for reason in (reason for reason, applies in faults.items() if applies):
                yield Diagnostic.of("invalid-import-id", block, _place(attribute), reason=reason)


def _failing(code: str, address: str, file: str, line: int, error: EvaluationError, **names: str) -> Diagnostic:
    reason = str(error).removeprefix(f"{split_module(address)[1]}: ")
    found = Diagnostic.of(code, address, (file, line), reason=reason, **names)
    return found.in_doubt(DOUBTS["file-built-later"]) if isinstance(error, MissingFileError) else found


def _place(item: Attribute | Body) -> tuple[str, int]:
    return item.file, item.line
