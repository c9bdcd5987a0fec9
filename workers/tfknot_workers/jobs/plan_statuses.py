"""Decides what has become of each of a workspace's plans, and tracks the findings of those still proposed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import structs

from tfknot.fleet.findings import LINK_RULES
from tfknot.grouping import grouped
from tfknot.report import SEVERITIES, Finding, Report, Severity
from tfknot_workers import db
from tfknot_workers.alerts.tracking import Occasion, Tracker
from tfknot_workers.context import Context
from tfknot_workers.db.branches import Branch, PredictionRow
from tfknot_workers.db.findings import OWN
from tfknot_workers.db.jobs import Job
from tfknot_workers.db.plans import PlanRow
from tfknot_workers.db.views import PlanStatus
from tfknot_workers.db.workspaces import WorkspaceRow
from tfknot_workers.jobs import describing, matching
from tfknot_workers.links import findings as link_findings
from tfknot_workers.settings import Settings

_DAY = 86400


class DefaultBranch(NamedTuple):
    """The default branch as one workspace sees it."""

    scope: str
    prediction: PredictionRow | None
    is_surveyed: bool
    """The commit that the last poll saw has been read."""

    @property
    def is_fully_seen(self) -> bool:
        """Until it is, a branch that is gone may have been merged with all its findings."""
        prediction = self.prediction
        if not (self.is_surveyed and prediction and prediction.done):
            return False
        return not (prediction.base_commit and prediction.error)


@dataclass(frozen=True)
class WorkspacePlans:
    """Keeps the statuses and findings of one workspace's plans up to date."""

    context: Context
    connection: db.Connection
    tracker: Tracker
    workspace: WorkspaceRow
    default_branch: DefaultBranch | None
    notice: str | None
    """Where new findings go instead of an alert."""
    scanning: str | None
    """The source whose scan this is part of."""

    @property
    def _state(self) -> matching.StateNow:
        return matching.StateNow(self.workspace.lineage, self.workspace.serial, self.workspace.shape)

    def update(self, stored: Sequence[PlanRow]) -> None:
        plans = {plan.id: self._against_state(plan) for plan in stored}
        proposed = self._supersede(plans)
        db.plans.save_statuses(self.connection, [plans[plan.id] for plan in stored if plans[plan.id] != plan])
        adopted = self._adopt_configuration([plan for plan in stored if plan.status != "withdrawn"])
        applied = [plan.id for plan in plans.values() if plan.status == "applied"]
        self.tracker.forget_evidence(self.workspace.id, applied)
        upstream = [OWN]
        if default := self.default_branch:
            # A merge takes a finding from its pull request to the default branch or to the workspace, as one alert.
            self.tracker.take_over(self.workspace.id, OWN)
            if merged := proposed.get(default.scope):
                self._sync_findings(merged, upstream, adopted)
                self._drop_if_applied(merged)
            self.tracker.take_over(self.workspace.id, default.scope)
            upstream.append(default.scope)
        self._end_findings(plans, proposed)
        for scope, plan in proposed.items():
            if scope not in upstream:
                self._sync_findings(plan, upstream, adopted)

    def _against_state(self, plan: PlanRow) -> PlanRow:
        if plan.status in ("applied", "unreadable", "withdrawn"):
            return plan
        if not plan.repository and matching.was_applied(plan, self._state):
            return _with_status(
                plan, "applied", f"serial {self._state.serial} of the state has the resources that it planned"
            )
        if self._is_overtaken(plan):
            return _with_status(plan, "superseded", "the state has changed since it was made")
        if self._has_expired(plan):
            return _with_status(plan, "expired", f"it is over {self.context.settings.plan_max_age_days:g} days old")
        # A branch's prediction comes back once the real plan that took its place is outdated.
        is_final = plan.status == "superseded" and not (plan.repository and not plan.deleted_at)
        return plan if is_final else _with_status(plan, "proposed", None)

    def _has_expired(self, plan: PlanRow) -> bool:
        """Nobody deletes an upload, and plan JSON cannot prove that it still fits."""
        if self._default_prediction(plan):
            # It is made again whenever its files or its state change.
            return False
        return self._is_old(plan) and (not plan.source or not plan.is_binary)

    def _default_prediction(self, plan: PlanRow) -> PredictionRow | None:
        """The default branch's prediction, if this plan is the result of that."""
        prediction = self.default_branch.prediction if self.default_branch else None
        return prediction if prediction and prediction.id == plan.id else None

    def _is_old(self, plan: PlanRow) -> bool:
        return self.context.now() - plan.planned_at > self.context.settings.plan_max_age_days * _DAY

    def _is_overtaken(self, plan: PlanRow) -> bool:
        """A branch's findings stand until it has been predicted against the new state."""
        return not plan.repository and matching.is_overtaken(plan, self._state)

    def _supersede(self, plans: dict[str, PlanRow]) -> dict[str, PlanRow]:
        """Marks all but the newest plan of each scope in `plans`, and returns those that stay proposed, by scope."""
        # A deleted plan still supersedes: otherwise its removal would bring an older one back to life.
        standing = (plan for plan in plans.values() if plan.status not in ("withdrawn", "unreadable"))
        by_scope = grouped((matching.scope(plan), plan) for plan in standing if not self._is_overtaken(plan))
        proposed = {}
        for scope, rivals in by_scope.items():
            latest = matching.newest(rivals)
            for plan in rivals:
                if plan.status == "proposed" and plan is not latest:
                    plans[plan.id] = _with_status(plan, "superseded", superseded_by(latest))
            if latest.status == "proposed" and latest.deleted_at is None:
                proposed[scope] = latest
        return proposed

    def _adopt_configuration(self, plans: Sequence[PlanRow]) -> str | None:
        """Returns the digest of the plan whose configuration the workspace keeps from now on."""
        workspace = self.workspace
        plan = matching.describing_plan(plans, self._state, workspace.configuration_at)
        if not plan or plan.digest == workspace.configuration_digest:
            return workspace.configuration_digest
        db.workspaces.save_configuration(self.connection, workspace.id, db.plans.configuration(self.connection, plan))
        self._enqueue("reassess", workspace.id, self.scanning or workspace.source)
        return plan.digest

    def _drop_if_applied(self, plan: PlanRow) -> None:
        """The default branch is a proposal only while it has findings, or merged changes that are not applied."""
        prediction = self._default_prediction(plan)
        if not (prediction and prediction.done):
            return
        is_unapplied = prediction.base_commit and (plan.changes or prediction.error)
        if not is_unapplied and not self.tracker.open_findings(self.workspace.id, matching.scope(plan)):
            db.plans.end_predictions(self.connection, [plan.id], "The default branch is applied.", self.context.now())
            db.branches.save_predictions(self.connection, [structs.replace(prediction, base_commit=None)])

    def _end_findings(self, plans: Mapping[str, PlanRow], proposed: Mapping[str, PlanRow]) -> None:
        closed = {matching.scope(plan): plan for plan in plans.values() if plan.repository and plan.deleted_at}
        for scope, plan_id in self.tracker.plans(self.workspace.id).items():
            if scope in proposed:
                continue
            plan = plans.get(plan_id)
            if plan and plan.status == "unreadable":
                # A damaged file does not show that anything was mended, so its last good reading still counts.
                plan = self._against_state(_with_status(plan, "proposed", None))
            if plan and scope in closed and closed[scope].planned_at >= plan.planned_at:
                if self.default_branch and not self.default_branch.is_fully_seen:
                    continue
                ending = closed[scope].reason or ""
                if self.default_branch and not plan.repository and self._was_not_predicted(scope, closed[scope]):
                    # It may have been merged, and the default branch's prediction would then miss it too.
                    if self.default_branch.scope in proposed and not self._is_old(plan):
                        continue
                    if self._is_old(plan) or (self._is_overtaken(plan) and plan.status != "applied"):
                        ending = ""
            elif plan and not plan.deleted_at and (plan.status == "proposed" or self._awaits_successor(plan, plans)):
                continue
            elif plan and plan.status != "proposed":
                ending = f"The plan is {plan.status}: {plan.reason}."
            else:
                ending = "The plan was deleted."
            self.tracker.sync(self.workspace, scope, (), Occasion("", ending))

    def _was_not_predicted(self, scope: str, prediction: PlanRow) -> bool:
        """Only the branch's real plan shows one of its findings."""
        predicted = {finding.id for finding in db.plans.report(self.connection, prediction.id).findings}
        return not predicted >= self.tracker.open_findings(self.workspace.id, scope).keys()

    def _awaits_successor(self, plan: PlanRow, plans: Mapping[str, PlanRow]) -> bool:
        """An apply of something else outdates a plan, but only the next plan can show that its findings are gone."""
        if plan.status != "superseded" or self._is_old(plan) or plan.lineage not in (None, self.workspace.lineage):
            return False
        later = (each for each in plans.values() if each.planned_at > plan.planned_at)
        is_applied = any(each.status == "applied" and matching.scope(each) == matching.scope(plan) for each in later)
        return self._is_overtaken(plan) and not is_applied

    def _sync_findings(self, plan: PlanRow, upstream: Sequence[str], adopted: str | None) -> None:
        """A plan is blamed only for what the `upstream` scopes do not already have at that severity."""
        thresholds = self.context.settings.policy(self.workspace.source, self.workspace.key).thresholds
        if plan.source and plan.thresholds != describing.thresholds_text(thresholds):
            # It arrived before its workspace, so it was judged by the default thresholds.
            self._enqueue("read", plan.id, plan.source)
            return
        still_open = [self.tracker.open_findings(self.workspace.id, scope) for scope in upstream]
        is_own = plan.digest == adopted and not plan.changes
        report = self._renewed_report(plan)
        findings = [
            finding
            for finding in report.findings
            if (finding.rule in LINK_RULES or not is_own)
            and finding.counts
            and not any(_is_among(finding, each) for each in still_open)
        ]
        origin = f"Outcome: {plan.outcome}. {_origin(plan)}" if plan.outcome else _origin(plan)
        cause = Occasion(origin, "The latest plan no longer has it.", self.notice)
        if (prediction := self._default_prediction(plan)) and not prediction.base_commit:
            # No commit explains a new finding. An apply may be running, or be of a branch that is about to be merged.
            cause = cause._replace(hold_until=self.workspace.changed_at + self.context.settings.settle_seconds)
        self.tracker.sync(self.workspace, matching.scope(plan), findings, cause, plan.id, report=report)

    def _renewed_report(self, plan: PlanRow) -> Report:
        stored = db.plans.report(self.connection, plan.id)
        if (report := link_findings.renewed(self.connection, plan, stored)) == stored:
            return stored
        db.plans.update(self.connection, plan.id, report=report.to_json())
        if plan.repository and (prediction := db.branches.prediction(self.connection, plan.id)):
            ignored = self.context.settings.policy(self.workspace.source, self.workspace.key).ignore_rules
            severity = describing.worst_severity(report, ignored)
            db.branches.save_predictions(self.connection, [structs.replace(prediction, severity=severity)])
            if branch := db.branches.get(self.connection, prediction.branch_id):
                db.jobs.enqueue(self.connection, status_jobs(self.context.settings, branch))
        return report

    def _enqueue(self, kind: str, subject: str, source: str) -> None:
        db.jobs.enqueue(self.connection, [Job(kind, subject, source, quiet=bool(self.scanning))])


def _is_among(finding: Finding, still_open: Mapping[str, Severity]) -> bool:
    return finding.id in still_open and SEVERITIES.index(finding.severity) <= SEVERITIES.index(still_open[finding.id])


def _origin(plan: PlanRow) -> str:
    if plan.repository:
        return f"Predicted for {plan.key} of {plan.repository}, before any plan was run."
    upload = "a prediction from `tfknot preview`" if plan.predicted else "an uploaded plan"
    name = f"the plan {plan.key}" if plan.source else upload
    return f"In {name}" + (f", proposal {plan.proposal}." if plan.proposal else ".")


def superseded_by(plan: PlanRow) -> str:
    return f"{plan.key} took its place"


def _with_status(plan: PlanRow, status: PlanStatus, reason: str | None) -> PlanRow:
    return structs.replace(plan, status=status, reason=reason)


def default_branches(connection: db.Connection, workspace_ids: Collection[str]) -> dict[str, DefaultBranch]:
    """Only of those that have a root module in a repository."""
    if not (assignments := db.assignments.by_id(connection, workspace_ids)):
        return {}
    branches = db.branches.defaults(connection)
    surveyed = {each.name: each.surveyed_commit for each in db.repositories.get_all(connection)}
    found = db.branches.predictions_for(connection, assignments)
    predictions = {(each.branch_id, each.workspace_id): each for each in found}
    return {
        assignment.id: DefaultBranch(
            scope=matching.proposal_scope(branch.proposal),
            prediction=predictions.get((branch.id, assignment.id)),
            is_surveyed=surveyed.get(assignment.repository) == branch.commit_id,
        )
        for assignment in assignments.values()
        if (branch := branches.get(assignment.repository))
    }


def status_jobs(settings: Settings, branch: Branch) -> list[Job]:
    repository = settings.repository(branch.repository)
    # One that is set aside unmerged must lose its last status, which nothing keeps true any more.
    is_merged = branch.dormant and branch.compared
    is_asked = repository and (repository.commit_status or repository.comment)
    is_wanted = is_asked and not branch.is_default and not is_merged
    return [Job("status", branch.id)] if is_wanted else []
