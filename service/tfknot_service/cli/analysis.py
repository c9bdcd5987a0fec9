"""`tfknot analyze` and `tfknot explain`."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import tfknot
from tfknot_connectors.user_cache import learnt_tables
from tfknot_service.cli.loading import InputLoader, bytes_of, check_names, keys_from, workspace_of
from tfknot_service.cli.options import AnalysisOptions, ConfigOption, ReportOptions, with_options
from tfknot_service.cli.plan_options import analyzed, plan_options
from tfknot_service.cli.results import finish, reporting_no_plan, write_patches
from tfknot_service.cli.surroundings import ignore_file_in, root_folder
from tfknot_service.cli.terminal import working


@with_options
def analyze(
    options: AnalysisOptions,
    artifact: Annotated[
        str, Argument(help="A state, a plan, a root module or a Terragrunt unit: a path, a URL, or - for stdin.")
    ],
    config: ConfigOption = None,
) -> None:
    """Report on a state, a plan or a configuration. For a state with --config, predict the plan."""
    with reporting_no_plan(options, None), ExitStack() as copies, working() as progress:
        load = InputLoader(progress, keys_from(options), options.modelled, copies)
        check_names(artifact, config, options.base)
        source = load(artifact)
        configuration = load(config, as_configuration=True, is_proposed=bool(source.state_text)) if config else None
        earlier = load(options.base, configuration or source, as_configuration=True) if options.base else None
        folder = root_folder(artifact, config, source.artifact)
        planned = configuration.folder if configuration and source.state_text else None
        options, variables = plan_options(options, planned)
        options.ignore_file = options.ignore_file or ignore_file_in(folder)
        progress("Building the graphs")
        report = analyzed(
            source,
            options,
            config=configuration,
            base=earlier,
            variables=variables,
            workspace=options.workspace or workspace_of(artifact),
            engine=options.modelled,
            provider_tables=learnt_tables(os.environ),
        )
    write_patches(report.fixes, configuration or source, options)
    finish(report, options, folder)


@with_options
def explain(
    options: ReportOptions,
    log: Annotated[str, Argument(help="The failed run's output: a path, or - to paste it.")],
    plan: Annotated[str | None, Option(metavar="FILE", help="The plan that the run wrote.")] = None,
    state: Annotated[str | None, Option(metavar="FILE", help="The state, where there is no plan.")] = None,
    config: ConfigOption = None,
) -> None:
    """Explain an Error: Cycle from the run's log."""
    with working() as progress:
        load = InputLoader(progress, keys_from(options), options.modelled)
        check_names(log, plan, state, config)
        text = bytes_of(log)
        loaded = [load(name) if name else None for name in (plan, state)]
        configuration = load(config, as_configuration=True) if config else None
        progress("Building the graphs")
        report = tfknot.explain(text, plan=loaded[0], state=loaded[1], config=configuration, engine=options.modelled)
    finish(report, AnalysisOptions(**vars(options)), Path(config) if config and Path(config).is_dir() else None)
