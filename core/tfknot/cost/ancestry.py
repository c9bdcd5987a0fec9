"""How much of the graph lies below each node.

The engine walks all of it from every node, to reduce the graph and to find the dependencies that it stores. Doing the
same would take as long, so an evenly spaced sample of the edges and blocks is carried through the graph as bits.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from math import ceil
from typing import Generic, TypeVar

N = TypeVar("N", bound=Hashable)
_SAMPLE = 1024
_EDGE_BITS = (1 << _SAMPLE) - 1


class Ancestry(Generic[N]):
    """Estimates, from a sample of the graph, how many nodes and edges lie below each node."""

    def __init__(self, edges: Mapping[N, Iterable[N]], degrees: Mapping[N, int], blocks: Iterable[N]) -> None:
        """Only the nodes in `degrees` take part. A graph within the sample's size is counted exactly."""
        listed = list(blocks)
        self._edge_step = max(1, ceil(sum(degrees.values()) / _SAMPLE))
        self._block_step = max(1, ceil(len(listed) / _SAMPLE))
        self._below = dict(self._edge_marks(degrees))
        for position, block in enumerate(listed[:: self._block_step]):
            self._below[block] |= 1 << (_SAMPLE + position)
        self._sampled = set(listed[:: self._block_step])
        self._spread(edges)

    def edges_below(self, nodes: Iterable[N]) -> int:
        return self._edge_step * sum((self._below[node] & _EDGE_BITS).bit_count() for node in nodes)

    def blocks_below(self, block: N) -> int:
        return self._block_step * ((self._below[block] >> _SAMPLE).bit_count() - (block in self._sampled))

    def _edge_marks(self, degrees: Mapping[N, int]) -> Iterator[tuple[N, int]]:
        passed = first = 0
        for node, degree in degrees.items():
            passed += degree
            last = passed // self._edge_step
            yield node, (1 << last) - (1 << first) if last > first else 0
            first = last

    def _spread(self, edges: Mapping[N, Iterable[N]]) -> None:
        """Depth first. A loop is cut where it closes, which is exact enough for a graph that the engine refuses."""
        below = self._below
        waiting = set(below)
        for start in below:
            if start not in waiting:
                continue
            waiting.remove(start)
            trail = [(start, iter(edges[start]))]
            while trail:
                node, targets = trail[-1]
                for target in targets:
                    if target in waiting:
                        waiting.remove(target)
                        trail.append((target, iter(edges[target])))
                        break
                    below[node] |= below.get(target, 0)
                else:
                    trail.pop()
                    if trail:
                        below[trail[-1][0]] |= below[node]
