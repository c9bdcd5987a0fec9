"""A fix's commands name no variables, since their values may be secret. Run as they stand, they plan another change."""

from msgspec.structs import replace

from tfknot.engine import Engine
from tfknot.report import Finding, Fix

_REMINDER = "Add your -var-file and -var options to each command."


def reminding_of_variables(finding: Finding, engine: Engine) -> Finding:
    return replace(finding, fixes=tuple(_reminding(fix, engine) for fix in finding.fixes))


def _reminding(fix: Fix, engine: Engine) -> Fix:
    planning = (f"{engine.command} apply", f"{engine.command} destroy")
    is_affected = any(command.startswith(planning) for command in fix.commands)
    return replace(fix, summary=f"{fix.summary} {_REMINDER}") if is_affected else fix
