"""`tfknot fleet`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

import tfknot
from tfknot_service.cli.loading import InputLoader, check_names, keys_from
from tfknot_service.cli.options import FailOnOption, Many, ReportOptions, Sources
from tfknot_service.cli.terminal import fail, working, write

_Format = Literal["text", "json", "markdown", "dot", "mermaid"]


def fleet(
    sources: Sources = None,
    config: Annotated[
        Many, Option(metavar="KEY=DIR", help="A state's root module, to see which outputs it uses.")
    ] = None,
    plan: Annotated[Many, Option(metavar="[KEY=]FILE", help="Name the workspaces that this plan would break.")] = None,
    terragrunt: Annotated[
        list[Path] | None, Option(metavar="DIR", help="Add the dependency blocks of the units in this checkout.")
    ] = None,
    output: Annotated[_Format, Option("--format", help="dot and mermaid draw the links.")] = "text",
    fail_on: FailOnOption = None,
    allow_gaps: Annotated[
        bool, Option("--allow-gaps", help="With --fail-on, pass even if some links could not be checked.")
    ] = False,
) -> None:
    """Check the links between workspaces. One reads another through terraform_remote_state, for example."""
    from tfknot.render.fleet import FORMATS
    from tfknot_workers.links.survey import Survey
    from tfknot_workers.settings import SettingsError, load_settings

    with working() as progress:
        check_names(*(sources or ()), *(plan or ()))
        try:
            settings = load_settings(sources or ())
        except SettingsError as error:
            raise tfknot.InputError("; ".join(str(error).splitlines())) from None
        if not settings.sources:
            raise tfknot.InputError("name a source: a folder, or a URL such as s3://bucket/prefix")
        load = InputLoader(progress, keys_from(ReportOptions()))
        configurations = {}
        for key, _, folder in (entry.partition("=") for entry in config or ()):
            if not folder or not (configuration := load(folder, as_configuration=True).artifact.configuration):
                raise tfknot.InputError("--config takes a state's key and its root module, as in app.tfstate=infra/app")
            configurations[key] = configuration
        plans = [(key, load(name).artifact) for key, name in map(_key_and_file, plan or ())]
        report = Survey(settings, progress).report(configurations, plans, terragrunt or ())
    write(FORMATS[output](report))
    if fail_on and any(finding.reaches(fail_on) for finding in report.findings):
        raise typer.Exit(1)
    if fail_on and not report.workspaces:
        fail("the sources hold no state, so nothing was checked")
    if fail_on and report.unseen and not allow_gaps:
        fail(f"{report.unseen[0].message()} With --allow-gaps the check passes without that.")


def _key_and_file(entry: str) -> tuple[str, str]:
    key, equals, name = entry.partition("=")
    return (key, name) if equals and "://" not in key and not Path(entry).exists() else ("", entry)
