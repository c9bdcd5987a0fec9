"""`tfknot analyze` and `tfknot explain`."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

import tfknot
from tfknot_connectors.user_cache import learnt_tables
from tfknot_service.cli import options
from tfknot_service.cli.loading import bytes_of, check_names, keys_from, loader, workspace_of
from tfknot_service.cli.patches import are_wanted, write_patches
from tfknot_service.cli.plan_options import plan_options
from tfknot_service.cli.surroundings import ignore_file_in, root_folder
from tfknot_service.cli.terminal import finish, working


def analyze(
    context: typer.Context,
    artifact: Annotated[
        str, typer.Argument(help="A state, a plan, a root module or a Terragrunt unit: a path, a URL, or - for stdin.")
    ],
    config: options.ConfigOption = None,
    base: options.BaseOption = None,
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
    """Report on a state, a plan or a configuration. For a state with --config, predict the plan."""
    with ExitStack() as copies, working() as progress:
        chosen = tfknot.Engine.parse(engine) if engine else None
        load = loader(progress, keys_from(passphrase_file, kms), chosen, copies)
        check_names(artifact, config, base)
        source = load(artifact)
        configuration = (
            None if config is None else load(config, as_configuration=True, is_proposed=bool(source.state_text))
        )
        earlier = None if base is None else load(base, configuration or source, as_configuration=True)
        folder = root_folder(artifact, config, source.artifact)
        asked = plan_options(context, configuration.folder if configuration and source.state_text else None)
        progress("Building the graphs")
        report = tfknot.analyze(
            source,
            config=configuration,
            base=earlier,
            variables=asked.variables,
            workspace=workspace or workspace_of(artifact),
            engine=chosen,
            replace=asked.replace,
            remove=remove or (),
            update=update or (),
            destroy=asked.destroy,
            target=asked.target,
            ignore_file=ignore_file or ignore_file_in(folder),
            use_ignores=not no_ignore,
            patches=are_wanted(output, patch, patch_dir),
            thresholds=tfknot.Thresholds(
                warning_seconds=warning_seconds,
                critical_seconds=critical_seconds,
                data_types=tuple(data_type or ()),
                object_seconds=object_seconds,
                parallelism=parallelism,
            ),
            provider_tables=learnt_tables(os.environ),
        )
    write_patches(report, configuration or source, patch, patch_dir)
    finish(report, output, fail_on, folder, allow_gaps=allow_gaps, verbose=verbose)


def explain(
    log: Annotated[str, typer.Argument(help="The failed run's output: a path, or - to paste it.")],
    plan: Annotated[str | None, typer.Option(metavar="FILE", help="The plan that the run wrote.")] = None,
    state: Annotated[str | None, typer.Option(metavar="FILE", help="The state, where there is no plan.")] = None,
    config: options.ConfigOption = None,
    engine: options.EngineOption = None,
    output: options.FormatOption = "text",
    fail_on: options.FailOnOption = None,
    passphrase_file: options.PassphraseOption = None,
    kms: options.KmsOption = False,
) -> None:
    """Explain an Error: Cycle from the run's log."""
    with working() as progress:
        chosen = tfknot.Engine.parse(engine) if engine else None
        load = loader(progress, keys_from(passphrase_file, kms), chosen)
        check_names(log, plan, state, config)
        text = bytes_of(log)
        loaded = [None if name is None else load(name) for name in (plan, state)]
        configuration = None if config is None else load(config, as_configuration=True)
        progress("Building the graphs")
        report = tfknot.explain(text, plan=loaded[0], state=loaded[1], config=configuration, engine=chosen)
    finish(report, output, fail_on, Path(config) if config and Path(config).is_dir() else None)
