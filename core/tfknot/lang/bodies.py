"""Evaluates the arguments and nested blocks of a block."""

from collections.abc import Collection

from tfknot.hcl.references import keyword
from tfknot.hcl.syntax import Body
from tfknot.lang.access import hidden_items, items_of
from tfknot.lang.errors import EvaluationError
from tfknot.lang.evaluation import NO_BINDINGS, Scope
from tfknot.lang.loops import Bindings, stand_ins
from tfknot.lang.values import Blocks, Unknown, Unseen, Value, derived

_STEPS_PER_BLOCK = 16


def evaluate_body(
    scope: Scope, body: Body, bindings: Bindings = NO_BINDINGS, skip: Collection[str] = ()
) -> dict[str, Value]:
    """Arguments by name, and blocks by type. `skip` names those to leave out, at the top level only."""
    budget = scope.environment.budget
    # Dynamic blocks inside each other multiply, so together they get the allowance of one expression.
    allowance = budget.start_expression()
    try:
        with scope.environment.memory:
            return _evaluate(scope, body, bindings, skip)
    finally:
        budget.end_expression(allowance)


def _evaluate(scope: Scope, body: Body, bindings: Bindings, skip: Collection[str] = ()) -> dict[str, Value]:
    result = {name: scope.attempt(value, bindings) for name, value in body.attributes.items() if name not in skip}
    runs: dict[str, list[Blocks | Unknown | Unseen]] = {}
    scope.environment.budget.spend(_STEPS_PER_BLOCK + len(body.attributes))
    for block in body.blocks:
        is_dynamic = block.type == "dynamic" and bool(block.labels)
        name = block.labels[0] if is_dynamic else block.type
        if name not in skip:
            run = _expand(scope, block, bindings) if is_dynamic else Blocks([_evaluate(scope, block, bindings)])
            runs.setdefault(name, []).append(run)
    return result | {name: _joined(parts) for name, parts in runs.items()}


def _joined(runs: list[Blocks | Unknown | Unseen]) -> Value:
    if any(isinstance(run, Unknown) for run in runs):
        return Unknown()
    blocks = Blocks(block for run in runs for block in (run if isinstance(run, Blocks) else [run]))
    return derived("blocks", blocks, not_null=True) if any(isinstance(run, Unseen) for run in runs) else blocks


def _expand(scope: Scope, dynamic: Body, bindings: Bindings) -> Blocks | Unknown | Unseen:
    contents = dynamic.children("content")
    if "for_each" not in dynamic.attributes or len(contents) != 1:
        error = EvaluationError("a dynamic block needs for_each and one content block")
        return scope.failure(dynamic.file, dynamic.line, error)
    iterator = keyword(dynamic.get("iterator")) or dynamic.labels[0]
    collection = scope.attempt(dynamic.attributes["for_each"], bindings)

    def content(outer: Bindings, key: Value, value: Value) -> Value:
        return _evaluate(scope, contents[0], {**outer, iterator: {"key": key, "value": value}})

    hidden = hidden_items(collection)
    if isinstance(hidden, Unknown):
        return hidden
    if hidden:
        failures = scope.environment.failures
        before = len(failures)
        blocks = derived("dynamic", hidden, content(*stand_ins(hidden, bindings)))
        # The collection may be empty, and then nothing in the content fails.
        del failures[before:]
        return blocks
    try:
        items = items_of(collection)
    except EvaluationError as error:
        return scope.failure(dynamic.file, dynamic.line, error)
    return Blocks([content(bindings, key, value) for key, value in items])


def evaluated(scope: Scope, body: Body) -> dict[str, Value]:
    """For a backend, or Terragrunt's files, where a nested block is one object. What cannot be worked out is unseen."""
    nested: dict[str, Value] = {block.type: evaluated(scope, block) for block in body.blocks}
    return nested | {name: scope.attempt(attribute) for name, attribute in body.attributes.items()}
