"""Module-relative `depends_on` lists, as states held them up to early 0.12."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from tfknot.addrs import Resource, join, module_path, parent_module, split_block
from tfknot.model import Objects


def resolve_relative(objects: list[Objects], relative: Mapping[int, Sequence[str]]) -> tuple[Objects, ...]:
    """Give the objects at the listed positions absolute dependencies. A module stands for all its blocks."""
    if not relative:
        return tuple(objects)
    contents: dict[str, set[Resource]] = defaultdict(set)
    for block in {item.block for item in objects}:
        path = split_block(block)[0]
        while path:
            contents[path].add(block)
            path = parent_module(path)

    resolved: dict[tuple[Resource, tuple[str, ...]], tuple[Resource, ...]] = {}
    for position, names in relative.items():
        item = objects[position]
        key = (item.block, tuple(names))
        if key not in resolved:
            path = module_path(item.module)
            found: set[Resource] = set()
            for name in names:
                parts = module_path(name).split(".")
                if parts[0] == "module":
                    found |= contents[join(path, *parts[:2])]
                elif parts[0] not in ("var", "local") and len(parts) > 1:
                    found.add(Resource(join(path, *parts[: 3 if parts[0] == "data" else 2])))
            resolved[key] = tuple(sorted(found - {item.block}))
        objects[position] = replace(item, dependencies=resolved[key])
    return tuple(objects)
