"""Fills in split.sh."""

import os
import shlex
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from importlib import resources
from pathlib import Path

from tfknot.addrs import root_unit
from tfknot.split.backends import DEFAULT_WORKSPACE, SplitBackend
from tfknot.split.layout import Layout


def script(layout: Layout, backend: SplitBackend, out: Path, var_files: Sequence[Path]) -> str:
    state, engine = layout.root.state, layout.root.engine
    template = resources.files(__package__).joinpath("split.sh").read_text(encoding="utf-8")
    entries: Counter[str] = Counter()
    for item in state.objects:
        entries[root_unit(item.block)] += len(item.keys)
    options = "".join(f" {shlex.quote(f'-var-file={_from_a_part(file, layout, out)}')}" for file in var_files)
    lines = [
        f'ENGINE="${{ENGINE:-{engine.command}}}"',
        _assignments(lineage=state.lineage, serial=state.serial),
        _assignments(
            workspace=backend.workspace, old_workspace=DEFAULT_WORKSPACE if backend.state_file else backend.workspace
        ),
        "",
        "for_each_part() {",
        *_parts(layout, entries),
        "}",
        "",
        f'plan_part() {{ engine "$folder" plan{options} "$@"; }}',
        "",
        "# How to reach the old state, and what to take out of each part's copy of it.",
        "write_inputs() {",
        _writing("old/backend.tf", backend.old_block(out / ".split/old").splitlines()),
        *(
            _writing(f"{part.name}.others", [name for name in entries if name not in part.members | part.blocks.keys()])
            for part in layout.parts
        ),
        _writing("everything", list(entries)),
        "}",
    ]
    return template.replace("# @SETTINGS@", "\n".join(lines))


def _parts(layout: Layout, entries: Mapping[str, int]) -> Iterator[str]:
    state = layout.root.state
    for part in layout.parts:
        count = sum(entries.get(name, 0) for name in part.members | part.blocks.keys())
        lineage = uuid.uuid5(uuid.NAMESPACE_OID, f"{state.lineage} {state.serial} {part.name}")
        yield f"  {_assignments(name=part.name, folder=part.folder, entries=count, part_lineage=lineage)}"
        yield '  "$1"'


def _from_a_part(file: Path, layout: Layout, out: Path) -> str:
    """A file of the root module has a copy in each part. All parts lie in one folder."""
    inside = file.is_relative_to(layout.root.folder)
    return os.path.relpath(file, layout.root.folder if inside else out / layout.parts[0].folder)


def _assignments(**values: object) -> str:
    return " ".join(f"{name}={shlex.quote(str(value))}" for name, value in values.items())


def _writing(file: str, lines: Sequence[str]) -> str:
    command = "printf '%s\\n'" if lines else ":"
    return " \\\n    ".join([f"  {command}", *map(shlex.quote, lines), f'>"$work/{file}"'])
