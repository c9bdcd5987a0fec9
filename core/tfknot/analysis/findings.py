"""Runs the rules, and then has the fixes of their findings verified."""

from collections.abc import Iterable

from msgspec.structs import replace

from tfknot.engine import Engine
from tfknot.fixes.verifier import Verifier
from tfknot.model import Diagnostic
from tfknot.report import SEVERITIES, EvidenceKind, Finding, Fix
from tfknot.rules.registry import RULES_BY_ID, run
from tfknot.rules.rule import Fixable, RuleScope, Subject

_ADD_VARIABLES = "Add your -var-file and -var options to each command."


def run_rules(
    subject: Subject, scopes: Iterable[RuleScope] = ("change", "workspace"), only: Iterable[str] = RULES_BY_ID
) -> tuple[list[Fixable], list[Diagnostic]]:
    """The findings, with no fix tried yet, and the rules' diagnostics."""
    result = subject.result
    evidence: set[EvidenceKind] = {*result.evidence.kinds}
    if result.plan:
        evidence |= {"state", "changes"}
    found: dict[str, Fixable] = {}
    diagnostics = []
    for item in run(subject, *scopes, evidence=evidence, only=only):
        if isinstance(item, Diagnostic):
            diagnostics.append(item)
        else:
            fixable = item if isinstance(item, Fixable) else _with_own_fixes(item)
            found.setdefault(fixable.finding.id, fixable)
    return list(found.values()), diagnostics


def _with_own_fixes(finding: Finding) -> Fixable:
    return Fixable(finding, lambda _: finding.fixes)


def with_verified_fixes(
    found: Iterable[Fixable], verifier: Verifier, *, takes_variables: bool = False
) -> tuple[Finding, ...]:
    """The most severe first. `takes_variables` says that the plan was given -var or -var-file."""
    findings = []
    for finding, find_fixes, *_ in found:
        fixes = sorted(find_fixes(verifier), key=lambda fix: bool(fix.for_authors_of))
        if takes_variables:
            fixes = [_asking_for_variables(fix, verifier.result.workspace.engine) for fix in fixes]
        findings.append(replace(finding, fixes=tuple(fixes)))
    return tuple(sorted(findings, key=_place))


def _place(finding: Finding) -> tuple[int, bool, str, str]:
    """The most severe come first. A loss of data follows the findings that may be its cause, and have the real fix."""
    return -SEVERITIES.index(finding.severity), finding.rule == "data-loss", finding.rule, finding.summary


def _asking_for_variables(fix: Fix, engine: Engine) -> Fix:
    """Commands name no variables, since their values may be secret. Run as they stand, they plan another change."""
    planning = (f"{engine.command} apply", f"{engine.command} destroy")
    is_affected = any(command.startswith(planning) for command in fix.commands)
    return replace(fix, summary=f"{fix.summary} {_ADD_VARIABLES}") if is_affected else fix
