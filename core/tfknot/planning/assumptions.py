"""What a what-if has to take for granted where there are no values to go by."""

from collections.abc import Iterator
from typing import NamedTuple

from tfknot.addrs import is_within
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.changes.whatif import ASSUMPTIONS, Dependents, destroy_all, simulate
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.model import Diagnostic
from tfknot.planning.scenario import Scenario


class Assumption(NamedTuple):
    """The changes of a what-if under one assumption about dependents."""

    dependents: Dependents
    changes: ChangeSet
    diagnostics: tuple[Diagnostic, ...]
    """What was assumed, as far as it made a difference."""


def assumptions(workspace: WorkspaceGraph, scenario: Scenario, known: Assumption | None = None) -> Iterator[Assumption]:
    """The costliest comes first, since the counts are those of the first. `known` was simulated already."""
    possible: tuple[Dependents, ...] = ("unchanged", "update") if scenario.destroy else ASSUMPTIONS
    for dependents in (scenario.dependents,) if scenario.dependents else possible:
        if known and known.dependents == dependents:
            yield known
        elif scenario.destroy:
            changes = destroy_all(workspace, pending_changes=dependents != "unchanged")
            pending = () if dependents == "unchanged" else (Diagnostic.of("changes-pending"),)
            yield Assumption(dependents, changes, pending)
        else:
            changes = simulate(workspace, scenario.what_ifs, dependents)
            codes = _codes(workspace, scenario, changes, dependents) if scenario.what_ifs else ()
            yield Assumption(dependents, changes, tuple(map(Diagnostic.of, codes)))


def _codes(workspace: WorkspaceGraph, scenario: Scenario, changes: ChangeSet, dependents: Dependents) -> Iterator[str]:
    named = [what_if.address.block for what_if in scenario.what_ifs]
    staying = (item for item in changes.planned if item.managed and item.action not in ("no-op", "delete", "forget"))
    actions = {item.action for item in staying if not any(is_within(item.block, name) for name in named)}
    if dependents == "unchanged":
        yield "dependents-unchanged"
    elif actions == {"update"} or (actions and dependents == "update"):
        yield "dependents-updated"
    elif actions:
        yield "dependents-replaced-if-needed" if "update" in actions else "dependents-replaced"
    removed = (item for item in changes.planned if item.action == "delete" and item.create_before_destroy)
    if any(name in workspace.undeclared for item in removed for name in item.dependencies):
        yield "setting-inherited"
