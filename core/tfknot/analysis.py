"""Evidence in, report out: decides what the evidence supports and runs those rules."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace as with_fields

from tfknot.engine import Engine
from tfknot.errors import InputError
from tfknot.evidence import Evidence, Source, gather
from tfknot.formats.addresses import parse_address, spell_instance
from tfknot.formats.model import Artifact, Plan
from tfknot.graph.apply.builder import ApplyGraph
from tfknot.graph.apply.verdict import decide
from tfknot.graph.changes.change_set import ChangeSet, from_plan
from tfknot.graph.changes.doubts import other_readings
from tfknot.graph.changes.projection import after_apply
from tfknot.graph.changes.whatif import ASSUMPTIONS, Edit, Effect, check_edits, destroy_all, simulate
from tfknot.graph.size import sizes
from tfknot.graph.size.cost import estimate
from tfknot.graph.size.counting import load_of
from tfknot.graph.state.stored import StoredGraph
from tfknot.graph.workspace import Workspace
from tfknot.options import Keys, Limits, Thresholds
from tfknot.report import SEVERITIES, BlockSize, Change, Finding, Report, Step, Verdict, WorstCase
from tfknot.rules.assumptions import assumption
from tfknot.rules.cycles import cycle, cycle_risk, destroy_provisioner, provider_on_resource, stale_dependency
from tfknot.rules.deferrals import deferred_read_risk, deferred_replace
from tfknot.rules.growth import slow_plan
from tfknot.wording import listed

_PENDING_REVERSAL = "The blocks whose dependencies were edited have a change of their own pending."


def analyze(
    source: Source,
    *,
    config: Source | None = None,
    config_age_seconds: float | None = None,
    engine: Engine | str | None = None,
    replace: Iterable[str] = (),
    remove: Iterable[str] = (),
    update: Iterable[str] = (),
    destroy: bool = False,
    thresholds: Thresholds = Thresholds(),
    limits: Limits = Limits(),
    keys: Keys = Keys(),
) -> Report:
    """Analyse a state, a plan or a configuration, given as bytes, a path or what `read` returned.

    A state with `config` is a pre-merge check: blocks that left the configuration are removals. With
    `config_age_seconds` the configuration is instead taken to be older than the state. `replace`, `remove`, `update`
    and `destroy` ask a what-if. Raises `InputError` for input that cannot be analysed.
    """
    asked: tuple[tuple[Effect, Iterable[str]], ...] = (("replace", replace), ("remove", remove), ("update", update))
    edits = [
        Edit(effect, parse_address(address.strip()))
        for effect, addresses in asked
        for address in ([addresses] if isinstance(addresses, str) else addresses)
    ]
    if destroy and edits:
        raise InputError("a destroy takes everything away, so it cannot be combined with another what-if")
    return _Analysis(gather(source, config, config_age_seconds, engine, limits, keys), thresholds).report(
        edits, destroy
    )


def block_sizes(artifact: Artifact) -> dict[str, BlockSize]:
    """Each managed block's share of the state's graph."""
    return sizes.block_sizes(StoredGraph(artifact.state)) if artifact.state else {}


class _Analysis:
    def __init__(self, evidence: Evidence, thresholds: Thresholds) -> None:
        self._evidence = evidence
        self._thresholds = thresholds
        self._findings: list[Finding] = []
        self._notes = evidence.notes()
        self._explained_deferrals: set[str] = set()

    def report(self, edits: Sequence[Edit], destroy: bool) -> Report:
        evidence = self._evidence
        now = evidence.before_refresh
        # The configuration of a plan that did not fail has passed the engine.
        has_passed = (
            now.outdated or (evidence.plan and not evidence.plan.errored) or not now.graph.configuration.complete
        )
        self._findings += [] if has_passed else cycle.in_configuration(now)
        change, planned = None, None
        if edits or destroy:
            change = self._what_if(now, edits, destroy)
        elif evidence.plan:
            planned = from_plan(evidence.plan, evidence.workspace.state, evidence.workspace.graph)
            change = self._plan(evidence.plan, planned)
        elif now.orphans or (self._findings and evidence.has_state):
            change = self._what_if(now, (), False)

        # Once a plan is applied, the risks that count are those of the state that it leaves.
        ahead = after_apply(evidence.workspace, planned) if planned and planned.instances else now
        fails = any(finding.rule == "cycle" for finding in self._findings)
        if not fails and not (planned and (planned.destroy or planned.targets)):
            risks, notes = cycle_risk.search(ahead)
            self._findings += risks
            self._notes += notes
            if (
                change
                and change.cycle == "no"
                and not (edits or destroy or planned)
                and any(risk.reaches("warning") for risk in risks)
            ):
                change = with_fields(change, cycle="unknown")
        self._findings += [
            *provider_on_resource.find(now),
            *destroy_provisioner.find(now),
            *stale_dependency.find(now, planned),
            *deferred_read_risk.find(ahead, self._explained_deferrals),
        ]

        measured = sizes.Sizes(evidence.starting_state)
        worst_case = self._worst_case(measured, change)
        return Report(
            engine=now.engine,
            evidence=evidence.kinds,
            graph=measured.graph(),
            worst_case=worst_case,
            change=change,
            findings=tuple(sorted({item.id: item for item in reversed(self._findings)}.values(), key=self._rank)),
            contributors=measured.contributors(),
            configuration_age_seconds=evidence.configuration_age,
            notes=tuple(self._notes),
        )

    @staticmethod
    def _rank(finding: Finding) -> tuple[int, str, str]:
        return -SEVERITIES.index(finding.severity), finding.rule, finding.summary

    def _worst_case(self, measured: sizes.Sizes, change: Change | None) -> WorstCase | None:
        workspace = self._evidence.workspace
        found = measured.worst_case(workspace.engine)
        if found is None:
            return None
        block, changes, load = found
        cost = estimate(workspace.engine, load)
        # A change that is as slow as the worst case has said it all.
        if not (
            change
            and change.estimated_seconds >= 0.9 * cost.seconds
            and any(item.rule == "slow-plan" for item in self._findings)
        ):
            self._findings += filter(None, [slow_plan.find(workspace, changes, load, self._thresholds, block)])
        return WorstCase(
            replace=block,
            instances=load.instances,
            destroy_edges=load.destroy_edges,
            cross_provider_checks=load.checks,
            estimated_seconds=_rounded(cost.seconds),
            extrapolated=cost.extrapolated,
        )

    def _plan(self, plan: Plan, planned: ChangeSet) -> Change:
        workspace = self._evidence.workspace
        # A plan that destroys nothing and reads no check has only the edges that the engine already walked.
        harmless = not any(item.destroy_nodes(True) for item in planned.planned) and not any(
            item.reason == "read_because_check_nested" for item in plan.changes
        )
        verdict = "no" if harmless and not plan.errored else self._cycles(workspace, planned)
        attribution = deferred_replace.Attribution(workspace, plan)
        self._findings += attribution.findings()
        self._notes += attribution.notes()
        self._explained_deferrals = attribution.causes()
        if verdict == "no" and (plan.errored or not (workspace.rules_out_cycles or harmless)):
            verdict = "unknown"
        reads = map(deferred_replace.address_of, deferred_replace.deferred_reads(workspace, plan))
        return self._change(workspace, planned, verdict, reads, None)

    def _what_if(self, workspace: Workspace, edits: Sequence[Edit], destroy: bool) -> Change:
        if not self._evidence.has_state:
            raise InputError("a what-if needs a state or a plan: give one, and the folder with --config")
        check_edits(workspace, edits)
        if self._evidence.plan and any(item.managed and item.action != "no-op" for item in self._evidence.plan.changes):
            self._notes.append(
                "The what-if starts from the plan's state and configuration, without the plan's own changes."
            )
        steps = (Step("destroy", ""),) if destroy else tuple(Step(edit.effect, str(edit.address)) for edit in edits)
        variants = self._variants(workspace, edits, destroy)
        changes, assumes = first = next(variants)
        verdict = self._cycles(workspace, changes, assumes, steps)
        tried = [changes]
        for other, other_assumes in variants if verdict == "no" and not workspace.is_loop_free else ():
            if other not in tried and (verdict := self._cycles(workspace, other, other_assumes, steps)) != "no":
                assumes = f"Counts: {first[1] or 'no other change.'} Cycle: {other_assumes}"
                break
            tried.append(other)
        if verdict == "no" and not workspace.rules_out_cycles:
            verdict = "unknown"
        if not edits and not destroy:
            assumes = assumes or "Blocks that stay in the configuration do not change."
        reads = (
            spell_instance(item.block, item.module, key)
            for item in changes.planned
            if item.action == "read" and item.block not in workspace.check_reads
            for key in item.keys
        )
        return self._change(workspace, changes, verdict, reads, assumes)

    @staticmethod
    def _variants(workspace: Workspace, edits: Sequence[Edit], destroy: bool) -> Iterator[tuple[ChangeSet, str | None]]:
        """What the plan would hold under each assumption, the costliest first."""
        if destroy:
            yield destroy_all(workspace, pending_changes=False), None
            yield destroy_all(workspace, pending_changes=True), _PENDING_REVERSAL
            return
        for dependents in ASSUMPTIONS:
            changes = simulate(workspace, edits, dependents)
            yield changes, assumption(workspace, changes, edits, dependents) if edits else None

    def _cycles(
        self, workspace: Workspace, changes: ChangeSet, assumes: str | None = None, steps: tuple[Step, ...] = ()
    ) -> Verdict:
        if any(finding.rule == "cycle" for finding in self._findings):
            return "yes"
        if not self._evidence.plan and workspace.is_loop_free:
            return "no"
        verdict, findings = cycle.in_changes(workspace, changes, self._evidence.before_refresh.stored)
        if findings and any(
            decide(ApplyGraph(workspace, other)).cycle == "no" for other in other_readings(workspace, changes)
        ):
            self._notes.append(
                f"There may be a cycle through {listed(findings[0].addresses)}. "
                "That turns on flags and aliases which only the binary plan or the state file shows."
            )
            return "unknown"
        self._findings += [with_fields(item, assumes=assumes, scenario=steps) if steps else item for item in findings]
        return verdict

    def _change(
        self, workspace: Workspace, changes: ChangeSet, verdict: Verdict, reads: Iterable[str], assumes: str | None
    ) -> Change:
        load = load_of(changes, workspace.engine, workspace.block_count)
        cost = estimate(workspace.engine, load)
        self._findings += filter(None, [slow_plan.find(workspace, changes, load, self._thresholds, None)])
        return Change(
            instances=load.instances,
            destroy_edges=load.destroy_edges,
            cross_provider_checks=load.checks,
            estimated_seconds=_rounded(cost.seconds),
            extrapolated=cost.extrapolated,
            cycle=verdict,
            deferred_reads=tuple(sorted(reads)),
            assumes=assumes,
        )


def _rounded(seconds: float) -> float:
    return float(f"{seconds:.3g}")
