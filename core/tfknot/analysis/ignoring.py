"""Sets aside the findings that a team has accepted, and names each ignore that does not work."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from tfknot.addrs import (
    LocalProvider,
    ModulePath,
    ProviderAddress,
    enclosing_modules,
    is_provider,
    join,
    kind_of,
    parse_provider,
    without_keys,
)
from tfknot.graph.configuration.ownership import Ownership
from tfknot.grouping import grouped
from tfknot.model import Configuration, Diagnostic, Ignore, Module
from tfknot.planning.result import PlanResult
from tfknot.readers.ignores import IGNORE_FILE
from tfknot.report import Finding, IgnoredFinding, Report
from tfknot.rules.refusals import findings_of
from tfknot.rules.registry import RULES_BY_ID
from tfknot.rules.rule import Rule
from tfknot.wording import counted

_MOST_NOTES = 20


def with_ignores(
    report: Report, configuration: Configuration, base: Configuration | None, given: Sequence[Ignore]
) -> Report:
    """`given` are those of a file that the caller names."""
    written = list(dict.fromkeys((*_written(configuration), *given)))
    if not written:
        return report
    if base:
        merged = {(item.rule, item.address) for item in _written(base) if not item.fault}
        # The base cannot show a file from outside the root module, so that is taken as the caller's own word.
        outside = {item for item in given if item.file != IGNORE_FILE}
        written = [
            replace(item, added=(item.rule, item.address) not in merged and item not in outside) for item in written
        ]
    used = {item for _, covering in _covering(report.findings, written) for item in covering}
    report = set_aside(replace(report, ignores=tuple(item for item in written if not item.fault and _rule(item))))
    notes = [*_refusals(report), *_complaints(report, written, used, Ownership(configuration))]
    if len(notes) > _MOST_NOTES:
        more = counted(len(notes) - _MOST_NOTES, "more ignore")
        notes[_MOST_NOTES:] = [Diagnostic.of("more-ignore-notes", count=more)]
    return report.with_diagnostics([*notes, *report.diagnostics])


def set_aside(report: Report) -> Report:
    """Moves the findings that the report's ignores cover to `ignored`. Call it again after adding findings."""
    if not report.ignores:
        return report
    kept, ignored = [], list(report.ignored)
    for finding, covering in _covering(report.findings, report.ignores):
        if ignore := next((item for item in covering if not _excuses_itself(item, finding)), None):
            ignored.append(IgnoredFinding(finding=finding, ignore=ignore))
        else:
            kept.append(finding)
    return replace(report, findings=tuple(kept), ignored=tuple(ignored))


def with_failure_kept(report: Report, result: PlanResult) -> Report:
    """An ignore passes neither a plan that the engine marked as failed, nor one whose check the refusal cut short."""
    if not any(item.finding.fails_plan for item in report.ignored) or any(item.fails_plan for item in report.findings):
        return report
    if result.plan and result.evidence.is_failed_plan:
        errored = Diagnostic.of("plan-errored")
        report = replace(report, findings=(*findings_of([errored], report.engine), *report.findings))
        return report.with_diagnostics([*report.diagnostics, errored])
    if result.cycle == "unknown" and not any(gap.hides_change for gap in report.gaps):
        return report.with_diagnostics([*report.diagnostics, Diagnostic.of("refusal-ignored")])
    return report


def ignore_of(finding: Finding, configuration: Configuration) -> Ignore | None:
    """The one that covers a finding which is part of no workspace's report."""
    valid = (item for item in _written(configuration) if not item.fault and _rule(item))
    [(_, covering)] = _covering([finding], valid)
    return next(iter(covering), None)


def _excuses_itself(ignore: Ignore, finding: Finding) -> bool:
    """Anyone can open a pull request, so none may switch off the check that it fails."""
    if RULES_BY_ID[finding.rule].accepts_new_ignore:
        return False
    return ignore.added and finding.severity == "critical" and finding.introduced is not False


def _written(configuration: Configuration) -> Iterator[Ignore]:
    """With addresses from the root."""
    yield from configuration.ignores
    for path, module in configuration.modules.items():
        for item in module.ignores:
            yield replace(item, address=join(path, _by_provider_type(item.address, module)))


def _by_provider_type(name: str, module: Module) -> str:
    """A provider block goes by a local name, and findings by the provider's type."""
    local = LocalProvider.parse(name)
    source = module.provider_sources.get(local.name) if kind_of(name) == "provider" else None
    return join("provider", ProviderAddress(ModulePath(""), source, "").type, local.alias) if source else name


def _covering(findings: Iterable[Finding], ignores: Iterable[Ignore]) -> Iterator[tuple[Finding, list[Ignore]]]:
    by_target = grouped(((item.rule, item.address), item) for item in ignores)
    for finding in findings:
        scopes = dict.fromkeys((*(scope for address in _about(finding) for scope in _scopes(address)), ""))
        targets = ((rule, scope) for rule in (finding.id, finding.rule) for scope in scopes)
        yield finding, [item for target in targets for item in by_target.get(target, ())]


def _about(finding: Finding) -> tuple[str, ...]:
    """A chain starts at the read or the provider that causes the finding."""
    return (*finding.addresses, *(link.target for link in (finding.chain or ())[:1]))


def _scopes(address: str) -> Iterator[str]:
    """The block, and then each module call around it."""
    if is_provider(address):
        provider = parse_provider(address)
        address = join(provider.module, "provider", provider.type, provider.alias)
    yield without_keys(address)
    yield from reversed(enclosing_modules(address))


def _rule(ignore: Ignore) -> Rule | None:
    """An ignore names a rule, or one finding by its id: the rule and twelve digits."""
    prefix, _, digest = ignore.rule.rpartition("-")
    return RULES_BY_ID.get(prefix if len(digest) == 12 and set(digest) <= set("0123456789abcdef") else ignore.rule)


def _refusals(report: Report) -> Iterator[Diagnostic]:
    for finding, covering in _covering(report.findings, report.ignores):
        for item in covering[:1]:
            yield _note("ignore-not-merged", item, rule=finding.rule)


def _complaints(
    report: Report, written: Iterable[Ignore], used: set[Ignore], ownership: Ownership
) -> Iterator[Diagnostic]:
    evidence = {*report.evidence, *(["changes"] if report.change else [])}
    # One comment stands for as many ignores as its module has calls.
    settled = {(item.origin, item.rule) for item in used if not item.fault}
    for item in written:
        if (item.origin, item.rule) in settled or not ownership.is_own(item.address):
            continue
        settled.add((item.origin, item.rule))
        rule = _rule(item)
        if item.rule and not rule:
            yield _note("ignore-unknown-rule", item, rule=item.rule, rules=", ".join(RULES_BY_ID))
        elif item.fault:
            yield _note("ignore-invalid", item, reason=item.fault)
        elif rule and rule.scope in ("change", "workspace") and evidence >= {"state", "configuration", *rule.needs}:
            yield _note("ignore-unused", item, rule=item.rule)


def _note(code: str, ignore: Ignore, **arguments: str) -> Diagnostic:
    return Diagnostic.of(code, ignore.address, (ignore.file, ignore.line), **arguments)
