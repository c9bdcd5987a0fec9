"""Follows the engine's marks, `sensitive` and `ephemeral`, through expressions.

It gives only the marks that are certain. Where an engine may drop one, or a value is unseen, there is none.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, TypeAlias

from tfknot.addrs import Key
from tfknot.hcl import expressions as tree
from tfknot.hcl.expressions import Expression
from tfknot.hcl.walker import walk
from tfknot.lang.access import hidden_items, items_of
from tfknot.lang.errors import EvaluationError
from tfknot.lang.evaluation import Scope
from tfknot.lang.functions.calls import builtins
from tfknot.lang.references import split_reference
from tfknot.lang.values import SetValue, Unknown, Unseen, Value, is_known

Marks: TypeAlias = "bool | Mapping[Key, Marks]"
"""True for a value that is marked as a whole, or else the marks of those of its parts that hold any."""

SOMEWHERE: Marks = {None: True}
"""Some part is marked, and it is not known which."""

_RESHAPING = frozenset({"flatten", "zipmap", "reverse", "chunklist", "setproduct"})
_HEED_ONLY_THE_WHOLE = frozenset({"keys", "length", "one", "convert", "slice", "element", "lookup"})
_UNMARKING = frozenset({"can", "issensitive", "ephemeralasnull", "templatefile", "templatestring", "type"})


class Marked(NamedTuple):
    """A value with its marks."""

    value: Value
    marks: Marks


MarkedBindings: TypeAlias = Mapping[str, Marked]


def of_parts(parts: Iterable[tuple[Key, Marks]]) -> Marks:
    return {key: marks for key, marks in parts if marks}


def part(marks: Marks, key: Value) -> Marks:
    return marks if isinstance(marks, bool) else isinstance(key, str | int) and marks.get(key, False)


def fitted(marks: Marks, value: Value) -> Marks:
    """After a conversion, which drops undeclared attributes, and moves the marks of a set's items to the set."""
    if isinstance(marks, bool) or not isinstance(value, tuple | dict):
        return marks is True
    if isinstance(value, SetValue):
        return bool(marks) and not any(isinstance(item, tuple | dict) for item in value)
    items: Iterable[tuple[Key, Value]] = value.items() if isinstance(value, dict) else enumerate(value)
    return of_parts((key, fitted(marks[key], item)) for key, item in items if key in marks)


class ExpressionMarks:
    """The marks of one kind on the expressions of one module instance."""

    def __init__(self, scope: Scope, kind: str, resolve: Callable[[tuple[str, ...]], Marks]) -> None:
        self._scope = scope
        self._kind = kind
        self._resolve = resolve
        self._keeps_all = scope.environment.behaviour.keeps_all_marks

    def of(self, node: Expression, bound: MarkedBindings) -> Marks:
        try:
            return self._of(node, bound)
        except EvaluationError:
            return False

    def _value(self, node: Expression, bound: MarkedBindings) -> Value:
        return self._scope.evaluate(node, {name: item.value for name, item in bound.items()})

    def _of(self, node: Expression, bound: MarkedBindings) -> Marks:
        match node:
            case tree.Literal():
                return False
            case tree.Variable(name):
                return name in bound and bound[name].marks
            case tree.Access():
                return self._access(node, bound)
            case tree.Tuple(items):
                return of_parts(enumerate(self._of(item, bound) for item in items))
            case tree.Object():
                return self._object(node, bound)
            case tree.Conditional():
                return self._conditional(node, bound)
            case tree.For():
                return self._for(node, bound)
            case tree.FunctionCall():
                return self._call(node, bound)
        # An operator or a template.
        is_marked = any(self._of(child, bound) for child in tree.children(node))
        return is_marked and (self._keeps_all or isinstance(node, tree.Template) or is_known(self._value(node, bound)))

    def _access(self, node: tree.Access, bound: MarkedBindings) -> Marks:
        steps = node.steps
        if isinstance(node.source, tree.Variable) and node.source.name not in bound:
            address, steps = split_reference(node.source.name, steps)
            marks = self._resolve(address)
        else:
            marks = self._of(node.source, bound)
        for position, step in enumerate(steps, len(node.steps) - len(steps)):
            if isinstance(marks, bool) or not marks:
                break
            marks = self._step(marks, step, bound)
            if isinstance(step, tree.Splat) and marks:
                # A splat makes a list of a single object, whose marks then do not go by position.
                source = self._value(tree.Access(node.source, node.steps[:position]), bound)
                marks = marks if isinstance(source, tuple) else False
        return marks

    def _step(self, marks: Marks, step: tree.Step, bound: MarkedBindings) -> Marks:
        if isinstance(marks, bool):
            return marks
        if not isinstance(step, tree.Splat):
            return part(marks, step if isinstance(step, str) else self._value(step.key, bound))
        items = {key: item for key, item in marks.items() if key is not None}
        for inner in step.steps:
            items = {key: self._step(item, inner, bound) for key, item in items.items()}
        return of_parts(items.items())

    def _object(self, node: tree.Object, bound: MarkedBindings) -> Marks:
        found = [(self._of(key, bound), self._of(value, bound)) for key, value in node.items]
        if not any(key or value for key, value in found):
            return False
        keys = [self._value(key, bound) for key, _ in node.items]
        if not is_known(tuple(keys)):
            return False
        # Of two items with one key, the later counts.
        by_key = {str(key): marks for key, (_, marks) in zip(keys, found, strict=True)}
        return any(key for key, _ in found) or of_parts(by_key.items())

    def _conditional(self, node: tree.Conditional, bound: MarkedBindings) -> Marks:
        marks = self._unless_it_fails(node.otherwise, bound)
        for condition, result in reversed(node.cases):
            deciding, then = self._of(condition, bound), self._unless_it_fails(result, bound)
            if self._keeps_all and True in (deciding, then, marks):
                marks = True
            elif then or marks:
                decision = self._value(condition, bound)
                marks = then if decision is True else marks if decision is False else False
        return marks and (marks is True or fitted(marks, self._value(node, bound)))

    def _unless_it_fails(self, node: Expression, bound: MarkedBindings) -> Marks:
        """The result that a conditional does not take may fail, and then it has no marks."""
        try:
            if marks := self._of(node, bound):
                self._value(node, bound)
        except EvaluationError:
            return False
        return marks

    def _for(self, node: tree.For, bound: MarkedBindings) -> Marks:
        marks = self._of(node.collection, bound)
        if not (marks or self._may_be_marked(node.body, node.names, bound)):
            return False
        collection = self._value(node.collection, bound)
        if hidden := hidden_items(collection):
            return marks is True and (self._keeps_all or (isinstance(hidden, Unseen) and not hidden.may_be_unknown))
        if marks is True:
            return True
        rows: list[tuple[Value, Marks]] = []
        for key, value in items_of(collection):
            inner = {**bound, node.key_name or "": Marked(key, False), node.value_name: Marked(value, part(marks, key))}
            is_kept = self._value(node.condition, inner) if node.condition else True
            if not isinstance(is_kept, bool):
                return False
            if node.condition and self._of(node.condition, inner):
                return True
            if is_kept:
                name = self._value(node.key, inner) if node.key else len(rows)
                if not is_known(name):
                    return False
                if node.key and self._of(node.key, inner):
                    return True
                rows.append((name, self._of(node.value, inner)))
        if node.groups:
            return {str(name): SOMEWHERE for name, item in rows if item}
        return of_parts((str(name) if node.key else position, item) for position, (name, item) in enumerate(rows))

    def _may_be_marked(self, nodes: list[Expression], own: frozenset[str], bound: MarkedBindings) -> bool:
        """Spares the turns of a loop whose body reads nothing that holds a mark."""
        for item in (item for node in nodes for item in walk(node, own)):
            if isinstance(item.node, tree.FunctionCall) and item.node.name == self._kind:
                return True
            if item.root and item.root.name in bound:
                if bound[item.root.name].marks:
                    return True
            elif item.root and self._resolve(split_reference(item.root.name, getattr(item.node, "steps", ()))[0]):
                return True
        return False

    def _call(self, node: tree.FunctionCall, bound: MarkedBindings) -> Marks:
        name = node.name
        if name == self._kind:
            return True
        marks = [self.of(argument, bound) for argument in node.arguments]
        if not any(marks) or name in _UNMARKING:
            return False
        if name == "try":
            return self._try(node, marks, bound)
        if name in ("sensitive", "nonsensitive"):
            return marks[0] if marks[0] is not True or self._kind != "sensitive" else False
        values = [self._value(argument, bound) for argument in node.arguments]
        if node.expands:
            if not isinstance(spread := values.pop(), tuple):
                return False
            last = marks.pop()
            values += spread
            marks += [part(last, position) for position in range(len(spread))]
        if name not in builtins() or not any(marks):
            return False
        if any(isinstance(value, Unknown) or (isinstance(value, Unseen) and value.may_be_unknown) for value in values):
            return self._keeps_all and marks[0] is True and name not in ("lookup", "coalescelist")
        return _through_function(name, values, marks)

    def _try(self, node: tree.FunctionCall, marks: list[Marks], bound: MarkedBindings) -> Marks:
        for argument, found in zip(node.arguments, marks, strict=True):
            try:
                return found if is_known(self._value(argument, bound)) else False
            except EvaluationError:
                continue
        return False


def _through_function(name: str, values: list[Value], marks: list[Marks]) -> Marks:
    """Most functions mark their whole result if any part of an argument is marked. Those for collections do not."""
    first = marks[0]
    match name, values:
        case "coalescelist", _:
            return False
        case "values" | "merge" | "concat", _:
            return _joined(name, values, marks)
        case _ if first is True or name in ("tolist", "tomap"):
            return first
        case "slice", [tuple(items), int(start), int(end)] if 0 <= start <= end <= len(items):
            return of_parts(enumerate(part(first, position) for position in range(start, end)))
        case "element", [tuple(items), int(position)] if items:
            return part(first, position % len(items))
        case "lookup", [_, _, *_] if marks[1]:
            return True
        case "lookup", [dict(members), str(key), *_]:
            return part(first, key) if key in members else marks[-1]
    return SOMEWHERE if name in _RESHAPING else name not in _HEED_ONLY_THE_WHOLE


def _joined(name: str, values: list[Value], marks: list[Marks]) -> Marks:
    given = [(value, found) for value, found in zip(values, marks, strict=True) if value is not None]
    if any(found is True for _, found in given):
        return True
    if any(hidden_items(value) for value, _ in given):
        return False
    items = [(key, part(found, key)) for value, found in given for key, _ in items_of(value)]
    if name == "merge":
        return of_parts({str(key): found for key, found in items}.items())
    return of_parts(enumerate(found for _, found in items))
