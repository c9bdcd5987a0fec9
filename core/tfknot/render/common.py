"""What every output format says, before it is escaped and laid out."""

from collections.abc import Iterator

from tfknot.report import Change, Link, Report, WorstCase
from tfknot.wording import amount, counted, duration, listed

_VERDICTS = {
    "yes": "fails with a cycle",
    "maybe": "may fail with a cycle",
    "no": "no cycle",
    "unknown": "no cycle seen, on too little evidence",
}


def printable(text: str) -> str:
    """Spell out control characters, so that a name cannot steer a terminal or start a line."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    )


def _cost(result: WorstCase | Change) -> str:
    parts = [counted(result.instances, "instance"), counted(result.destroy_edges, "destroy edge")]
    parts += [counted(result.cross_provider_checks, "cross-provider check")] if result.cross_provider_checks else []
    return f"{', '.join(parts)}; {duration(result.estimated_seconds)}{' (extrapolated)' if result.extrapolated else ''}"


def headline(report: Report) -> str:
    counts = [
        (sum(item.severity == name for item in report.findings), name) for name in ("critical", "warning", "info")
    ]
    found = ", ".join(
        counted(number, name) if name == "warning" else f"{number:,} {name}" for number, name in counts if number
    )
    return f"{found or 'No findings'} ({report.engine}; from {listed(report.evidence)})"


def facts_of(report: Report) -> Iterator[tuple[str, str]]:
    graph = report.graph
    if change := report.change:
        yield "Change", f"{_cost(change)}; {_VERDICTS[change.cycle]}"
        if change.assumes:
            yield "Assumes", change.assumes
        if change.deferred_reads:
            yield "Deferred", listed(change.deferred_reads)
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
        yield "Worst case", f"replacing {report.worst_case.replace}: {_cost(report.worst_case)}"
    for label, pairs in (("Top blocks", report.contributors.blocks), ("Top providers", report.contributors.providers)):
        for position, pair in enumerate(pairs[:2] if graph.edges >= 100 else ()):
            yield "" if position else label, f"{pair.dependent} on {pair.dependency}: {counted(pair.edges, 'edge')}"
    if report.configuration_age_seconds is not None:
        yield "Configuration", f"kept from a plan, {duration(report.configuration_age_seconds)} old"


def bracketed_origin(link: Link) -> str:
    return f" [{link.origin}]" if link.origin else ""
