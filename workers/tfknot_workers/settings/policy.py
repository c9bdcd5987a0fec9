"""Rules and budgets, and how they differ between workspaces."""

from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from tfknot.options import Thresholds
from tfknot_connectors.fields import Positive, PositiveInt, Rules, Section, Selector, one_or_many

THRESHOLD_SETTINGS = {
    "slow_plan_warning_seconds",
    "slow_plan_critical_seconds",
    "refresh_object_seconds",
    "plan_parallelism",
    "data_types",
    "overrides",
}
"""Those from which a workspace's `Thresholds` are made."""


class BudgetSettings(Section):
    """None turns one off."""

    edges: PositiveInt | None = 1_000_000
    cross_alias_edges: PositiveInt | None = 50_000
    worst_case_seconds: Positive | None = 600
    plan_seconds: Positive | None = 300
    horizon_days: Positive = 60
    jump_factor: Annotated[float, Field(gt=1)] | None = 2


class Override(Selector):
    """Thresholds, budgets and ignored rules for some workspaces only."""

    budgets: BudgetSettings = BudgetSettings()
    ignore_rules: Rules = ()
    slow_plan_warning_seconds: Positive | None = None
    slow_plan_critical_seconds: Positive | None = None
    refresh_object_seconds: Positive | None = None
    plan_parallelism: PositiveInt | None = None


@dataclass(frozen=True)
class Policy:
    """The settings that hold for one workspace."""

    budgets: BudgetSettings
    thresholds: Thresholds
    ignore_rules: frozenset[str]


class PolicySettings(Section):
    """The settings that say what counts as a finding."""

    slow_plan_warning_seconds: Positive = 60
    slow_plan_critical_seconds: Positive = 600
    refresh_object_seconds: Positive = Thresholds().object_seconds
    plan_parallelism: PositiveInt = Thresholds().parallelism
    budgets: BudgetSettings = BudgetSettings()
    ignore_rules: Rules = ()
    data_types: Annotated[tuple[str, ...], BeforeValidator(one_or_many)] = ()
    overrides: tuple[Override, ...] = ()

    @model_validator(mode="after")
    def _thresholds_in_order(self) -> Self:
        if self.slow_plan_warning_seconds > self.slow_plan_critical_seconds:
            raise ValueError("slow_plan_warning_seconds is above slow_plan_critical_seconds")
        return self

    def policy(self, source: str = "", key: str = "") -> Policy:
        """Later overrides win, and ignored rules add up. With no key, the policy for files of no workspace."""
        budgets, ignored = self.budgets, set(self.ignore_rules)
        warning, critical = self.slow_plan_warning_seconds, self.slow_plan_critical_seconds
        each, parallelism = self.refresh_object_seconds, self.plan_parallelism
        for override in self.overrides:
            if key and override.selects(source, key):
                budgets = budgets.model_copy(update=override.budgets.model_dump(exclude_unset=True))
                ignored.update(override.ignore_rules)
                warning = override.slow_plan_warning_seconds or warning
                critical = override.slow_plan_critical_seconds or critical
                each = override.refresh_object_seconds or each
                parallelism = override.plan_parallelism or parallelism
        thresholds = Thresholds(
            warning_seconds=warning,
            critical_seconds=max(warning, critical),
            object_seconds=each,
            parallelism=parallelism,
            data_types=self.data_types,
        )
        return Policy(budgets, thresholds, frozenset(ignored))
