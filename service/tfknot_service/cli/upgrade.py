"""`tfknot upgrade`. What it needs besides `analyze` is imported on use."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec import structs

import tfknot
from tfknot import Upgrade
from tfknot.planning.upgrading import may_concern
from tfknot.readers.reader import open_input
from tfknot_connectors.user_cache import learnt_tables
from tfknot_service.cli import options
from tfknot_service.cli.loading import check_names, keys_from, loader, workspace_of
from tfknot_service.cli.patches import are_wanted, write_fixes
from tfknot_service.cli.plan_options import plan_options
from tfknot_service.cli.terminal import working

if TYPE_CHECKING:
    from tfknot_connectors.preview.runner import OpenWorkspace

_Module = Annotated[str | None, typer.Option(metavar="SOURCE", help="The module's source, without its version or ref.")]
_Provider = Annotated[str | None, typer.Option(metavar="SOURCE", help="Such as hashicorp/aws.")]
_To = Annotated[
    str | None,
    typer.Option(metavar="VERSION|REF|FOLDER", help="The new version. A module can also go to a git ref or a folder."),
]
_WithProvider = Annotated[
    list[str] | None,
    typer.Option(metavar="SOURCE@VERSION", help="Also upgrade this provider, where the new version needs that."),
]
_Engine = Annotated[
    str | None,
    typer.Option(
        metavar="NAME@VERSION", help="Upgrade to this Terraform or OpenTofu version, such as opentofu@1.11.5."
    ),
]


def upgrade(
    context: typer.Context,
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="Check all root modules in and below this folder.")
    ] = Path(),
    module: _Module = None,
    provider: _Provider = None,
    to: _To = None,
    with_provider: _WithProvider = None,
    engine: _Engine = None,
    state: options.StateOption = None,
    backend_config: options.BackendConfigOption = None,
    module_host: options.ModuleHostOption = None,
    var_file: options.VarFileOption = None,
    var: options.VarOption = None,
    workspace: options.WorkspaceOption = None,
    replace: options.ReplaceOption = None,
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
    object_seconds: options.ObjectSecondsOption = options.THRESHOLDS.object_seconds,
    parallelism: options.ParallelismOption = options.THRESHOLDS.parallelism,
    passphrase_file: options.PassphraseOption = None,
    kms: options.KmsOption = False,
) -> None:
    """Predict what upgrading a module, a provider, Terraform or OpenTofu does to each workspace. It edits no file."""
    from tfknot_connectors.preview.readers import with_readers
    from tfknot_connectors.preview.repository import LocalRepository
    from tfknot_connectors.preview.runner import LocalWorkspace, WorkspaceRunner
    from tfknot_service.cli.many_roots import check_format, finish_many

    with working() as progress:
        check_format(output)
        upgrades, keys = _upgrades(module, provider, to, with_provider or [], engine), keys_from(passphrase_file, kms)
        check_names(state)
        given_state = loader(progress, keys, None)(state) if state else None
        thresholds = tfknot.Thresholds(
            warning_seconds=warning_seconds,
            critical_seconds=critical_seconds,
            data_types=tuple(data_type or ()),
            object_seconds=object_seconds,
            parallelism=parallelism,
        )

        def analysis(opened: "OpenWorkspace") -> tfknot.Report | None:
            upgraded_unit, present = opened.root.upgraded_unit(upgrades), opened.root.new()
            config = open_input(upgraded_unit or present)
            # The state of a workspace that is not concerned is not even fetched.
            if not (upgraded_unit or may_concern(upgrades[0], config.artifact)):
                return None
            given = plan_options(context, opened.root.path)
            predictor = tfknot.Predictor(
                given_state or opened.state(),
                config,
                base=present if upgraded_unit else None,
                variables=given.variables,
                workspace=opened.workspace.name,
                keys=keys,
                provider_tables=learnt_tables(os.environ),
            )
            # Only the variables tell which module a computed source names.
            if not (upgraded_unit or may_concern(upgrades[0], predictor.inputs.artifact)):
                return None
            return tfknot.analyze(
                predictor,
                upgrades=upgrades,
                replace=given.replace,
                destroy=given.destroy,
                target=given.target,
                ignore_file=ignore_file,
                use_ignores=not no_ignore,
                patches=present.root == opened.root.path and are_wanted(output, patch, patch_dir),
                thresholds=thresholds,
            )

        with LocalRepository(folder, os.environ, module_host or ()) as repository:
            if (patch or patch_dir) and not repository.work_tree:
                raise tfknot.InputError("patches need a git checkout, at whose top they all apply")
            runner = WorkspaceRunner(repository, keys, module_host or (), backend_config or (), workspace, progress)
            if state:
                name = workspace or workspace_of(state) or "default"
                workspaces = [LocalWorkspace(repository.folder, name, {"workspace": name})]
            else:
                workspaces = runner.workspaces(repository.roots())
            report = with_readers(runner, runner.run(workspaces, analysis))
        if not report.workspaces:
            # A misspelt source must not pass for an upgrade that harms nothing.
            raise tfknot.InputError(f"no workspace at or below {folder} uses {upgrades[0].name}")
    report = structs.replace(report, subject=f"Upgrade to {' and '.join(map(str, upgrades))}")
    if patch or patch_dir:
        fixes = [fix for each in report.workspaces if each.report for fix in each.report.fixes]
        write_fixes(fixes, repository.top, patch, patch_dir)
    finish_many(report, output, fail_on, folder, allow_gaps=allow_gaps)


def _upgrades(
    module: str | None, provider: str | None, to: str | None, with_providers: list[str], engine: str | None
) -> list[Upgrade]:
    """The first one decides which workspaces are concerned."""
    if (module and provider) or not (module or provider or engine):
        raise tfknot.InputError("give one of --module, --provider and --engine. --with-provider adds a provider")
    if bool(to) != bool(module or provider):
        raise tfknot.InputError("--module and --provider need --to, and --engine takes NAME@VERSION in its place")
    asked = []
    if module and to:
        is_folder = os.path.isdir(to)  # noqa: PTH112 - Path.is_dir raises on a long name
        asked.append(Upgrade("module", module, Path(to).absolute() if is_folder else to))
    if provider and to:
        asked.append(Upgrade("provider", provider, to))
    if engine:
        chosen = tfknot.Engine.parse(engine)
        asked.append(Upgrade("engine", chosen.name, chosen.version or ""))
    return [*asked, *(Upgrade("provider", *each.partition("@")[::2]) for each in with_providers)]
