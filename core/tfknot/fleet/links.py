"""One workspace reading another. Its JSON form is a public format, and holds names only."""

from typing import Literal

from msgspec import Struct

from tfknot.formats.addresses import module_path, resource_type, spell_instance, split_block
from tfknot.formats.model import Artifact, Configuration, Need
from tfknot.formats.state.connections import LinkKind

LinkStatus = Literal["current", "stale", "broken", "gone", "unchecked", "unwatched"]


class WorkspaceLink(Struct, frozen=True, kw_only=True):
    consumer: str
    producer: str | None
    """None where it is not watched."""
    address: str
    kind: LinkKind
    status: LinkStatus = "unchecked"
    """`gone`: the producer's state is. `broken`: an output is. `unchecked`: the two could not be compared."""
    outputs: tuple[str, ...] = ()
    """Those that the consumer copied and has no default for. For a parameter, the producer's resource."""
    missing: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()

    def need(self, output: str, configuration: Configuration | None) -> Need | None:
        """How the consumer's configuration takes an output. None if it does not."""
        if self.kind == "ssm_parameter":
            return "required"
        path, name = split_block(module_path(self.address))
        module = configuration.modules.get(path) if configuration else None
        if not module or not (use := module.output_uses.get(name)):
            return "unknown"
        need = use.needs.get(output)
        return "unknown" if use.takes_any and need != "required" else need


class Removals(Struct, frozen=True, omit_defaults=True):
    """What a plan would take away from other workspaces."""

    outputs_left: tuple[str, ...] | None = None
    """None where the plan removes none, or does not show it."""
    parameters: tuple[str, ...] = ()
    """The addresses of the SSM parameters that it deletes."""
    outputs_before: tuple[str, ...] | None = None
    """Those of a prediction's base. A branch is not blamed for an output that its base lacks too."""

    @classmethod
    def of(cls, artifact: Artifact) -> "Removals | None":
        plan = artifact.plan
        if not plan or plan.mode == "refresh-only":
            return None
        deleted = (item for item in plan.changes if item.action == "delete" and item.managed and not item.deposed)
        parameters = tuple(
            spell_instance(item.block, item.module, item.key)
            for item in deleted
            if resource_type(item.block) == "aws_ssm_parameter"
        )
        if plan.targets:
            return cls(None, parameters)
        base = plan.prediction.base if plan.prediction else None
        return cls(() if plan.mode == "destroy" else _outputs(artifact), parameters, _outputs(base) if base else None)

    def taken_from(self, link: WorkspaceLink) -> list[str]:
        if link.kind == "ssm_parameter":
            return [name for name in link.outputs if name in self.parameters]
        if self.outputs_left is None:
            return []
        before = link.outputs if self.outputs_before is None else self.outputs_before
        return sorted({*link.outputs} & {*before} - {*self.outputs_left, *link.missing})


def _outputs(artifact: Artifact) -> tuple[str, ...] | None:
    root = artifact.configuration.modules.get("") if artifact.configuration else None
    if not root:
        return None
    return tuple(item.name.removeprefix("output.") for item in root.declarations.values() if item.kind == "output")


def status_of(missing: tuple[str, ...], changed: tuple[str, ...]) -> LinkStatus:
    return "broken" if missing else "stale" if changed else "current"
