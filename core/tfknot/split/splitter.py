"""A state and a root module in; the parts and split.sh out."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import networkx as nx
from msgspec.structs import asdict

from tfknot.addrs import LocalProvider, is_managed, label_of, parse_address, root_unit
from tfknot.cost.parts import Costs
from tfknot.engine import Engine
from tfknot.errors import InputError
from tfknot.graph.cuts import Cutter, ProviderNeed
from tfknot.model import Diagnostic
from tfknot.options import Checkout, Limits, Thresholds, Variables
from tfknot.planning.evaluation import with_computed_modules
from tfknot.planning.inputs import open_inputs
from tfknot.planning.prediction.variables import given_values, required_variables
from tfknot.readers.configuration.trees import DiskTree
from tfknot.readers.reader import OpenedInput, open_input
from tfknot.report.split import Crossing, Part, Split
from tfknot.split.backends import backend_of
from tfknot.split.copying import FileCopier
from tfknot.split.dependencies import dependency_graph
from tfknot.split.layout import Layout, PartLayout
from tfknot.split.readiness import check_ready
from tfknot.split.root import SplitRoot
from tfknot.split.script import script
from tfknot.split.sensitivity import Sensitivity
from tfknot.split.writing import write_parts
from tfknot.wording import duration, listed


class Splitter:
    """Finds where to cut a root module, and writes the parts."""

    def __init__(
        self,
        state: OpenedInput,
        root: Path | Checkout,
        *,
        state_name: str,
        engine: Engine | None = None,
        workspace: str | None = None,
        limits: Limits = Limits(),
    ) -> None:
        """`state_name` is the path or URL that the state came from. Raises `InputError` for what cannot be split."""
        stored = state.artifact.state
        if state.artifact.kind != "state" or not state.state_text or not stored or not stored.lineage:
            raise InputError("a split needs the state file itself, of version 4, as `state pull` prints it")
        folder = root.root if isinstance(root, Checkout) else root
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder: a split needs the root module on disk")
        # Which files count depends on the engine, and the files can show which engine it is.
        self._engine = open_inputs(state.artifact, root, engine=engine, limits=limits).artifact.engine
        configuration = open_input(root, limits=limits, engine=self._engine)
        configuration, _ = with_computed_modules(configuration, workspace=workspace, engine=self._engine, limits=limits)
        assert configuration.loaded
        self._workspace = open_inputs(state.artifact, configuration.artifact, engine=self._engine).evidence().workspace
        self._root = SplitRoot(folder.resolve(), configuration.loaded, stored, self._engine, limits)
        check_ready(self._root, self._workspace)
        self._backend = backend_of(self._root, state_name, workspace)
        self._sensitivity = Sensitivity(self._root, state.state_text, state.artifact.engine)
        self._graph = dependency_graph(self._root, self._sensitivity)
        self._costs = Costs(self._workspace)
        self._instances = {unit: self._costs.instances[unit] for unit in self._root.units}

    def write(
        self,
        out: Path,
        *,
        move: Sequence[str] = (),
        var_files: Sequence[Path] = (),
        budget_seconds: float = Thresholds().warning_seconds,
    ) -> Split:
        """Where no cut helps, the result has no parts and nothing is written."""
        out = out.resolve()
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise InputError(f"{out} is not empty: name a new folder, so that nothing is overwritten")
        cutter = Cutter(self._graph, self._instances, self._costs.replacement_seconds)
        chosen = list(map(self._unit, move))
        cut = cutter.around(chosen) if chosen else cutter.find(budget_seconds, list(self._provider_needs()))
        before = self._costs.of(frozenset(self._root.units))
        parts: tuple[Part, ...] = ()
        crossings: tuple[Crossing, ...] = ()
        if len(cut) < 2:
            found = [*cutter.notes, self._why_no_cut(before.replacement_seconds, budget_seconds)]
        else:
            copier = FileCopier(self._root, out)
            layout = Layout(self._root, self._sensitivity, cut, self._instances, copier.parent)
            parts, crossings = tuple(self._part(layout, part) for part in layout.parts), layout.crossings()
            found = [*cutter.notes, *_over_budget(parts, budget_seconds), *self._cautions(layout, copier, var_files)]
            self._write(layout, copier, out, [file.resolve() for file in var_files])
        return Split(
            engine=self._engine,
            budget_seconds=budget_seconds,
            before=before,
            parts=parts,
            crossings=crossings,
            diagnostics=tuple(found),
            notes=tuple(item.message(self._engine) for item in found),
        )

    def _write(self, layout: Layout, copier: FileCopier, out: Path, var_files: list[Path]) -> None:
        try:
            write_parts(layout, self._backend, copier, out)
            # Last, so that a folder with a script is whole.
            (out / "split.sh").write_bytes(script(layout, self._backend, out, var_files).encode())
        except BaseException as error:
            shutil.rmtree(out, ignore_errors=True)
            if isinstance(error, OSError):
                raise InputError(f"cannot write the parts: {error.strerror or error}: {error.filename}") from None
            raise

    def _unit(self, text: str) -> str:
        address = parse_address(text.strip())
        unit = root_unit(address.block)
        if unit not in self._root.units:
            copied = "cannot be moved: each part that needs it gets a copy"
            raise InputError(f"{unit} {'is not in the root module' if is_managed(unit) else copied}")
        if str(address) != unit:
            raise InputError(f"resources and module calls stay whole in a split: move all of {unit}")
        return unit

    def _provider_needs(self) -> Iterator[ProviderNeed]:
        root = self._root
        for name in root.named("provider"):
            sources = frozenset(use.target for use in root.uses_of_units(name) if self._instances[use.target])
            users = frozenset(unit for unit in root.units if name in root.providers.get(unit, ()))
            if sources and users:
                yield ProviderNeed(str(LocalProvider.parse(name)), sources, users)

    def _why_no_cut(self, seconds: float, budget: float) -> Diagnostic:
        if seconds < budget:
            return Diagnostic.of("split-not-needed", duration=duration(seconds))
        groups = (group & self._instances.keys() for group in nx.strongly_connected_components(self._graph))
        largest = sorted(max(groups, key=lambda group: sum(map(self._instances.__getitem__, group))))
        return Diagnostic.of("split-does-not-help", duration=duration(seconds), addresses=listed(largest))

    def _part(self, layout: Layout, part: PartLayout) -> Part:
        units = [unit for unit in self._root.units if unit in part.members]
        return Part(
            **asdict(self._costs.of(frozenset(units))),
            name=part.name,
            folder=part.folder,
            state_key=self._backend.key(part.name),
            addresses=tuple(units),
            outputs=tuple(label_of(name) for name in self._root.named("output") if name in part.members),
            after=tuple(earlier.name for earlier in layout.producers(part)),
        )

    def _unset_variables(self, var_files: Sequence[Path]) -> list[str]:
        # The engine follows a link to a .tfvars file wherever it leads.
        tree = DiskTree(self._root.folder, self._root.limits, repository=Path(self._root.folder.anchor))
        given = given_values(tree, [Variables(files=tuple(var_files))], self._root.limits)
        return [f"var.{name}" for name in required_variables(self._root.loaded) if name not in given]

    def _cautions(self, layout: Layout, copier: FileCopier, var_files: Sequence[Path]) -> Iterator[Diagnostic]:
        if unset := self._unset_variables(var_files):
            yield Diagnostic.of("split-lacks-variables", names=listed(unset))
        graph = self._workspace.graph
        inherited = {
            dependency: None
            for block in self._workspace.create_before_destroy.declaring
            for dependency in self._workspace.dependencies(block)
            if is_managed(dependency)
            and layout.home.get(root_unit(dependency)) is not layout.home.get(root_unit(block))
            and not graph.declarations[dependency].create_before_destroy
        }
        if inherited:
            yield Diagnostic.of("split-drops-setting", addresses=listed(list(inherited)))
        if sensitive := [export.unit for export in layout.exports.values() if export.may_be_sensitive]:
            yield Diagnostic.of("split-copies-secrets", addresses=listed(sensitive))
        if self._root.named("output"):
            yield Diagnostic.of("split-freezes-outputs")
        if copies := [name for name, is_copy in copier.outside.items() if is_copy]:
            yield Diagnostic.of("split-copies-files", paths=listed(copies))
        if self._backend.left_out:
            yield Diagnostic.of("split-omits-credentials", names=listed(self._backend.left_out))
        if (self._root.folder / "terraform.tfstate.d").is_dir() or self._backend.workspace != "default":
            yield Diagnostic.of("split-one-workspace", name=self._backend.workspace)


def _over_budget(parts: Sequence[Part], budget: float) -> Iterator[Diagnostic]:
    if slow := [part.folder for part in parts if part.replacement_seconds >= budget]:
        yield Diagnostic.of("split-over-budget", seconds=f"{budget:,.0f}", parts=listed(slow))
