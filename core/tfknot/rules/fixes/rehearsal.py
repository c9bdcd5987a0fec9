"""Tries a fix on the inputs themselves, by predicting each of its plans."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tfknot.change import Proposal, of_prediction
from tfknot.evidence import gather
from tfknot.formats.addresses import parse_address
from tfknot.formats.model import Artifact, Plan
from tfknot.graph.apply.verdict import Outcome
from tfknot.graph.changes.request import Request
from tfknot.graph.changes.whatif import Edit
from tfknot.inputs import Inputs
from tfknot.patching.editor import Editor
from tfknot.rules.rule import Subject

if TYPE_CHECKING:
    from tfknot.formats.configuration.loader import LoadedConfiguration
    from tfknot.prediction.planner import Planner

NO_CYCLE = Outcome("no", {}, [])


@dataclass(frozen=True)
class Rehearsal:
    """What is known of a change beyond its set of changes."""

    plan: Plan | None = None
    planner: "Planner | None" = None
    request: Request = field(default_factory=Request)
    editor: Editor | None = None

    @classmethod
    def of(cls, subject: Subject) -> "Rehearsal":
        proposal = subject.proposal
        if proposal is None or proposal.plan is None:
            return UNPLANNED
        edits = [
            Edit(step.action, parse_address(step.address)) for step in proposal.scenario if step.action != "destroy"
        ]
        request = Request(edits, proposal.changes.destroy, proposal.changes.targets)
        return cls(proposal.plan, subject.planner, request, subject.editor)

    def in_turn(
        self, requests: Sequence[Request], loaded: "LoadedConfiguration | None" = None, *, after_base: bool = False
    ) -> Iterator[Proposal]:
        """Each plan, from the state that the one before leaves. `loaded` is an edit of the configuration."""
        assert self.planner
        return map(judged, self.planner.predict_in_turn(requests, loaded, after_base=after_base))


UNPLANNED = Rehearsal()
"""For a what-if that had no values to go by."""


def judged(predicted: Artifact) -> Proposal:
    assert predicted.plan
    inputs = Inputs(artifact=predicted, engine=predicted.engine, configuration=predicted.configuration)
    return of_prediction(gather(inputs).workspace, predicted.plan, (), configuration_fails=False)


def outcome_of(proposal: Proposal) -> Outcome:
    """A cycle that takes an unlikely change is not held against a fix."""
    failure = proposal.failure
    return failure.outcome if failure and failure.severity != "info" else NO_CYCLE


def all_pass(proposals: Iterable[Proposal]) -> bool:
    return all(outcome_of(item).cycle == "no" and not (item.plan and item.plan.errored) for item in proposals)
