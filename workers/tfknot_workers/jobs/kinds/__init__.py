"""The kinds of job. To add one, write a module with `run` and `record`, and list it here."""

from collections.abc import Callable
from typing import NamedTuple

from tfknot_workers.jobs.batch import Batch
from tfknot_workers.jobs.kinds import (
    analysis,
    compare,
    configure,
    history,
    links,
    predict,
    read,
    reassess,
    releases,
    status,
    survey,
    upgrade,
)
from tfknot_workers.jobs.outcomes import JobOutcome
from tfknot_workers.jobs.transaction import Results, Transaction


class JobKind(NamedTuple):
    """The functions that run one kind of job and record its outcome."""

    run: Callable[[Batch, str], JobOutcome]
    """Does the work for one subject, and writes nothing. It may raise InputError or SourceError."""
    record: Callable[[Transaction, Results], None]
    """Stores the outcomes of a batch's jobs of this kind, failures included."""


# Recorded in this order. Reads come last, since a new state outdates what the others found in the old one.
KINDS = {
    "analysis": JobKind(analysis.run, analysis.record),
    "reassess": JobKind(reassess.run, reassess.record),
    "history": JobKind(history.run, history.record),
    "survey": JobKind(survey.run, survey.record),
    "configure": JobKind(configure.run, configure.record),
    "compare": JobKind(compare.run, compare.record),
    "predict": JobKind(predict.run, predict.record),
    "status": JobKind(status.run, status.record),
    "releases": JobKind(releases.run, releases.record),
    "upgrade": JobKind(upgrade.run, upgrade.record),
    "links": JobKind(links.run, links.record),
    "read": JobKind(read.run, read.record),
}
