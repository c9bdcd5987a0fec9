"""Times the walk that every analysis makes against networkx, on the blocks of a large state.

python -m tools.benchmarks.walks
"""

import io
import time
from collections.abc import Callable

import tfknot
from tfknot.graph.state.stored import StoredGraph
from tfknot.graph.walks import components
from tfknot.model import State
from tools.benchmarks.states import write_state


def cpu_seconds(work: Callable[[], object], rounds: int = 5) -> float:
    times = []
    for _ in range(rounds):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def main() -> None:
    text = io.StringIO()
    write_state("estate", 400, text)
    edges = StoredGraph(tfknot.read(text.getvalue().encode()).state or State()).dependencies
    importing = cpu_seconds(lambda: __import__("networkx"), rounds=1)
    import networkx as nx

    ours = cpu_seconds(lambda: list(components(edges, edges.__getitem__)))
    theirs = cpu_seconds(lambda: list(nx.strongly_connected_components(nx.from_dict_of_lists(edges, nx.DiGraph))))
    print(f"components of {len(edges):,} blocks: networkx takes {theirs / ours:.1f}x ({theirs:.3f} s / {ours:.3f} s)")
    print(f"importing networkx: {importing:.2f} s")


if __name__ == "__main__":
    main()
