"""Names what a saved plan holds and tfknot does not understand."""

from collections.abc import Iterator, Sequence

from tfknot.model import Gap
from tfknot.wording import listed

DEFERRED_CHANGES = Gap("plan", "deferred_changes", "The plan puts off some changes, which tfknot does not model.")
INVOKED_ACTION = Gap("plan", "invoke", "The plan invokes an action directly, which tfknot does not model.")
HIDDEN_ACTIONS = Gap(
    "plan", "action", "Plan JSON does not show what actions refer to, so a cycle can go unseen. The binary plan does."
)
HIDDEN_CHECKS = Gap(
    "plan",
    "check",
    "Plan JSON does not show which reads are in check blocks, so a cycle can go unseen. The binary plan does.",
)


def unknown_actions(addresses: Sequence[str]) -> Iterator[Gap]:
    if addresses:
        yield Gap("action", addresses[0], f"tfknot does not know what the plan does to {listed(addresses)}.")


def unknown_fields(names: Sequence[str]) -> Iterator[Gap]:
    if names:
        yield Gap(
            "plan", names[0], f"The plan holds {listed(names)}, which tfknot does not know. It may bear on the graph."
        )
