"""What the rules about links share."""

from collections.abc import Iterable

from tfknot.grouping import grouped
from tfknot.report.links import WorkspaceLink
from tfknot.wording import listed, verb


def by_producer(links: Iterable[WorkspaceLink]) -> dict[str, list[WorkspaceLink]]:
    """A workspace that reads its own state does so for the values of its last apply, so that is no link to judge."""
    return grouped((link.producer, link) for link in links if link.producer and link.producer != link.consumer)


def named(outputs: Iterable[str], links: Iterable[WorkspaceLink]) -> str:
    names = sorted(set(outputs))
    noun = "parameter" if all(link.kind == "ssm_parameter" for link in links) else "output"
    return f"the {verb(names, noun, f'{noun}s')} {listed(names)}"


def addresses(links: Iterable[WorkspaceLink]) -> tuple[str, ...]:
    return tuple(sorted({link.address for link in links}))
