"""Runs an analysis as the command line and `TF_CLI_ARGS` ask for it, with their options in the engine's order."""

import dataclasses
import os
from pathlib import Path
from typing import Any, TypeVar

import tfknot
from tfknot.planning.inputs import Input
from tfknot.readers.reader import read_file
from tfknot.text import to_text
from tfknot_connectors.arguments import arguments_for, plan_options_in
from tfknot_service.cli.options import AnalysisOptions

Options = TypeVar("Options", bound=AnalysisOptions)


def plan_options(given: Options, folder: Path | None) -> tuple[Options, tfknot.Variables]:
    """With what `TF_CLI_ARGS` adds to a plan of the root module in `folder`. Without one, it has no plan to bear on."""
    root = (folder or Path()).absolute()
    replace, target, destroy, others = [], [], given.destroy, []
    for name, value in plan_options_in(arguments_for("plan", os.environ)) if folder else ():
        if name == "replace":
            replace.append(value)
        elif name == "target":
            target.append(value)
        elif name == "target-file":
            lines = map(str.strip, to_text(read_file(root / value, tfknot.Limits())).splitlines())
            target += [line for line in lines if line and not line.startswith("#")]
        elif name == "destroy":
            destroy = True
        else:
            others.append((name, str(root / value) if name == "var-file" else value))
    assignments, files = iter(given.var or ()), map(Path, given.var_file or ())
    for name in given.option_order:
        if name == "var":
            others.append(("var", next(assignments)))
        elif name == "var_file":
            # It may also be named from the root module, as after `-chdir`.
            file = next(files)
            others.append(("var-file", str(file.absolute() if file.exists() else root / file)))
    replace, target = replace + (given.replace or []), target + (given.target or [])
    options = dataclasses.replace(given, replace=replace, target=target, destroy=destroy)
    return options, tfknot.Variables(options=tuple(others), environment=os.environ)


def analyzed(
    source: Input | tfknot.Predictor, options: AnalysisOptions, *, may_patch: bool = True, **arguments: Any
) -> tfknot.Report:
    return tfknot.analyze(
        source,
        replace=options.replace or (),
        remove=options.remove or (),
        update=options.update or (),
        destroy=options.destroy,
        target=options.target or (),
        ignore_file=options.ignore_file,
        use_ignores=not options.no_ignore,
        # The text report only names a patch. JSON would hold it, and source text can hold secrets, so it must be asked.
        patches=may_patch and (options.format == "text" or bool(options.patch or options.patch_dir)),
        thresholds=tfknot.Thresholds(
            warning_seconds=options.warning_seconds,
            critical_seconds=options.critical_seconds,
            data_types=tuple(options.data_type or ()),
            object_seconds=options.object_seconds,
            parallelism=options.parallelism,
        ),
        **arguments,
    )
