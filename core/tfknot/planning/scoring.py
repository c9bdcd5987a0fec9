"""Holds a prediction against the plan that the engine made of the same configuration and state."""

from collections import Counter
from typing import Literal

from msgspec import Struct

from tfknot.addrs import parse_address, resource_type
from tfknot.model import Action
from tfknot.report import Report

Agreement = Literal["right", "doubted", "wrong"]
"""`doubted` is a miss where the prediction said that it was not sure, and `wrong` is one where it was sure."""


class PlanActions(Struct, frozen=True, kw_only=True):
    """What a comparison needs of a predicted or a real plan. It holds no attribute value."""

    current: dict[str, Action]
    """By the address of each instance that changes."""
    deposed: tuple[str, ...] = ()
    """The instances of which a deposed object is destroyed."""
    unsure_instances: tuple[str, ...] = ()
    unsure_resources: tuple[str, ...] = ()
    """Instances of these may change though they are not listed."""
    has_gaps: bool = False
    fails: bool = False

    @classmethod
    def of(cls, report: Report) -> "PlanActions":
        change = report.change
        assert change
        return cls(
            current={item.address: item.action for item in change.actions if not item.deposed},
            deposed=tuple(item.address for item in change.actions if item.deposed),
            unsure_instances=tuple(item.address for item in change.actions if not item.certain),
            unsure_resources=tuple(doubt.address for doubt in change.doubts),
            has_gaps=bool(report.gaps),
            fails=change.outcome == "fails",
        )


class Miss(Struct, frozen=True, kw_only=True):
    """An object for which the real plan has another action than the predicted one."""

    address: str
    predicted: Action
    real: Action
    certain: bool
    """The prediction was sure of its action."""
    deposed: bool = False

    @property
    def resource_type(self) -> str:
        return _type_of(self.address)


class Comparison(Struct, frozen=True, kw_only=True):
    """How a prediction and the real plan agree."""

    right: dict[str, int]
    """By resource type, the actions that both have."""
    misses: tuple[Miss, ...]
    false_failure: bool = False
    """The prediction said that the plan fails, and it does not."""

    @property
    def agreement(self) -> Agreement:
        if self.false_failure or any(miss.certain for miss in self.misses):
            return "wrong"
        return "doubted" if self.misses else "right"

    def by_type(self) -> Counter[tuple[str, Agreement]]:
        counts = Counter[tuple[str, Agreement]]({(name, "right"): count for name, count in self.right.items()})
        for miss in self.misses:
            counts[miss.resource_type, "wrong" if miss.certain else "doubted"] += 1
        return counts


def compare(prediction: PlanActions, real: PlanActions) -> Comparison:
    unsure_instances, unsure_resources = set(prediction.unsure_instances), set(prediction.unsure_resources)

    def was_certain(address: str) -> bool:
        if address in prediction.current:
            return address not in unsure_instances
        return not prediction.has_gaps and parse_address(address).block not in unsure_resources

    predicted_actions, real_actions = _by_object(prediction), _by_object(real)
    right, misses = Counter[str](), []
    for each in sorted(predicted_actions.keys() | real_actions.keys()):
        address, deposed = each
        predicted, planned = predicted_actions.get(each, "no-op"), real_actions.get(each, "no-op")
        if predicted == planned:
            right[_type_of(address)] += 1
        else:
            certain = was_certain(address)
            misses.append(Miss(address=address, predicted=predicted, real=planned, certain=certain, deposed=deposed))
    return Comparison(right=dict(right), misses=tuple(misses), false_failure=prediction.fails and not real.fails)


def _by_object(plan: PlanActions) -> dict[tuple[str, bool], Action]:
    """By the address, and by whether the object is deposed."""
    deposed: dict[tuple[str, bool], Action] = {(address, True): "delete" for address in plan.deposed}
    return {(address, False): action for address, action in plan.current.items()} | deposed


def _type_of(address: str) -> str:
    return resource_type(parse_address(address).resource)
