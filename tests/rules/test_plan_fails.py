import tfknot
from tests.support.cases import findings
from tests.support.predicting import block, data, predicted
from tfknot.engine import Engine
from tfknot.model import Diagnostic
from tfknot.rules.refusals import findings_of

PROTECTED = block("a", 'triggers_replace = "%s"', "lifecycle {", "prevent_destroy = true", "}")
LOOP = "locals {\n  a = local.a\n}\n"


def test_a_refusal_is_a_finding_and_no_gap():
    report = predicted([data("a", trigger="1")], PROTECTED % 2, PROTECTED % 1)
    [finding] = findings(report, "plan-fails")
    assert (finding.severity, finding.pattern, finding.introduced) == ("critical", "prevent-destroy", True)
    assert [(place.file, place.line) for place in finding.locations] == [("main.tf", 4)]
    assert finding.fixes and not report.gaps and report.fails("critical")


def test_a_pre_existing_refusal_still_fails_this_plan():
    report = predicted([], "\n" + LOOP, LOOP)
    [finding] = findings(report, "plan-fails")
    assert finding.introduced is False and report.fails("critical")


def test_an_ignored_refusal_leaves_no_pass_on_a_plan_that_was_not_checked():
    main = "# tfknot:ignore plan-fails known\n" + block("a", "input = terraform_data.a.id")
    report = predicted([], main, main)
    assert report.ignored and report.blockers("critical").unseen


def test_a_refusal_in_doubt_is_a_warning():
    doubted = Diagnostic.of("prevent-destroy", "a.b", ("main.tf", 1)).in_doubt("var.x has no value")
    [finding] = findings_of([doubted], Engine("terraform"))
    assert finding.severity == "warning" and "var.x has no value" in finding.summary
    assert not tfknot.Report.with_diagnostics(predicted([], ""), [doubted]).fails("critical")
