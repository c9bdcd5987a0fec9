"""What `preview`, `upgrade` and `targets` share: they open a checkout, and predict the change to its workspaces."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec import structs

import tfknot
from tfknot.planning.upgrading import may_concern
from tfknot.readers.reader import OpenedInput, open_input
from tfknot_connectors.predicting import only_repeats_base, open_predictor
from tfknot_connectors.preview.local import OpenWorkspace
from tfknot_connectors.preview.repository import LocalRepository
from tfknot_connectors.preview.runner import WorkspaceRunner
from tfknot_connectors.user_cache import learnt_tables
from tfknot_service.cli.loading import (
    InputLoader,
    bytes_of,
    check_names,
    checkout_at,
    keys_from,
    label_of,
    workspace_of,
)
from tfknot_service.cli.options import PreviewOptions
from tfknot_service.cli.plan_options import analyzed, plan_options

_LONGEST_PROPOSAL = 100


@contextmanager
def opened_checkout(
    folder: Path, options: PreviewOptions, progress: Callable[[str], None]
) -> Iterator[WorkspaceRunner]:
    _check(plan_options(options, folder.resolve())[0])
    repository = LocalRepository(folder, os.environ, options.module_host or ())
    workspace = options.workspace or workspace_of(options.state or "")
    with TemporaryDirectory(prefix="tfknot-") as scratch:
        if not (options.no_base or options.base):
            progress("Finding the base")
            repository.find_base(options.base_ref, Path(scratch))
        yield WorkspaceRunner(repository, keys_from(options), options.backend_config or (), workspace, progress)


@contextmanager
def opened_root(folder: Path, options: PreviewOptions, progress: Callable[[str], None]) -> Iterator[OpenWorkspace]:
    with opened_checkout(folder, options, progress) as runner, runner.opened(runner.selected()) as opened:
        if options.rendered:
            opened.take_rendered(bytes_of(options.rendered))
        progress("Predicting the plan")
        yield opened


def _check(options: PreviewOptions) -> None:
    check_names(options.state, options.base, options.rendered)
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
        self._opened = opened
        self.options, variables = plan_options(options, opened.path)
        keys, base = keys_from(options), options.base
        state = InputLoader(lambda _: None, keys)(options.state) if options.state else opened.state()
        arguments: dict[str, Any] = {"variables": variables, "workspace": opened.workspace.name, "keys": keys}
        arguments |= {"engine": options.modelled, "provider_tables": learnt_tables(os.environ)}
        new = upgraded or opened.new()
        self.predictor, self._base_problem = open_predictor(
            state,
            new,
            lambda: checkout_at(base) if base else opened.base(variables.named_files) or present,
            **arguments,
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
    def state_name(self) -> str:
        locator, workspace = self._opened.locator, self._opened.workspace.name
        return f"{locator.url if locator else label_of(self.options.state or '')}, workspace {workspace}"

    @cached_property
    def base_name(self) -> str:
        found = self._opened.repository.base
        name = self.options.base or (found and found.name)
        if self._base_problem:
            return f"none, since {name} cannot be read ({self._base_problem})"
        if self._opened.is_new:
            return f"none, since this root module is not in {name}"
        return name or "none, so pre-existing findings count as well"

    def report(self, upgrades: Sequence[tfknot.Upgrade] = ()) -> tfknot.Report:
        report = analyzed(self._judged, self.options, may_patch=bool(self.patched_files), upgrades=upgrades)
        if self.leaves_state:
            report = report.with_diagnostics([tfknot.Diagnostic.of("state-moved"), *report.diagnostics])
        return self._opened.modules.explained(report)

    def send(self) -> str | None:
        """Returns the address of the plan's page. A failure becomes a note: the report is printed all the same."""
        if not self.options.send:
            return None
        from tfknot_connectors.preview.sending import send

        artifact, work_tree = self._judged.artifact, self._opened.repository.work_tree
        assert artifact.plan
        located = structs.replace(artifact, plan=structs.replace(artifact.plan, locator=self._opened.locator))
        proposal = self.options.proposal or (work_tree and work_tree.branch) or os.environ.get("GITHUB_HEAD_REF", "")
        token, workspace_id = os.environ.get("TFKNOT_API_TOKEN", "").strip(), os.environ.get("TFKNOT_WORKSPACE", "")
        commit = os.environ.get("TFKNOT_COMMIT", "")
        try:
            return send(located, self.options.send, token, proposal[:_LONGEST_PROPOSAL], workspace_id, commit)
        except tfknot.InputError as error:
            self._opened.notes.append(f"--send failed: {error}")
            return None


def predicted(options: PreviewOptions, opened: OpenWorkspace) -> tfknot.Report:
    change = WorkspaceChange(opened, options)
    change.send()
    return change.report()


def upgraded(
    options: PreviewOptions, upgrades: Sequence[tfknot.Upgrade], opened: OpenWorkspace
) -> tfknot.Report | None:
    """None for a workspace that the first upgrade does not concern. Its state is then not even fetched."""
    unit, present = opened.upgraded_unit(upgrades), opened.new()
    config = open_input(unit or present)
    if not (unit or may_concern(upgrades[0], config.artifact)):
        return None
    change = WorkspaceChange(opened, options, config, present if unit else None)
    # Only the variables tell which module a computed source names.
    if not (unit or may_concern(upgrades[0], change.predictor.inputs.artifact)):
        return None
    return change.report(upgrades)


def without_state(options: PreviewOptions, opened: OpenWorkspace) -> tfknot.Report:
    """What the configuration alone shows, for a Terragrunt unit whose state cannot be found."""
    variables, tables = plan_options(options, opened.path)[1], learnt_tables(os.environ)
    report = tfknot.analyze(opened.new(), variables=variables, engine=options.modelled, provider_tables=tables)
    gaps = (tfknot.Diagnostic.of("state-not-located"), *report.diagnostics)
    return opened.modules.explained(report.with_diagnostics(gaps))
