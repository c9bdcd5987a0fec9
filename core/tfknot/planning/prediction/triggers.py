"""Decides whether `replace_triggered_by` fires."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from tfknot.addrs import Key
from tfknot.hcl.expressions import Expression
from tfknot.lang.environment import Environment
from tfknot.lang.errors import EvaluationError
from tfknot.lang.evaluation import Scope
from tfknot.lang.loops import Bindings
from tfknot.lang.values import UnseenCause, Value, causes_of, fingerprint, holds_unknown
from tfknot.model import ResourceChange
from tfknot.planning.prediction.expansion import Expansion
from tfknot.planning.prediction.modules import ModuleScope
from tfknot.planning.prediction.outcomes import Pending

_MARK = "(changes)"


class Transition(NamedTuple):
    """An instance whose change fires, or may fire, a `replace_triggered_by` that names it."""

    change: ResourceChange
    before: dict[str, Value] | None
    """None where the state has no such object."""
    causes: frozenset[UnseenCause]


class Triggers:
    """An entry fires if it gives another value over the objects before the change than over the planned ones.

    An instance whose action fires nothing has its planned value on both sides.
    """

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._planned: dict[tuple[str, str], tuple[Expansion, dict[Key, Value], dict[Key, Transition]]] = {}
        self._scopes: dict[tuple[str, Pending], Scope] = {}
        self._causes: set[UnseenCause] = set()

    def record(
        self, module: str, name: str, expansion: Expansion, values: dict[Key, Value], changed: dict[Key, Transition]
    ) -> None:
        if changed:
            self._planned[module, name] = expansion, values, changed

    def fire(
        self, module: ModuleScope, entries: Sequence[Expression], bindings: Bindings
    ) -> tuple[Pending, set[UnseenCause]]:
        strongest = max((self._fires(module, entry, bindings) for entry in entries), default=Pending.NO)
        return strongest, self._causes if Pending.NO < strongest < Pending.YES else set()

    def _fires(self, module: ModuleScope, entry: Expression, bindings: Bindings) -> Pending:
        after = _attempt(module.scope, entry, bindings)
        for level in (Pending.YES, Pending.LIKELY, Pending.UNLIKELY):
            before = _attempt(self._before(module, level), entry, bindings)
            if fingerprint(before) != fingerprint(after):
                is_unseen = causes_of(after) and not isinstance(after, dict | tuple) and not holds_unknown(after)
                self._causes.update(causes_of(after))
                return min(level, Pending.LIKELY) if is_unseen else level
        return Pending.NO

    def _before(self, module: ModuleScope, level: Pending) -> Scope:
        """The module, with the changes that are at least this sure undone."""
        if (module.address, level) not in self._scopes:
            resolve = partial(self._undone, module, level, {})
            self._scopes[module.address, level] = Scope(self._environment, resolve)
        return self._scopes[module.address, level]

    def _undone(self, module: ModuleScope, level: Pending, known: dict[str, Value], names: tuple[str, ...]) -> Value:
        name = ".".join(names)
        planned = module.value(name)
        if (module.address, name) not in self._planned:
            return planned
        if name not in known:
            expansion, values, changed = self._planned[module.address, name]
            undone = {key: item for key, item in changed.items() if _sureness(item.change) >= level}
            self._causes.update(cause for item in undone.values() for cause in item.causes)
            known[name] = expansion.collect(values | {key: _earlier(item, values[key]) for key, item in undone.items()})
        return known[name]


def _earlier(item: Transition, planned: Value) -> Value:
    """It always differs from the planned object, as even an update that changes no attribute fires."""
    if item.before is None:
        # Every attribute of a new object counts as changed, a null one too.
        return dict.fromkeys((*(planned if isinstance(planned, dict) else ()), _MARK), _MARK)
    return item.before | {_MARK: True}


def _sureness(change: ResourceChange) -> Pending:
    return min(Pending.of(change), Pending.LIKELY) if "delete" in change.alternatives else Pending.of(change)


def _attempt(scope: Scope, entry: Expression, bindings: Bindings) -> Value:
    try:
        return scope.evaluate(entry, bindings)
    except EvaluationError:
        return None
