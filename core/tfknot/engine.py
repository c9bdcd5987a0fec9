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
    """Terraform or OpenTofu, in the version that is modelled."""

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


class Behaviour:
    """What one engine does, wherever engines and their versions differ."""

    def __init__(self, engine: Engine) -> None:
        tofu, own = engine.name == "opentofu", engine.numbers
        # The version of Terraform whose code the engine has. OpenTofu forked from 1.5.
        version = (1, 5, 7) if tofu else own

        self.destroy_provisioners_refer = version < (0, 13, 0)
        """A destroy-time provisioner's references are edges from the destroy node."""
        self.values_wait_for_destroys = version < (0, 13, 0)
        """In a full destroy, an output or local waits for the destruction of what it reads."""
        self.removed_objects_keep_create_before_destroy = version >= (0, 13, 0)
        """A removed object is destroyed with its stored create_before_destroy setting."""
        self.refresh_rewrites_dependencies = version >= (0, 14, 0)
        """An unchanged object's stored dependencies are replaced by the configured ones."""
        self.blocks_carry_references = tofu or not (0, 13, 0) <= version < (1, 6, 0)
        """In the apply graph a block's own node has all its references. Otherwise an unchanged block ends a path."""
        self.unchanged_get_destroy_edges = (1, 3, 0) <= version <= (1, 3, 3)
        self.cross_provider_check: Literal["none", "whole-graph", "walk"] = (
            "none" if version < (1, 3, 2) else "whole-graph" if version < (1, 11, 0) else "walk"
        )
        """How a destroy edge between two provider configurations is tested before it is kept."""
        self.forget_is_ordered = not tofu
        """A forget node gets the edges of a destroy node."""
        self.removed_dependents_force_create_before_destroy = version >= (1, 16, 0)
        """A removed create_before_destroy object passes that setting on to its stored dependencies."""
        self.validations_are_nodes = tofu or version >= (1, 9, 0)
        self.splits_variables = tofu and own >= (1, 9, 0)
        """A variable is printed as two nodes: one takes its value, and the other is what references wait for."""
        self.prints_expand_nodes = own >= (0, 13, 0)
        self.stores_absolute_dependencies = version >= (0, 13, 0)
        """Otherwise a stored dependency can be relative to its module."""
        self.stores_exact_dependencies = own >= (0, 13, 0)
        """Otherwise a dependency on a module stands for all its blocks, so stored cycles prove nothing."""
        self.providers_have_sources = version >= (0, 13, 0)
        """A provider's address holds its registry and namespace, and not only its type."""
        self.plans_record_mode = version >= (0, 15, 0)
        """A binary plan says whether it is a full destroy."""
        self.marks_plans_applyable = version >= (1, 8, 0)
        self.reads_tofu_files = tofu
        self.registry = "registry.opentofu.org" if tofu else "registry.terraform.io"
        """The host of a provider whose source names none."""
        self.missing_output_means_module = version >= (1, 9, 0)
        """A reference to an output that does not exist waits for the whole module. Otherwise it waits for nothing."""
        self.functions_need_provider = tofu
        """A call of a provider's function waits for that provider's configuration."""
        self.import_keys_refer = tofu
        """The computed keys in an import's `to` are references."""
        self.has_removed_blocks = own >= (1, 7, 0)
        self.removed_takes_lifecycle = not tofu or own >= (1, 10, 0)
        self.removed_forgets_by_default = tofu
        self.has_moved_blocks = version >= (1, 1, 0)
        self.moves_across_packages = version >= (1, 3, 0)
        """A `moved` block can name what stands in a registry or git module."""
        self.implies_module_moves = tofu and own >= (1, 11, 0)
        """As with a resource, a module call that gains or loses `count` moves to or from index 0 by itself."""
        self.triggering_actions = frozenset({"update", "delete-create", "create-delete"}).union(
            {"create", "create-forget"} if tofu and own >= (1, 12, 0) else ()
        )
        """The actions on an instance that fire a `replace_triggered_by` which names it."""
        self.stores_inherited_setting_late = version < (1, 10, 0)
        """create_before_destroy that comes from a block with no instances is only stored at the next refresh."""
        self.stores_skip_destroy = tofu
        """`destroy = false` is recorded in the state, and so outlives its block."""
        self.modules_wait_for_checks = not (tofu and own >= (1, 12, 0))
        """The end of a module waits for its check blocks and their data sources."""
        self.modules_wait_for_deposed = version < (1, 10, 0)
        """In a plan, the end of a module waits for its deposed objects. Terraform 1.6 to 1.9 were not tried."""
        self.deposed_wait_for_dependents = version >= (1, 10, 0)
        """In a plan, a deposed object waits for those of its dependents, so a target pulls them in."""
        self.triggers_are_nodes = version < (1, 16, 0)
        """Each action of an `action_trigger` is a node. Later engines order actions in a way that is not modelled."""
        self.is_newer_than_model = own[:2] > NEWEST_MODELLED[engine.name]
        self.fully_modelled = version >= (1, 0, 0) and not (1, 3, 0) <= version <= (1, 3, 3)
        """Older engines have further edges, so finding no cycle proves nothing there."""
        self.refines_unknowns = own >= (1, 6, 0)
        """An unknown can be known not to be null, to start with some text or to lie in a range."""
        self.short_circuits = own >= ((1, 10, 0) if tofu else (1, 12, 0))
        """`false && x` is false even where `x` is unknown or fails."""
        self.counts_from_the_end = own >= (1, 10, 0)
        """`element` takes a negative index."""
        self.stores_schema_sensitivity = own >= (1, 10, 0)
        """A state also marks the attributes that a provider's schema calls sensitive."""
        self.keeps_all_marks = own >= ((1, 11, 0) if tofu else (1, 10, 0))
        """A conditional has the marks of all its three parts, and an unknown result has those of its operands."""
        self.marks_module_outputs = not (1, 6, 0) <= version < (1, 15, 0)
        """A module's output is surely marked for being declared sensitive. Terraform 1.10 loses that mark in a plan."""
        self.timed_as = MEASURED[3 if tofu else 2 if version >= (1, 13, 0) else 1 if version >= (1, 10, 0) else 0]
        """The measured engine whose speed is nearest. Terraform 1.10 and 1.13 changed how references are evaluated."""
        self.is_older_than_measured = own < (1, 5, 0)


_behaviour = cache(Behaviour)
