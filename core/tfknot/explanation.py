"""Explains a failed run from its log and whatever else is at hand."""

from collections.abc import Iterator

from msgspec.structs import replace

from tfknot.analysis import analyze
from tfknot.engine import Engine
from tfknot.errors import InputError, LimitError
from tfknot.evidence import Source, gather
from tfknot.formats.addresses import module_path
from tfknot.formats.cycle_log import LoggedNode, read_cycles
from tfknot.formats.model import Artifact
from tfknot.formats.reader import read
from tfknot.graph.logged import readings
from tfknot.graph.workspace import Workspace
from tfknot.options import Keys, Limits
from tfknot.report import Finding, Fix, GraphSize, Link, Report, finding_id
from tfknot.rules import cycle, patterns
from tfknot.wording import listed

_PASSING = "Only passing values on"
_GROUPS = {
    "destroy": "Destroyed",
    "destroy deposed": "Destroyed after their replacement",
    "forget": "Forgotten",
    "": "Created, updated or read",
}


def explain(
    log: str | bytes,
    *,
    plan: Source | None = None,
    state: Source | None = None,
    config: Source | None = None,
    engine: Engine | str | None = None,
    limits: Limits = Limits(),
    keys: Keys = Keys(),
) -> Report:
    """Explain each `Error: Cycle` in a log, given as its text. Only the cycles are reported.

    A plan, or a state and its configuration, gives the exact loop. The log alone gives the likely pattern, and no edge.
    """
    if len(log) > limits.log_size:
        raise LimitError(f"the log is larger than the limit of {limits.log_size:,} bytes: paste only its end")
    cycles = read_cycles(log)
    if not cycles:
        raise InputError(
            "the log holds no `Error: Cycle:` with a list of nodes: paste the output of the run that failed"
        )
    if plan is not None and state is not None:
        raise InputError("give a plan or a state, not both: a plan holds its state")
    source, config = next(((item, config) for item in (plan, state) if item is not None), (config, None))
    if source is None:
        chosen = Engine.parse(engine) if isinstance(engine, str) else engine or Engine()
        note = "The log lists nodes but no edges. Add the plan, or the state and the configuration, for the exact loop."
        return Report(
            engine=chosen,
            evidence=("log",),
            graph=GraphSize(),
            findings=tuple(map(_from_log_alone, cycles)),
            notes=(note,),
        )

    artifact = source if isinstance(source, Artifact) else read(source, limits=limits, keys=keys)
    report = analyze(artifact, config=config, engine=engine, limits=limits, keys=keys)
    workspace = gather(artifact, config, None, engine, limits, keys).before_refresh
    known = [finding for finding in report.findings if finding.rule == "cycle"]
    findings, notes = [], list(report.notes)
    for nodes in cycles:
        matching = [item for item in known if _fits(item, nodes)] or next(filter(None, _rebuilt(workspace, nodes)), [])
        findings += [_with_logged_keys(item, nodes) for item in matching] or [_from_log_alone(nodes)]
        if not matching:
            notes.append("These files give no loop through the logged nodes. Are they from the run that failed?")
    change = report.change if report.change and report.change.cycle in ("yes", "maybe") else None
    unique = tuple({item.id: item for item in findings}.values())
    return replace(
        report, evidence=(*report.evidence, "log"), findings=unique, change=change, notes=tuple(dict.fromkeys(notes))
    )


def _fits(finding: Finding, nodes: list[LoggedNode]) -> bool:
    """Whether every resource of the finding's loop is among the logged nodes."""
    logged = {module_path(node.address) for node in nodes}
    names = [link.source for link in finding.loop or ()]
    return all(
        module_path(name.rpartition(" (")[0] if name.endswith(")") else name) in logged or "provider" in name
        for name in names
    )


def _rebuilt(workspace: Workspace, nodes: list[LoggedNode]) -> Iterator[list[Finding]]:
    for changes in readings(workspace, nodes):
        yield [item for item in cycle.in_changes(workspace, changes, workspace.stored)[1] if _fits(item, nodes)]


def _with_logged_keys(finding: Finding, nodes: list[LoggedNode]) -> Finding:
    """The engine draws a new deposed key on each run, so only the log knows it."""
    spelled = {f"{node.address} ({node.mark})": str(node) for node in nodes if node.deposed}

    def respell(link: Link) -> Link:
        return replace(link, source=spelled.get(link.source, link.source), target=spelled.get(link.target, link.target))

    return replace(finding, loop=tuple(map(respell, finding.loop or ())))


def _from_log_alone(nodes: list[LoggedNode]) -> Finding:
    groups: dict[str, dict[str, None]] = {kind: {} for kind in (*_GROUPS.values(), "Providers", _PASSING)}
    for node in nodes:
        if _is_provider(node):
            groups["Providers"][node.address] = None
        else:
            groups[_PASSING if _is_value(node) else _GROUPS.get(node.mark, _PASSING)][
                module_path(node.address) or str(node)
            ] = None
    passing = groups.pop(_PASSING)
    pattern = _likely_pattern(nodes)
    if pattern is patterns.CONFIGURATION:
        groups["Resources"] = groups.pop(_GROUPS[""])
    names = list(dict.fromkeys(name for members in groups.values() for name in members))
    groups[_PASSING] = {name: None for name in passing if name not in names}
    names = names or list(passing)
    grouped = " ".join(f"{kind}: {listed(list(members), 8)}." for kind, members in groups.items() if members)
    return Finding(
        id=finding_id("cycle", pattern.name, *sorted(names)),
        rule="cycle",
        severity="critical",
        summary=f"The run failed with a cycle among {len(nodes):,} nodes, around {listed(names)}.",
        why=f"The likely pattern is {pattern.name}. {pattern.explanation} {grouped}",
        addresses=tuple(names),
        fixes=(Fix(kind="advice", summary=pattern.advice),),
        pattern=pattern.name,
    )


def _is_provider(node: LoggedNode) -> bool:
    return "provider" in module_path(node.address).split(".")[::2]


def _is_value(node: LoggedNode) -> bool:
    return not {"local", "var", "output", "check"}.isdisjoint(module_path(node.address).split(".")[::2])


def _likely_pattern(nodes: list[LoggedNode]) -> patterns.Pattern:
    destroyed = [node for node in nodes if node.mark.startswith(("destroy", "forget", "deposed"))]
    if any(node.mark == "execute checks" for node in nodes):
        return patterns.CHECK
    if not destroyed:
        one_block = len({module_path(node.address) for node in nodes}) == 1 and "[" in nodes[0].address
        return patterns.SELF_REFERENCE if one_block else patterns.CONFIGURATION
    if any(map(_is_provider, nodes)):
        return patterns.PROVIDER
    if len(destroyed) == len(nodes):
        return patterns.MUTUAL
    # Without a create node only a destroy-time provisioner can lead from a destroy node to a value.
    creates = [node for node in nodes if not node.mark and not _is_value(node)]
    return patterns.CREATE_BEFORE_DESTROY if creates else patterns.DESTROY_PROVISIONER
