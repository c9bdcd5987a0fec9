"""What one change, or one upgrade, does to many workspaces. Its JSON form is a public format."""

from collections.abc import Iterable

from msgspec import Struct

from tfknot.report import OUTCOMES, Outcome, Report


class WorkspaceResult(Struct, frozen=True, kw_only=True):
    """The outcome for one workspace."""

    root: str
    """The root module's folder, from that of the whole report."""
    workspace: str
    outcome: Outcome
    report: Report | None = None
    error: str | None = None
    """Why there is no report."""
    state: str | None = None
    """Where its state is kept. It tells apart the states of one root module that are no named workspaces."""
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, root: str, workspace: str, report: Report | None, *, error: str | None = None, state: str | None = None
    ) -> "WorkspaceResult":
        outcome = report.change.outcome if report and report.change else "unknown"
        return cls(root=root, workspace=workspace, outcome=outcome, report=report, error=error, state=state)


class WorkspacesReport(Struct, frozen=True, kw_only=True):
    """The results of all workspaces that were asked about."""

    schema_version: int = 1
    folder: str = "."
    """Where each `root` starts, from the top of the repository."""
    workspaces: tuple[WorkspaceResult, ...] = ()
    """The worst outcome first."""
    subject: str = ""
    """What was tried, where that is not the checkout's own change."""
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, results: Iterable[WorkspaceResult], folder: str = ".") -> "WorkspacesReport":
        ranked = sorted(results, key=lambda each: (OUTCOMES.index(each.outcome), each.root, each.workspace))
        return cls(folder=folder, workspaces=tuple(ranked))
