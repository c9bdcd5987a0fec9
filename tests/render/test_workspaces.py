from tfknot.engine import Engine
from tfknot.model import Diagnostic
from tfknot.render.workspaces import as_markdown
from tfknot.report import Change, Finding, GraphSize, InstanceAction, Report
from tfknot.report.workspaces import WorkspaceResult, WorkspacesReport


def result(root, address, outcome="destroys"):
    actions = (InstanceAction(address=address, action="delete"),)
    sizes = {"instances": 1, "destroy_edges": 0, "cross_provider_checks": 0, "estimated_seconds": 0}
    change = Change(outcome=outcome, cycle="no", actions=actions, **sizes)
    finding = Finding(id=address, rule="data-loss", severity="warning", summary=f"{address} holds data. " * 20)
    report = Report(engine=Engine("terraform"), evidence=(), graph=GraphSize(), change=change, findings=(finding,))
    return WorkspaceResult.of(root, "default", report)


def test_thousands_of_workspaces_fit_a_comment_that_starts_with_the_worst():
    results = [result(f"envs/root-{number}", f"aws_s3_bucket.b{number}") for number in range(3000)]
    text = as_markdown(WorkspacesReport.of([*results, result("zone/last", "aws_vpc.a", "fails")]))
    assert len(text) < 65_536 and "did not fit" in text
    assert text.index("| fails | `zone/last` |") < text.index("| destroys |")
    assert "2,997 more" in text


def test_a_provider_upgrade_is_named_even_where_nothing_changes():
    note = Diagnostic.of("provider-upgraded", "hashicorp/aws", version="6.46.0")
    report = result("", "aws_vpc.a", "no-change").report.with_diagnostics([note])
    text = as_markdown(WorkspacesReport.of(WorkspaceResult.of(root, "default", report) for root in "ab"))
    assert text.count("a and b: This is a provider upgrade: `hashicorp/aws` goes to 6.46.0.") == 1


def test_names_and_causes_stay_text():
    hostile = "@all <img src=x> [a](http://b.test) |\n/merge"
    unread = WorkspaceResult.of(hostile, hostile, None, error=hostile)
    text = as_markdown(WorkspacesReport.of([unread, result(hostile, "aws_vpc.a")]))
    assert not any(markup in text for markup in ("@all", "<img", "\n/merge", "[a]("))
