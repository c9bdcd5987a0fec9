"""Judges the names of blocks, settings and functions that tfknot does not know.

A later release of the engine may have gained one. So it is refused only where the release is certain and modelled, or
where it is all but spelt like a known one. Any other stays a gap.
"""

from functools import cache

from tfknot.hcl import expressions as nodes
from tfknot.hcl.syntax import Attribute
from tfknot.hcl.walker import Occurrence
from tfknot.lang.functions.calls import builtins
from tfknot.model import Diagnostic, Module
from tfknot.planning.validation.features import Features
from tfknot.planning.validation.refusals import Refusals, closest, refusal, suggestion
from tfknot.readers.configuration.output_uses import need_of
from tfknot.readers.configuration.vocabulary import known_within

_MISSPELT = 0.8
_REMOVED_FUNCTIONS = {"list": "tolist", "map": "tomap"}
_NOT_EVALUATED = ("try", "can", "convert")


def unknown_names(module: Module, knows_all: bool) -> Refusals:
    for item in module.diagnostics:
        if item.code in ("unknown-block", "unknown-argument"):
            name, within = item.arguments["name"], item.arguments.get("within", "")
            known = known_within(within)
            if knows_all or closest(name, known, _MISSPELT):
                where, hint = f"a {within} block" if within else "a file", suggestion(name, known)
                yield Diagnostic.of(
                    "unsupported-setting", "", (item.file, item.line), name=name, within=where, hint=hint
                )


def unknown_function(call: Occurrence, at: Attribute, *, features: Features, knows_all: bool) -> Refusals:
    assert isinstance(call.node, nodes.FunctionCall)
    if (lacking := list(features.check_function(call.node.name, at))) and _is_always_called(call):
        yield lacking[0]
    name = call.node.name.removeprefix("core::")
    if name in _functions() or "::" in name or name.startswith("assume") or not _is_always_called(call):
        return
    meant = _REMOVED_FUNCTIONS.get(name) or closest(name, _functions(), _MISSPELT)
    if meant or knows_all:
        yield refusal("undefined-function", at, name=name, hint=f" Did you mean {meant}?" if meant else "")


def _is_always_called(call: Occurrence) -> bool:
    """Newer engines skip the second operand of `&&` and `||`, and `convert` takes a type such as `list(string)`."""
    for outer, _ in call.enclosing():
        if isinstance(outer, nodes.Binary) or (isinstance(outer, nodes.FunctionCall) and outer.name == "convert"):
            return False
    return need_of(call) == "required"


@cache
def _functions() -> frozenset[str]:
    return frozenset((*builtins(), *_NOT_EVALUATED))
