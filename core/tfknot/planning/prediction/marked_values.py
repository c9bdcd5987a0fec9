"""Says which values of a finished walk certainly carry a mark, from variables and schemas to outputs."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Literal

from tfknot.addrs import Key, Resource, join, kind_of, label_of, top_module, words_of
from tfknot.graph.walks import reachable
from tfknot.hcl.syntax import Attribute, Body
from tfknot.lang.marks import ExpressionMarks, Marked, MarkedBindings, Marks, fitted, of_parts, part
from tfknot.lang.values import Value
from tfknot.planning.prediction.expansion import repetition_of
from tfknot.planning.prediction.modules import ModuleScope
from tfknot.planning.prediction.sensitivity import by_schema
from tfknot.planning.prediction.walk import Walk
from tfknot.providers.tables import Field

MarkKind = Literal["sensitive", "ephemeral"]


class MarkedValues:
    """The marks of one kind. Only what the graph connects with a source of them is looked at."""

    def __init__(self, walk: Walk, kind: MarkKind) -> None:
        self.kind = kind
        self._walk = walk
        self._graph = walk.context.plan_graph.graph
        self._known: dict[tuple[str, str], Marks] = {}
        self._bindings: dict[tuple[str, str], dict[Key, MarkedBindings]] = {}

    @cached_property
    def reached(self) -> set[str]:
        """The nodes whose values may hold a mark."""
        return set(reachable(list(self._sources()), lambda node: self._graph.waiters.get(node, ())))

    def _sources(self) -> Iterator[str]:
        if self.kind == "ephemeral":
            for path, module in self._walk.loaded.modules.items():
                blocks = module.merged.blocks.items()
                yield from (join(path, name) for name, body in blocks if self._is_declared(body))
            return
        yield from self._walk.marking
        for visit in self._walk.visited:
            is_planned = visit.declaration and visit.declaration.kind in ("resource", "data")
            if is_planned and self._schema(Resource(visit.node)).holds_sensitive:
                yield visit.node

    def _schema(self, block: Resource) -> Field:
        schema = self._walk.context.schema(block)
        return schema.as_field if schema else Field()

    def _is_declared(self, body: Body) -> bool:
        return bool(body.flag(self.kind)) if body.type in ("variable", "output") else body.type == self.kind

    def of(self, module: ModuleScope, attribute: Attribute, bound: MarkedBindings | None = None) -> Marks:
        marks = ExpressionMarks(module.scope, self.kind, partial(self._resolve, module))
        return marks.of(attribute.expression, bound or {})

    def _instances(self, module: ModuleScope, name: str) -> dict[Key, MarkedBindings]:
        """The `each` or `count` of every instance of a resource or a module call."""
        if (module.address, name) not in self._bindings:
            repetition, attribute = repetition_of(module.source.merged.blocks[name])
            expansion = self._walk.expansions[module.address, name]
            marks = self.of(module, attribute) if attribute and repetition == "for_each" else False
            found: dict[Key, MarkedBindings] = {}
            for key in expansion.items:
                own = of_parts([("value", part(marks, key))])
                found[key] = {word: Marked(value, own) for word, value in expansion.bindings(key).items()}
            self._bindings[module.address, name] = found
        return self._bindings[module.address, name]

    def _resolve(self, module: ModuleScope, names: tuple[str, ...]) -> Marks:
        name = ".".join(names)
        if (module.address, name) not in self._known:
            is_reached = top_module(name) or join(module.path, name) in self.reached
            self._known[module.address, name] = bool(is_reached) and self._declaration(module, name)
        return self._known[module.address, name]

    def _declaration(self, module: ModuleScope, name: str) -> Marks:
        merged = module.source.merged
        if top_module(name):
            return self._outputs(module, *words_of(name)[1:])
        if kind_of(name) == "local":
            return self.of(module, merged.local_values[label_of(name)])
        if (body := merged.blocks.get(name)) is None:
            return False
        is_lost = body.type == "output" and not self._walk.environment.behaviour.marks_module_outputs
        if self._is_declared(body) and not is_lost:
            return body.type != "ephemeral" or self._each(module, name, lambda _: True)
        if body.type == "output":
            return "value" in body.attributes and self.of(module, body.attributes["value"])
        if body.type == "variable":
            return self._argument(module, name)
        return self.kind == "sensitive" and self._resource(module, name, body)

    def _argument(self, module: ModuleScope, name: str) -> Marks:
        caller = module.caller
        if caller is None or (given := caller.body.attributes.get(label_of(name))) is None:
            return False
        bound = self._instances(caller.module, join("module", *caller.body.labels))[caller.key]
        marks = self.of(caller.module, given, bound)
        return marks and fitted(marks, module.value(name))

    def _outputs(self, module: ModuleScope, name: str, output: str | None = None) -> Marks:
        call = f"module.{name}"
        if (module.address, call) not in self._walk.expansions or not (children := module.children(call)):
            return False
        declared = next(iter(children.values())).source.merged.blocks
        names = [output] if output else [label_of(item) for item in declared if kind_of(item) == "output"]
        return self._each(
            module, call, lambda key: of_parts((item, self._resolve(children[key], ("output", item))) for item in names)
        )

    def _resource(self, module: ModuleScope, name: str, body: Body) -> Marks:
        """An attribute has the marks of its argument, and that of the provider's schema."""
        if (module.address, name) not in self._walk.expansions:
            return False
        schema, instances = self._schema(Resource(join(module.path, name))), self._instances(module, name)
        arguments = {} if body.lifecycle_setting("ignore_changes") else body.attributes
        expansion, whole = self._walk.expansions[module.address, name], module.value(name)

        def instance(key: Key) -> Marks:
            value = expansion.instance_in(whole, key)
            return isinstance(value, dict) and of_parts(
                (word, attribute(key, word, field, value[word]))
                for word, field in schema.fields.items()
                if word in value
            )

        def attribute(key: Key, word: str, field: Field, value: Value) -> Marks:
            if marks := fitted(by_schema(field, value), value):
                return marks
            is_given = word in arguments and not field.write_only
            return is_given and fitted(self.of(module, arguments[word], instances[key]), value)

        return self._each(module, name, instance)

    def _each(self, module: ModuleScope, name: str, marks: Callable[[Key], Marks]) -> Marks:
        expansion = self._walk.expansions.get((module.address, name))
        if expansion is None or expansion.doubt:
            return False
        return marks(None) if None in expansion.items else of_parts((key, marks(key)) for key in expansion.items)
