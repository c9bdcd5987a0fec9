"""The heaviest pairs, as bands from what depends (left) to what it depends on (right)."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from tfknot.report import Pair
from tfknot_service.pages import wording

_MOST_PAIRS = 6
_FEW_EDGES = 1000
_THICKEST = 34
_THINNEST_SLOT = 22
_GAP = 10
_LONGEST_LABEL = 54
_LETTER_WIDTH = 7.3
_NARROWEST_MARGIN = 200


@dataclass(frozen=True)
class FlowEnd:
    """One side of a pair in the picture."""

    address: str
    label: str
    y: float
    height: float


@dataclass(frozen=True)
class Band:
    """The edges of one pair, drawn as a band."""

    pair: Pair
    start: float
    end: float
    thickness: float

    @property
    def kind(self) -> str:
        return "alias" if self.pair.cross_alias_edges else "provider" if self.pair.cross_provider_edges else "plain"


@dataclass(frozen=True)
class FlowPicture:
    """The picture of the pairs that have the most edges."""

    width = 1040

    left: float
    right: float
    height: float
    dependents: list[FlowEnd]
    dependencies: list[FlowEnd]
    bands: list[Band]


def draw(pairs: Sequence[Pair], beside: Sequence[Pair] = ()) -> FlowPicture:
    """`beside` holds the pairs of the pictures that this one lines up with."""
    pairs = [pair for pair in pairs if pair.edges][:_MOST_PAIRS]
    heaviest = max([_FEW_EDGES, *(pair.edges for pair in pairs)])
    # By the square root, or a pair of millions would leave the others no width at all.
    thickness = {pair: round(max(2, _THICKEST * math.sqrt(pair.edges / heaviest)), 1) for pair in pairs}
    dependents, starts = _column(thickness, lambda pair: pair.dependent)
    dependencies, ends = _column(thickness, lambda pair: pair.dependency)
    return FlowPicture(
        left=_margin(pair.dependent for pair in (*pairs, *beside)),
        right=FlowPicture.width - _margin(pair.dependency for pair in (*pairs, *beside)),
        height=max((node.y + node.height for node in dependents + dependencies), default=0) + _GAP,
        dependents=dependents,
        dependencies=dependencies,
        bands=[Band(pair, starts[pair], ends[pair], thickness[pair]) for pair in pairs],
    )


def _column(thickness: dict[Pair, float], side: Callable[[Pair], str]) -> tuple[list[FlowEnd], dict[Pair, float]]:
    """The nodes of one side, and the height at which each pair's band meets it."""
    nodes, middles, y = [], {}, 26.0
    for address in dict.fromkeys(map(side, thickness)):
        top = y
        for pair in (pair for pair in thickness if side(pair) == address):
            slot = max(_THINNEST_SLOT, round(thickness[pair]) + 2)
            middles[pair] = y + slot / 2
            y += slot
        nodes.append(FlowEnd(address, _label(address), top, y - top))
        y += _GAP
    return nodes, middles


def _margin(addresses: Iterable[str]) -> int:
    return max([_NARROWEST_MARGIN, *(round(len(_label(address)) * _LETTER_WIDTH) + 16 for address in addresses)])


def _label(address: str) -> str:
    """Cut at the front: the end of an address tells most."""
    label = wording.short_address(address)
    return label if len(label) <= _LONGEST_LABEL else "\N{HORIZONTAL ELLIPSIS}" + label[1 - _LONGEST_LABEL :]
