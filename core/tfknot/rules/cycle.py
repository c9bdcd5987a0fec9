"""`cycle`: this configuration or change fails, or may fail, with `Error: Cycle`."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from msgspec.structs import replace

from tfknot.fixes.verifier import Verifier
from tfknot.graph.configuration.cycles import ConfigurationCycles, opentofu_only_cycles
from tfknot.model import Diagnostic, in_words
from tfknot.planning.cycles import ApplyCycle
from tfknot.planning.result import PlanResult
from tfknot.report import Finding, Fix
from tfknot.rules.cycle_search.findings import between_instances, in_apply_graph, in_configuration
from tfknot.rules.cycle_search.stale import with_stale_cause
from tfknot.rules.rule import Fixable, Rule, Subject
from tfknot.wording import listed


def find(subject: Subject) -> Iterator[Fixable]:
    result, found = subject.result, subject.result.configuration_cycles
    yield from (in_configuration(found.graph, cycle_nodes) for cycle_nodes in found.cycles)
    yield from (between_instances(found.graph, item) for item in found.self_references)
    if not found and not subject.workspace.state.objects:
        yield from _with_opentofu(opentofu_only_cycles(found.graph))
    if cycle := result.apply_cycle:
        for finding, find_fixes, *_ in in_apply_graph(cycle, subject.workspace.stored):
            yield Fixable(_with_doubts(with_stale_cause(subject, finding), result, cycle), find_fixes)


RULE = Rule(id="cycle", title="Dependency cycle", scope="change", find=find, succeeds_itself=True)


def _with_doubts(finding: Finding, result: PlanResult, cycle: ApplyCycle) -> Finding:
    if result.scenario.is_what_if:
        finding = replace(finding, assumes=in_words(cycle.assumes), scenario=result.scenario.steps)
    if cycle.severity == "critical":
        return finding
    unless = f", unless {cycle.unless}. With the configuration, tfknot could say for certain" if cycle.unless else ""
    summary = f"This change may fail with Error: Cycle, through {listed(finding.addresses)}{unless}."
    return replace(finding, severity=cycle.severity, summary=summary, assumes=in_words(cycle.assumes))


def _with_opentofu(found: ConfigurationCycles) -> Iterator[Fixable]:
    for cycle_nodes in found.cycles:
        finding, find_fixes, *_ = in_configuration(found.graph, cycle_nodes)
        summary = f"With OpenTofu, {finding.summary[0].lower()}{finding.summary[1:]}"
        assumes = Diagnostic.of("opentofu-assumed").message()
        finding = replace(finding, severity="warning", summary=summary, assumes=assumes)
        yield Fixable(finding, partial(_untried, find_fixes))


def _untried(find_fixes: Callable[[Verifier], Iterable[Fix]], verifier: Verifier) -> Iterable[Fix]:
    """The planner models Terraform, in which every edit would seem to work. So none is tried."""
    return find_fixes(verifier.about_changes(verifier.result.changes, verifier.result.workspace))
