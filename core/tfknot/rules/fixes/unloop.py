"""Ways out of a loop in a configuration."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from tfknot.formats.model import Reference
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.configuration.loops import SelfReference
from tfknot.graph.configuration.ownership import Ownership
from tfknot.graph.walks import knots
from tfknot.patching.editor import Editor, Trial
from tfknot.patching.ordering import DropListed
from tfknot.patching.references import OWN_KEY, DropReference, Respell
from tfknot.report import Fix
from tfknot.rules.fixes.loop_remedies import Cut
from tfknot.rules.fixes.remedy import Remedy, at
from tfknot.wording import listed

_MOST_FIXES = 3
_MOST_CANDIDATES = 20
_EASIEST_PLACES = ("local", "resource", "variable")


def out_of_loop(
    editor: Editor | None, graph: ConfigurationGraph, knot: Sequence[str], steps: Sequence[tuple[str, str]]
) -> tuple[Fix, ...]:
    """`steps` are one loop of the knot. With no editor, nothing is tried."""
    ownership, members = Ownership(graph.configuration), set(knot)
    fixes: list[Fix] = []
    for remedies in _remedies(graph, members, steps):
        for remedy in sorted(remedies, key=lambda remedy: not ownership.is_own(remedy.addresses[0])):
            if len(fixes) < _MOST_FIXES and (fix := _tried(editor, graph, remedy, members)):
                fixes.append(fix)
        if any(not fix.for_authors_of for fix in fixes):
            break
    return tuple(sorted(dict.fromkeys(fixes), key=lambda fix: not fix.simulated))


def out_of_own_loop(editor: Editor | None, graph: ConfigurationGraph, loop: SelfReference) -> Fix:
    block, reference = loop.block, loop.steps[0][2]
    holder = block + at(reference)
    if reference.via == "provisioner":
        respell = Respell(block, block, OWN_KEY, "self", ("provisioner", "connection"))
        summary = f"In the provisioner or the connection of {holder}, write self in place of the resource's name."
        remedy = Remedy("drop-reference", summary, (block,), [respell])
    elif reference.via == "depends_on":
        summary = f"Take the block itself out of the depends_on of {holder}. Its instances cannot be put in an order."
        remedy = Remedy("drop-reference", summary, (block,), [DropListed(block, frozenset([block]))])
    else:
        summary = (
            f"Split {holder} into one block for each level, so that an instance refers only to the block above it. "
            "Add a moved block for each instance that exists."
        )
        remedy = Remedy("drop-reference", summary, (block,))
    return _tried(editor, graph, remedy, {block}) or Ownership(graph.configuration).marked(remedy.untried, [block])


def _remedies(graph: ConfigurationGraph, knot: set[str], steps: Sequence[tuple[str, str]]) -> Iterator[list[Remedy]]:
    """In rounds. A later one is needed only if those before gave the team nothing to do."""
    references = [(source, found) for source, target in steps if (found := graph.edges[source][target].reference)]
    references.sort(key=lambda item: (item[1].via == "value", _ease(graph, item[0])))
    opening = [item for item in references[:_MOST_CANDIDATES] if _opens(graph, knot, [item])]
    misspelt = [item for item in references if graph.missing_output(item[1])]
    cuts = [Cut(graph, knot, *item) for item in misspelt or opening]
    yield [remedy for cut in cuts for remedy in cut.by_cause()]
    if not opening:
        yield list(_every_depends_on(graph, knot))
    yield [cut.by_place() for cut in cuts]
    # No one edit opens the whole knot, so this loop goes first.
    partial = (next(cut.by_cause(), None) or cut.by_place() for cut in (Cut(graph, knot, *item) for item in references))
    yield [
        remedy._replace(summary=f"{remedy.summary} Further loops then remain among these blocks.", amendments=())
        for remedy in (() if opening else partial)
    ]


def _ease(graph: ConfigurationGraph, key: str) -> int:
    kind = graph.node(key).kind
    return _EASIEST_PLACES.index(kind) if kind in _EASIEST_PLACES else len(_EASIEST_PLACES)


def _opens(graph: ConfigurationGraph, knot: set[str], cuts: Sequence[tuple[str, Reference]]) -> bool:
    """Whether no loop is left without these references. It spares a trial of each."""
    gone = {(source, target) for source, reference in cuts for target in graph.targets(reference)}
    kept = {node: [to for to in graph.edges[node] if to in knot and (node, to) not in gone] for node in knot}
    return not knots(kept, kept.__getitem__)


def _every_depends_on(graph: ConfigurationGraph, knot: set[str]) -> Iterator[Remedy]:
    entries = [
        (node, reference)
        for node in sorted(knot)
        for reference in graph.references.get(node, ())
        if reference.via == "depends_on" and not knot.isdisjoint(graph.targets(reference))
    ]
    if len(entries) > _MOST_CANDIDATES or not _opens(graph, knot, entries):
        return
    for entry in list(entries):
        if _opens(graph, knot, rest := [other for other in entries if other is not entry]):
            entries = rest
    targets = defaultdict(set)
    for node, reference in entries:
        targets[node].add(reference.target)
    places = [f"{reference.target} from {graph.node(node).plain_name}{at(reference)}" for node, reference in entries]
    yield Remedy(
        "drop-reference",
        f"Drop these entries of depends_on: {listed(places, _MOST_CANDIDATES)}.",
        tuple(graph.node(node).address for node in targets),
        [DropListed(node, frozenset(found)) for node, found in targets.items()],
    )


def _tried(editor: Editor | None, graph: ConfigurationGraph, remedy: Remedy, knot: Collection[str]) -> Fix | None:
    """None where the edit was tried, and failed."""
    trial = editor.attempt(*remedy.amendments) if editor else None
    if editor is None or trial is None or not trial.is_sound:
        return Ownership(graph.configuration).marked(remedy.untried, remedy.addresses[:1])
    knotted = [node for found in trial.loops.knots for node in found]
    # A knot of one block is a loop among its own instances.
    looping = knotted if len(knot) > 1 else [loop.block for loop in trial.loops.self_references]
    if any(node in knot for node in looping):
        return None
    return editor.confirmed(remedy.untried, trial.draft, _effect(trial))


def _effect(trial: Trial) -> str:
    is_sketch = any(isinstance(item, DropReference) for item in trial.draft.amendments)
    gone = "Without that reference the loop is gone" if is_sketch else "The loop is gone"
    if trial.loops:
        return f"{gone}; others remain."
    return f"{gone}, but the change then has a cycle of another kind." if trial.has_cycle else f"{gone}."
