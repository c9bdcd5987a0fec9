"""Module-relative `depends_on` lists, as states held them up to early 0.12."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from tfknot.addrs import Resource, enclosing_modules, join, module_path, without_keys, words_of
from tfknot.model import Objects


def resolve_relative(objects: list[Objects], relative: Mapping[int, Sequence[str]]) -> tuple[Objects, ...]:
    """Give the objects at the listed positions absolute dependencies. A module stands for all its blocks."""
    if not relative:
        return tuple(objects)
    contents: dict[str, set[Resource]] = defaultdict(set)
    for block in {item.block for item in objects}:
        for enclosing in enclosing_modules(block):
            contents[enclosing].add(block)

    resolved: dict[tuple[Resource, tuple[str, ...]], tuple[Resource, ...]] = {}
    for position, names in relative.items():
        item = objects[position]
        key = (item.block, tuple(names))
        if key not in resolved:
            path = module_path(item.module)
            found: set[Resource] = set()
            for name in names:
                parts = words_of(without_keys(name))
                if parts[0] == "module":
                    found |= contents[join(path, *parts[:2])]
                elif parts[0] not in ("var", "local") and len(parts) > 1:
                    found.add(Resource(join(path, *parts[: 3 if parts[0] == "data" else 2])))
            resolved[key] = tuple(sorted(found - {item.block}))
        objects[position] = replace(item, dependencies=resolved[key])
    return tuple(objects)
