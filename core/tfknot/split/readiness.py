"""A split only moves objects, so it needs a state that the configuration was applied to in full."""

import re

from tfknot.addrs import join, root_unit
from tfknot.errors import InputError
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.planning.prediction.expansion import repetition_of
from tfknot.readers.configuration.declarations import COMPUTED
from tfknot.split.root import SplitRoot
from tfknot.wording import listed, verb

_PLAIN_NAME = re.compile(r"\w[\w.-]*")
_APPLY_FIRST = "Apply that first, or split the configuration as it was last applied"


def check_ready(root: SplitRoot, workspace: WorkspaceGraph) -> None:
    """The workspace's state has the `moved` blocks applied."""
    command, stored = workspace.engine.command, workspace.stored
    for path, module in root.loaded.modules.items():
        for name, call in module.calls.items():
            # A part lies in another folder, so a local source has to be rewritten.
            if call == COMPUTED or (
                call.is_local and not path and module.merged.blocks[name].get("source") != call.source
            ):
                raise InputError(f"the source or version of {join(path, name)} is an expression: write its value out")
            if join(path, name) not in root.loaded.modules:
                raise InputError(f"{join(path, name)} is not installed: run `{command} init` in the root module")
    if not all(_PLAIN_NAME.fullmatch(root_unit(item.block)) for item in workspace.state.objects):
        raise InputError("the state is damaged: a resource's name is not valid")
    for blocks, place in (
        (list(workspace.orphans), "the state but not in the configuration"),
        (_never_created(root, workspace), "the configuration but not in the state"),
    ):
        if blocks:
            raise InputError(f"{listed(blocks)} {verb(blocks, 'is', 'are')} in {place}. {_APPLY_FIRST}")
    for items, fault in (
        (stored.tainted, f"is tainted, so its part would replace it. Apply first, or run `{command} untaint`"),
        (stored.deposed, "has a deposed object, which its part would destroy. Apply first"),
    ):
        if items:
            raise InputError(f"{items[0].addresses[0]} {fault}")


def _never_created(root: SplitRoot, workspace: WorkspaceGraph) -> list[str]:
    """Only a block with no count or for_each shows that. The script's own plans find the rest."""
    imported = {subject for name in root.named("import") for subject in root.subjects(name)}
    single = (name for name in root.named("resource") if not repetition_of(root.merged.blocks[name])[0])
    return [name for name in single if name not in workspace.stored.objects and name not in imported]
