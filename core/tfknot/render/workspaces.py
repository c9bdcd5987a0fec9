"""The results of many workspaces as one comment, in which one cause is told once."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from tfknot.addrs import enclosing_modules, split_module, without_keys
from tfknot.grouping import grouped, unique
from tfknot.render.common import DESTROYING_WORDS, action_lines, finding_section, ignored_lines, plan_summary
from tfknot.render.document import CodeBlock, Document, HeadedSection, Labelled, Part, TextTable, list_section
from tfknot.render.markdown import write_markdown
from tfknot.render.report import details_of
from tfknot.render.sarif import ReportSite, as_sarif_of_many
from tfknot.render.text import write_text
from tfknot.report import OUTCOMES, SEVERITIES, Finding, Report
from tfknot.report.workspaces import WorkspaceResult, WorkspacesReport
from tfknot.wording import counted, listed

_MOST_ROWS = 50
_MOST_NAMES = 10
_MOST_LINES = 30
_OUTCOME_WORDS = {
    "fails": "failing",
    "unknown": "unknown",
    "destroys": "destroying",
    "changes": "changing",
    "no-change": "unchanged",
}
_FILE_AND_LINE = re.compile(r"(?<![^\s(\[])[\w./-]+\.(?:tf|tofu|tfvars)(?:\.json)?(?=:\d)")
_PLACE_OR_CALL = re.compile(rf"{_FILE_AND_LINE.pattern}:\d+|\b(?:module\.[\w-]+(?:\[[^\]]*\])?\.?)+")


class _Named(NamedTuple):
    name: str
    folder: str
    """From the top of the repository."""
    result: WorkspaceResult

    def path_from_top(self, file: str) -> str:
        """A report names files from its root module."""
        return posixpath.normpath(posixpath.join(self.folder, file))

    def from_top(self, text: str) -> str:
        return _FILE_AND_LINE.sub(lambda file: self.path_from_top(file[0]), text)


def as_text(report: WorkspacesReport, *, colour: bool = False, width: int = 120, verbose: bool = False) -> str:
    return write_text(document_of(report, verbose), colour=colour, width=width)


def as_markdown(report: WorkspacesReport, *, verbose: bool = False) -> str:
    return write_markdown(document_of(report, verbose))


def as_sarif(report: WorkspacesReport, site_of: Callable[[str], ReportSite]) -> str:
    """`site_of` is given each `root`."""
    seen = [(each.result.report, site_of(each.result.root)) for each in _named(report) if each.result.report]
    unseen = [f"{each.name}: {each.result.error}" for each in _named(report) if not each.result.report]
    return as_sarif_of_many(seen, site_of("."), unseen)


def document_of(report: WorkspacesReport, verbose: bool = False) -> Document:
    named = _named(report)
    reports = [(each, each.result.report) for each in named if each.result.report]
    body = [
        *_section("Upgrades", () if report.subject else _provider_upgrades(reports)),
        *_section("Not seen", ((each, cause) for each in named for cause in _causes(each.result))),
        *_section("Destroyed or replaced", _destroyed(reports)),
        *_findings(reports),
        *(HeadedSection(each.name, details_of(own)) for each, own in reports if verbose),
    ]
    unchanged = [each.name for each in named if each.result.outcome == "no-change"]
    closing: list[Part] = [Labelled("No change", [listed(unchanged, _MOST_ROWS)])] if unchanged else []
    closing += _section("Ignored", ((each, line) for each, own in reports for line in ignored_lines(own.ignored)))
    closing += [Labelled("Note", [note]) for note in report.notes]
    return Document(_headline(report), list(_table(named)), body, closing)


def _named(report: WorkspacesReport) -> list[_Named]:
    counts = Counter((each.root, each.workspace) for each in report.workspaces)
    named = []
    for each in report.workspaces:
        folder = posixpath.normpath(posixpath.join(report.folder, each.root))
        detail = each.state if counts[each.root, each.workspace] > 1 else each.workspace
        named.append(_Named(folder if detail in ("default", None) else f"{folder} ({detail})", folder, each))
    return named


def _headline(report: WorkspacesReport) -> str:
    counts = Counter(each.outcome for each in report.workspaces)
    parts = ", ".join(f"{counts[outcome]:,} {_OUTCOME_WORDS[outcome]}" for outcome in OUTCOMES if counts[outcome])
    summary = f"{counted(len(report.workspaces), 'workspace')}: {parts}" if parts else "No workspace is affected"
    return f"{report.subject}. {summary}" if report.subject else summary


def _table(named: Sequence[_Named]) -> Iterator[Part]:
    rows = [
        (
            result.outcome,
            name,
            plan_summary(result.report.change) if result.report and result.report.change else "not predicted",
        )
        for name, _, result in named
        if result.outcome != "no-change"
    ]
    if len(rows) > _MOST_ROWS:
        # Workspaces with the same plan share a row, so that a rare outcome is not pushed out by a common one.
        alike = grouped(((outcome, plan), name) for outcome, name, plan in rows)
        rows = [(outcome, listed(names), plan) for (outcome, plan), names in alike.items()]
    if rows:
        yield TextTable(("Outcome", "Workspace", "Plan"), rows)


def _section(title: str, lines: Iterable[tuple[_Named, str]]) -> list[HeadedSection]:
    """Each line once, after the workspaces of which it is true."""
    names = grouped(unique((each.from_top(line), each.name) for each, line in lines))
    return list_section(title, (f"{listed(found)}: {line}" for line, found in names.items()), _MOST_LINES)


def _causes(result: WorkspaceResult) -> Iterator[str]:
    if not result.report:
        yield result.error or "It was not predicted."
        return
    yield from (gap.message for gap in result.report.gaps if gap.hides_change)
    for doubt in result.report.change.doubts if result.report.change else ():
        if doubt.may_hide_destruction:
            yield f"{doubt.address} may be destroyed or replaced, since {doubt.reason}"


def _provider_upgrades(reports: Sequence[tuple[_Named, Report]]) -> Iterator[tuple[_Named, str]]:
    for each, report in reports:
        notes = (item for item in report.diagnostics if item.code == "provider-upgraded")
        yield from ((each, item.message(report.engine)) for item in notes)


def _destroyed(reports: Sequence[tuple[_Named, Report]]) -> Iterator[tuple[_Named, str]]:
    changes = ((each, report.change) for each, report in reports if report.change)
    return ((each, line) for each, change in changes for line in action_lines(change, DESTROYING_WORDS))


def _cause_of(finding: Finding, each: _Named, report: Report) -> tuple[object, ...]:
    """Equal for findings at the same line of one module, whatever name each root module gives to its call."""
    if not finding.locations:
        return finding.id, finding.summary
    if finding.rule == "plan-fails":
        # One line can be refused for several reasons, and one new variable breaks a line in each caller.
        modules = enclosing_modules(finding.addresses[0]) if finding.addresses else ()
        source = report.module_sources.get(modules[-1], "").lstrip("./") if modules else ""
        return finding.pattern, source, _PLACE_OR_CALL.sub("", finding.summary)
    blocks = [split_module(without_keys(address)) for address in finding.addresses[: None if finding.loop else 1]]
    # A finding in a remote module stands at its call, which each root module has for itself.
    source = report.module_sources.get(blocks[0][0], "") if blocks else ""
    is_remote = source and not source.startswith(".")
    # A line in a module outside the root module's folder is what other root modules can share.
    line = min(finding.locations, key=lambda item: not item.file.startswith("../"))
    place = source if is_remote else (each.path_from_top(line.file), line.line)
    names = frozenset(name for _, name in blocks) or finding.summary
    return finding.rule, finding.pattern, place, names


def _findings(reports: Sequence[tuple[_Named, Report]]) -> Iterator[Part]:
    own = ((each, report, finding) for each, report in reports for finding in report.findings if finding.counts)
    causes = grouped((_cause_of(finding, each, report), (each, finding)) for each, report, finding in own)
    ranked = [sorted(group, key=lambda pair: -SEVERITIES.index(pair[1].severity)) for group in causes.values()]
    notices: list[tuple[_Named, str]] = []
    for group in sorted(ranked, key=lambda group: (-SEVERITIES.index(group[0][1].severity), -len(group))):
        first, finding = group[0]
        names = list(dict.fromkeys(each.name for each, _ in group))
        if finding.severity == "info":
            notices += ((first._replace(name=name), f"{finding.rule}: {finding.summary}") for name in names)
            continue
        where: list[Part] = [Labelled("In", [listed(names, _MOST_NAMES)])]
        if len(names) > 1 and len({each.from_top(other.summary) for each, other in group}) > 1:
            where.append(f"The addresses and the fixes here are those of {first.name}.")
        places = unique(f"{each.path_from_top(at.file)}:{at.line}" for each, own in group for at in own.locations[:1])
        if finding.rule == "plan-fails" and places[1:]:
            where.append(Labelled("Also at", [listed(places[1:], _MOST_NAMES)]))
        section = finding_section(_with_paths_from_top(finding, first), finding.rule)
        title = f"{finding.rule} in {counted(len(names), 'workspace')}" if len(names) > 1 else finding.rule
        summary, *rest = section.parts
        yield replace(section, title=title, parts=[summary, *where, *rest, *_other_code(group)])
    yield from _section("Info", notices)


def _with_paths_from_top(finding: Finding, each: _Named) -> Finding:
    links = {
        name: tuple(replace(link, origin=each.from_top(link.origin)) for link in getattr(finding, name))
        for name in ("loop", "chain")
        if getattr(finding, name)
    }
    fixes = tuple(replace(fix, summary=each.from_top(fix.summary)) for fix in finding.fixes)
    locations = tuple(replace(item, file=each.path_from_top(item.file)) for item in finding.locations)
    summary, why = each.from_top(finding.summary), each.from_top(finding.why)
    return replace(finding, summary=summary, why=why, fixes=fixes, locations=locations, **links)


def _other_code(group: Sequence[tuple[_Named, Finding]]) -> Iterator[Part]:
    """One cause can need other moved blocks in each workspace, as where the keys come from a variable."""
    by_code = defaultdict(list)
    for each, finding in group:
        code = finding.fixes[0].code if finding.fixes else ()
        # A comment in it names the module's call, which differs between root modules.
        by_code[tuple(line for line in code if not line.startswith("#"))].append((code, each.name))
    others = [(same[0][0], [name for _, name in same]) for blocks, same in list(by_code.items())[1:] if blocks]
    for code, names in others[:_MOST_NAMES]:
        yield Labelled(f"For {listed(names)}", [CodeBlock(code, "hcl")], collapsed=True)
    if len(others) > _MOST_NAMES:
        yield f"{len(others) - _MOST_NAMES:,} more need other blocks: --patch-dir DIR writes them all."
