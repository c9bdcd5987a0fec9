"""`tfknot targets`. What reaches outside is imported on use."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument

import tfknot
from tfknot.render import as_json, as_text
from tfknot.report import Outcome
from tfknot.report.targets import RefreshedObjects, TargetList
from tfknot.wording import amount, counted
from tfknot_connectors.predicting import NoPlanError
from tfknot_service.cli.options import Many, PreviewOptions, option, with_options
from tfknot_service.cli.plan_options import plan_options
from tfknot_service.cli.results import check, write_patches
from tfknot_service.cli.terminal import fail, tell, working, write

_NOT_SAFE = "no targets are safe for this change: run the whole plan."


@dataclass(kw_only=True, repr=False, eq=False)
class TargetsOptions(PreviewOptions):
    """The options of `preview`, with those that mean something else here, and those that are refused."""

    format: Literal["text", "json"] = option(None, "text prints one -target per line.", "text")
    replace: Many = option("ADDR", "A -replace that the plan will be given.")
    remove: Many = option(None, "", hidden=True)
    update: Many = option(None, "", hidden=True)
    target: Many = option(None, "", hidden=True)
    destroy: bool = option(None, "", False, hidden=True)


@with_options
def targets(
    options: TargetsOptions,
    folder: Annotated[Path, Argument(metavar="[DIR]", help="A root module or a Terragrunt unit.")] = Path(),
) -> None:
    """Print -target options that make a plan faster. They cover the whole change. With none, plan everything."""
    from tfknot_service.cli.changes import one_change

    report = None
    try:
        with working() as progress, one_change(folder, _checked(options, folder), progress) as change:
            replaced = change.options.replace or ()
            found = tfknot.targets(change.predictor, replace=replaced, same_providers=options.no_base)
            # The rules take longer than the targets, so they run only if something asks for their report.
            if options.fail_on or options.verbose or options.patch or options.patch_dir:
                report = change.report()
            change.send()
    except NoPlanError as error:
        _write(_whole_plan(tuple(gap.message for gap in error.report.gaps), "unknown", 0), options)
        fail(_NOT_SAFE)
    if change.leaves_state:
        reasons = (*found.reasons, "The change points the backend at another state.")
        found = _whole_plan(reasons, found.outcome, found.objects.whole)
    if options.no_base:
        change.base_name = "none, so the providers are taken to be unchanged"
    change.tell_sources()
    _write(found, options)
    if report:
        write_patches(report.fixes, change.patched_files, options)
        typer.echo(as_text(report, verbose=options.verbose), err=True, nl=False)
        check([("", report)], options)
    if found.targets is None:
        fail(_NOT_SAFE)
    if found.targets:
        refreshed, objects = amount(found.objects.targeted), counted(found.objects.whole, "object")
        tell(f"With these targets the plan refreshes {refreshed} of {objects}.")
    else:
        tell("No change, so there is nothing to plan. The text format prints one target that matches nothing.")
    tell("A targeted plan sees no drift elsewhere, so keep a scheduled whole plan.")
    if change.is_unsent:
        raise typer.Exit(2)


def _checked(options: TargetsOptions, folder: Path) -> TargetsOptions:
    asked = plan_options(options, folder.resolve())[0]
    if asked.target or asked.destroy:
        raise tfknot.InputError(
            "this picks a normal plan's targets: leave out -target and -destroy, in TF_CLI_ARGS too"
        )
    if asked.remove or asked.update:
        raise tfknot.InputError("no plan can be given --remove or --update: edit the configuration instead")
    return options


def _write(found: TargetList, options: TargetsOptions) -> None:
    write(as_json(found) if options.format == "json" else "".join(f"{argument}\n" for argument in found.arguments))
    for reason in found.reasons:
        tell(reason)


def _whole_plan(reasons: tuple[str, ...], outcome: Outcome, objects: int) -> TargetList:
    refreshed = RefreshedObjects(targeted=objects, whole=objects)
    outcome = "fails" if outcome == "fails" else "unknown"
    return TargetList(targets=None, outcome=outcome, objects=refreshed, reasons=reasons)
