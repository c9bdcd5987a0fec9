"""Says in plain words what a prediction could not see."""

from collections.abc import Iterable, Iterator

from tfknot.lang.values import UnseenCause
from tfknot.messages import DOUBTS
from tfknot.model import Diagnostic
from tfknot.planning.prediction.outcomes import Outcomes
from tfknot.wording import listed

_MOST_OF_A_KIND = 20
_CODES = {
    "variable": "unset-variable",
    "function": "unknown-function",
    "file": "file-not-read",
    "expression": "unknown-expression",
    "error": "expression-fails",
    "terragrunt": "terragrunt-value-unseen",
}


def doubt_from(causes: Iterable[UnseenCause]) -> str:
    """A doubt about an attribute is often only the echo of another, so it is named last and alone."""
    ranked = sorted(causes, key=lambda cause: (cause.is_echo, cause))
    reasons = [DOUBTS[cause.kind].format(name=cause.name) for cause in ranked if cause.kind != "attribute"]
    reasons = reasons or [DOUBTS[cause.kind].format(name=cause.name) for cause in ranked[:1]]
    return listed(reasons, 2) or DOUBTS["provider"]


def gaps_of(outcomes: Outcomes, lacking: set[UnseenCause]) -> Iterator[Diagnostic]:
    """What only a provider could tell is no gap but a doubt, as nobody can supply it. A module's gap is the graph's."""
    hiding = outcomes.doubt_causes | outcomes.unseen_instances | lacking
    for kind, code in _CODES.items():
        causes = [cause for cause in outcomes.noticed | hiding if cause.kind == kind]
        causes.sort(key=lambda cause: (cause not in hiding, cause.name))
        for cause in causes[:_MOST_OF_A_KIND]:
            # An error stops the engine's plan even if nothing uses the value.
            matters = kind == "error" or cause in hiding
            yield Diagnostic.of(code, name=cause.name).hiding(matters)
    for cause in sorted(outcomes.unseen_instances):
        if cause.kind in ("read", "attribute"):
            yield Diagnostic.of("instances-unknown", cause=cause.kind, name=cause.name, reason=doubt_from([cause]))
