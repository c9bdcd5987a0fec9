"""Explains a failed run from its log and whatever else is at hand."""

import itertools
import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from tfknot.analysis import analyze
from tfknot.engine import Engine
from tfknot.errors import InputError, LimitError
from tfknot.evidence import gather
from tfknot.formats.addresses import LoggedNode, is_provider, module_path, split_block
from tfknot.formats.archives import Unpacker, is_compressed
from tfknot.formats.model import Artifact
from tfknot.formats.origin import identify_engine
from tfknot.formats.reader import Opened, could_be_artifact, read
from tfknot.graph.apply.builder import ApplyGraph
from tfknot.graph.apply.verdict import decide
from tfknot.graph.changes.logged import addresses_in, readings
from tfknot.graph.configuration.loops import self_reference
from tfknot.graph.workspace import Workspace
from tfknot.inputs import Input, open_inputs
from tfknot.options import Keys, Limits
from tfknot.report import Finding, Fix, GraphSize, Link, Report, finding_id
from tfknot.rules.cycles import cycle
from tfknot.rules.cycles.helpers import patterns
from tfknot.wording import listed

_WHAT_TO_ADD = "The binary plan, or the state with the configuration, gives the exact loop."
_LEFTOVER_KEY = re.compile(r" [0-9a-f]{8}\)$")
_PASSING = "Only passing values on"
_GROUPS = {
    "destroy": "Destroyed",
    "destroy deposed": "Destroyed after their replacement",
    "forget": "Forgotten",
    "forget deposed": "Forgotten",
    "": "Created, updated or read",
}


def explain(
    log: str | bytes,
    *,
    plan: Input | None = None,
    state: Input | None = None,
    config: Input | None = None,
    engine: Engine | str | None = None,
    limits: Limits = Limits(),
    keys: Keys = Keys(),
) -> Report:
    """Explain each `Error: Cycle` in a log, given as its text. Only the cycles are reported.

    A plan, or a state and its configuration, gives the exact loop. The log alone gives the likely pattern, and no edge.
    """
    cycles = _logged_cycles(log, limits)
    chosen = Engine.parse(engine) if isinstance(engine, str) else engine
    if plan is not None and state is not None:
        raise InputError("give a plan or a state, not both: a plan holds its state")
    source, config = next(((item, config) for item in (plan, state) if item is not None), (config, None))
    if source is None:
        return Report(
            engine=chosen or identify_engine(None, (node.address for nodes in cycles for node in nodes)),
            evidence=("log",),
            graph=GraphSize(),
            findings=_unique(map(_from_log_alone, cycles)),
            notes=(f"The log lists nodes but no edges. {_WHAT_TO_ADD}",),
        )

    def loaded(item: Input) -> Artifact:
        if isinstance(item, Opened):
            return item.artifact
        return item if isinstance(item, Artifact) else read(item, limits=limits, keys=keys, engine=chosen)

    artifact, given = loaded(source), None if config is None else loaded(config)
    report = analyze(artifact, config=given, engine=chosen, limits=limits)
    workspace = gather(open_inputs(artifact, given, engine=chosen)).before_refresh
    known = [finding for finding in report.findings if finding.rule == "cycle"]
    findings, notes = [], list(report.notes)
    for nodes in cycles:
        matching = _best_fit(itertools.chain([known], _rebuilt(workspace, nodes)), nodes, workspace.has_configuration)
        findings += [_with_logged_keys(item, nodes) for item in matching] or [_from_log_alone(nodes)]
        if not matching:
            sees_all = workspace.has_configuration and workspace.graph.configuration.complete and artifact.state
            advice = "Are they from the run that failed?" if sees_all else _WHAT_TO_ADD
            notes.append(f"These files give no loop through the logged nodes. {advice}")
    return replace(
        report,
        evidence=(*report.evidence, "log"),
        findings=_unique(findings),
        change=report.change if report.change and report.change.cycle in ("yes", "maybe") else None,
        notes=tuple(dict.fromkeys(notes)),
    )


def _logged_cycles(log: str | bytes, limits: Limits) -> list[list[LoggedNode]]:
    # Imported here because compiling its patterns would slow every start of the command line.
    from tfknot.formats.cycle_log import read_cycles

    if len(log) > limits.log_size:
        raise LimitError(f"the log is larger than the limit of {limits.log_size:,} bytes: paste only its end")
    if isinstance(log, bytes) and is_compressed(log):
        log = Unpacker(replace(limits, unpacked_size=limits.log_size)).decompress(log)
    if cycles := read_cycles(log):
        return cycles
    if isinstance(log, bytes) and could_be_artifact(log[:4096]):
        raise InputError("this looks like a plan, a state or an archive, not a log: give it to `tfknot analyze`")
    raise InputError("the log holds no `Error: Cycle:` with a list of nodes: paste the output of the run that failed")


def _unique(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """The engine prints a cycle again for each instance of its module."""
    return tuple({item.id: item for item in findings}.values())


def _best_fit(candidates: Iterable[list[Finding]], nodes: list[LoggedNode], is_grounded: bool) -> list[Finding]:
    """The first loops that use only logged nodes.

    Old engines mark nodes differently, so logged blocks are enough where the loop `is_grounded` in a configuration.
    """
    exact = {module_path(str(node._replace(deposed=""))) for node in nodes}
    blocks = {module_path(node.address) for node in nodes}
    loose: list[Finding] = []
    for findings in candidates:
        loops = [
            (item, {_LEFTOVER_KEY.sub(")", module_path(link.source)) for link in item.loop or ()}) for item in findings
        ]
        if fitting := [item for item, names in loops if names <= exact]:
            return fitting
        loose = loose or [item for item, names in loops if {name.partition(" (")[0] for name in names} <= blocks]
    return loose if is_grounded else []


def _rebuilt(workspace: Workspace, nodes: list[LoggedNode]) -> Iterator[list[Finding]]:
    if _likely_pattern(nodes) is patterns.SELF_REFERENCE:
        instances = addresses_in(nodes)
        if instances and instances[0].block in workspace.graph.providers:
            loop = self_reference(workspace.graph, instances[0].block, instances)
            yield [cycle.between_instances(workspace.graph, loop)] if loop else []
    for changes in readings(workspace, nodes):
        graph = ApplyGraph(workspace, changes)
        yield cycle.in_apply_graph(graph, decide(graph), workspace.stored)


def _with_logged_keys(finding: Finding, nodes: list[LoggedNode]) -> Finding:
    """The engine draws a new deposed key on each run, so only the log knows it."""
    spelled = {f"{node.address} ({node.mark})": str(node) for node in nodes if node.deposed}

    def respell(link: Link) -> Link:
        return replace(link, source=spelled.get(link.source, link.source), target=spelled.get(link.target, link.target))

    return replace(finding, loop=tuple(map(respell, finding.loop or ())))


def _from_log_alone(nodes: list[LoggedNode]) -> Finding:
    groups: dict[str, dict[str, None]] = {kind: {} for kind in (*_GROUPS.values(), "Providers", _PASSING)}
    for node in nodes:
        if is_provider(node.address):
            groups["Providers"][node.address] = None
        else:
            kind = _PASSING if _is_value(node) else _GROUPS.get(node.mark, _PASSING)
            groups[kind][module_path(node.address) or str(node)] = None
    passing = groups.pop(_PASSING)
    pattern = _likely_pattern(nodes)
    if pattern is patterns.CONFIGURATION:
        groups["Resources"] = groups.pop(_GROUPS[""])
    acting = {name: None for members in groups.values() for name in members}
    groups[_PASSING] = {name: None for name in passing if name not in acting}
    names = list(acting or passing)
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


def _is_value(node: LoggedNode) -> bool:
    return split_block(module_path(node.address))[1].startswith(("local.", "var.", "output.", "check."))


def _likely_pattern(nodes: list[LoggedNode]) -> patterns.Pattern:
    destroyed = [node for node in nodes if node.mark.startswith(("destroy", "forget", "deposed"))]
    if any(node.mark == "execute checks" for node in nodes):
        return patterns.CHECK
    if not destroyed:
        one_block = len({module_path(node.address) for node in nodes}) == 1 and nodes[0].address.endswith("]")
        return patterns.SELF_REFERENCE if one_block else patterns.CONFIGURATION
    if any(is_provider(node.address) for node in nodes):
        return patterns.PROVIDER
    if len(destroyed) == len(nodes):
        return patterns.MUTUAL
    # Without a create node only a destroy-time provisioner can lead from a destroy node to a value.
    creates = [node for node in nodes if not node.mark and not _is_value(node)]
    return patterns.CREATE_BEFORE_DESTROY if creates else patterns.DESTROY_PROVISIONER
