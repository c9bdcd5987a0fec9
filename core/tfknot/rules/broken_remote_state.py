"""`broken-remote-state`: a state or an output that this workspace reads is gone, or a plan would take it away."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from tfknot.addrs import split_module, without_keys
from tfknot.fixes.verifier import advice
from tfknot.grouping import unique
from tfknot.model import Configuration, Diagnostic, OutputNeed
from tfknot.report import Finding, Location, finding_id
from tfknot.report.links import OutputRemovals, WorkspaceLink
from tfknot.rules.links import addresses, by_producer, named
from tfknot.rules.rule import FleetSubject, Rule
from tfknot.wording import listed, verb

_NOT_KNOWN = Diagnostic.of("output-use-unknown").message()
_Loss = tuple[WorkspaceLink, str, OutputNeed]


def find(subject: FleetSubject) -> Iterator[Finding]:
    for producer, own in by_producer(subject.reads).items():
        if gone := [link for link in own if link.status == "gone"]:
            yield _state_is_gone(producer, gone)
        elif losses := [loss for link in own for loss in _losses(link, link.missing, subject.configuration)]:
            if outputs := [loss for loss in losses if loss[0].kind != "ssm_parameter"]:
                yield _outputs_are_gone(producer, outputs, subject.configuration or Configuration())
            if parameters := [loss for loss in losses if loss[0].kind == "ssm_parameter"]:
                yield _parameters_are_gone(producer, parameters)
    if subject.removals:
        yield from _in_plan(subject, subject.removals)


RULE = Rule(id="broken-remote-state", title="Broken link to another workspace", scope="fleet", find=find)


def _in_plan(subject: FleetSubject, removals: OutputRemovals) -> Iterator[Finding]:
    losses: list[_Loss] = []
    for link in itertools.chain.from_iterable(by_producer(subject.readers).values()):
        configuration, plan = subject.reader_configurations.get(link.consumer), subject.reader_plans.get(link.consumer)
        losses += _losses(link, removals.taken_from(link), configuration, plan)
    if not losses:
        return
    failing = {link.consumer for link, _, need in losses if need == "required"}
    doubtful = {link.consumer for link, _, _ in losses} - failing
    groups = {"will break": failing, "may break": doubtful}
    effects = [f"{effect} {listed(sorted(consumers), 10)}" for effect, consumers in groups.items() if consumers]
    what = _named(losses)
    yield Finding(
        id=finding_id(RULE.id, "plan"),
        rule=RULE.id,
        severity="critical" if failing else "warning",
        summary=f"This change removes {what}, which {' and '.join(effects)}.",
        why=(
            "The apply gives no warning. A workspace that reads the output then fails its next plan, and its destroy "
            "too."
        ),
        addresses=(*sorted({name for _, name, _ in losses}), *sorted(failing | doubtful)),
        fixes=(advice(f"Keep {what} until every workspace that reads it has been applied without it."),),
        assumes=_NOT_KNOWN if doubtful else None,
        introduced=True,
    )


def _losses(
    link: WorkspaceLink,
    outputs: Iterable[str],
    configuration: Configuration | None,
    proposed: OutputRemovals | None = None,
) -> Iterator[_Loss]:
    for name in outputs:
        if (need := link.need(name, configuration, proposed)) and need != "guarded":
            yield link, name, need


def _named(losses: Sequence[_Loss]) -> str:
    return named((name for _, name, _ in losses), (link for link, _, _ in losses))


def _state_is_gone(producer: str, links: Sequence[WorkspaceLink]) -> Finding:
    readers = addresses(links)
    return Finding(
        id=finding_id(RULE.id, producer, "state"),
        rule=RULE.id,
        severity="critical",
        summary=f"The state {producer} is gone, and {listed(readers)} {verb(readers, 'reads', 'read')} it.",
        why="Remote state is read again for every plan, so this workspace's next plan fails, and so does its destroy.",
        addresses=readers,
        pattern="state",
        fixes=(
            advice(f"If the state has moved, point {listed(readers)} at its new place and apply."),
            advice("Otherwise restore the state, or remove the data source and what uses it."),
        ),
    )


def _parameters_are_gone(producer: str, losses: Sequence[_Loss]) -> Finding:
    """Only a warning: a state does not show whether a parameter was deleted, or only taken out of that state."""
    what, readers = _named(losses), addresses(link for link, _, _ in losses)
    return Finding(
        id=finding_id(RULE.id, producer, "parameter"),
        rule=RULE.id,
        severity="warning",
        summary=f"{producer} no longer manages {what}, which this workspace reads through {listed(readers)}.",
        why="No other watched workspace manages it. If it was deleted, this workspace's next plan cannot read it.",
        addresses=readers,
        pattern="parameter",
        fixes=(
            advice("Create the parameter again, or take the value from elsewhere."),
            advice("If it still exists, the next apply of this workspace clears this finding."),
        ),
    )


def _places_of_use(losses: Iterable[_Loss], configuration: Configuration) -> Iterator[Location]:
    for link, output, _ in losses:
        block = without_keys(link.address)
        path, name = split_module(block)
        if path in configuration.modules and (use := configuration.modules[path].output_uses.get(name)):
            yield from (Location(address=block, file=file, line=line) for file, line in use.lines.get(output, ()))


def _outputs_are_gone(producer: str, losses: Sequence[_Loss], configuration: Configuration) -> Finding:
    required = [loss for loss in losses if loss[2] == "required"]
    links = [link for link, _, _ in required or losses]
    what, readers = _named(required or losses), addresses(links)
    verdict = "uses that, so its next plan fails" if required else "fails in its next plan if it uses that"
    new_names = {old: new for link, name, _ in required or losses for old, new in link.renamed if old == name}
    remedies = [
        *(
            f"`{old}` seems to be called `{new}` now. If so, use that name in this workspace."
            for old, new in new_names.items()
        ),
        f"Declare {what} again in the configuration that writes {producer}, and apply that. "
        "Or change this workspace to take the value from elsewhere.",
        *(() if required else ["If nothing here uses it, run `apply -refresh-only` to clear this finding."]),
    ]
    if all(link.kind == "terragrunt" for link in links):
        lacks, why = "does not have", f"Terragrunt reads {listed(readers)} from that state before every command."
    else:
        lacks, why = "no longer has", f"It was there when {listed(readers)} last read that state."
    return Finding(
        id=finding_id(RULE.id, producer, "output"),
        rule=RULE.id,
        severity="critical" if required else "warning",
        summary=f"{producer} {lacks} {what}. This workspace {verdict}.",
        why=f"{why} An apply that removes an output gives no warning.",
        addresses=readers,
        pattern="output",
        locations=unique(_places_of_use(required or losses, configuration)),
        fixes=tuple(map(advice, remedies)),
        assumes=None if required else _NOT_KNOWN,
    )
