"""How findings and a plan's actions are worded, in every output that has them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from tfknot.addrs import without_keys
from tfknot.grouping import grouped
from tfknot.model import Diagnostic
from tfknot.render.document import (
    CodeBlock,
    CycleSteps,
    HeadedSection,
    ItemList,
    Labelled,
    Part,
    StrongParagraph,
    at_most,
)
from tfknot.report import NOT_SIMULATED, SEVERITIES, Change, Doubt, Finding, Fix, IgnoredFinding, Report
from tfknot.wording import counted, listed, verb

MOST_RESOURCES = 8
DESTROYING_WORDS = ("replace", "destroy")
_DOUBTS_ABOUT_INPUT = ("all-resources-removed", "log-not-matched", "state-only")
_WORDS = {
    "create": "add",
    "update": "change",
    "delete-create": "replace",
    "create-delete": "replace",
    "create-forget": "replace",
    "delete": "destroy",
    "forget": "forget",
}


def doubts_about_input(report: Report) -> list[Diagnostic]:
    """The notes that the input may be the wrong one, or too little. They bear on all the rest of the report."""
    return [item for item in report.diagnostics if item.kind == "note" and item.code in _DOUBTS_ABOUT_INPUT]


def severity_counts(findings: Iterable[Finding]) -> str:
    """Empty where there are none."""
    counts = Counter(finding.severity for finding in findings)
    found = (name for name in reversed(SEVERITIES) if counts[name])
    return ", ".join(counted(counts[name], name) if name == "warning" else f"{counts[name]:,} {name}" for name in found)


def finding_section(finding: Finding, title: str) -> HeadedSection:
    parts: list[Part] = [StrongParagraph(finding.summary)]
    places = [f"{item.file}:{item.line}" for item in finding.locations]
    if places and not any(place in finding.summary for place in places):
        parts.append(Labelled("At", [listed(places)]))
    if finding.why:
        parts.append(Labelled("Why", [finding.why]))
    if finding.loop:
        parts.append(Labelled("Cycle", [CycleSteps(finding.loop)], collapsed=True))
    if finding.chain:
        steps = ItemList([[link.explanation] for link in finding.chain], numbered=True)
        parts.append(Labelled("Chain", [steps], collapsed=True))
    if finding.assumes:
        parts.append(Labelled("Assumes", [finding.assumes]))
    if finding.fixes:
        parts.append(Labelled("Fix", [ItemList([list(_fix_parts(fix)) for fix in finding.fixes], numbered=True)]))
    return HeadedSection(title, parts, finding.severity)


def fix_sentence(fix: Fix) -> str:
    # Only a simulated fix claims an effect, so "Not simulated." alone tells the reader nothing.
    effect = f"Simulated: {fix.effect}" if fix.simulated else "" if fix.effect == NOT_SIMULATED else fix.effect
    return f"{fix.instruction} {effect}".rstrip()


def _fix_parts(fix: Fix) -> Iterator[Part]:
    yield fix_sentence(fix)
    if fix.code:
        yield CodeBlock(fix.code, "hcl")
    if fix.commands:
        yield CodeBlock(fix.commands)
    if fix.patch:
        yield patch_hint(fix)


def patch_hint(fix: Fix) -> str:
    return f"Patch: {fix.patch_name} (--patch-dir DIR writes it)"


def ignored_lines(ignored: Iterable[IgnoredFinding]) -> Iterator[str]:
    """Those that a reviewer must see come first: the change itself adds their ignore."""
    for item in sorted(ignored, key=lambda item: not item.ignore.added):
        finding, ignore = item.finding, item.ignore
        where = f"{ignore.origin}, added by this change" if ignore.added else ignore.origin
        yield f"{finding.severity} {finding.rule}: {finding.summary} Reason: {ignore.reason} [{where}]"


def plan_summary(change: Change) -> str:
    """As the engine sums up a plan, but with replacements counted apart."""
    counts = Counter(_WORDS[item.action] for item in change.actions)
    parts = [f"{counts[word]:,} to {word}" for word in dict.fromkeys(_WORDS.values()) if counts[word]]
    others = {"move": change.moves, "import": change.imports, "read": () if parts else change.deferred_reads}
    parts += [f"{len(items):,} to {word}" for word, items in others.items() if items]
    parts += [f"{counted(len(change.outputs), 'output')} changed"] if change.outputs else []
    doubtful = sum(doubt.instances for doubt in change.doubts)
    nothing = {"fails": "No plan", "no-change": "No changes"}.get(change.outcome, "No changes seen")
    return (", ".join(parts) or nothing) + (f" ({counted(doubtful, 'instance')} in doubt)" if doubtful else "")


def actions_by_word(change: Change) -> dict[str, list[str]]:
    """Under each verb, such as `replace`, a line for each resource. The most disruptive come first."""
    groups = grouped(((_WORDS[item.action], without_keys(item.address)), item) for item in change.actions)
    lines: dict[str, list[str]] = {word: [] for word in (*DESTROYING_WORDS, "forget", "change", "add")}
    for (word, resource), items in sorted(groups.items(), key=lambda group: -len(group[1])):
        name = items[0].address if len(items) == 1 else f"{resource}, {counted(len(items), 'instance')}"
        attributes = listed(list(dict.fromkeys(attribute for item in items for attribute in item.attributes)))
        cause = f"forced by {attributes}" if attributes and word == "replace" else attributes
        deposed = "deposed" if all(item.deposed for item in items) else ""
        doubt = "" if all(item.certain for item in items) else "not certain"
        remarks = "; ".join(filter(None, (deposed, cause, doubt)))
        lines[word].append(f"{name} ({remarks})" if remarks else name)
    lines["move"] = [f"{move.source} to {move.target}" for move in change.moves]
    lines["import"] = list(change.imports)
    outputs = defaultdict(list)
    for output in change.outputs:
        outputs["remove" if output.action == "delete" else _WORDS[output.action], output.certain].append(output.name)
    for (word, certain), names in outputs.items():
        line = f"{verb(names, 'output', 'outputs')} {listed(names)}{'' if certain else ' (not certain)'}"
        lines.setdefault(word, []).append(line)
    return {word: found for word, found in lines.items() if found}


def action_lines(change: Change, only: Iterable[str] = ()) -> list[str]:
    """Each line with its verb in front."""
    actions = actions_by_word(change)
    return [f"{word} {line}" for word in only or actions for line in actions.get(word, ())]


def changed_blocks(change: Change) -> list[str]:
    return at_most(action_lines(change), 2 * MOST_RESOURCES)


def doubt_line(doubt: Doubt) -> str:
    either = listed(list(dict.fromkeys(_WORDS.get(name, "no change") for name in doubt.actions)), 4, "or")
    return f"{doubt.address}: {either}, since {doubt.reason}"
