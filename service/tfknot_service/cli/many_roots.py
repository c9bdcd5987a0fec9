"""Output and exit status of a command that answers for many workspaces."""

from functools import cache
from pathlib import Path

import typer

import tfknot
from tfknot.render import as_json, workspaces
from tfknot.report.workspaces import WorkspacesReport
from tfknot_service.cli.options import FailOn
from tfknot_service.cli.surroundings import site_of
from tfknot_service.cli.terminal import fail, text_style, write
from tfknot_service.output_formats import Format


def check_format(output: Format) -> None:
    if output not in ("text", "json", "markdown", "sarif"):
        raise tfknot.InputError("many workspaces cannot be drawn: use --format text, json, markdown or sarif")


def finish_many(
    report: WorkspacesReport, output: Format, fail_on: FailOn | None, folder: Path, *, allow_gaps: bool = False
) -> None:
    """As for one workspace: 1 if a finding reaches `fail_on`, or else 2 if something was not seen."""
    write(_written(report, output, folder))
    if fail_on and any(each.report and each.report.fails(fail_on.value) for each in report.workspaces):
        raise typer.Exit(1)
    for each in report.workspaces if fail_on and not allow_gaps else ():
        assert fail_on
        causes = [gap.message for gap in each.report.blockers(fail_on.value).unseen] if each.report else [each.error]
        if causes:
            fail(
                f"the check could not see the whole change. In {each.root}, workspace {each.workspace}: "
                f"{(causes[0] or '').removesuffix('.')}. With --allow-gaps it passes anyway."
            )


def _written(report: WorkspacesReport, output: Format, folder: Path) -> str:
    if output == "json":
        return as_json(report)
    if output == "markdown":
        return workspaces.as_markdown(report)
    if output == "sarif":
        return workspaces.as_sarif(report, cache(lambda root: site_of(folder / root)))
    colour, width = text_style()
    return workspaces.as_text(report, colour=colour, width=width)
