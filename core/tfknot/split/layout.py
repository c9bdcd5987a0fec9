"""Each part's name, folder and blocks, and the values that pass between the parts."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from tfknot.addrs import join, label_of, resource_type, words_of
from tfknot.hcl.uses import Use
from tfknot.report.split import Crossing
from tfknot.split.crossing import exports_for, unused_name
from tfknot.split.root import SplitRoot
from tfknot.split.sensitivity import Sensitivity

_SAYS_NOTHING = frozenset({"this", "main", "default"})


@dataclass(frozen=True, eq=False)
class PartLayout:
    """The name, folder and contents of one part."""

    name: str
    folder: str
    members: frozenset[str]
    """What is in this part alone."""
    blocks: dict[str, None]
    """Those, and what is copied along with them."""
    remote_state: str
    """The name of the data source through which later parts read it."""
    reaching_back: list[tuple[str, Use]]
    """Its references to earlier parts, each with the block that holds it."""


class Layout:
    """Says what each part holds, and which values pass between the parts."""

    def __init__(
        self,
        root: SplitRoot,
        sensitivity: Sensitivity,
        cut: Sequence[frozenset[str]],
        instances: Mapping[str, int],
        parent: str,
    ) -> None:
        self.root = root
        self.parts: list[PartLayout] = []
        reads = {label_of(name) for name in root.named("data") if resource_type(name) == "terraform_remote_state"}
        for position, (name, members) in enumerate(zip(_names(cut, instances), cut, strict=True), 1):
            blocks = root.with_copies(name for name in root.pieces if name in members)
            remote_state = unused_name(name.replace("-", "_"), reads)
            reads.add(remote_state)
            folder = posixpath.join(parent, f"{position}-{name}")
            others = root.units.keys() - members
            back = [(holder, use) for holder in blocks for use in root.uses(holder) if use.target in others]
            self.parts.append(PartLayout(name, folder, members, blocks, remote_state, back))
        self.home = {name: part for part in self.parts for name in part.members}
        self.exports = exports_for((use for part in self.parts for _, use in part.reaching_back), root, sensitivity)

    def producers(self, part: PartLayout) -> list[PartLayout]:
        read = {self.home[use.target] for _, use in part.reaching_back}
        return [earlier for earlier in self.parts if earlier in read]

    def crossings(self) -> tuple[Crossing, ...]:
        found = (self._crossing(part, *reference) for part in self.parts for reference in part.reaching_back)
        return tuple(dict.fromkeys(found))

    def _crossing(self, part: PartLayout, holder: str, use: Use) -> Crossing:
        export = None if use.argument == "depends_on" else self.exports[use.target]
        # The step after a repeated block is an instance's key.
        attribute = () if export is None else use.steps[1:2] if export.repetition else use.steps[:1]
        return Crossing(
            source=holder,
            target=".".join(filter(None, (use.target, *attribute))),
            consumer=part.name,
            producer=self.home[use.target].name,
            kind="value" if export else "depends_on",
            output=export.name if export else None,
            origin=f"{use.file}:{use.line}",
        )


def _names(cut: Sequence[frozenset[str]], instances: Mapping[str, int]) -> Iterator[str]:
    """After each part's largest block. No two are alike, as they make the backend keys."""
    seen: Counter[str] = Counter()
    for position, members in enumerate(cut, 1):
        kind, *labels = words_of(max(sorted(members & instances.keys()), key=instances.__getitem__))
        name = kind.partition("_")[2] if join(*labels) in _SAYS_NOTHING else join(*labels)
        name = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:40]
        name = name if name[:1].isalpha() else f"part{name}"
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name}_{position}"
