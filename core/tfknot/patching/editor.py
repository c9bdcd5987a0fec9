"""Tries edits of the configuration for the rules, within a budget."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from dataclasses import replace as with_fields
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tfknot.change import Proposal
from tfknot.errors import InputError
from tfknot.evidence import Evidence, gather
from tfknot.formats.model import Configuration
from tfknot.graph.changes.request import Request
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.configuration.loops import ConfigurationLoops, find_loops
from tfknot.graph.workspace import Workspace
from tfknot.inputs import Inputs
from tfknot.patching.amendment import Amendment, NotMechanicalError
from tfknot.patching.carrying import carried_over
from tfknot.report import Fix

# The parser is imported on use: a state needs none.
if TYPE_CHECKING:
    from tfknot.formats.configuration.loader import LoadedConfiguration
    from tfknot.patching.source import Source

Judge = Callable[[Evidence, bool], Proposal | None]
"""Gives the proposal of some evidence. The flag says that its configuration has a loop."""


@dataclass(frozen=True, repr=False)
class Draft:
    """An edited configuration."""

    amendments: Sequence[Amendment]
    graph: ConfigurationGraph
    loaded: "LoadedConfiguration | None" = None
    """None where only the model could be edited."""
    files: dict[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class Trial:
    """The change that was analysed, with the edit on top of it."""

    draft: Draft
    workspace: Workspace
    loops: ConfigurationLoops
    proposal: Proposal | None
    is_predicted: bool
    """The actions were worked out again. Otherwise they are those of the analysed change."""
    is_sound: bool
    """The edit brings no gap, such as an expression that fails, and does not stop a plan that ran to its end."""

    @property
    def has_cycle(self) -> bool:
        return bool(self.loops or (self.proposal and self.proposal.failure))


class Editor:
    def __init__(self, inputs: Inputs, evidence: Evidence, request: Request, judge: Judge, *, patches: bool) -> None:
        self._inputs = inputs
        self._evidence = evidence
        self._request = request
        self._judge = judge
        self.writes_patches = bool(patches and inputs.checkout and inputs.checkout.folder)
        self._graph = evidence.workspace.graph
        self._drafts = self._trials = 0

    def attempt(self, *amendments: Amendment) -> Trial | None:
        """None where the edit cannot be tried: on this evidence, or once the budget is spent."""
        draft = self.draft(*amendments) if self._trials < self._most_trials else None
        return self.run(draft) if draft else None

    def draft(self, *amendments: Amendment) -> Draft | None:
        """For a fix that the configuration's graph alone can judge. It costs far less than an attempt."""
        if not (amendments and self._graph.configuration.modules) or self._drafts >= self._most_drafts:
            return None
        self._drafts += 1
        if self._source:
            with suppress(NotMechanicalError, InputError):
                files = self._source.edited(edit for item in amendments for edit in item.in_text(self._source))
                loaded = self._source.loaded.edited(files)
                return Draft(amendments, self._graph_of(loaded.configuration), loaded, files) if files else None
        with suppress(NotMechanicalError):
            configuration = self._graph.configuration
            for item in amendments:
                configuration = item.in_model(configuration, self._graph)
            return Draft(amendments, self._graph_of(configuration))
        return None

    def run(self, draft: Draft) -> Trial | None:
        if self._trials >= self._most_trials or not self._graph.configuration.complete:
            return None
        self._trials += 1
        # An edit can make an expression fail, or take away what a what-if names.
        with suppress(InputError):
            if evidence := self._evidence_of(draft):
                now = evidence.before_refresh
                loops = find_loops(now, evidence.plan if evidence.prediction else None)
                proposal = self._judge(evidence, bool(loops))
                return Trial(
                    draft, now, loops, proposal, bool(self._inputs.planner and draft.loaded), self._is_sound(evidence)
                )
        return None

    def confirmed(self, fix: Fix, draft: Draft, effect: str) -> Fix:
        """The fix of a draft that has worked: simulated, and with its patch where that is asked for and the team's."""
        ownership = self._evidence.workspace.ownership
        fix = ownership.marked(replace(fix, simulated=True, effect=effect), (item.address for item in draft.amendments))
        checkout = self._inputs.checkout
        if not (self.writes_patches and self._source and checkout and draft.files) or fix.for_authors_of:
            return fix
        from tfknot.patching.diff import patch_of

        patch = patch_of(draft.files, self._source.loaded, checkout, self._inputs.limits)
        return replace(fix, patch=patch) if patch else fix

    def _evidence_of(self, draft: Draft) -> Evidence | None:
        inputs, artifact = self._inputs, self._evidence.artifact
        if inputs.planner and draft.loaded:
            return gather(inputs, inputs.planner.predict(self._request, draft.loaded))
        if artifact.plan and any(item.alters_actions for item in draft.amendments):
            return None
        artifact = carried_over(artifact, self._graph, draft.graph)
        return gather(with_fields(inputs, artifact=artifact, configuration=artifact.configuration))

    def _is_sound(self, after: Evidence) -> bool:
        before = self._evidence
        # Some gaps are named by their line, which an edit can move.
        had, has = (
            Counter(gap.kind for gap in item.gaps() if gap.hides_change or gap.kind == "error")
            for item in (before, after)
        )
        if before.plan and before.prediction and before.plan.errored:
            # A plan that stopped early shows none of the gaps that lie further on.
            return has["error"] <= had["error"]
        stops = bool(after.prediction and after.plan and after.plan.errored)
        return not stops and has <= had

    def _graph_of(self, configuration: Configuration) -> ConfigurationGraph:
        providers = dict.fromkeys(item.provider for item in self._evidence.workspace.state.objects)
        return ConfigurationGraph(configuration, self._graph.engine, providers)

    @cached_property
    def _source(self) -> "Source | None":
        if self._inputs.loaded is None:
            return None
        from tfknot.patching.source import Source

        return Source(self._inputs.loaded, self._graph, self._inputs.limits)

    @cached_property
    def _most_drafts(self) -> int:
        return _allowance(len(self._graph.nodes), least=6, most=100, work=100_000)

    @cached_property
    def _most_trials(self) -> int:
        instances = sum(len(item.keys) for item in self._evidence.workspace.state.objects)
        return _allowance(len(self._graph.nodes) + instances, least=3, most=24, work=20_000)


def _allowance(size: int, *, least: int, most: int, work: int) -> int:
    """A small workspace affords many tries, and a large one a few."""
    return max(least, min(most, work // max(1, size)))
