"""Finds the targets for a change, or the reasons why only a whole plan is safe."""

from collections.abc import Iterable, Iterator
from dataclasses import replace as with_fields

from tfknot.addrs import parse_provider, short_provider
from tfknot.analysis.findings import run_rules
from tfknot.analysis.reporting import change_of
from tfknot.options import Thresholds
from tfknot.planning.inputs import Predictor
from tfknot.planning.least_targets import MOST_BYTES, TargetSearch, command_bytes
from tfknot.planning.result import PlanResult
from tfknot.planning.scenario import Scenario
from tfknot.report import GraphSize, Report
from tfknot.report.targets import RefreshedObjects, TargetList
from tfknot.rules.rule import Subject
from tfknot.wording import listed


def targets(predictor: Predictor, *, replace: Iterable[str] = (), same_providers: bool = False) -> TargetList:
    """The shortest `-target` list whose plan has every action of the predicted one, which has these `-replace`.

    Only a base shows that no provider's version or configuration changed. With none, `same_providers` vouches for that.
    """
    scenario = Scenario.parse({"replace": replace})
    planner = predictor.inputs.planner(scenario)
    whole = planner.plan(scenario)
    report = _verdict(Subject(result=whole, planner=planner, thresholds=Thresholds(), base=predictor.inputs.base))
    assert report.change
    search = TargetSearch(whole)

    reasons = [*_doubts_about(report), *_provider_changes(whole, same_providers)]
    if outputs := search.untargetable_outputs:
        reasons.append(f"No target selects an output that is removed or refers to no resource: {listed(outputs)}.")
    found = () if reasons else search.shortest()
    if command_bytes(found) > MOST_BYTES:
        reasons.append("The targets would not fit on one command line.")
    elif found:
        reasons += _differences(whole, planner.plan(with_fields(scenario, targets=found)))
    return TargetList(
        targets=None if reasons else tuple(map(str, found)),
        outcome=report.change.outcome,
        objects=RefreshedObjects(
            targeted=search.objects if reasons else search.refreshed_by(found), whole=search.objects
        ),
        reasons=tuple(dict.fromkeys(reasons)),
    )


def _verdict(subject: Subject) -> Report:
    """Only as much of a report as its outcome needs: the search for future risks and for fixes takes far longer."""
    result = subject.result
    found, diagnostics = run_rules(subject, scopes=("change",))
    return Report(
        engine=result.workspace.engine,
        evidence=result.evidence.kinds,
        graph=GraphSize(),
        change=change_of(result),
        findings=tuple(item.finding for item in found),
    ).with_diagnostics([*result.diagnostics, *diagnostics])


def _doubts_about(report: Report) -> Iterator[str]:
    """A gap counts even if it is the same in the base: a variable that tfknot lacks may have a new value."""
    assert report.change
    yield from (finding.summary for finding in report.findings if finding.fails_plan)
    yield from (item.message(report.engine) for item in report.diagnostics if item.is_gap)
    if report.change.cycle == "maybe":
        yield "Some runs of the whole plan fail with a cycle."


def _provider_changes(whole: PlanResult, same_providers: bool) -> Iterator[str]:
    prediction = whole.evidence.prediction
    assert prediction
    for provider, what in prediction.changed_providers.items():
        yield f"The {what} of provider {short_provider(provider)} changes, which can change any of its objects."
    stored = whole.evidence.starting_state.state.objects
    has_providers = any(parse_provider(item.provider).type != "terraform" for item in stored)
    if has_providers and not (prediction.base or same_providers):
        yield (
            "Without the last applied configuration, tfknot cannot tell whether a provider's version or "
            "configuration changed."
        )


def _differences(whole: PlanResult, targeted: PlanResult) -> Iterator[str]:
    """The search goes by the graph alone. This holds its answer against a prediction of the targeted plan."""
    if differing := sorted({address for address, *_ in _actions(whole) ^ _actions(targeted)}):
        yield f"A targeted plan would treat {listed(differing)} differently from the whole plan."
    elif targeted.cycle != "no":
        yield "The targeted plan may fail where the whole plan does not."


def _actions(result: PlanResult) -> set[tuple[str, str, frozenset[str]]]:
    return {
        (str(item.address), item.deposed, frozenset((item.action, *item.alternatives)))
        for item in result.resource_changes
        if (item.action != "no-op" or item.alternatives) and item.block not in result.workspace.check_reads
    }
