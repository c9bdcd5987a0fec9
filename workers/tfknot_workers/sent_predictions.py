"""Reads a prediction that `tfknot preview --send` posted. Anyone with the token could have written it."""

import msgspec

from tfknot.addrs import enclosing_modules, module_path, parse_address, parse_module, parse_provider, split_module
from tfknot.errors import InputError, LimitError
from tfknot.model import Artifact, Configuration, Objects, ResourceChange
from tfknot.options import Limits
from tfknot.readers.archives import Unpacker, is_compressed

LONGEST_TEXT = 16_384
_LARGEST_NUMBER = 2**63 - 1


def read_prediction(source: bytes, limits: Limits) -> Artifact:
    text = Unpacker(limits).decompress(source) if is_compressed(source) else source
    try:
        artifact = msgspec.json.decode(text, type=Artifact)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        # The library's message could quote the body, and that may be a state.
        raise InputError(
            "the body is not a prediction from `tfknot preview --send` of this service's version"
        ) from None
    _check(artifact, limits)
    assert artifact.plan and artifact.plan.prediction
    if base := artifact.plan.prediction.base:
        _check(base, limits)
        if base.plan and base.plan.prediction and base.plan.prediction.base:
            raise InputError("a prediction's base has no base of its own")
    _check_sizes(msgspec.to_builtins(artifact))
    return artifact


def _check(artifact: Artifact, limits: Limits) -> None:
    plan, state, configuration = artifact.plan, artifact.state, artifact.configuration
    if artifact.kind != "plan" or not (plan and plan.prediction and state and configuration):
        raise InputError("this is not a prediction: upload states and plans to /api/v1/analyses")
    objects = [*state.objects, *(plan.previous_state.objects if plan.previous_state else ())]
    # A prediction may create as many instances as the limit allows, and remove as many others.
    if max(len(plan.changes), sum(len(group.keys) for group in objects)) > 4 * limits.instances:
        raise LimitError(f"the prediction has more than the limit of {4 * limits.instances:,} instances")
    if not all(group.keys for group in objects):
        raise InputError("the prediction's state lists a resource with no instance")
    items: list[Objects | ResourceChange] = [*objects, *plan.changes]
    for block, module, provider in {(item.block, item.module, item.provider) for item in items}:
        parse_provider(provider)
        if module_path(parse_module(module)) != _block(block):
            raise InputError("an instance of the prediction is not in its block's module")
    for dependency in {dependency for group in objects for dependency in group.dependencies}:
        parse_address(dependency)
    _check_configuration(configuration, limits)


def _block(address: str) -> str:
    """Its module."""
    parsed = parse_address(address)
    if not parsed.resource or parsed.block != address:
        raise InputError("an address of the prediction is not a resource block's")
    return parsed.module


def _check_configuration(configuration: Configuration, limits: Limits) -> None:
    modules = configuration.modules
    if len(modules) > limits.entries or sum(len(each.declarations) for each in modules.values()) > limits.declarations:
        raise LimitError("the prediction's configuration is past the limits on module calls or declarations")
    for path, module in modules.items():
        parent, name = split_module(parse_module(path))
        is_called = parent in modules and name in modules[parent].declarations
        if (path and not is_called) or len(enclosing_modules(parent)) >= limits.module_depth:
            raise InputError("a module of the prediction's configuration is called by no other, or nested too deeply")
        if any(name != declaration.name for name, declaration in module.declarations.items()):
            raise InputError("a declaration of the prediction's configuration has two names")
        if not all(reference.target for each in module.declarations.values() for reference in each.references):
            raise InputError("a reference in the prediction's configuration names nothing")


def _check_sizes(document: object) -> None:
    pending = [document]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            pending += [*value, *value.values()]
        elif isinstance(value, list | tuple):
            pending += value
        elif isinstance(value, str) and len(value) > LONGEST_TEXT:
            raise LimitError(f"a name in the prediction is longer than the limit of {LONGEST_TEXT:,} characters")
        elif isinstance(value, int) and abs(value) > _LARGEST_NUMBER:
            raise InputError("a number in the prediction is too large")
