"""What a report says in every output format, before it is escaped and laid out."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from tfknot.addrs import without_keys
from tfknot.model import Diagnostic
from tfknot.report import (
    Change,
    Doubt,
    Fix,
    GraphSize,
    IgnoredFinding,
    InstanceAction,
    PlanTime,
    RefreshTime,
    Report,
    WorstCase,
)
from tfknot.wording import amount, counted, duration, listed, verb

_SHOWN_CAUSES = 3
_NOTICEABLE_SECONDS = 5
_NOTICEABLE_REFRESH_SECONDS = 60
_VERDICTS = {
    "yes": "fails with a cycle",
    "maybe": "may fail with a cycle",
    "no": "no cycle",
    "unknown": "a cycle cannot be ruled out",
}
_SUMMARY_WORDS = {
    "create": "add",
    "update": "change",
    "delete-create": "replace",
    "create-delete": "replace",
    "create-forget": "replace",
    "forget-create": "replace",
    "delete": "destroy",
    "forget": "forget",
}
_DESTROYING = ("replace", "destroy")
_KEEPING = ("forget", "change", "add")
_DOUBTS_ABOUT_INPUT = ("all-resources-removed", "log-not-matched", "state-only")
_MOST_RESOURCES = 8
_MOST_DOUBTS = 4
_MANY_EDGES = 100
_MOST_IGNORED = 10


def _cost(result: WorstCase | Change) -> str:
    text = f"{_time(result)} for these changes alone: {counted(result.instances, 'instance')}"
    if result.destroy_edges:
        text += f", with {counted(result.destroy_edges, 'edge')} to put their destruction in order"
    if result.cross_provider_checks:
        text += f" and {counted(result.cross_provider_checks, 'check')} for a cycle between providers"
    return text


def _time(result: WorstCase | Change | PlanTime) -> str:
    return duration(result.estimated_seconds) + (" (extrapolated)" if result.extrapolated else "")


def _plan_time(report: Report, time: PlanTime) -> Iterator[tuple[str, str]]:
    scope = "the whole plan, with the change" if report.change and report.change.instances else "a whole plan"
    yield "Plan time", " ".join([f"{_time(time)} of CPU for {scope}.", *time.notes])
    # A finding has already named the causes and their fixes.
    told = {fix for finding in report.findings for fix in finding.fixes}
    for cause in time.causes[:_SHOWN_CAUSES] if time.own_seconds >= _NOTICEABLE_SECONDS else ():
        place = f" [{cause.file}:{cause.line}]" if cause.file else ""
        share = f"{cause.seconds / time.estimated_seconds:.0%}"
        fix = cause.fixes[0] if cause.fixes and told.isdisjoint(cause.fixes[:1]) else None
        told.update(cause.fixes[:1])
        advice = f" Fix: {fix.instruction} Simulated: {fix.effect}" if fix else ""
        yield "", f"{share}: {cause.summary}{place}{advice}" + (f" {patch_hint(fix)}" if fix and fix.patch else "")


def _refresh(refresh: RefreshTime) -> str:
    return (
        f"{duration(refresh.estimated_seconds)} of waiting for {counted(refresh.objects, 'object')}, "
        f"if each takes {refresh.object_seconds:g} s and {refresh.parallelism} run at once."
    )


def patch_hint(fix: Fix) -> str:
    return f"Patch: {fix.patch_name} (--patch-dir DIR writes it)"


def _doubts_about_input(report: Report) -> list[Diagnostic]:
    """The notes that the input may be the wrong one, or too little. They bear on all the rest of the report."""
    return [item for item in report.diagnostics if item.kind == "note" and item.code in _DOUBTS_ABOUT_INPUT]


def headline(report: Report) -> str:
    own = [item for item in report.findings if item.counts]
    counts = [(sum(item.severity == name for item in own), name) for name in ("critical", "warning", "info")]
    found = [counted(number, name) if name == "warning" else f"{number:,} {name}" for number, name in counts if number]
    is_open = report.gaps or (report.change and report.change.cycle == "unknown")
    if pre_existing := len(report.findings) - len(own):
        source = " from this change" if all(item.introduced is not False for item in own) else ""
        found = [f"{', '.join(found) or 'Nothing'}{source}", f"{pre_existing:,} pre-existing"]
    if any(gap.is_rejection for gap in report.gaps):
        found.append(f"{'the' if found else 'The'} plan fails")
    elif report.gaps:
        found.append(f"{'not' if found else 'Not'} everything was seen")
    doubts = {item.code for item in _doubts_about_input(report)}
    nothing = "Nothing found, but the check is incomplete" if is_open or doubts else "No findings"
    summary = ", ".join(found) or nothing
    if report.ignored:
        summary += f", {len(report.ignored):,} ignored"
    outcome = f"Outcome: {report.change.outcome}. " if report.change else ""
    warning = "Check the input. " if doubts - {"state-only"} else ""
    return f"{outcome}{warning}{summary} ({report.engine}; from {listed(report.evidence)})"


def plan_summary(change: Change) -> str:
    """As the engine sums up a plan, but with replacements counted apart."""
    counts = Counter(_SUMMARY_WORDS[item.action] for item in change.actions)
    parts = [f"{counts[word]:,} to {word}" for word in dict.fromkeys(_SUMMARY_WORDS.values()) if counts[word]]
    others = {"move": change.moves, "import": change.imports, "read": () if parts else change.deferred_reads}
    parts += [f"{len(items):,} to {word}" for word, items in others.items() if items]
    parts += [f"{counted(len(change.outputs), 'output')} changed"] if change.outputs else []
    doubtful = sum(doubt.instances for doubt in change.doubts)
    nothing = {"fails": "No plan", "no-change": "No changes"}.get(change.outcome, "No changes seen")
    return (", ".join(parts) or nothing) + (f" ({counted(doubtful, 'instance')} in doubt)" if doubtful else "")


def changed_blocks(change: Change) -> Iterator[str]:
    """A line for each resource and action, the most disruptive first."""
    yield from destroyed_resources(change)
    yield from _other_changes(change)


def destroyed_resources(change: Change, most: int | None = _MOST_RESOURCES) -> Iterator[str]:
    return _resources(change, _DESTROYING, most)


def _resources(change: Change, words: tuple[str, ...], most: int | None) -> Iterator[str]:
    groups: dict[tuple[str, str], list[InstanceAction]] = defaultdict(list)
    for item in change.actions:
        if (word := _SUMMARY_WORDS[item.action]) in words:
            groups[word, without_keys(item.address)].append(item)
    ranked = sorted(groups.items(), key=lambda group: (words.index(group[0][0]), -len(group[1])))
    for (word, block), items in ranked[:most]:
        name = items[0].address if len(items) == 1 else f"{block}, {counted(len(items), 'instance')}"
        attributes = list(dict.fromkeys(attribute for item in items for attribute in item.attributes))
        likely = "" if all(item.certain for item in items) else "likely "
        yield f"{likely}{word} {name}" + (f" ({listed(attributes)})" if attributes else "")
    if most and len(ranked) > most:
        yield f"and {counted(len(ranked) - most, 'more resource')}"


def _other_changes(change: Change, most: int | None = _MOST_RESOURCES) -> Iterator[str]:
    yield from _resources(change, _KEEPING, most)
    if change.moves:
        yield "move " + listed([f"{move.source} to {move.target}" for move in change.moves])
    if change.imports:
        yield f"import {listed(change.imports)}"
    for (action, certain), names in _outputs_by_action(change).items():
        word = "remove" if action == "delete" else _SUMMARY_WORDS[action]
        yield f"{'' if certain else 'perhaps '}{word} {verb(names, 'output', 'outputs')} {listed(names)}"


def _outputs_by_action(change: Change) -> dict[tuple[str, bool], list[str]]:
    names: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for item in change.outputs:
        names[item.action, item.certain].append(item.name)
    return names


def _under(label: str, lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    return (("" if position else label, line) for position, line in enumerate(lines))


def lead_of(report: Report, *, verbose: bool = False) -> Iterator[tuple[str, str]]:
    """What comes before the findings: doubts about the input, what was not seen, the plan, and what it destroys."""
    yield from _under("Input", (item.message(report.engine) for item in _doubts_about_input(report)))
    for gap in report.gaps:
        yield "Fails" if gap.is_rejection else "Not seen", gap.message
    if any(finding.counts and finding.introduced is False for finding in report.findings):
        yield "Pre-existing", "The failure was there before this change. It counts, since this plan fails too."
    if change := report.change:
        is_partial = any(gap.hides_change and not gap.is_rejection for gap in report.gaps)
        scope = "in what was seen, " if is_partial else ""
        summary = plan_summary(change)
        label = "Predicted" if change.predicted else "Planned"
        # Beside another failure, "no cycle" would read as good news.
        fails_otherwise = change.outcome == "fails" and change.cycle in ("no", "unknown")
        verdict = "" if fails_otherwise else f"; {_VERDICTS[change.cycle]}"
        yield label, f"{scope}{summary.lower() if scope else summary}{verdict}"
        yield from _under("Destroys", destroyed_resources(change, None if verbose else _MOST_RESOURCES))


def ignored_lines(ignored: Iterable[IgnoredFinding]) -> Iterator[str]:
    """Those that a reviewer must see come first: the change itself adds their ignore."""
    for item in sorted(ignored, key=lambda item: not item.ignore.added):
        finding, ignore = item.finding, item.ignore
        where = f"{ignore.origin}, added by this change" if ignore.added else ignore.origin
        yield f"{finding.severity} {finding.rule}: {finding.summary} Reason: {ignore.reason} [{where}]"


def notes_of(report: Report) -> list[str]:
    said = {gap.message for gap in report.gaps} | {item.message(report.engine) for item in _doubts_about_input(report)}
    return [note for note in report.notes if note not in said]


def facts_of(report: Report, *, verbose: bool = False) -> Iterator[tuple[str, str]]:
    """What comes after the findings. A report on a change has times and sizes only where they matter."""
    yield from _under("Ignored", islice(ignored_lines(report.ignored), _MOST_IGNORED))
    if len(report.ignored) > _MOST_IGNORED:
        yield "", f"and {len(report.ignored) - _MOST_IGNORED:,} more"
    if change := report.change:
        label = "Other actions" if any(destroyed_resources(change)) else "Actions"
        yield from _under(label, _other_changes(change, None if verbose else _MOST_RESOURCES))
        yield from _under("In doubt", map(_doubt, change.doubts[: None if verbose else _MOST_DOUBTS]))
        if change.assumes:
            yield "Assumes", change.assumes
        if change.deferred_reads:
            yield "Read at apply", listed(change.deferred_reads)
    shows_all = verbose or not change or any(item.rule == "slow-plan" and item.counts for item in report.findings)
    if time := report.plan_time:
        if shows_all or time.own_seconds >= _NOTICEABLE_SECONDS:
            yield from _plan_time(report, time)
        refresh = time.refresh
        if refresh and refresh.rounds and (shows_all or refresh.estimated_seconds >= _NOTICEABLE_REFRESH_SECONDS):
            yield "Refresh", _refresh(refresh)
    if shows_all:
        yield from _sizes(report)
    if report.configuration_age_seconds is not None:
        yield "Configuration", f"kept from a plan, {duration(report.configuration_age_seconds)} old"


def _doubt(doubt: Doubt) -> str:
    either = listed(list(dict.fromkeys(_SUMMARY_WORDS.get(name, "no change") for name in doubt.actions)), 4, "or")
    return f"{doubt.address}: {either}, since {doubt.reason}"


def _sizes(report: Report) -> Iterator[tuple[str, str]]:
    graph = report.graph
    if report.change and report.change.instances:
        yield "This change", _cost(report.change)
    if worst := report.worst_case:
        assumed = "" if "configuration" in report.evidence else ", if all that depends on it is replaced too"
        yield "Slowest replacement", f"{worst.replace}{assumed}. Planning takes {_cost(worst)}"
    if "state" in report.evidence:
        yield "Graph", _graph_size(graph)
    if graph.edges >= _MANY_EDGES:
        across = [pair for pair in report.contributors.providers if pair.cross_provider_edges]
        lines = (
            f"{kind}{pair.dependent} depends on {kind}{pair.dependency}: {counted(pair.edges, 'edge')}"
            for kind, pairs in (("", report.contributors.blocks), ("provider ", across))
            for pair in pairs[:2]
        )
        yield from _under("Most edges", lines)


def _graph_size(graph: GraphSize) -> str:
    text = (
        f"{counted(graph.resources, 'resource')}, {counted(graph.instances, 'instance')}, "
        f"{counted(graph.edges, 'edge')} (an edge is one instance depending on another)"
    )
    if graph.cross_provider_edges:
        text += f"; {amount(graph.cross_provider_edges)} between provider configurations"
    if graph.cross_alias_edges:
        text += f", {amount(graph.cross_alias_edges)} of those between aliases of one provider"
    return text
