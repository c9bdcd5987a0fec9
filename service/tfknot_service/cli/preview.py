"""`tfknot preview`. What it needs besides `analyze` is imported on use."""

import os
import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from msgspec import structs

import tfknot
from tfknot.model import StateLocator
from tfknot.planning.inputs import Input
from tfknot_connectors.user_cache import learnt_tables
from tfknot_service.cli import options
from tfknot_service.cli.loading import check_names, checkout_at, keys_from, label_of, loader, workspace_of
from tfknot_service.cli.patches import are_wanted, write_patches
from tfknot_service.cli.plan_options import plan_options
from tfknot_service.cli.terminal import finish, tell, working

if TYPE_CHECKING:
    from tfknot_connectors.preview.local import LocalRoot

_EMPTY_STATE = b'{"version": 4, "serial": 0, "resources": []}'
_LONGEST_PROPOSAL = 100

_BaseRef = Annotated[
    str | None, typer.Option(metavar="REF", help="The branch that the change is for. By default CI or git names it.")
]
_NoBase = Annotated[bool, typer.Option("--no-base", help="Compare with the state alone, and leave git out.")]
_State = Annotated[
    str | None, typer.Option("--state", metavar="STATE", help="A path, - or a store's URL, in place of the backend.")
]
_BackendConfig = Annotated[
    list[str] | None, typer.Option(metavar="NAME=VALUE|FILE", help="As for init, in a folder that is not initialised.")
]
_ModuleHost = Annotated[
    list[str] | None,
    typer.Option(metavar="HOST", help="Get modules that are not installed from here; TFKNOT_MODULE_HOSTS works too."),
]
_Send = Annotated[
    str | None, typer.Option(metavar="URL", help="Post the result, which holds no value, to this tfknot service.")
]
_Proposal = Annotated[
    str | None,
    typer.Option(metavar="NAME", envvar="TFKNOT_PROPOSAL", help="For --send: the pull request. By default the branch."),
]


def preview(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="A root module or a Terragrunt unit.")] = Path(),
    base_ref: _BaseRef = None,
    no_base: _NoBase = False,
    base: options.BaseOption = None,
    state: _State = None,
    backend_config: _BackendConfig = None,
    module_host: _ModuleHost = None,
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
    fail_on: options.FailOnOption = None,
    allow_gaps: options.AllowGapsOption = False,
    ignore_file: options.IgnoreFileOption = None,
    no_ignore: options.NoIgnoreOption = False,
    patch: options.PatchOption = None,
    patch_dir: options.PatchDirOption = None,
    data_type: options.DataTypeOption = None,
    warning_seconds: options.WarningSecondsOption = options.THRESHOLDS.warning_seconds,
    critical_seconds: options.CriticalSecondsOption = options.THRESHOLDS.critical_seconds,
    passphrase_file: options.PassphraseOption = None,
    kms: options.KmsOption = False,
) -> None:
    """Predict the plan of a checkout. The state comes from the backend, and the base from git."""
    from tfknot_connectors.predicting import only_repeats_base, open_predictor
    from tfknot_connectors.preview.local import LocalRoot
    from tfknot_connectors.preview.surroundings import user_modules

    with working() as progress:
        check_names(state, base)
        variables, replace, target, destroy = plan_options(context, folder.resolve())
        _check_options(base_ref, base, no_base, send, is_what_if=bool(replace or remove or update or destroy or target))
        chosen, keys = tfknot.Engine.parse(engine) if engine else None, keys_from(passphrase_file, kms)
        load, modules = loader(progress, keys, chosen), user_modules(module_host or (), os.environ)
        with LocalRoot(folder, os.environ, keys, modules) as root:
            if not (no_base or base):
                progress("Finding the base")
                root.find_base(base_ref)
            workspace = workspace or workspace_of(state or "") or root.workspace()
            progress("Reading the state")
            source, locator = (load(state), None) if state else _backend_state(root, workspace, backend_config or [])
            progress("Predicting the plan")
            find_base = partial(checkout_at, base) if base else partial(root.base, variables.named_files)
            given: dict[str, Any] = {"variables": variables, "workspace": workspace, "engine": chosen, "keys": keys}
            given["provider_tables"] = learnt_tables(os.environ)
            new = root.new()
            predictor, base_problem = open_predictor(source, new, find_base, **given)
            base_text = _base_text(root, base, base_problem)
            # After a merge and before its apply, the cycle would otherwise pass as pre-existing.
            if root.is_on_target and only_repeats_base(predictor):
                predictor = open_predictor(source, new, lambda: None, **given).predictor
                base_text = "none, since what is committed has not been applied yet"
            # A Terragrunt unit is read from a copy, in which a patch would be of no use.
            checkout = predictor.inputs.checkout if new.root == root.path else None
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
                ),
            )
            artifact, proposal = (predictor.artifact, proposal or _proposal(root)) if send else (None, None)
    tell(f"state: {locator.url if locator else label_of(state or '')}, workspace {workspace}")
    tell(f"base: {base_text}")
    unsent = _send(artifact, locator, send, proposal or "") if artifact and send else None
    write_patches(report, checkout, patch, patch_dir)
    finish(modules.explained(report), output, fail_on, folder, allow_gaps=allow_gaps)
    if unsent:
        raise typer.Exit(2)


def _check_options(base_ref: str | None, base: str | None, no_base: bool, send: str | None, is_what_if: bool) -> None:
    # An unset variable in a CI script must not pass for "none".
    if "" in (base_ref, send):
        raise tfknot.InputError("--base-ref or --send is empty")
    if sum(map(bool, (base_ref, base, no_base))) > 1:
        raise tfknot.InputError("give only one of --base-ref, --base and --no-base")
    if base and not Path(base).is_dir():
        raise tfknot.InputError(f"{base} is not a folder: name a branch with --base-ref")
    if send and not re.fullmatch(r"https?://[^@?#\s]+", send):
        raise tfknot.InputError("--send takes the service's https:// address, and the token goes in TFKNOT_API_TOKEN")
    if send and is_what_if:
        raise tfknot.InputError("a what-if or a --target is no proposed plan, so it cannot go with --send")


def _backend_state(root: "LocalRoot", workspace: str, backend_config: list[str]) -> tuple[Input, StateLocator]:
    from tfknot_connectors.preview.surroundings import user_backend_config

    locator, data = root.state(workspace, [*user_backend_config(os.environ), *backend_config])
    # Elsewhere a missing state more likely means a wrong workspace or account, and all would seem to be created.
    if data is None and not root.is_new:
        raise tfknot.InputError(
            f"there is no state at {locator.url} for the workspace {workspace}. If it has been applied, choose "
            "another with --workspace, or give it with --state"
        )
    return data or _EMPTY_STATE, locator


def _base_text(root: "LocalRoot", folder: str | None, problem: str | None) -> str:
    if problem:
        return f"none, since {folder or root.base_name} cannot be read ({problem})"
    if root.is_new:
        return f"none, since this root module is not in {root.base_name}"
    return folder or root.base_name or "none, so pre-existing findings count as well"


def _proposal(root: "LocalRoot") -> str:
    return (root.work_tree.branch if root.work_tree else None) or os.environ.get("GITHUB_HEAD_REF", "")


def _send(artifact: tfknot.Artifact, locator: StateLocator | None, url: str, proposal: str) -> bool:
    """True if it failed. The report is printed all the same."""
    from tfknot_connectors.preview.sending import send

    assert artifact.plan
    located = structs.replace(artifact, plan=structs.replace(artifact.plan, locator=locator))
    token, workspace_id = os.environ.get("TFKNOT_API_TOKEN", "").strip(), os.environ.get("TFKNOT_WORKSPACE", "")
    try:
        tell(f"sent: {send(located, url, token, proposal[:_LONGEST_PROPOSAL], workspace_id)}")
    except tfknot.InputError as error:
        tell(f"--send failed: {error}")
        return True
    return False
