"""Evaluates the `source` and `version` of module calls, as `init` does from OpenTofu 1.8 and Terraform 1.15.

They may use variables, local values and functions, and nothing that a plan or an apply gives.
"""

import dataclasses

from msgspec.structs import replace

from tfknot.addrs import join
from tfknot.engine import Engine
from tfknot.hcl.syntax import Body
from tfknot.lang.conversion import convert
from tfknot.lang.errors import EvaluationError
from tfknot.lang.types import STRING
from tfknot.lang.values import Unknown, Unseen, UnseenCause, Value, unseen
from tfknot.model import Diagnostic
from tfknot.options import Limits, Variables
from tfknot.planning.prediction.context import Revision
from tfknot.planning.prediction.expansion import Expansion, repetition_of
from tfknot.planning.prediction.gaps import doubt_from
from tfknot.planning.prediction.modules import ModuleScope
from tfknot.planning.prediction.predictor import named_workspace
from tfknot.planning.prediction.secret_keys import HIDDEN, Secrecy
from tfknot.planning.prediction.variables import Given, applied_values, given_values, secret_variables
from tfknot.planning.prediction.walk import Setting, Walk
from tfknot.planning.scenario import Scenario
from tfknot.readers.configuration.declarations import COMPUTED, ModuleCall
from tfknot.readers.reader import OpenedInput

_SENSITIVE = "it is sensitive, or comes from a TF_VAR_* that the base does not declare"


def load_computed_modules(
    config: OpenedInput,
    base: OpenedInput | None,
    variables: Variables,
    workspace: str | None,
    engine: Engine,
    limits: Limits,
) -> tuple[OpenedInput, OpenedInput | None]:
    """Each revision's calls are evaluated with its own files and variables."""
    setting = Setting(
        engine=engine,
        limits=limits,
        workspace=(config.loaded and named_workspace(config.loaded, workspace, variables)) or "",
        folder=config.folder,
        sensitive_variables=secret_variables(config, base, variables),
    )
    if config.loaded and config.loaded.has_calls_to_evaluate:
        config = _load(config, given_values(config.loaded.tree, [config.variables, variables], limits), setting)
    if base and base.loaded and base.loaded.has_calls_to_evaluate:
        base = _load(base, applied_values(base.loaded.tree, base.variables, variables, config.folder, limits), setting)
    return config, base


def _load(opened: OpenedInput, variables: dict[str, Given], setting: Setting) -> OpenedInput:
    """Each round can bring in modules with computed calls of their own."""
    assert opened.loaded
    loaded = opened.loaded
    calls: dict[str, ModuleCall] = {}
    gaps: dict[tuple[str, str], Diagnostic] = {}
    while due := [
        (path, name)
        for path, module in loaded.modules.items()
        for name, call in module.calls.items()
        if call == COMPUTED and (path, name) not in gaps
    ]:
        walk = _Initialisation(setting, Revision(loaded, variables))
        for path, name in due:
            address = join(path, name)
            try:
                calls[address] = walk.call(path, name)
            except EvaluationError as error:
                gaps[path, name] = Diagnostic.of("module-source-unknown", address, reason=str(error))
        loaded = loaded.with_calls(calls)
    modules = dict(loaded.configuration.modules)
    for (path, _), gap in gaps.items():
        modules[path] = replace(modules[path], diagnostics=(*modules[path].diagnostics, gap))
    configuration = replace(loaded.configuration, modules=modules)
    return opened.with_loaded(dataclasses.replace(loaded, configuration=configuration, calls_are_evaluated=True))


class _Initialisation(Walk):
    """What `init` sees: each module once, and no resource, output or instance key."""

    def __init__(self, setting: Setting, revision: Revision) -> None:
        # A source is sent to a server and named in errors, so the engines refuse a sensitive one too.
        super().__init__(setting, revision, Scenario(), None, secrecy=Secrecy())
        self.cut = frozenset(join(path, name) for path, module in self.loaded.modules.items() for name in module.calls)

    def call(self, path: str, name: str) -> ModuleCall:
        [module] = self.modules.at(path)
        body = module.source.merged.blocks[name]
        call = ModuleCall(self._text(module, body, "source"), self._text(module, body, "version"))
        if not call.source:
            raise EvaluationError("it has no source")
        return call

    def _text(self, module: ModuleScope, body: Body, argument: str) -> str:
        attribute = body.attributes.get(argument)
        value = module.scope.attempt(attribute) if attribute else None
        if isinstance(value, Unknown):
            raise EvaluationError(f"its {argument} uses something that `init` does not know, such as a resource")
        if isinstance(value, Unseen):
            cause = _SENSITIVE if HIDDEN in value.causes else doubt_from(value.causes)
            raise EvaluationError(f"its {argument} cannot be worked out, since {cause}")
        return "" if value is None else str(convert(value, STRING))

    def resource(self, module: ModuleScope, name: str, body: Body) -> Value:
        return Unknown()

    def expand(self, module: ModuleScope, name: str, body: Body) -> Expansion:
        hidden = unseen(UnseenCause("attribute", "an instance's key"))
        return Expansion(repetition_of(body)[0], {None: Unknown()}, hidden)

    def ambient(self, kind: str, name: str) -> Value:
        if kind != "path" and name in ("workspace", "env") and not self._setting.workspace:
            return unseen(UnseenCause("attribute", "the name of the workspace"))
        return super().ambient(kind, name)
