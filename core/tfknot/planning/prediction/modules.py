"""One instance of a module: its variables, locals and outputs, and the instances of the modules that it calls."""

from functools import cached_property
from typing import NamedTuple, Protocol

from tfknot.addrs import (
    ROOT,
    Key,
    ModuleInstance,
    child_instance,
    join,
    kind_of,
    label_of,
    name_in_module,
    parent_module,
    top_module,
    words_of,
)
from tfknot.hcl.syntax import Attribute, Body
from tfknot.lang.conversion import convert
from tfknot.lang.environment import Environment
from tfknot.lang.errors import CircularError, EvaluationError
from tfknot.lang.evaluation import NO_BINDINGS, Scope
from tfknot.lang.loops import Bindings
from tfknot.lang.types import ANY, Type
from tfknot.lang.values import OpenObject, Unknown, Unseen, UnseenCause, Value, unseen
from tfknot.planning.prediction.expansion import Expansion
from tfknot.readers.configuration.loader import LoadedConfiguration, ModuleSource


class Host(Protocol):
    """What a module needs from the walk that it is part of."""

    environment: Environment
    loaded: LoadedConfiguration
    cut: frozenset[str]
    """What a what-if has taken out of the configuration."""
    base_modules: dict[str, ModuleSource]

    def root_variable(self, name: str, body: Body, kind: Type, scope: Scope) -> Value: ...
    def ambient(self, kind: str, name: str) -> Value: ...
    def expand(self, module: "ModuleScope", name: str, body: Body) -> Expansion: ...
    def resource(self, module: "ModuleScope", name: str, body: Body) -> Value: ...
    def notice(self, value: Value) -> None: ...
    def sensitive(self, value: Value) -> Value: ...


class ModuleScope:
    """One instance of a module, whose values are worked out when they are first asked for."""

    def __init__(
        self,
        host: Host,
        path: str = "",
        address: ModuleInstance = ROOT,
        caller: "Caller | None" = None,
        doubt: Unseen | None = None,
    ) -> None:
        self.path = path
        self.address = address
        self.doubt = doubt
        """Set where it is not certain that this instance is there."""
        self.source = host.loaded.modules[path]
        self.scope = Scope(host.environment, self._resolve)
        self._host = host
        self.caller = caller
        self._values: dict[str, Value] = {}
        self._under_way: set[str] = set()
        self._calls: dict[str, tuple[Expansion, dict[Key, ModuleScope]]] = {}

    def value(self, name: str) -> Value:
        """Of a declaration, by the name that it has in the model. Each is worked out once."""
        if name not in self._values:
            if name in self._under_way:
                raise CircularError(f"{name} refers to itself")
            self._under_way.add(name)
            try:
                self._values[name] = self._compute(name)
            finally:
                self._under_way.discard(name)
        return self._values[name]

    def children(self, call: str) -> dict[Key, "ModuleScope"]:
        return self._call(call)[1]

    def _resolve(self, names: tuple[str, ...]) -> Value:
        if names[0] not in ("path", "terraform", "tofu"):
            return self.value(".".join(names))
        return self.source.folder if names == ("path", "module") else self._host.ambient(*names[:2])

    def _compute(self, name: str) -> Value:
        merged = self.source.merged
        kind, rest = kind_of(name), label_of(name)
        if top_module(name):
            return self._module_value(*words_of(name)[1:])
        if kind == "local" and rest in merged.local_values:
            return self._evaluated(merged.local_values[rest])
        body = merged.blocks.get(name) or self._in_check(name)
        if kind == "var":
            return self._variable(rest, body)
        if kind == "output":
            return self._marked(body, self._evaluated(body.attributes["value"])) if "value" in body.attributes else None
        return self._host.resource(self, name, body)

    def _marked(self, body: Body, value: Value) -> Value:
        """Nothing in the workspace can use an output of the root module."""
        is_sensitive = self.caller and body.flag("sensitive") is not False
        return self._host.sensitive(value) if is_sensitive else value

    def _in_check(self, name: str) -> Body:
        checks = (body for body in self.source.merged.blocks.values() if body.type == "check")
        for body in (body for check in checks for body in check.children("data")):
            if join("data", *body.labels) == name:
                return body
        raise EvaluationError(f"{name} is not declared")

    def _evaluated(self, attribute: Attribute, bindings: Bindings = NO_BINDINGS) -> Value:
        value = self.scope.attempt(attribute, bindings)
        self._host.notice(value)
        return value

    def _variable(self, name: str, body: Body) -> Value:
        try:
            declared = body.attributes.get("type")
            kind = self.scope.type_constraint(declared.expression) if declared else ANY
            self.scope.variable_types[name] = kind
            if self.caller is None:
                value = self._host.root_variable(name, body, kind, self.scope)
            elif name in self._possibly_renamed:
                value = unseen(UnseenCause("attribute", f"what the corrected call gives var.{name} of {self.path}"))
            elif given := self.caller.body.attributes.get(name) or body.attributes.get("default"):
                value = self._marked(body, self.caller.module._evaluated(given, self.caller.bindings))
            else:
                raise EvaluationError("the module's call does not set it, and it has no default")
            if value is None and body.get("nullable") is False:
                if "default" not in body.attributes:
                    raise EvaluationError("it is null, though it has nullable = false and no default")
                value = self._evaluated(body.attributes["default"])
            return convert(value, kind)
        except EvaluationError as error:
            place = (self.caller and self.caller.body.attributes.get(name)) or body
            failed = self.scope.failure(place.file, place.line, EvaluationError(f"var.{name}: {error}"))
            self._host.notice(failed)
            return failed

    @cached_property
    def _possibly_renamed(self) -> set[str]:
        """Where the call sets a variable that the module has lost, any new one may be its new name.

        Their defaults would predict a plan that nobody will make, in which whatever that input named is replaced.
        """
        assert self.caller
        given = {join("var", name) for name in self.caller.body.attributes}
        now = self.source.merged.blocks.keys()
        before = self._host.base_modules.get(self.path, self.source).merged.blocks
        if not any(name in before and name not in now for name in given):
            return set()
        return {label_of(name) for name in now - before.keys() - given if kind_of(name) == "var"}

    def _call(self, call: str) -> tuple[Expansion, dict[Key, "ModuleScope"]]:
        if call not in self._calls:
            body, path = self.source.merged.blocks[call], join(self.path, call)
            expansion = self._host.expand(self, call, body)
            instances = {}
            for key in expansion.items if path in self._host.loaded.modules else ():
                address = child_instance(self.address, call, key)
                caller = Caller(self, body, key, expansion.bindings(key))
                instances[key] = ModuleScope(self._host, path, address, caller, expansion.doubt or self.doubt)
            self._calls[call] = expansion, instances
        return self._calls[call]

    def _module_value(self, name: str, output: str | None = None) -> Value:
        """With `output`, only that one is evaluated, so that two modules can use each other's outputs."""
        call = f"module.{name}"
        if call not in self.source.merged.blocks:
            raise EvaluationError(f"{call} is not declared")
        path = join(self.path, call)
        expansion, instances = self._call(call)
        if path in self._host.cut:
            return expansion.collect(dict.fromkeys(expansion.items, OpenObject({}, Unknown())))
        if path not in self._host.loaded.modules:
            cause, source = UnseenCause("module", path), self.source.calls[call]
            hidden = {key: OpenObject({}, unseen(cause, self.address, key, *source)) for key in expansion.items}
            return expansion.collect(hidden)
        blocks = self._host.loaded.modules[path].merged.blocks
        wanted = [f"output.{output}"] if output else [name for name in blocks if kind_of(name) == "output"]
        names = [name for name in wanted if name in blocks]
        return expansion.collect(
            {key: {label_of(name): instance.value(name) for name in names} for key, instance in instances.items()}
        )


class ModuleTree:
    """The instances of each module, which are made on first use."""

    def __init__(self, host: Host) -> None:
        self.by_address = {"": ModuleScope(host)}
        self._by_path = {"": [self.by_address[""]]}

    def at(self, path: str) -> list[ModuleScope]:
        if path not in self._by_path:
            parent, call = parent_module(path), name_in_module(path)
            self._by_path[path] = [child for module in self.at(parent) for child in module.children(call).values()]
            self.by_address |= {module.address: module for module in self._by_path[path]}
        return self._by_path[path]


class Caller(NamedTuple):
    """The module block, as one of its instances sees it."""

    module: ModuleScope
    body: Body
    key: Key
    bindings: Bindings
