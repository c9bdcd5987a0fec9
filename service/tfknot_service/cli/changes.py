"""What `preview`, `upgrade` and `targets` share: they open a checkout, and predict the change to its workspaces."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec import structs

import tfknot
from tfknot.planning.scenario import Scenario
from tfknot.planning.upgrading import may_concern
from tfknot.readers.reader import OpenedInput, open_input
from tfknot_connectors.errors import MissingFolderError
from tfknot_connectors.modules.upgrading import without_source_folder
from tfknot_connectors.predicting import NoPlanError, only_repeats_base, open_predictor, unit_may_be_unseen
from tfknot_connectors.preview.local import OpenWorkspace
from tfknot_connectors.preview.repository import LocalRepository
from tfknot_connectors.preview.runner import WorkspaceRunner
from tfknot_connectors.preview.states import UnlocatedUnitError
from tfknot_connectors.user_cache import learnt_tables
from tfknot_service.cli.loading import bytes_of, check_names, keys_from, label_of, naming, workspace_of
from tfknot_service.cli.options import PreviewOptions
from tfknot_service.cli.plan_options import analyzed, plan_options
from tfknot_service.cli.terminal import tell

Upgrades = tuple[tfknot.Upgrade, ...]
_LONGEST_PROPOSAL = 100


@contextmanager
def opened_checkout(
    folder: Path, options: PreviewOptions, progress: Callable[[str], None], *, has_many: bool
) -> Iterator[WorkspaceRunner]:
    """`has_many` is for all the root modules in and below the folder."""
    _check(plan_options(options, folder.resolve())[0])
    hosts = options.module_host or ()
    repository = LocalRepository(folder, os.environ, hosts)
    with TemporaryDirectory(prefix="tfknot-") as scratch:
        if options.base:
            repository.applied = LocalRepository(Path(options.base), os.environ, hosts)
        elif not options.no_base:
            progress("Finding the base")
            repository.find_base(options.base_ref, Path(scratch))
        yield WorkspaceRunner(
            repository,
            keys_from(options),
            options.backend_config or (),
            options.workspace,
            progress,
            states=_by_root("--state", options.state, repository, has_many),
            state_workspace=workspace_of(options.state or ""),
            renderings=_by_root("--rendered", options.rendered, repository, has_many),
        )


@contextmanager
def one_change(folder: Path, options: PreviewOptions, progress: Callable[[str], None]) -> Iterator["WorkspaceChange"]:
    """That to the root module in the folder. It can raise NoPlanError."""
    with (
        opened_checkout(folder, options, progress, has_many=False) as runner,
        unit_may_be_unseen(options.modelled),
        runner.opened(runner.selected()) as opened,
    ):
        progress("Predicting the plan")
        try:
            yield WorkspaceChange(opened, options)
        except UnlocatedUnitError:
            # The configuration can still be checked.
            variables, tables = plan_options(options, opened.path)[1], learnt_tables(os.environ)
            report = tfknot.analyze(opened.new(), variables=variables, engine=options.modelled, provider_tables=tables)
            cause = tfknot.Diagnostic.of("state-not-located")
            raise NoPlanError(cause, options.modelled, opened.modules.explained(report)) from None


def _by_root(option: str, name: str | None, repository: LocalRepository, has_many: bool) -> dict[str, Path | bytes]:
    """Among many, a name with no folder is looked for in each root module. Any other input can be only one's."""
    if not name:
        return {}
    roots = repository.roots() if has_many else [repository.folder]
    if has_many and Path(name).name == name:
        paths = {folder: repository.top / folder / name for folder in roots}
        if found := {folder: path for folder, path in paths.items() if os.path.isfile(path)}:  # noqa: PTH113 - long names
            return dict(found)
    if len(roots) != 1 and repository.folder not in roots:
        raise tfknot.InputError(
            f"what {option} gives can be for only one of the {len(roots):,} root modules here. Name that one's folder, "
            f"or put a file of the same name into each folder and give {option} that name"
        )
    return {roots[0] if len(roots) == 1 else repository.folder: bytes_of(name)}


def _check(options: PreviewOptions) -> None:
    check_names(options.state, options.base, options.rendered)
    # Among many workspaces, bad usage would otherwise only make each one `unknown`.
    Scenario.parse(
        {"replace": options.replace or (), "remove": options.remove or (), "update": options.update or ()},
        options.destroy,
        options.target or (),
    )
    if options.engine:
        tfknot.Engine.parse(options.engine)
    if options.ignore_file and not os.path.exists(options.ignore_file):  # noqa: PTH110 - long names
        raise tfknot.InputError(f"--ignore-file names {options.ignore_file}, which does not exist")
    # An unset variable in a CI script must not pass for "none".
    if "" in (options.base_ref, options.send):
        raise tfknot.InputError(f"{'--send' if options.send == '' else '--base-ref'} is empty")
    if sum(map(bool, (options.base_ref, options.base, options.no_base))) > 1:
        raise tfknot.InputError("give only one of --base-ref, --base and --no-base")
    if options.base and not Path(options.base).is_dir():
        raise tfknot.InputError(f"--base takes a folder, and {options.base} is none. For a branch, use --base-ref")
    if options.send and not re.fullmatch(r"https?://[^@?#\s]+", options.send):
        raise tfknot.InputError("--send takes the service's https:// address, and the token goes in TFKNOT_API_TOKEN")
    if options.send and options.is_what_if:
        raise tfknot.InputError(
            "--send posts the whole plan, so it cannot go with --replace, --remove, --update, --destroy or --target"
        )


class WorkspaceChange:
    """The change to one workspace, with its state and both sides of its configuration read."""

    def __init__(
        self,
        opened: OpenWorkspace,
        options: PreviewOptions,
        upgraded: OpenedInput | None = None,
        present: tfknot.Checkout | None = None,
    ) -> None:
        """`upgraded` takes the place of the checkout's files. `present` is the base where there is no other."""
        self._opened, self._page = opened, ""
        self.options, variables = plan_options(options, opened.path)
        keys, data = keys_from(options), opened.state()
        with naming("the state" if opened.locator else label_of(options.state or "")):
            state = open_input(data, keys=keys, engine=options.modelled)
        arguments: dict[str, Any] = {"variables": variables, "workspace": opened.workspace.name, "keys": keys}
        arguments |= {"engine": options.modelled, "provider_tables": learnt_tables(os.environ)}
        new = upgraded or opened.new()
        self.predictor, self._base_problem = open_predictor(
            state, new, lambda: opened.base(variables) or present, **arguments
        )
        self._without_base = partial(tfknot.Predictor, state, new, **arguments)
        self.leaves_state = bool(opened.locator and opened.states.is_left(opened.locator, opened.workspace.name))
        """The change's backend names another state than the one that was read."""

    @cached_property
    def _judged(self) -> tfknot.Predictor:
        """After a merge and before its apply, a cycle would pass as pre-existing, so such a base is left out."""
        base = self._opened.repository.base
        if base and base.is_on_target and only_repeats_base(self.predictor):
            self.base_name = "none, since what is committed has not been applied yet"
            return self._without_base()
        return self.predictor

    @property
    def patched_files(self) -> OpenedInput | None:
        """A Terragrunt unit is read from a copy, in which a patch would be of no use."""
        return None if self._opened.is_unit else self.predictor.inputs.checkout

    @property
    def is_unsent(self) -> bool:
        return bool(self._opened.notes)

    def tell_sources(self) -> None:
        """Says which state and base were used, and what became of `--send`."""
        locator, workspace = self._opened.locator, self._opened.workspace.name
        tell(f"state: {locator.url if locator else label_of(self.options.state or '')}, workspace {workspace}")
        tell(f"base: {self.base_name}")
        for line in [f"sent: {self._page}"] if self._page else self._opened.notes:
            tell(line)

    @cached_property
    def base_name(self) -> str:
        found = self._opened.repository.base
        name = self.options.base or (found and found.name)
        if self._base_problem:
            return f"none, since {name} cannot be read ({self._base_problem})"
        if self._opened.is_new:
            return f"none, since this root module is not in {name}"
        return name or "none, so pre-existing findings count as well"

    def report(self, upgrades: Upgrades = ()) -> tfknot.Report:
        report = analyzed(self._judged, self.options, may_patch=bool(self.patched_files), upgrades=upgrades)
        if self.leaves_state:
            report = report.with_diagnostics([tfknot.Diagnostic.of("state-moved"), *report.diagnostics])
        return self._opened.modules.explained(report, upgrades)

    def send(self, upgrades: Upgrades = ()) -> None:
        """A failure becomes a note, since the report is printed all the same."""
        if not self.options.send:
            return
        from tfknot_connectors.preview.sending import send

        inputs = self._judged.inputs.for_scenario(Scenario(upgrades=upgrades))
        work_tree = self._opened.repository.work_tree
        artifact = inputs.predictor.artifact if inputs.predictor else inputs.artifact
        assert artifact.plan
        located = structs.replace(artifact, plan=structs.replace(artifact.plan, locator=self._opened.locator))
        branch = (work_tree and work_tree.branch) or os.environ.get("GITHUB_HEAD_REF", "")
        # An upgrade is in no commit yet, and must not take the place of the branch's own plan.
        proposal = self.options.proposal or (f"upgrade {upgrades[0].name}" if upgrades else branch)
        token, workspace_id = os.environ.get("TFKNOT_API_TOKEN", "").strip(), os.environ.get("TFKNOT_WORKSPACE", "")
        commit = "" if upgrades else os.environ.get("TFKNOT_COMMIT", "")
        try:
            self._page = send(located, self.options.send, token, proposal[:_LONGEST_PROPOSAL], workspace_id, commit)
        except tfknot.InputError as error:
            self._opened.notes.append(f"--send failed: {error}")


def predicted(options: PreviewOptions, opened: OpenWorkspace) -> tfknot.Report:
    change = WorkspaceChange(opened, options)
    change.send()
    return change.report()


def upgraded(options: PreviewOptions, upgrades: Upgrades, opened: OpenWorkspace) -> tfknot.Report | None:
    """None for a workspace that the first upgrade does not concern. Its state is then not even fetched."""
    try:
        unit = opened.upgraded_unit(upgrades)
    except MissingFolderError as error:
        return without_source_folder(error, options.modelled)
    present = opened.new()
    config = open_input(unit or present)
    if not (unit or may_concern(upgrades[0], config.artifact)):
        return None
    change = WorkspaceChange(opened, options, config, present if unit else None)
    # Only the variables tell which module a computed source names.
    if not (unit or may_concern(upgrades[0], change.predictor.inputs.artifact)):
        return None
    change.send(upgrades)
    return change.report(upgrades)
