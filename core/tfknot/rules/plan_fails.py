"""`plan-fails`: `init` or `plan` refuses the change, for a reason other than a cycle."""

from collections.abc import Iterator

from tfknot.report import Finding
from tfknot.rules.deferred_replace import Attribution
from tfknot.rules.refusals import findings_of
from tfknot.rules.rule import Rule, Subject


def find(subject: Subject) -> Iterator[Finding]:
    result = subject.result
    refusals = [item for item in result.diagnostics if item.kind == "rejected" or item.doubt]
    # Where a deferred data source makes a count unknown, `deferred-replace` traces that and has the fixes.
    if result.stops_early and (traced := subject.shared(Attribution).unplannable()):
        counts = {item for item in refusals if item.code == "instances-unknown-until-apply" and item.address in traced}
        refusals = [item for item in refusals if item.code != "plan-errored" and item not in counts]
    # That a saved plan failed is worth saying only where nothing shows why.
    if any(item.kind == "rejected" and item.code != "plan-errored" for item in refusals):
        refusals = [item for item in refusals if item.code != "plan-errored"]
    return findings_of(refusals, result.workspace.engine)


RULE = Rule(id="plan-fails", title="Plan fails", scope="change", find=find)
