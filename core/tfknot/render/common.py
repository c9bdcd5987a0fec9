"""What a report says in every output format, before it is escaped and laid out."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from tfknot.addrs import without_keys
from tfknot.report import Change, Fix, IgnoredFinding, InstanceAction, PlanTime, Report, WorstCase
from tfknot.wording import amount, counted, duration, listed, verb

_SHOWN_CAUSES = 3
_NOTICEABLE_SECONDS = 5
_VERDICTS = {
    "yes": "fails with a cycle",
    "maybe": "may fail with a cycle",
    "no": "no cycle",
    "unknown": "too little evidence to rule out a cycle",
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
_DISRUPTIVE_FIRST = ("replace", "destroy", "forget", "change", "add")
_MOST_BLOCKS = 8
_MOST_DOUBTS = 4
_MOST_IGNORED = 10


def _cost(result: WorstCase | Change) -> str:
    parts = [counted(result.instances, "instance"), counted(result.destroy_edges, "destroy edge")]
    parts += [counted(result.cross_provider_checks, "cross-provider check")] if result.cross_provider_checks else []
    return f"{', '.join(parts)}; {_time(result)} for these changes alone"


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
    if (refresh := time.refresh) and refresh.rounds:
        yield (
            "Refresh",
            (
                f"{duration(refresh.estimated_seconds)} of waiting for {counted(refresh.objects, 'object')}, "
                f"if each takes {refresh.object_seconds:g} s and {refresh.parallelism} run at once."
            ),
        )


def patch_hint(fix: Fix) -> str:
    return f"Patch: {fix.patch_name} (--patch-dir DIR writes it)"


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
    summary = ", ".join(found) or ("Nothing found, on too little evidence" if is_open else "No findings")
    if report.ignored:
        summary += f", {len(report.ignored):,} ignored"
    outcome = f"Outcome: {report.change.outcome}. " if report.change else ""
    return f"{outcome}{summary} ({report.engine}; from {listed(report.evidence)})"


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
    """A line for each block and action, the most disruptive first."""
    groups: dict[tuple[str, str], list[InstanceAction]] = defaultdict(list)
    for item in change.actions:
        groups[_SUMMARY_WORDS[item.action], without_keys(item.address)].append(item)
    ranked = sorted(groups.items(), key=lambda group: (_DISRUPTIVE_FIRST.index(group[0][0]), -len(group[1])))
    for (word, block), items in ranked[:_MOST_BLOCKS]:
        name = items[0].address if len(items) == 1 else f"{block}, {counted(len(items), 'instance')}"
        attributes = list(dict.fromkeys(attribute for item in items for attribute in item.attributes))
        likely = "" if all(item.certain for item in items) else "likely "
        yield f"{likely}{word} {name}" + (f" ({listed(attributes)})" if attributes else "")
    if len(ranked) > _MOST_BLOCKS:
        yield f"and {counted(len(ranked) - _MOST_BLOCKS, 'more block')}"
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


def lead_of(report: Report) -> Iterator[tuple[str, str]]:
    """What comes before the findings: what was not seen, and the plan."""
    for gap in report.gaps:
        yield "Fails" if gap.is_rejection else "Not seen", gap.message
    if any(finding.counts and finding.introduced is False for finding in report.findings):
        yield "Pre-existing", "The failure was there before this change. It counts, since this plan fails too."
    if change := report.change:
        is_partial = any(gap.hides_change and not gap.is_rejection for gap in report.gaps)
        scope = "in what was seen, " if is_partial else ""
        summary = plan_summary(change)
        label = "Predicted" if change.predicted else "Planned"
        yield label, f"{scope}{summary.lower() if scope else summary}; {_VERDICTS[change.cycle]}"


def ignored_lines(ignored: Iterable[IgnoredFinding]) -> Iterator[str]:
    """Those that a reviewer must see come first: the change itself adds their ignore."""
    for item in sorted(ignored, key=lambda item: not item.ignore.added):
        finding, ignore = item.finding, item.ignore
        where = f"{ignore.origin}, added by this change" if ignore.added else ignore.origin
        yield f"{finding.severity} {finding.rule}: {finding.summary} Reason: {ignore.reason} [{where}]"


def notes_of(report: Report) -> list[str]:
    said = {gap.message for gap in report.gaps}
    return [note for note in report.notes if note not in said]


def facts_of(report: Report) -> Iterator[tuple[str, str]]:
    graph = report.graph
    for position, line in enumerate(islice(ignored_lines(report.ignored), _MOST_IGNORED)):
        yield "" if position else "Ignored", line
    if len(report.ignored) > _MOST_IGNORED:
        yield "", f"and {len(report.ignored) - _MOST_IGNORED:,} more"
    if change := report.change:
        yield "Change", f"{_cost(change)}; {_VERDICTS[change.cycle]}"
        for position, line in enumerate(changed_blocks(change)):
            yield "" if position else "Actions", line
        for position, doubt in enumerate(change.doubts[:_MOST_DOUBTS]):
            either = listed(
                list(dict.fromkeys(_SUMMARY_WORDS.get(name, "no change") for name in doubt.actions)), 4, "or"
            )
            yield "" if position else "In doubt", f"{doubt.address}: {either}, since {doubt.reason}"
        if change.assumes:
            yield "Assumes", change.assumes
        if change.deferred_reads:
            yield "Deferred", listed(change.deferred_reads)
    if report.plan_time:
        yield from _plan_time(report, report.plan_time)
    if "state" in report.evidence:
        crossing = (
            f" ({amount(graph.cross_provider_edges)} across providers, {amount(graph.cross_alias_edges)} across "
            "aliases)"
        )
        size = (
            f"{counted(graph.resources, 'resource')}, {counted(graph.instances, 'instance')}, "
            f"{counted(graph.edges, 'edge')}"
        )
        yield "Graph", size + (crossing if graph.cross_provider_edges else "")
    if report.worst_case:
        assumed = "" if "configuration" in report.evidence else ", if all that depends on it is replaced too"
        yield "Worst case", f"replacing {report.worst_case.replace}{assumed}: {_cost(report.worst_case)}"
    for label, pairs in (("Top blocks", report.contributors.blocks), ("Top providers", report.contributors.providers)):
        for position, pair in enumerate(pairs[:2] if graph.edges >= 100 else ()):
            yield "" if position else label, f"{pair.dependent} on {pair.dependency}: {counted(pair.edges, 'edge')}"
    if report.configuration_age_seconds is not None:
        yield "Configuration", f"kept from a plan, {duration(report.configuration_age_seconds)} old"
