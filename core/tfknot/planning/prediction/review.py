"""Evaluates a configuration a second time, with only those values of a finished walk that cannot be otherwise.

A walk takes a data source's result from the state, and an object's attributes from a table that may be for another
version of its provider. That is good enough to predict actions, but not to say that the engine will refuse a plan.
"""

from tfknot.addrs import Resource, is_managed, join, resource_type
from tfknot.hcl.syntax import Body
from tfknot.lang.bodies import evaluate_body
from tfknot.lang.evaluation import Scope
from tfknot.lang.types import STRING, Type
from tfknot.lang.values import Blocks, OpenObject, Unknown, UnseenCause, Value, holds_unknown, identical, unseen
from tfknot.planning.prediction.expansion import SINGLE, Expansion, expansion_of, repetition_of
from tfknot.planning.prediction.modules import ModuleScope, ModuleTree
from tfknot.planning.prediction.walk import Walk
from tfknot.readers.configuration.declarations import META_ARGUMENTS

_ASSUMED = unseen(UnseenCause("attribute", "an assumed value"))
_EXACTLY_MODELLED = ("terraform_data", "null_resource")


class Review:
    """Stands in for the walk as the host of a second tree of modules. It plans nothing."""

    def __init__(self, walk: Walk, *, knows_workspace: bool) -> None:
        self.environment, self.loaded, self.cut = walk.environment, walk.loaded, walk.cut
        self.expansions: dict[tuple[str, str], Expansion] = {}
        self.arguments: dict[tuple[str, str], list[dict[str, Value]]] = {}
        """Those of each instance of a resource, by module instance and name."""
        self._walk = walk
        self._knows_workspace = knows_workspace
        self.base_modules = walk.base_modules
        self.modules = ModuleTree(self)

    def root_variable(self, name: str, body: Body, kind: Type, scope: Scope) -> Value:
        # Terragrunt passes its inputs as text, which the engine reads by the variable's type.
        given = self._walk.variables.get(name)
        value = self._walk.root_variable(name, body, kind, scope)
        return _ASSUMED if given and given.origin == "inputs" and kind is STRING and type(value) is not str else value

    def ambient(self, kind: str, name: str) -> Value:
        is_assumed = name == "cwd" or (name in ("workspace", "env") and not self._knows_workspace)
        return _ASSUMED if is_assumed else self._walk.ambient(kind, name)

    def notice(self, value: Value) -> None:
        """The walk has noted all that is unseen."""

    def sensitive(self, value: Value) -> Value:
        return value

    def expand(self, module: ModuleScope, name: str, body: Body) -> Expansion:
        if (module.address, name) not in self.expansions:
            self.expansions[module.address, name] = self._expand(module, name, body)
        return self.expansions[module.address, name]

    def _expand(self, module: ModuleScope, name: str, body: Body) -> Expansion:
        repetition, attribute = repetition_of(body)
        if attribute is None:
            return SINGLE
        found = expansion_of(module.scope, repetition, attribute)
        if isinstance(found, Expansion):
            return found
        keys = self._walk.expansions.get((module.address, name), SINGLE).items
        return Expansion(repetition, dict.fromkeys(keys, _ASSUMED), _ASSUMED)

    def resource(self, module: ModuleScope, name: str, body: Body) -> Value:
        expansion, block = self.expand(module, name, body), Resource(join(module.path, name))
        walked = self._walk.expansions.get((module.address, name))
        if expansion.doubt or walked is None or walked.items.keys() != expansion.items.keys():
            return _ASSUMED
        whole = self._walk.modules.by_address[module.address].value(name)
        values = {}
        for key in expansion.items:
            arguments = evaluate_body(module.scope, body, expansion.bindings(key), META_ARGUMENTS)
            self.arguments.setdefault((module.address, name), []).append(arguments)
            values[key] = self._certain_part(block, walked.instance_in(whole, key), arguments)
        return expansion.collect(values)

    def _certain_part(self, block: Resource, planned: Value, arguments: dict[str, Value]) -> Value:
        if not isinstance(planned, dict):
            return _ASSUMED
        is_exact = is_managed(block) and resource_type(block) in _EXACTLY_MODELLED
        certain: dict[str, Value] = {"id": Unknown()} if isinstance(getattr(planned, "rest", None), Unknown) else {}
        for name, value in planned.items():
            given = arguments.get(name)
            # A provider may store an empty collection as null, or the reverse, and a refresh may fill it.
            is_stored = is_managed(block) and given is None and (is_exact or isinstance(value, str))
            is_as_given = given is not None and identical(given, value) and (is_exact or bool(given))
            # Only the provider knows whether a nested block is one object or a list, and what it computes in it.
            is_as_given = is_as_given and not isinstance(given, Blocks)
            is_unknown = isinstance(value, Unknown) and (given is None or holds_unknown(given))
            certain[name] = value if is_stored or is_as_given or is_unknown else _ASSUMED
        return certain if is_exact else OpenObject(certain, _ASSUMED)
