"""What `tfknot targets` answers. Its JSON form is a public format."""

from msgspec import Struct

from tfknot.report import Outcome

NOTHING = "terraform_data.tfknot_no_change"
"""A target that matches nothing. With no target at all, the engine would plan everything."""


class RefreshedObjects(Struct, frozen=True, kw_only=True):
    """How many resource instances and data sources a plan refreshes, with the targets and without them."""

    targeted: int
    whole: int


class TargetList(Struct, frozen=True, kw_only=True):
    """The `-target` addresses whose plan has every action of the whole plan."""

    targets: tuple[str, ...] | None
    """Empty where there is nothing to plan. None where only the whole plan is safe."""
    outcome: Outcome
    objects: RefreshedObjects
    reasons: tuple[str, ...] = ()
    """Why only the whole plan is safe."""

    @property
    def arguments(self) -> list[str]:
        """The options of `plan`. There are none only where the whole plan is needed."""
        return [] if self.targets is None else [f"-target={target}" for target in self.targets or (NOTHING,)]
