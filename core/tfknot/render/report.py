"""A report as a document, for terminals and pull request comments."""

from collections.abc import Iterable, Iterator

from tfknot.render.common import (
    DESTROYING_WORDS,
    MOST_RESOURCES,
    actions_by_word,
    doubt_line,
    doubts_about_input,
    finding_section,
    fix_sentence,
    ignored_lines,
    patch_hint,
    plan_summary,
    severity_counts,
)
from tfknot.render.document import Document, Labelled, at_most, list_section
from tfknot.render.markdown import write_markdown
from tfknot.render.text import write_text
from tfknot.report import Change, ChangeCost, Finding, GraphSize, PlanTime, Report
from tfknot.wording import amount, counted, duration, listed

_DETAILED_INFO = 3
_MOST_BRIEF = 10
_MOST_DOUBTS = 4
_SHOWN_CAUSES = 3
_MANY_EDGES = 100
_NOTICEABLE_SECONDS = 5
_NOTICEABLE_REFRESH_SECONDS = 60
_VERDICTS = {
    "yes": "fails with a cycle",
    "maybe": "may fail with a cycle",
    "no": "no cycle",
    "unknown": "a cycle cannot be ruled out",
}

_Row = tuple[str, Iterable[str]]
"""A label and its lines. With no lines it is left out."""


def as_text(report: Report, *, colour: bool = False, width: int = 120, verbose: bool = False) -> str:
    own = [item for item in report.findings if item.counts]
    # Beside something urgent, or in numbers, notices get one line each.
    detailed = [item for item in own if item.severity != "info"] or own[:_DETAILED_INFO]
    return write_text(_document(report, detailed, own[len(detailed) :], verbose), colour=colour, width=width)


def as_markdown(report: Report, *, verbose: bool = False) -> str:
    return write_markdown(_document(report, [item for item in report.findings if item.counts], [], verbose))


def _document(report: Report, detailed: list[Finding], notices: list[Finding], verbose: bool) -> Document:
    body = [finding_section(finding, finding.rule) for finding in detailed]
    pre_existing = [item for item in report.findings if not item.counts]
    for title, brief in (("INFO", notices), ("PRE-EXISTING, not from this change", pre_existing)):
        lines = (f"{item.rule}: {item.summary}" for item in brief)
        body += list_section(f"{title} (--format json has the details)", lines, _MOST_BRIEF)
    return Document(_headline(report), _labelled(_lead(report, verbose)), body, _labelled(_closing(report, verbose)))


def details_of(report: Report) -> list[Labelled]:
    """All that a verbose report has besides its findings."""
    return _labelled([*_lead(report, verbose=True), *_closing(report, verbose=True)])


def _labelled(rows: Iterable[_Row]) -> list[Labelled]:
    return [Labelled(label, found) for label, lines in rows if (found := list(lines))]


def _headline(report: Report) -> str:
    own = [item for item in report.findings if item.counts]
    doubts = {item.code for item in doubts_about_input(report)}
    is_open = doubts or (report.change and report.change.cycle == "unknown")
    found = f"Findings: {severity_counts(own)}" if own else ""
    if pre_existing := len(report.findings) - len(own):
        source = " from this change" if all(item.introduced is not False for item in own) else ""
        found = f"{found or 'No findings'}{source}, {pre_existing:,} pre-existing"
    elif not (found or report.gaps):
        found = "Nothing found, but the check is incomplete" if is_open else "No findings"
    ignored = f"{len(report.ignored):,} ignored" if report.ignored else ""
    is_refused = any(gap.is_rejection for gap in report.gaps)
    sentences = (
        f"Outcome: {report.change.outcome}" if report.change else "",
        "Check the input" if doubts - {"state-only"} else "",
        ", ".join(filter(None, (found, ignored))),
        "The plan fails" if is_refused else "Not everything was seen" if report.gaps else "",
    )
    sources = listed(report.evidence)
    if "changes" in report.evidence:
        sources = "a saved plan and its log" if "log" in report.evidence else "a saved plan"
    return f"{'. '.join(filter(None, sentences))} ({report.engine}; from {sources})"


def _lead(report: Report, verbose: bool) -> Iterator[_Row]:
    """What comes before the findings: doubts about the input, what was not seen, the plan, and what it destroys."""
    yield "Input", (item.message(report.engine) for item in doubts_about_input(report))
    yield "Fails", (gap.message for gap in report.gaps if gap.is_rejection)
    yield "Not seen", (gap.message for gap in report.gaps if not gap.is_rejection)
    if any(finding.counts and finding.introduced is False for finding in report.findings):
        yield "Pre-existing", ["The failure was there before this change. It counts, since this plan fails too."]
    if change := report.change:
        # A gap in the verdict on cycles leaves the actions whole.
        is_partial = any(gap.hides_change and not gap.is_rejection and gap.kind != "verdict" for gap in report.gaps)
        scope = ", in the part that was seen" if is_partial and change.does_anything else ""
        # Beside another failure, "no cycle" would read as good news.
        fails_otherwise = change.outcome == "fails" and change.cycle in ("no", "unknown")
        verdict = "" if fails_otherwise else f"; {_VERDICTS[change.cycle]}"
        yield "Predicted" if change.predicted else "Planned", [f"{plan_summary(change)}{scope}{verdict}"]
        yield from _actions(change, verbose, destroying=True)


def _actions(change: Change, verbose: bool, *, destroying: bool) -> Iterator[_Row]:
    for word, lines in actions_by_word(change).items():
        if (word in DESTROYING_WORDS) == destroying:
            yield f"{word.capitalize()}s", at_most(lines, None if verbose else MOST_RESOURCES)


def _closing(report: Report, verbose: bool) -> Iterator[_Row]:
    """What comes after the findings. A report on a change has times and sizes only where they matter."""
    yield "Ignored", at_most(ignored_lines(report.ignored), _MOST_BRIEF)
    if change := report.change:
        yield from _actions(change, verbose, destroying=False)
        yield "In doubt", at_most(map(doubt_line, change.doubts), None if verbose else _MOST_DOUBTS)
        yield "Assumes", filter(None, [change.assumes])
        yield "Read at apply", filter(None, [listed(change.deferred_reads)])
    shows_all = verbose or any(item.rule == "slow-plan" and item.counts for item in report.findings)
    if time := report.plan_time:
        if shows_all or not change or time.own_seconds >= _NOTICEABLE_SECONDS:
            yield "Plan time", _plan_time(report, time)
        wait = time.refresh
        if wait and wait.rounds and (shows_all or not change or wait.estimated_seconds >= _NOTICEABLE_REFRESH_SECONDS):
            each = f"if each takes {wait.object_seconds:g} s and {wait.parallelism} run at once"
            yield (
                "Refresh",
                [f"{duration(wait.estimated_seconds)} of waiting for {counted(wait.objects, 'object')}, {each}."],
            )
    if shows_all or not change:
        yield from _sizes(report, shows_all)
    if report.configuration_age_seconds is not None:
        yield "Configuration", [f"kept from a plan, {duration(report.configuration_age_seconds)} old"]
    notes = (item for item in report.diagnostics if item.kind == "note" and item not in doubts_about_input(report))
    yield from (("Note", [item.message(report.engine)]) for item in notes)


def _time(result: ChangeCost | PlanTime) -> str:
    return duration(result.estimated_seconds) + (" (extrapolated)" if result.extrapolated else "")


def _plan_time(report: Report, time: PlanTime) -> Iterator[str]:
    scope = "the whole plan, with the change" if report.change and report.change.instances else "a whole plan"
    yield " ".join([f"{_time(time)} of CPU for {scope}.", *time.notes])
    # A finding has already named the causes and their fixes.
    told = {fix for finding in report.findings for fix in finding.fixes}
    for cause in time.causes[:_SHOWN_CAUSES] if time.own_seconds >= _NOTICEABLE_SECONDS else ():
        line = f"{cause.seconds / time.estimated_seconds:.0%}: {cause.summary}"
        line += f" [{cause.file}:{cause.line}]" if cause.file else ""
        if cause.fixes and (fix := cause.fixes[0]) not in told:
            told.add(fix)
            line += f" Fix: {fix_sentence(fix)}" + (f" {patch_hint(fix)}" if fix.patch else "")
        yield line


def _sizes(report: Report, shows_all: bool) -> Iterator[_Row]:
    graph, worst = report.graph, report.worst_case
    if report.change and report.change.instances:
        yield "This change", [f"adds {_cost(report.change)}"]
    if worst and (shows_all or worst.estimated_seconds >= 1):
        assumed = "" if "configuration" in report.evidence else ", if all that depends on it is replaced too"
        yield "Slowest replacement", [f"{worst.replace}{assumed}. Replacing it adds {_cost(worst)}"]
    if "state" in report.evidence:
        yield "Size", [_graph_size(graph)]
    if graph.edges >= _MANY_EDGES:
        across = [pair for pair in report.contributors.providers if pair.cross_provider_edges]
        lines = (
            f"{kind}{pair.dependent} depends on {kind}{pair.dependency}: {_dependencies(pair.edges)}"
            for kind, pairs in (("", report.contributors.blocks), ("provider ", across))
            for pair in pairs[:2]
            if shows_all or pair.edges >= _MANY_EDGES
        )
        yield "Dependencies", lines


def _cost(result: ChangeCost) -> str:
    text = f"{_time(result)} to a plan: {counted(result.instances, 'changing instance')}"
    if result.destroy_edges:
        text += f", with {counted(result.destroy_edges, 'graph edge')} to put their destruction in order"
    if result.cross_provider_checks:
        text += f" and {counted(result.cross_provider_checks, 'check')} for a cycle between providers"
    return text


def _dependencies(count: int) -> str:
    return counted(count, "dependency", "dependencies")


def _graph_size(graph: GraphSize) -> str:
    text = (
        f"{counted(graph.resources, 'resource')}, {counted(graph.instances, 'instance')}, "
        f"{_dependencies(graph.edges)} (pairs of instances in which one depends on the other)"
    )
    if graph.cross_provider_edges:
        text += f"; {amount(graph.cross_provider_edges)} between provider configurations"
    if graph.cross_alias_edges:
        text += f", {amount(graph.cross_alias_edges)} of those between aliases of one provider"
    return text
