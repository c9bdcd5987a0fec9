"""Writes each part's root module."""

import posixpath
from collections.abc import Iterator
from pathlib import Path

from tfknot.addrs import kind_of, label_of
from tfknot.readers.configuration.loader import is_configuration_file
from tfknot.readers.reader import read_file
from tfknot.split.backends import SplitBackend
from tfknot.split.copying import FileCopier
from tfknot.split.layout import Layout, PartLayout
from tfknot.split.rewriting import Rewriter, variable_values
from tfknot.text import to_utf8

_VARIABLE_FILES = (".tfvars", ".tfvars.json")


def write_parts(layout: Layout, backend: SplitBackend, copier: FileCopier, out: Path) -> None:
    limits = layout.root.limits
    names = [path.name for path in layout.root.folder.iterdir() if path.is_file()]
    variable_files = [name for name in names if name.endswith(_VARIABLE_FILES)]
    rewritten = [*filter(is_configuration_file, names), *variable_files]
    for part in layout.parts:
        folder = out / part.folder
        copier.copy_inside(folder, part.members, rewritten)
        files = _own_text(layout, part, copier.new_sources(folder))
        for stem, text in _new_text(layout, part, backend):
            # OpenTofu would not read x.tf beside the user's x.tofu.
            is_taken = any(file_name.partition(".")[0] == stem for file_name in files)
            files[f"{stem}_of_{part.folder.rpartition('/')[2]}.tf" if is_taken else f"{stem}.tf"] = text.encode()
        for name, data in files.items():
            (folder / name).write_bytes(data)
        variables = {label_of(name) for name in part.blocks if kind_of(name) == "var"}
        for name in variable_files:
            source = layout.root.folder / name
            # Values can be secrets, so the copy is no more readable than the original.
            (folder / name).touch(source.stat().st_mode & 0o666 | 0o200)
            (folder / name).write_bytes(variable_values(name, to_utf8(read_file(source, limits)), variables, limits))
    copier.copy_outside(out / layout.parts[0].folder)


def _own_text(layout: Layout, part: PartLayout, sources: dict[str, str]) -> dict[str, bytes]:
    units = {use.target for _, use in part.reaching_back}
    stand_ins = {unit: f"local.{layout.exports[unit].name}" for unit in units & layout.exports.keys()}
    remote_states = {unit: _remote_state(layout.home[unit]) for unit in units}
    rewriter = Rewriter(stand_ins, remote_states, sources, layout.root.limits)
    files = {}
    for name, pieces in layout.root.files.items():
        if kept := [piece for piece in pieces if piece.name in part.blocks or piece.kind == "terraform"]:
            files[name] = rewriter.file(name, kept)
    return files


def _new_text(layout: Layout, part: PartLayout, backend: SplitBackend) -> Iterator[tuple[str, str]]:
    if block := backend.block(part.name):
        yield "part_backend", block
    outputs = [text for unit, export in layout.exports.items() if unit in part.members for text in export.outputs()]
    if outputs:
        yield "for_later_parts", "\n".join(["# Later parts read these outputs.\n", *outputs])
    texts = [
        backend.remote_state(earlier.remote_state, earlier.name, posixpath.relpath(earlier.folder, part.folder))
        for earlier in layout.producers(part)
    ]
    units = sorted({use.target for _, use in part.reaching_back if use.argument != "depends_on"})
    exports = [layout.exports[unit] for unit in units]
    if values := [f"  {item.name} = {item.stand_in(_remote_state(layout.home[item.unit]))}\n" for item in exports]:
        texts.append("locals {\n" + "\n".join(values) + "}\n")
    if texts:
        heading = "# Apply these parts first: nothing checks that order for you.\n"
        yield "from_earlier_parts", "\n".join([heading, *texts])


def _remote_state(part: PartLayout) -> str:
    return f"data.terraform_remote_state.{part.remote_state}"
