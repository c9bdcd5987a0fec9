"""Evaluates expressions."""

from collections.abc import Callable
from decimal import Decimal
from functools import partial
from types import MappingProxyType
from typing import Any, TypeAlias, cast

from tfknot.errors import LimitError
from tfknot.hcl import expressions as nodes
from tfknot.hcl.expressions import Expression
from tfknot.hcl.syntax import Attribute
from tfknot.hcl.walker import called_functions
from tfknot.lang import access, operators
from tfknot.lang.concatenation import concatenate
from tfknot.lang.conditionals import FAILED, ConditionalResult, choose
from tfknot.lang.constraints import type_constraint
from tfknot.lang.conversion import convert
from tfknot.lang.environment import Environment
from tfknot.lang.equality import UNKNOWN_BOOL
from tfknot.lang.errors import EvaluationError
from tfknot.lang.functions.calls import call
from tfknot.lang.hints import CASTS, failure_type, null_type
from tfknot.lang.loops import Bindings, object_key, run_loop, splat
from tfknot.lang.numbers import normal
from tfknot.lang.references import split_reference, static_references
from tfknot.lang.types import ANY, BOOL, STRING, Type
from tfknot.lang.values import Unknown, Unseen, UnseenCause, Value, derived, holds_unknown, holds_unseen

Resolver: TypeAlias = Callable[[tuple[str, ...]], Value]
"""Gives the value at an address such as `("var", "name")` or `("data", "type", "name")`."""

_Attempt: TypeAlias = tuple[Value | EvaluationError, Unseen | None]
"""An outcome, and the risk that it carries."""

NO_BINDINGS: Bindings = MappingProxyType({})


def _no_names(address: tuple[str, ...]) -> Value:
    raise EvaluationError("nothing can be referred to here")


class Scope:
    """Evaluates expressions with the names of one instance of a module."""

    def __init__(self, environment: Environment, resolve: Resolver = _no_names) -> None:
        self.environment = environment
        self.variable_types: dict[str, Type] = {}
        """The module's declared types, which the resolver may note as it goes. They give a null its type."""
        self._resolve = resolve
        self._constants: dict[int, tuple[Expression, _Attempt]] = {}
        # The latest result of an operation on an unseen value. It may fail in the engine, which matters to `try`.
        self._risk: Unseen | None = None

    def evaluate(self, expression: Expression, bindings: Bindings = NO_BINDINGS) -> Value:
        """`bindings` hold `each`, `count`, `self` and the iterators of dynamic blocks."""
        if type(expression) is nodes.Literal:
            return self.value(expression, bindings)
        environment = self.environment
        allowance = environment.budget.start_expression()
        risk = self._risk
        try:
            with environment.memory:
                return self.value(expression, bindings)
        except RecursionError:
            raise LimitError("expressions and their references are nested too deeply") from None
        finally:
            self._risk = risk
            environment.budget.end_expression(allowance)

    def attempt(self, attribute: Attribute, bindings: Bindings = NO_BINDINGS) -> Value:
        """An argument that fails is unseen, so that it does not stop the rest."""
        try:
            return self.evaluate(attribute.expression, bindings)
        except EvaluationError as error:
            return self.failure(attribute.file, attribute.line, error)
        except LimitError as error:
            if ", line " in str(error):
                raise
            raise LimitError(f"{attribute.file}, line {attribute.line}: {error}") from None

    def type_constraint(self, expression: Expression) -> Type:
        known = self.environment.syntax.constraints
        if id(expression) not in known:
            kind = type_constraint(expression, partial(literal_value, self), self.environment.limits)
            known[id(expression)] = expression, kind
        return known[id(expression)][1]

    def failure(self, file: str, line: int, error: EvaluationError) -> Unseen:
        self.environment.failures.append((file, line, type(error)(*error.args)))
        return self.environment.unrepeatable(UnseenCause("error", f"{file}:{line}: {error}"))

    def value(self, node: Expression, bindings: Bindings) -> Value:
        """Evaluate a part of an expression that is already being evaluated."""
        self.environment.budget.spend(1)
        if type(node) is nodes.Literal:
            return normal(node.value) if isinstance(node.value, Decimal) else node.value
        if type(node) is nodes.Variable:
            return bindings[node.name] if node.name in bindings else self._access(nodes.Access(node, ()), bindings)
        if bindings and not _is_plain_reference(node) and self.environment.syntax.names_in(node).isdisjoint(bindings):
            return self._constant(node)
        result = _EVALUATORS[type(node)](self, node, bindings)
        if isinstance(result, Unseen) and type(node) is not nodes.Access:
            self._risk = result
        return result

    def _constant(self, node: Expression) -> Value:
        """What uses no binding is the same for every instance and every turn of a loop."""
        if id(node) not in self._constants:
            self._constants[id(node)] = node, self._branch(node, NO_BINDINGS)
        outcome, risk = self._constants[id(node)][1]
        self._risk = risk or self._risk
        if isinstance(outcome, EvaluationError):
            raise type(outcome)(*outcome.args)
        return outcome

    def _outcome(self, node: Expression, bindings: Bindings) -> Value | EvaluationError:
        try:
            return self.value(node, bindings)
        except EvaluationError as error:
            return error.with_traceback(None)

    def _access(self, node: nodes.Access, bindings: Bindings) -> Value:
        if type(node.source) is nodes.Variable and node.source.name not in bindings:
            address, steps = split_reference(node.source.name, node.steps)
            return self._follow(self._resolve(address), steps, bindings) if steps else self._resolve(address)
        return self._follow(self.value(node.source, bindings), node.steps, bindings)

    def _follow(self, source: Value, steps: tuple[nodes.Step, ...], bindings: Bindings) -> Value:
        for step in steps:
            key: Value = None
            if isinstance(step, str):
                key, result = step, access.attribute(source, step)
            elif isinstance(step, nodes.Subscript):
                key = self.value(step.key, bindings)
                result = access.index(source, key)
            else:
                result = self._splat(source, step, bindings)
            if isinstance(result, Unseen) and not _is_listed(source, key):
                self._risk = result
            source = result
        return source

    def _splat(self, source: Value, step: nodes.Splat, bindings: Bindings) -> Value:
        """`a[*].id[count.index]` and `a.*.id[count.index]` use a binding, yet the splat in them need not."""
        if isinstance(source, Unknown) and not self.environment.behaviour.refines_unknowns:
            source = Unknown(source.type)
        memory = self.environment.memory
        is_shared = isinstance(source, tuple) and len(source) > 32 and not any(nodes.keys_in(step.steps))
        if is_shared and (earlier := memory.recall(step, source)):
            self._risk = earlier[1] or self._risk
            return cast(Value, earlier[0])
        before = self._risk
        memory.spend(len(source) if isinstance(source, tuple) else 1)
        result = splat(source, bindings, lambda item: self._follow(item, step.steps, bindings))
        if is_shared and isinstance(source, tuple):
            memory.keep(step, source, (result, None if self._risk is before else self._risk), len(source))
        return result

    def _template(self, node: nodes.Template, bindings: Bindings) -> Value:
        return concatenate(self.environment, [self.value(part, bindings) for part in node.parts])

    def _join(self, node: nodes.Join, bindings: Bindings) -> Value:
        parts = self.value(node.loop, bindings)
        if isinstance(parts, Unseen):
            return derived("join all", parts, type=STRING, not_null=True)
        if not isinstance(parts, tuple) or holds_unknown(parts):
            return Unknown(STRING)
        return concatenate(self.environment, parts)

    def _unary(self, node: nodes.Unary, bindings: Bindings) -> Value:
        return operators.unary(node.operator, self.value(node.operand, bindings))

    def _binary(self, node: nodes.Binary, bindings: Bindings) -> Value:
        behaviour = self.environment.behaviour
        left = self._outcome(node.first, bindings)
        for symbol, operand in node.rest:
            right = self._outcome(operand, bindings)
            try:
                if symbol in ("&&", "||"):
                    left = operators.logical(symbol, left, right, behaviour)
                else:
                    left = operators.binary(symbol, _unwrapped(left), _unwrapped(right), behaviour)
            except EvaluationError as error:
                left = error
        return _unwrapped(left)

    def _conditional(self, node: nodes.Conditional, bindings: Bindings) -> Value:
        result, risk = self._branch(node.otherwise, bindings)
        otherwise = self._typed(node.otherwise, result, bindings)
        for condition, branch in reversed(node.cases):
            then, then_risk = self._branch(branch, bindings)
            try:
                decision = self.value(condition, bindings)
                if decision is not False:
                    risk = then_risk if decision is True else then_risk or risk
                result = choose(self.environment, decision, self._typed(branch, then, bindings), otherwise)
            except EvaluationError as error:
                result = error
            otherwise = ConditionalResult(result)
        self._risk = risk or self._risk
        return _unwrapped(result)

    def _typed(self, node: Expression, outcome: Value | EvaluationError, bindings: Bindings) -> ConditionalResult:
        if isinstance(outcome, EvaluationError):
            kind = failure_type(node, bindings, lambda part, inner: self._branch(part, inner)[0])
            return ConditionalResult(outcome, kind)
        return ConditionalResult(outcome, null_type(node, self.variable_types) if outcome is None else ANY)

    def _branch(self, node: Expression, bindings: Bindings) -> _Attempt:
        """The outcome, and its risk, which counts only if the caller takes it."""
        before, self._risk = self._risk, None
        outcome = self._outcome(node, bindings)
        risk, self._risk = self._risk, before
        return outcome, risk

    def _tuple(self, node: nodes.Tuple, bindings: Bindings) -> Value:
        return self.environment.checked(tuple([self.value(item, bindings) for item in node.items]))

    def _object(self, node: nodes.Object, bindings: Bindings) -> Value:
        items = [(object_key(self.value(key, bindings)), self.value(value, bindings)) for key, value in node.items]
        if all(isinstance(key, str) for key, _ in items):
            return self.environment.checked({str(key): value for key, value in items})
        if any(isinstance(key, Unknown) for key, _ in items):
            return Unknown()
        return derived("object", *items, not_null=True)

    def _for(self, node: nodes.For, bindings: Bindings) -> Value:
        return self.environment.checked(run_loop(node, bindings, self.value))

    def _call(self, node: nodes.FunctionCall, bindings: Bindings) -> Value:
        name = node.name
        if name in ("try", "can") and not node.expands:
            return self._try(node.arguments, bindings) if name == "try" else self._can(node.arguments, bindings)
        if name == "convert" and len(node.arguments) == 2:
            return convert(self.value(node.arguments[0], bindings), self.type_constraint(node.arguments[1]))
        arguments = [self.value(argument, bindings) for argument in node.arguments]
        if name in CASTS and arguments == [None]:
            # A null has a type too, which must convert.
            convert(Unknown(null_type(node.arguments[0], self.variable_types)), CASTS[name])
        result = call(self.environment, name, arguments, node.expands)
        if self.environment.on_call:
            self.environment.on_call(name, arguments, result)
        if name == "coalesce" and STRING in (null_type(argument, self.variable_types) for argument in node.arguments):
            return convert(result, STRING)
        return result

    def _try(self, arguments: tuple[Expression, ...], bindings: Bindings) -> Value:
        candidates: list[Value] = []
        for argument in arguments:
            outcome, risk = self._tried(argument, bindings)
            if isinstance(outcome, EvaluationError):
                continue
            if holds_unknown(outcome) and not risk:
                outcome = Unknown()
            if not risk:
                return derived("try", *candidates, outcome) if candidates else outcome
            candidates.append(outcome)
        if not candidates:
            raise EvaluationError("no argument of try succeeded")
        return candidates[0] if len(candidates) == 1 else derived("try", *candidates, FAILED)

    def _can(self, arguments: tuple[Expression, ...], bindings: Bindings) -> Value:
        if len(arguments) != 1:
            raise EvaluationError("can takes one argument")
        outcome, risk = self._tried(arguments[0], bindings)
        if isinstance(outcome, EvaluationError):
            return False
        if risk or (isinstance(outcome, Unseen) and outcome.may_be_unknown):
            return derived("can", outcome, type=BOOL, not_null=True)
        return UNKNOWN_BOOL if holds_unknown(outcome) else True

    def _tried(self, node: Expression, bindings: Bindings) -> _Attempt:
        if not self.environment.behaviour.refines_unknowns:
            # Up to 1.5 an argument is not even tried if it refers to anything unknown.
            references = self.environment.memory.recall("references", node)
            if references is None:
                references = list(static_references(node))
                self.environment.memory.keep("references", node, references, len(references))
            for reference in references:
                outcome = self._branch(reference, bindings)[0]
                if not isinstance(outcome, EvaluationError) and holds_unknown(outcome):
                    return Unknown(), None
        outcome, risk = self._branch(node, bindings)
        if risk and not isinstance(outcome, EvaluationError) and not holds_unseen(outcome):
            return derived("unless it fails", outcome, risk), risk
        return outcome, risk


def _is_plain_reference(node: Expression) -> bool:
    """One such as `var.name`, which is quicker to look up again than to remember."""
    steps = node.steps if type(node) is nodes.Access and type(node.source) is nodes.Variable else ()
    return len(steps) == 1 and type(steps[0]) is str


def _is_listed(source: Value, key: Value) -> bool:
    return isinstance(key, (str, int)) and (isinstance(source, tuple) or (isinstance(source, dict) and key in source))


def _unwrapped(outcome: Value | EvaluationError) -> Value:
    if isinstance(outcome, EvaluationError):
        raise outcome
    return outcome


_EVALUATORS: dict[type, Callable[[Scope, Any, Bindings], Value]] = {
    nodes.Access: Scope._access,
    nodes.Template: Scope._template,
    nodes.Join: Scope._join,
    nodes.Unary: Scope._unary,
    nodes.Binary: Scope._binary,
    nodes.Conditional: Scope._conditional,
    nodes.Tuple: Scope._tuple,
    nodes.Object: Scope._object,
    nodes.For: Scope._for,
    nodes.FunctionCall: Scope._call,
}


def literal_value(scope: Scope, expression: Expression) -> Value:
    """That of a variable, which the engine takes only if it is written out. No error quotes it."""
    if scope.environment.syntax.names_in(expression) or called_functions(expression):
        raise EvaluationError("the value refers to something or calls a function: a string needs quotes")
    try:
        return scope.evaluate(expression)
    except EvaluationError:
        raise EvaluationError("the value is not valid") from None
