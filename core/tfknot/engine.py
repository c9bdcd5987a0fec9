"""Which engine is modelled, and the table of how engines and versions differ."""

import re
from functools import cache
from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from tfknot.errors import InputError

EngineName = Literal["terraform", "opentofu"]
EngineVersion = tuple[int, int, int]

_NEWEST_MEASURED: dict[EngineName, EngineVersion] = {"terraform": (1, 15, 5), "opentofu": (1, 11, 5)}
NEWEST_MODELLED: dict[EngineName, tuple[int, int]] = {"terraform": (1, 16), "opentofu": (1, 12)}
"""The series after the newest that was measured is modelled from the engine's source."""
_VERSION = re.compile(r"v?([0-9]{1,4})\.([0-9]{1,4})(?:\.([0-9]{1,4}))?")
_NAMES: dict[str, EngineName] = {
    "terraform": "terraform",
    "tf": "terraform",
    "opentofu": "opentofu",
    "tofu": "opentofu",
}


class Engine(Struct, frozen=True):
    name: EngineName = "terraform"
    version: str | None = None
    """None where the input does not say; the newest engine that was measured is then assumed."""
    assumed: bool | UnsetType = UNSET
    """True where nothing in the input tells Terraform from OpenTofu. Terraform is then modelled."""

    @classmethod
    def parse(cls, text: str) -> "Engine":
        """Read `terraform@1.10.3`, `opentofu@1.11` or a bare name."""
        name, _, version = text.strip().lower().replace(" ", "@", 1).partition("@")
        if name not in _NAMES or (version and not _VERSION.match(version)):
            raise InputError(f"{text!r} is not an engine: write it like terraform@1.10.3 or opentofu@1.11.5")
        return cls.of(_NAMES[name], version)

    @classmethod
    def of(cls, name: EngineName, version: object) -> "Engine":
        """Keep only the numbers of a version that came from a file."""
        match = _VERSION.match(version) if isinstance(version, str) else None
        return cls(name, match[0].removeprefix("v") if match else None)

    @property
    def numbers(self) -> EngineVersion:
        match = _VERSION.match(self.version or "")
        # A version without its patch number stands for the last release of that series.
        return (int(match[1]), int(match[2]), int(match[3] or 99)) if match else _NEWEST_MEASURED[self.name]

    @property
    def title(self) -> str:
        return "OpenTofu" if self.name == "opentofu" else "Terraform"

    @property
    def command(self) -> str:
        return "tofu" if self.name == "opentofu" else "terraform"

    @property
    def behaviour(self) -> "Behaviour":
        return _behaviour(self)

    def __str__(self) -> str:
        name = "Terraform or OpenTofu" if self.assumed else self.title
        return f"{name} {self.version or ''}".strip()


MEASURED = (
    Engine("terraform", "1.5.7"),
    Engine("terraform", "1.10.3"),
    Engine("terraform", "1.15.5"),
    Engine("opentofu", "1.11.5"),
)
NEWEST_MEASURED = MEASURED[2]


class Behaviour(Struct, frozen=True, kw_only=True):
    destroy_provisioners_refer: bool
    """A destroy-time provisioner's references are edges from the destroy node."""
    values_wait_for_destroys: bool
    """In a full destroy, an output or local waits for the destruction of what it reads."""
    removed_objects_keep_create_before_destroy: bool
    """A removed object is destroyed with its stored create_before_destroy flag."""
    refresh_rewrites_dependencies: bool
    """An unchanged object's stored dependencies are replaced by the configured ones."""
    blocks_carry_references: bool
    """In the apply graph a block's own node has all its references. Otherwise an unchanged block ends a path."""
    unchanged_get_destroy_edges: bool
    cross_provider_check: Literal["none", "whole-graph", "walk"]
    """How a destroy edge between two provider configurations is tested before it is kept."""
    forget_is_ordered: bool
    """A forget node gets the edges of a destroy node."""
    removed_dependents_force_create_before_destroy: bool
    """A removed create_before_destroy object passes its flag on to its stored dependencies."""
    validations_are_nodes: bool
    splits_variables: bool
    """A variable is printed as two nodes: one takes its value, and the other is what references wait for."""
    prints_expand_nodes: bool
    stores_absolute_dependencies: bool
    """Otherwise a stored dependency can be relative to its module."""
    stores_exact_dependencies: bool
    """Otherwise a dependency on a module stands for all its blocks, so stored loops prove nothing."""
    providers_have_sources: bool
    """A provider's address holds its registry and namespace, and not only its type."""
    plans_record_mode: bool
    """A binary plan says whether it is a full destroy."""
    marks_plans_applyable: bool
    reads_tofu_files: bool
    registry: str
    """The host of a provider whose source names none."""
    missing_output_means_module: bool
    """A reference to an output that does not exist waits for the whole module. Otherwise it waits for nothing."""
    functions_need_provider: bool
    """A call of a provider's function waits for that provider's configuration."""
    import_keys_refer: bool
    """The computed keys in an import's `to` are references."""
    has_removed_blocks: bool
    removed_takes_lifecycle: bool
    removed_forgets_by_default: bool
    has_moved_blocks: bool
    moves_across_packages: bool
    """A `moved` block can name what stands in a registry or git module."""
    implies_module_moves: bool
    """A module call that gains or loses `count` moves to or from index 0 with no `moved` block, as a resource does."""
    triggering_actions: frozenset[str]
    """The actions on an instance that fire a `replace_triggered_by` which names it."""
    stores_inherited_setting_late: bool
    """create_before_destroy that comes from a block with no instances is only stored at the next refresh."""
    stores_skip_destroy: bool
    """`destroy = false` is recorded in the state, and so outlives its block."""
    modules_wait_for_checks: bool
    """The end of a module waits for its check blocks and their data sources."""
    modules_wait_for_deposed: bool
    """In a plan, the end of a module waits for its deposed objects. Terraform 1.6 to 1.9 were not tried."""
    deposed_wait_for_dependents: bool
    """In a plan, a deposed object waits for those of its dependents, so a target pulls them in."""
    triggers_are_nodes: bool
    """Each action of an `action_trigger` is a node. Later engines order actions in a way that is not modelled."""
    is_newer_than_model: bool
    fully_modelled: bool
    """Older engines have further edges, so finding no cycle proves nothing there."""
    refines_unknowns: bool
    """An unknown can be known not to be null, to start with some text or to lie in a range."""
    short_circuits: bool
    """`false && x` is false even where `x` is unknown or fails."""
    counts_from_the_end: bool
    """`element` takes a negative index."""
    stores_schema_sensitivity: bool
    """A state also marks the attributes that a provider's schema calls sensitive."""
    keeps_all_marks: bool
    """A conditional has the marks of all its three parts, and an unknown result has those of its operands."""
    marks_module_outputs: bool
    """A module's output is surely marked for being declared sensitive. Terraform 1.10 loses that mark in a plan."""
    timed_as: Engine
    """The measured engine whose speed is nearest."""
    is_older_than_measured: bool


@cache
def _behaviour(engine: Engine) -> Behaviour:
    tofu = engine.name == "opentofu"
    # OpenTofu forked from Terraform 1.5.
    version = (1, 5, 7) if tofu else engine.numbers
    return Behaviour(
        destroy_provisioners_refer=version < (0, 13, 0),
        values_wait_for_destroys=version < (0, 13, 0),
        removed_objects_keep_create_before_destroy=version >= (0, 13, 0),
        refresh_rewrites_dependencies=version >= (0, 14, 0),
        blocks_carry_references=tofu or not (0, 13, 0) <= version < (1, 6, 0),
        unchanged_get_destroy_edges=(1, 3, 0) <= version <= (1, 3, 3),
        cross_provider_check="none" if version < (1, 3, 2) else "whole-graph" if version < (1, 11, 0) else "walk",
        forget_is_ordered=not tofu,
        removed_dependents_force_create_before_destroy=version >= (1, 16, 0),
        validations_are_nodes=tofu or version >= (1, 9, 0),
        splits_variables=tofu and engine.numbers >= (1, 9, 0),
        prints_expand_nodes=engine.numbers >= (0, 13, 0),
        stores_absolute_dependencies=version >= (0, 13, 0),
        stores_exact_dependencies=engine.numbers >= (0, 13, 0),
        providers_have_sources=version >= (0, 13, 0),
        plans_record_mode=version >= (0, 15, 0),
        marks_plans_applyable=version >= (1, 8, 0),
        reads_tofu_files=tofu,
        registry="registry.opentofu.org" if tofu else "registry.terraform.io",
        missing_output_means_module=version >= (1, 9, 0),
        functions_need_provider=tofu,
        import_keys_refer=tofu,
        has_removed_blocks=engine.numbers >= (1, 7, 0),
        removed_takes_lifecycle=not tofu or engine.numbers >= (1, 10, 0),
        removed_forgets_by_default=tofu,
        has_moved_blocks=version >= (1, 1, 0),
        moves_across_packages=version >= (1, 3, 0),
        implies_module_moves=tofu and engine.numbers >= (1, 11, 0),
        triggering_actions=frozenset({"update", "delete-create", "create-delete"}).union(
            {"create", "create-forget"} if tofu and engine.numbers >= (1, 12, 0) else ()
        ),
        stores_inherited_setting_late=version < (1, 10, 0),
        stores_skip_destroy=tofu,
        modules_wait_for_checks=not (tofu and engine.numbers >= (1, 12, 0)),
        modules_wait_for_deposed=version < (1, 10, 0),
        deposed_wait_for_dependents=version >= (1, 10, 0),
        triggers_are_nodes=version < (1, 16, 0),
        is_newer_than_model=engine.numbers[:2] > NEWEST_MODELLED[engine.name],
        fully_modelled=version >= (1, 0, 0) and not (1, 3, 0) <= version <= (1, 3, 3),
        refines_unknowns=engine.numbers >= (1, 6, 0),
        short_circuits=engine.numbers >= ((1, 10, 0) if tofu else (1, 12, 0)),
        counts_from_the_end=engine.numbers >= (1, 10, 0),
        stores_schema_sensitivity=engine.numbers >= (1, 10, 0),
        keeps_all_marks=engine.numbers >= ((1, 11, 0) if tofu else (1, 10, 0)),
        marks_module_outputs=not (1, 6, 0) <= version < (1, 15, 0),
        # Terraform 1.10 and 1.13 changed how a reference is evaluated.
        timed_as=MEASURED[3 if tofu else 2 if version >= (1, 13, 0) else 1 if version >= (1, 10, 0) else 0],
        is_older_than_measured=engine.numbers < (1, 5, 0),
    )
