"""`tfknot preview`. What it needs besides `analyze` is imported on use."""

import dataclasses
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer
from msgspec import structs

import tfknot
from tfknot.model import StateLocator
from tfknot.readers.reader import OpenedInput
from tfknot_service.cli import options
from tfknot_service.cli.loading import keys_from
from tfknot_service.cli.patches import are_wanted, write_patches
from tfknot_service.cli.plan_options import plan_options
from tfknot_service.cli.terminal import finish, tell, working

if TYPE_CHECKING:
    from tfknot_connectors.preview.local import LocalRoot
    from tfknot_connectors.preview.runner import OpenWorkspace

_LONGEST_PROPOSAL = 100

_All = Annotated[
    bool, typer.Option("--all", help="Predict every workspace under DIR that the change reaches, in one report.")
]
_Send = Annotated[
    str | None, typer.Option(metavar="URL", help="Post the result, which holds no value, to this tfknot service.")
]
_Proposal = Annotated[
    str | None,
    typer.Option(metavar="NAME", envvar="TFKNOT_PROPOSAL", help="For --send: the pull request. By default the branch."),
]


class _Predicted(NamedTuple):
    report: tfknot.Report
    predictor: tfknot.Predictor
    checkout: OpenedInput | None
    """The files that a patch would edit."""
    base_text: str


class _Sent(NamedTuple):
    text: str
    failed: bool = False


def preview(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="A root module or a Terragrunt unit.")] = Path(),
    every_root: _All = False,
    base_ref: options.BaseRefOption = None,
    no_base: options.NoBaseOption = False,
    base: options.BaseOption = None,
    state: options.StateOption = None,
    backend_config: options.BackendConfigOption = None,
    rendered: options.RenderedOption = None,
    module_host: options.ModuleHostOption = None,
    send: _Send = None,
    proposal: _Proposal = None,
    var_file: options.VarFileOption = None,
    var: options.VarOption = None,
    workspace: options.WorkspaceOption = None,
    engine: options.EngineOption = None,
    replace: options.ReplaceOption = None,
    remove: options.RemoveOption = None,
    update: options.UpdateOption = None,
    destroy: options.DestroyOption = False,
    target: options.TargetOption = None,
    output: options.FormatOption = "text",
    verbose: options.VerboseOption = False,
    fail_on: options.FailOnOption = None,
    allow_gaps: options.AllowGapsOption = False,
    ignore_file: options.IgnoreFileOption = None,
    no_ignore: options.NoIgnoreOption = False,
    patch: options.PatchOption = None,
    patch_dir: options.PatchDirOption = None,
    data_type: options.DataTypeOption = None,
    warning_seconds: options.WarningSecondsOption = options.THRESHOLDS.warning_seconds,
    critical_seconds: options.CriticalSecondsOption = options.THRESHOLDS.critical_seconds,
    object_seconds: options.ObjectSecondsOption = options.THRESHOLDS.object_seconds,
    parallelism: options.ParallelismOption = options.THRESHOLDS.parallelism,
    passphrase_file: options.PassphraseOption = None,
    kms: options.KmsOption = False,
) -> None:
    """Predict the plan of a checkout. The state comes from the backend, and the previous configuration from git."""
    from tfknot_connectors.predicting import only_repeats_base
    from tfknot_connectors.preview.local import UnlocatedUnitError
    from tfknot_service.cli.one_root import OpenRoot, RootOptions

    def predicted(opened: OpenRoot) -> _Predicted:
        _, replace, target, destroy = plan_options(context, opened.root.path)
        root, predictor, base_text = opened.root, opened.predictor, opened.base_text
        # After a merge and before its apply, the cycle would otherwise pass as pre-existing.
        if root.is_on_target and only_repeats_base(predictor):
            predictor, base_text = opened.without_base(), "none, since what is committed has not been applied yet"
        # A Terragrunt unit is read from a copy, in which a patch would be of no use.
        checkout = predictor.inputs.checkout if opened.checkout.root == root.path else None
        report = tfknot.analyze(
            predictor,
            replace=replace,
            remove=remove or (),
            update=update or (),
            destroy=destroy,
            target=target,
            ignore_file=ignore_file,
            use_ignores=not no_ignore,
            patches=checkout is not None and are_wanted(output, patch, patch_dir),
            thresholds=tfknot.Thresholds(
                warning_seconds=warning_seconds,
                critical_seconds=critical_seconds,
                data_types=tuple(data_type or ()),
                object_seconds=object_seconds,
                parallelism=parallelism,
            ),
        )
        if opened.leaves_state:
            report = report.with_diagnostics([tfknot.Diagnostic.of("state-moved"), *report.diagnostics])
        return _Predicted(report, predictor, checkout, base_text)

    def one_of_all(each: "OpenWorkspace") -> tfknot.Report:
        source, own = (
            each.state(),
            dataclasses.replace(given, variables=plan_options(context, each.root.path).variables),
        )
        result = predicted(own.change_of(each.root, each.modules, each.workspace.name, source, each.locator))
        if send:
            sent = _send(result.predictor.artifact, each.locator, send, proposal or _proposal(each.root))
            each.notes += [sent.text] if sent.failed else []
        return result.report

    unplanned = None
    with working() as progress:
        variables, replace, target, destroy = plan_options(context, folder.resolve())
        if verbose and every_root:
            raise tfknot.InputError("--verbose is for one root module. With --all, --format json has every detail")
        _check_send(send, is_what_if=bool(replace or remove or update or destroy or target))
        given = RootOptions(
            folder=folder,
            base_ref=base_ref,
            no_base=no_base,
            base=base,
            state=state,
            backend_config=backend_config or (),
            module_hosts=module_host or (),
            variables=variables,
            workspace=workspace,
            engine=tfknot.Engine.parse(engine) if engine else None,
            keys=keys_from(passphrase_file, kms),
            rendered=rendered,
        )
        if every_root:
            from tfknot_service.cli.preview_all import finish_all, preview_reached

            reached = preview_reached(context, given, one_of_all, progress)
        else:
            try:
                with given.opened(progress) as opened:
                    report, predictor, checkout, base_text = predicted(opened)
                    artifact = predictor.artifact if send else None
                    proposal = proposal or (_proposal(opened.root) if send else None)
            except UnlocatedUnitError:
                # With no plan there is nothing to send or to patch, and no what-if to answer.
                if send or patch or patch_dir or replace or remove or update or destroy or target:
                    raise
                unplanned = given.without_state()
    if unplanned:
        # No plan was checked, so --allow-gaps does not pass it.
        finish(unplanned, output, fail_on, folder, allow_gaps=False)
        return
    if every_root:
        finish_all(*reached, folder, output, fail_on, patch, patch_dir, allow_gaps=allow_gaps)
        return
    tell(f"state: {opened.state_text}")
    tell(f"base: {base_text}")
    sent = _send(artifact, opened.locator, send, proposal or "") if artifact and send else None
    if sent:
        tell(sent.text)
    write_patches(report, checkout, patch, patch_dir)
    finish(opened.modules.explained(report), output, fail_on, folder, allow_gaps=allow_gaps, verbose=verbose)
    if sent and sent.failed:
        raise typer.Exit(2)


def _check_send(send: str | None, is_what_if: bool) -> None:
    # An unset variable in a CI script must not pass for "none".
    if send == "":
        raise tfknot.InputError("--send is empty")
    if send and not re.fullmatch(r"https?://[^@?#\s]+", send):
        raise tfknot.InputError("--send takes the service's https:// address, and the token goes in TFKNOT_API_TOKEN")
    if send and is_what_if:
        raise tfknot.InputError("a what-if or a --target is no proposed plan, so it cannot go with --send")


def _proposal(root: "LocalRoot") -> str:
    return (root.work_tree.branch if root.work_tree else None) or os.environ.get("GITHUB_HEAD_REF", "")


def _send(artifact: tfknot.Artifact, locator: StateLocator | None, url: str, proposal: str) -> _Sent:
    """If it fails, the report is printed all the same."""
    from tfknot_connectors.preview.sending import send

    assert artifact.plan
    located = structs.replace(artifact, plan=structs.replace(artifact.plan, locator=locator))
    token, workspace_id = os.environ.get("TFKNOT_API_TOKEN", "").strip(), os.environ.get("TFKNOT_WORKSPACE", "")
    commit = os.environ.get("TFKNOT_COMMIT", "")
    try:
        return _Sent(f"sent: {send(located, url, token, proposal[:_LONGEST_PROPOSAL], workspace_id, commit)}")
    except tfknot.InputError as error:
        return _Sent(f"--send failed: {error}", failed=True)
