"""What someone may have meant by an address that the state lacks."""

import difflib
from collections.abc import Iterable, Iterator

from tfknot.addrs import ResourceInstance, enclosing_modules, module_of, module_path, without_keys
from tfknot.graph.state.stored import StoredGraph
from tfknot.wording import listed

_MOST_COMPARED = 20_000
_MOST_SUGGESTED = 3


def did_you_mean(stored: StoredGraph, typed: str) -> str:
    """The end of an error message, or nothing."""
    similar = _similar(stored, typed)[:_MOST_SUGGESTED]
    return f": did you mean {listed(similar, _MOST_SUGGESTED, 'or')}?" if similar else ""


def _similar(stored: StoredGraph, typed: str) -> list[str]:
    names = [*stored.objects, *dict.fromkeys(_modules(stored.objects))]
    path = without_keys(typed)
    if not (alike := _ending_with(names, path)):
        return difflib.get_close_matches(path, names[:_MOST_COMPARED], 1, 0.75)
    if path == typed:
        return alike
    return _ending_with(dict.fromkeys(_instances(stored, alike)), typed) or alike


def _ending_with(names: Iterable[str], typed: str) -> list[str]:
    """Those that differ from it only in case, or by the modules in front of it. The shortest come first."""
    ending = f".{typed}".casefold()
    return sorted((name for name in names if f".{name}".casefold().endswith(ending)), key=len)


def _modules(blocks: Iterable[str]) -> Iterator[str]:
    for module in dict.fromkeys(map(module_of, blocks)):
        yield from reversed(enclosing_modules(module))


def _instances(stored: StoredGraph, names: Iterable[str]) -> Iterator[str]:
    """Of blocks and of modules."""
    wanted = set(names)
    for block, groups in stored.objects.items():
        for group in groups:
            if block in wanted:
                yield from (str(ResourceInstance.of(block, group.module, key)) for key in (None, *group.keys))
            elif module_path(group.module) in wanted:
                yield group.module
