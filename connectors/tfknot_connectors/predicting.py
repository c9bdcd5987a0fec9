"""What `preview` and the service do alike, once they have a change on disk."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from tfknot import Checkout, Diagnostic, Engine, InputError, Predictor
from tfknot.model import Plan
from tfknot.planning.inputs import Input
from tfknot.report import Change, GraphSize, Report
from tfknot_connectors.errors import UnseenUnitError


class NoPlanError(Exception):
    """A Terragrunt unit cannot be predicted. That is not bad input, so it has a report, with the outcome `unknown`."""

    def __init__(self, cause: Diagnostic, engine: Engine | None, checked: Report | None = None) -> None:
        """`checked` is what the configuration alone shows, if that much can be read."""
        engine = engine or Engine(assumed=True)
        report = checked or Report(engine=engine, evidence=("configuration",), graph=GraphSize())
        change = Change(instances=0, destroy_edges=0, cross_provider_checks=0, estimated_seconds=0, cycle="unknown")
        report = replace(report, change=replace(change, predicted=True))
        self.report = report.with_diagnostics((cause, *report.diagnostics))


@contextmanager
def unit_may_be_unseen(engine: Engine | None) -> Iterator[None]:
    try:
        yield
    except UnseenUnitError as error:
        raise NoPlanError(Diagnostic.of("unit-unseen", reason=str(error)), engine) from None


def only_repeats_base(predictor: Predictor) -> bool:
    """The plan changes something, and just what the base's own plan would: the base was never applied."""
    # Without its variable file a workspace seems to change on both sides.
    if predictor.inputs.predictor and predictor.inputs.predictor.unread_edits:
        return False
    plan = predictor.artifact.plan
    base = plan.prediction.base if plan and plan.prediction else None
    return bool(plan and base and base.plan and _actions(plan) and _actions(plan) == _actions(base.plan))


def _actions(plan: Plan) -> set[tuple[object, ...]]:
    changes = (each for each in plan.changes if each.managed and each.action != "no-op" and not each.alternatives)
    return {(each.module, each.block, each.key, each.action) for each in changes}


def open_predictor(
    state: Input, new: Input, find_base: Callable[[], Checkout | None], **options: Any
) -> tuple[Predictor, str | None]:
    """A base that cannot be read is left out, with the reason, since the change may be the one that mends it."""
    try:
        return Predictor(state, new, base=find_base(), **options), None
    except InputError as error:
        # If the fault is not the base's, this raises it again.
        return Predictor(state, new, **options), str(error)
