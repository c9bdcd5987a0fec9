"""Says in plain words what a prediction could not see."""

from collections.abc import Iterable, Iterator

from tfknot.lang.values import UnseenCause
from tfknot.model import Gap
from tfknot.planning.prediction.outcomes import Outcomes
from tfknot.wording import listed

_MOST_OF_A_KIND = 20
_SHORT = {
    "variable": "var.{} has no value",
    "function": "the function {} is not understood",
    "file": "a file that {} reads is out of reach",
    "module": "{} is not installed",
    "read": "the result of {} is not in the state",
    "attribute": "{} is not known",
    "expression": "{} cannot be worked out",
    "error": "an expression fails at {}",
}
_GAPS = {
    "variable": "var.{} has no value. Give it with --var-file, --var or TF_VAR_{}.",
    "function": "The function {} is not understood, so its results are not seen.",
    "file": "A file that {} reads is outside the repository, too large or a state, so its content is not seen.",
    "expression": "Not understood: {}.",
    "error": "An expression cannot be evaluated, and the engine may reject it too: {}.",
}


def doubt_from(causes: Iterable[UnseenCause]) -> str:
    """A doubt about an attribute is often only the echo of another, so it is named last and alone."""
    ranked = sorted(causes, key=lambda cause: (cause.name.startswith("whether"), cause))
    reasons = [_SHORT[cause.kind].format(cause.name) for cause in ranked if cause.kind != "attribute"]
    reasons = reasons or [_SHORT[cause.kind].format(cause.name) for cause in ranked[:1]]
    return listed(reasons, 2) or "the provider's behaviour is not known"


def gaps_of(outcomes: Outcomes) -> Iterator[Gap]:
    """What only a provider could tell is no gap but a doubt, as nobody can supply it. A module's gap is the graph's."""
    hiding = outcomes.doubt_causes | outcomes.unseen_instances
    for kind, message in _GAPS.items():
        causes = [cause for cause in outcomes.noticed | hiding if cause.kind == kind]
        causes.sort(key=lambda cause: (cause not in hiding, cause.name))
        for cause in causes[:_MOST_OF_A_KIND]:
            # An error stops the engine's plan even if nothing uses the value.
            matters = kind == "error" or cause in hiding
            yield Gap(kind, cause.name, message.format(cause.name, cause.name), hides_change=matters)
    for cause in sorted(outcomes.unseen_instances):
        if cause.kind in ("read", "attribute"):
            yield Gap(cause.kind, cause.name, f"A count or for_each is not seen, since {doubt_from([cause])}.")
    for block in outcomes.unplannable:
        message = (
            f"The count or for_each of {block} is not known until apply, so the plan fails there, and what comes "
            "after it is not seen."
        )
        yield Gap("instances", block, message)
