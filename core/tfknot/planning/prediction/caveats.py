"""What the engine will do beside the predicted actions, as diagnostics."""

import posixpath
from collections.abc import Collection, Iterable, Iterator

from tfknot.addrs import Resource, join, split_module
from tfknot.lang.values import UnseenCause
from tfknot.model import DESTROYING, Diagnostic, ResourceChange
from tfknot.options import UNSEEN_OPTION
from tfknot.planning.prediction.context import Revision
from tfknot.planning.prediction.variables import required_variables
from tfknot.readers.configuration.loader import LoadedConfiguration

_NARROWING = ("target", "target-file", "exclude", "exclude-file", "refresh", "refresh-only", "minimal-refresh")


def prevented_destroys(loaded: LoadedConfiguration, changes: Iterable[ResourceChange]) -> Iterator[Diagnostic]:
    doubts: dict[Resource, str] = {}
    for item in (item for item in changes if item.action in DESTROYING and item.managed and not item.deposed):
        is_certain = all(action in DESTROYING for action in item.alternatives)
        doubts[item.block] = "" if is_certain else doubts.get(item.block, item.doubt)
    for block, doubt in doubts.items():
        path, name = split_module(block)
        body = loaded.modules[path].merged.blocks.get(name) if path in loaded.modules else None
        if body and (setting := body.lifecycle_setting("prevent_destroy")) and setting.value in (True, "true", "1"):
            refusal = Diagnostic.of("prevent-destroy", block, (setting.file, setting.line))
            yield refusal.in_doubt(doubt) if doubt else refusal


def unfollowed_options(options: Iterable[str], changes: Collection[ResourceChange]) -> Iterator[Diagnostic]:
    """An option that only leaves out part of the work cannot close a cycle in a plan that destroys nothing."""
    for option in (option for option in options if option not in ("var", "var-file")):
        if option == UNSEEN_OPTION:
            yield Diagnostic.of("options-not-read", name=option)
            continue
        destroys = any(action in DESTROYING for item in changes for action in (item.action, *item.alternatives))
        yield Diagnostic.of("option-not-followed", name=f"-{option}").hiding(destroys or option not in _NARROWING)


def terragrunt_refusals(loaded: LoadedConfiguration, base: LoadedConfiguration | None) -> list[Diagnostic]:
    """The base was applied, so a doubt that it raises too comes from what tfknot lacks, such as an ignored file."""
    now, before = (each.locator.directory.refusals if each and each.locator else () for each in (loaded, base))
    known = [item.arguments | {"line": ""} for item in before]
    return [item for item in now if not (item.doubt and item.arguments | {"line": ""} in known)]


def lacking_inputs(proposed: Revision, base: Revision | None, used: set[UnseenCause]) -> set[UnseenCause]:
    """The variables that the change leaves without a value, and which are likely to stop the plan.

    A Terragrunt unit has its values in `inputs`. A plain root module may get them where tfknot cannot see, as in CI.
    So there a variable counts only if it is `used`, and the base gets none of its values that way.
    """
    if base is None:
        return set()
    now, before = (set(required_variables(each.loaded)).difference(each.variables) for each in (proposed, base))
    lacking = {UnseenCause("variable", name) for name in now - before}
    if (locator := proposed.loaded.locator) and locator.directory.is_unit:
        return lacking
    return set() if before else lacking & used


def deleted_modules(loaded: LoadedConfiguration, base: LoadedConfiguration) -> Iterator[Diagnostic]:
    """Without the base, a missing folder may be a git submodule, or one that was left out of an archive."""
    tree = loaded.tree
    for path, module in loaded.modules.items():
        for name, call in module.calls.items():
            before = base.modules.get(address := join(path, name))
            if not (tree and before) or address in loaded.modules or not call.is_local:
                continue
            folder = posixpath.normpath(posixpath.join(module.folder, call.source))
            if folder == before.folder and tree.resolve(folder) and not any(tree.under(folder)):
                yield Diagnostic.of("module-folder-deleted", address, folder=folder)
