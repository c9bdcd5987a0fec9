"""`stale-remote-state`: an output that this workspace read has changed since."""

from collections.abc import Iterator

from tfknot.fixes.verifier import advice
from tfknot.model import Configuration, Diagnostic
from tfknot.report import Finding, finding_id
from tfknot.report.links import WorkspaceLink
from tfknot.rules.links import addresses, by_producer, named
from tfknot.rules.rule import FleetSubject, Rule
from tfknot.wording import listed

_IS_USED = Diagnostic.of("output-assumed-used").message()


def find(subject: FleetSubject) -> Iterator[Finding]:
    configuration = subject.configuration
    for producer, own in by_producer(subject.reads).items():
        stale = [(link, name) for link in own for name in _changed(link, configuration)]
        if not stale:
            continue
        readers = [link for link, _ in stale]
        what = named((name for _, name in stale), readers)
        is_used = any(link.need(name, configuration) != "unknown" for link, name in stale)
        yield Finding(
            id=finding_id(RULE.id, producer),
            rule=RULE.id,
            severity="warning",
            summary=f"{producer} has changed {what} since this workspace read it.",
            why=(
                f"What was built from {listed(addresses(readers))} still has the old value. The next apply here picks "
                "up the new one, whatever else it was meant to change."
            ),
            addresses=addresses(readers),
            fixes=(advice("Plan and apply this workspace. Any apply picks up the new value."),),
            assumes=None if is_used else _IS_USED,
        )


# Its alert waits, since a pipeline applies a consumer soon after its producer.
RULE = Rule(
    id="stale-remote-state", title="Out of date with another workspace", scope="fleet", find=find, waits_for_apply=True
)


def _changed(link: WorkspaceLink, configuration: Configuration | None) -> Iterator[str]:
    yield from (name for name in link.changed if link.need(name, configuration))
    # Behind try(), an output that is gone breaks nothing, but the fallback takes its place.
    yield from (name for name in link.missing if link.need(name, configuration) == "guarded")
