"""The typed report. Its JSON form is a public format: add fields, with defaults, and never change one."""

import hashlib
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct

from tfknot.engine import Engine
from tfknot.model import DESTROYING, Action, Diagnostic, Gap, Ignore
from tfknot.model import OutputAction as OutputAction
from tfknot.model.diagnostics import adopt_uncoded

Severity = Literal["info", "warning", "critical"]
Verdict = Literal["yes", "no", "maybe", "unknown"]
Outcome = Literal["fails", "unknown", "destroys", "changes", "no-change"]
TimeCauseKind = Literal[
    "block-read",
    "module-read",
    "for-each",
    "distinct",
    "module-depends-on",
    "dependencies",
    "module-calls",
    "blocks",
    "instances",
    "change",
    "start",
]
Measure = Literal["edges", "cross_alias_edges", "worst_case_seconds", "plan_seconds"]
EvidenceKind = Literal["state", "configuration", "changes", "log"]

SEVERITIES: tuple[Severity, ...] = ("info", "warning", "critical")
OUTCOMES: tuple[Outcome, ...] = ("fails", "unknown", "destroys", "changes", "no-change")
"""A change has the first of these that holds."""
NOT_SIMULATED = "Not simulated."


def finding_id(rule: str, *cause: str) -> str:
    """Name a finding by its root cause, so that the id outlives changing counts. Unique within one workspace."""
    digest = hashlib.sha256("\0".join(cause).encode(errors="replace")).hexdigest()
    return f"{rule}-{digest[:12]}"


class Link(Struct, frozen=True, kw_only=True):
    """One step of a cycle or a chain. In a cycle, `source` waits for `target`."""

    source: str = msgspec.field(name="from")
    target: str = msgspec.field(name="to")
    reason: str
    origin: str = ""
    """A file and line, or "stored in state"."""

    @property
    def explanation(self) -> str:
        return f"{self.reason} [{self.origin}]" if self.origin else self.reason


class Step(Struct, frozen=True):
    """One change of a scenario."""

    action: Literal["update", "replace", "remove", "destroy"]
    address: str


class Fix(Struct, frozen=True, kw_only=True):
    """One thing that a team can do about a finding, and its effect if tfknot simulated it."""

    kind: str
    summary: str
    simulated: bool = False
    effect: str = NOT_SIMULATED
    addresses: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    """Quoted for a POSIX shell, to be run in order."""
    code: tuple[str, ...] = ()
    """Lines of configuration to add. They are made from addresses, and hold no value."""
    for_authors_of: str = ""
    """The call of a registry or git module, where the fix edits that module's code and so is not the team's to make."""
    patch: str | msgspec.UnsetType = msgspec.UNSET
    """The edit, for `git apply`. It holds source text, so it is there only where the caller asked for patches."""

    @property
    def patch_name(self) -> str:
        """A file name that changes only with the patch."""
        return f"{self.kind}-{hashlib.sha256((self.patch or '').encode()).hexdigest()[:6]}.patch"

    @property
    def instruction(self) -> str:
        """The summary, led by whom it is for."""
        return f"For the authors of {self.for_authors_of}: {self.summary}" if self.for_authors_of else self.summary


class Location(Struct, frozen=True, kw_only=True):
    """The file and line where a block is declared."""

    address: str
    file: str
    """Relative to the root module."""
    line: int


class Finding(Struct, frozen=True, kw_only=True):
    """One problem that a rule found, with its cause and its fixes."""

    id: str
    rule: str
    severity: Severity
    summary: str
    """What is wrong, in one sentence."""
    why: str = ""
    addresses: tuple[str, ...] = ()
    fixes: tuple[Fix, ...] = ()
    """Least invasive first."""
    pattern: str | None = None
    loop: tuple[Link, ...] | msgspec.UnsetType = msgspec.UNSET
    scenario: tuple[Step, ...] | msgspec.UnsetType = msgspec.UNSET
    chain: tuple[Link, ...] | msgspec.UnsetType = msgspec.UNSET
    """Cause to effect, for findings that are not about a cycle. Like `loop` and `scenario`, falsy where absent."""
    assumes: str | None = None
    introduced: bool | None = None
    """Whether the change brings this finding. None where there is nothing to compare with."""
    locations: tuple[Location, ...] = ()
    """Where its blocks stand. For one in a remote module, the team's call of that module."""
    measure: Measure | msgspec.UnsetType = msgspec.UNSET
    """The figure that a `growth` finding is about."""

    def reaches(self, severity: Severity) -> bool:
        return SEVERITIES.index(self.severity) >= SEVERITIES.index(severity)

    @property
    def counts(self) -> bool:
        """Whether a check of the change heeds it. What fails the change counts whoever introduced it."""
        return self.introduced is not False or self.fails_change

    @property
    def may_lose_data(self) -> bool:
        """It would be a critical loss of data, but for a doubt. So no check can promise that there is none."""
        return (self.rule, self.pattern, self.severity) == ("data-loss", "replacement", "warning")

    @property
    def fails_change(self) -> bool:
        return self.fails_plan or (self.rule == "apply-fails" and self.reaches("critical"))

    @property
    def fails_plan(self) -> bool:
        """A `deferred-replace` with no addresses replaces nothing: it is about a count that is unknown."""
        is_refusal = self.rule in ("cycle", "plan-fails") or (self.rule == "deferred-replace" and not self.addresses)
        return is_refusal and self.reaches("critical")


class IgnoredFinding(Struct, frozen=True, kw_only=True):
    """A finding that the team has accepted, with the ignore that covers it."""

    finding: Finding
    ignore: Ignore


class GraphSize(Struct, frozen=True, kw_only=True):
    """How many resources and instances a state has, and how many pairs of instances depend on each other."""

    resources: int = 0
    instances: int = 0
    edges: int = 0
    cross_provider_edges: int = 0
    cross_alias_edges: int = 0


class Pair(Struct, frozen=True, kw_only=True):
    """The dependencies between the instances of two resources, two modules or two provider configurations."""

    dependent: str
    dependency: str
    edges: int
    cross_provider_edges: int = 0
    cross_alias_edges: int = 0


class Contributors(Struct, frozen=True, kw_only=True):
    """The heaviest pairs, those that cross providers first."""

    blocks: tuple[Pair, ...] = ()
    modules: tuple[Pair, ...] = ()
    providers: tuple[Pair, ...] = ()


class ChangeCost(Struct, frozen=True, kw_only=True):
    """The work and the time that some changes add to a plan."""

    instances: int
    destroy_edges: int
    cross_provider_checks: int
    estimated_seconds: float
    extrapolated: bool = False


class WorstCase(ChangeCost, frozen=True, kw_only=True):
    """The resource whose replacement takes longest to plan."""

    replace: str


class InstanceAction(Struct, frozen=True, kw_only=True):
    """What happens to one managed instance."""

    address: str
    action: Action
    certain: bool = True
    attributes: tuple[str, ...] = ()
    """The names of the attributes that cause it."""
    deposed: bool = False
    """It is a deposed object of the instance that is destroyed."""


class Doubt(Struct, frozen=True, kw_only=True):
    """A block whose instances' action a prediction could not settle."""

    address: str
    instances: int
    actions: tuple[Action, ...]
    """The likeliest first."""
    reason: str
    imported: bool = False
    """They are imported, and are taken to match their configuration."""

    @property
    def may_hide_destruction(self) -> bool:
        return not (self.imported or DESTROYING.isdisjoint(self.actions) or DESTROYING.issuperset(self.actions))


class Move(Struct, frozen=True, kw_only=True):
    """An instance that gets another address in the state."""

    source: str = msgspec.field(name="from")
    target: str = msgspec.field(name="to")


class Change(ChangeCost, frozen=True, kw_only=True):
    """What a saved plan, a predicted plan or a what-if does."""

    outcome: Outcome = "unknown"
    """`Report.with_diagnostics` sets it. Reports of 0.1.0 and 0.2.0 have none, and so read as `unknown`."""
    cycle: Verdict
    deferred_reads: tuple[str, ...] = ()
    assumes: str | None = None
    predicted: bool = False
    """No plan was read."""
    actions: tuple[InstanceAction, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    moves: tuple[Move, ...] = ()
    imports: tuple[str, ...] = ()
    outputs: tuple[OutputAction, ...] = ()

    @property
    def does_anything(self) -> bool:
        return any((self.actions, self.doubts, self.moves, self.imports, self.outputs, self.deferred_reads))


class TimeCause(Struct, frozen=True, kw_only=True):
    """One share of a plan's time."""

    kind: TimeCauseKind
    seconds: float
    summary: str
    address: str = ""
    """The block or module call; where the share is spread over several, the heaviest."""
    file: str = ""
    line: int = 0
    others: int = 0
    """How many more blocks and calls share it."""
    target: str = ""
    """What a `block-read` or a `module-read` reads."""
    fixes: tuple[Fix, ...] = ()
    """Least invasive first. Only for a large share of a plan that takes seconds."""


class RefreshTime(Struct, frozen=True, kw_only=True):
    """The wall time for which a whole plan waits for the cloud. No finding goes by it."""

    objects: int
    """The resource instances and data sources that it refreshes."""
    rounds: int
    """How many answers it waits for in turn, given the graph's depth and the parallelism."""
    estimated_seconds: float
    object_seconds: float
    parallelism: int


class PlanTime(Struct, frozen=True, kw_only=True):
    """The CPU time of a whole plan, with the change if there is one."""

    estimated_seconds: float
    extrapolated: bool = False
    unchanged_seconds: float = 0
    """The part that is paid on every run, with no change too."""
    causes: tuple[TimeCause, ...] = ()
    """The heaviest first."""
    partial: bool = False
    """The evidence hides some causes, so the plan can take longer."""
    notes: tuple[str, ...] = ()
    """What the estimate leaves out."""
    refresh: RefreshTime | None = None
    """None where there is no state."""

    @property
    def own_seconds(self) -> float:
        """Without the start of the engine and its providers, which even an empty workspace pays."""
        return self.estimated_seconds - sum(cause.seconds for cause in self.causes if cause.kind == "start")


class Blockers(NamedTuple):
    """All that keeps a check, such as `--fail-on` or a commit status, from passing."""

    findings: tuple[Finding, ...]
    rejections: tuple[Gap, ...]
    """Refusals in a report of 0.2.0 or earlier, which had no `plan-fails`. Like a finding, they fail the check."""
    unseen: tuple[Gap, ...]
    """Part of the change was not seen, or a cycle or a loss of data is not ruled out. The check has no answer."""


class Report(Struct, frozen=True, kw_only=True):
    """All that an analysis found out about a workspace, and about the change to it if there is one."""

    schema_version: int = 1
    engine: Engine
    evidence: tuple[EvidenceKind, ...]
    graph: GraphSize
    worst_case: WorstCase | None = None
    change: Change | None = None
    findings: tuple[Finding, ...] = ()
    """The most severe first."""
    contributors: Contributors = Contributors()
    configuration_age_seconds: float | None = None
    """Set where the configuration was kept from an earlier plan."""
    notes: tuple[str, ...] = ()
    """What the evidence could not show, and where a search stopped early."""
    gaps: tuple[Gap, ...] = ()
    """What tfknot could not see or does not understand."""
    partial_evidence: tuple[EvidenceKind, ...] = ()
    """The evidence that was there only in part, as in plan JSON or a plan with `-target`."""
    module_sources: dict[str, str] = {}
    """By module path: host and path, without credentials or version."""
    plan_time: PlanTime | None = None
    """None in a report that an earlier release stored, and for an error log."""
    ignored: tuple[IgnoredFinding, ...] = ()
    """They are not among `findings`, so they neither fail a check nor alert."""
    ignores: tuple[Ignore, ...] = ()
    """All that count, whether or not they cover a finding."""
    diagnostics: tuple[Diagnostic, ...] = ()
    """The gaps and the notes, by code."""

    def __post_init__(self) -> None:
        if not self.diagnostics:
            adopt_uncoded(self, self.gaps, self.notes)

    def with_diagnostics(self, diagnostics: Iterable[Diagnostic]) -> "Report":
        """With these in place of its own, and with the gaps, the notes and the outcome that they come to."""
        found = tuple(dict.fromkeys(diagnostics))
        gaps = tuple(item.as_gap(self.engine) for item in found if item.is_gap)
        notes = tuple(item.message(self.engine) for item in found if item.kind == "note")
        report = msgspec.structs.replace(self, diagnostics=found, gaps=gaps, notes=notes)
        change = self.change and msgspec.structs.replace(self.change, outcome=report._outcome(self.change))
        return msgspec.structs.replace(report, change=change)

    @property
    def _is_refused(self) -> bool:
        return any(item.kind == "rejected" for item in self.diagnostics)

    def _outcome(self, change: Change) -> Outcome:
        # An ignore accepts a finding, but does not alter what the engine will do.
        findings = (*self.findings, *(item.finding for item in self.ignored))
        if change.cycle == "yes" or self._is_refused or any(item.fails_change for item in findings):
            return "fails"
        if change.cycle != "no" or self.misses_change or any(doubt.may_hide_destruction for doubt in change.doubts):
            return "unknown"
        if any(item.action in DESTROYING for item in change.actions):
            return "destroys"
        return "changes" if change.does_anything else "no-change"

    def blockers(self, severity: Severity) -> Blockers:
        """What stops a check that fails from `severity` on. It passes only if all three parts are empty."""
        unsettled = (
            Gap("doubt", finding.addresses[0], f"{finding.summary} {finding.why}", hides_change=True)
            for finding in self.findings
            if finding.counts and finding.may_lose_data
        )
        return Blockers(
            findings=tuple(finding for finding in self.findings if finding.counts and finding.reaches(severity)),
            rejections=tuple(gap for gap in self.gaps if gap.is_rejection),
            unseen=(*(gap for gap in self.gaps if gap.hides_change and not gap.is_rejection), *unsettled),
        )

    def fails(self, severity: Severity) -> bool:
        """Whether a finding that counts is this severe, or the engine refuses the plan."""
        blockers = self.blockers(severity)
        return bool(blockers.findings or blockers.rejections)

    @property
    def fixes(self) -> list[Fix]:
        """Those of the findings, in order, and then those of the plan's time."""
        causes = self.plan_time.causes if self.plan_time else ()
        return [fix for owners in (self.findings, causes) for owner in owners for fix in owner.fixes]

    @property
    def misses_change(self) -> bool:
        """Whether a gap or a refusal may hide part of the change."""
        return self.change is not None and any(item.hides_change for item in self.diagnostics)

    @property
    def is_conclusive(self) -> bool:
        """Whether having no finding would be good news: all was seen, and the change, if any, has no cycle."""
        may_destroy = self.change is not None and any(doubt.may_hide_destruction for doubt in self.change.doubts)
        return not (self.gaps or self._is_refused or may_destroy) and (self.change is None or self.change.cycle == "no")

    def to_json(self) -> bytes:
        return msgspec.json.encode(self)

    def to_dict(self) -> dict[str, Any]:
        document: dict[str, Any] = msgspec.json.decode(self.to_json())
        return document

    @classmethod
    def from_json(cls, data: bytes | str) -> "Report":
        return msgspec.json.decode(data, type=cls)


class BlockSize(Struct, frozen=True, array_like=True):
    """A resource's instances, and how many dependencies on other instances they have."""

    instances: int
    edges: int
    cross_alias_edges: int
