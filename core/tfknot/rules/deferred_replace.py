"""`deferred-replace`: instances are replaced only because a data source's read waits for apply."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from tfknot.addrs import Resource, has_keys, resource_type
from tfknot.fixes.deferred_reads import read_at_plan_time, triggers_first
from tfknot.fixes.verifier import Verifier, advice
from tfknot.graph.changes.change_set import REPLACING, deferred_reads
from tfknot.graph.configuration.deferral import Wait
from tfknot.graph.configuration.flow import REPETITION, TRIGGER, repeaters
from tfknot.grouping import grouped, unique
from tfknot.model import Diagnostic, ResourceChange
from tfknot.providers.knowledge import is_steady_read
from tfknot.report import Finding, Fix, Link, finding_id
from tfknot.rules.deferrals.causes import DeferralCause, DeferralTracer, Trail
from tfknot.rules.deferrals.chains import DELAYS_TOO, MUST_BE_KNOWN, cause_of, deferral_link, shortened, value_link
from tfknot.rules.rule import Fixable, Rule, Subject
from tfknot.wording import counted, listed, verb

_KNOWN_ARGUMENTS = advice(
    "Take the value from the resource that provides it, or give the data source arguments that are known at plan time."
)


def find(subject: Subject) -> Iterator[Fixable | Diagnostic]:
    return subject.shared(Attribution).findings()


RULE = Rule(id="deferred-replace", title="Likely needless replacement", scope="change", needs=("changes",), find=find)


class Attribution:
    """What a plan's deferred reads bring about, grouped by the line of configuration that is to blame."""

    def __init__(self, subject: Subject) -> None:
        workspace, changes = subject.result.workspace, subject.result.resource_changes
        self._workspace = workspace
        self._replaced: dict[tuple[str, ...], list[Trail]] = defaultdict(list)
        self._failed: dict[tuple[str, ...], list[tuple[Trail, Resource]]] = defaultdict(list)
        self._updated: list[Trail] = []
        reads = deferred_reads(changes, workspace.check_reads)
        self._tracer = DeferralTracer(workspace, changes if reads else (), reads)
        for item in changes if reads else ():
            trails = self._tracer.trails(item) if item.managed and item.action != "no-op" else ()
            if trails and item.action in REPLACING:
                self._replaced[_root(trails)] += trails
            else:
                self._updated += trails
        for trails, block in self._unplannable(changes, reads) if subject.result.stops_early else ():
            self._failed[_root(trails)] += [(trail, block) for trail in trails]

    def findings(self) -> Iterator[Fixable | Diagnostic]:
        yield from (self._replacements(root, trails) for root, trails in self._replaced.items())
        yield from (self._failure(root, pairs) for root, pairs in self._failed.items())
        if trails := [trail for trail in self._updated if not self._may_change(trail)]:
            names = sorted({str(trail.change.address) for trail in trails})
            reason = f"{_are(_reads(trails))} not read until apply"
            yield Diagnostic.of("deferred-update", names[0], addresses=listed(names), reason=reason)

    def causes(self) -> set[str]:
        """The lines of configuration that the findings already blame."""
        replaced = {trail.cause.holder for trails in self._replaced.values() for trail in trails}
        return replaced | {trail.cause.holder for pairs in self._failed.values() for trail, _ in pairs}

    def unplannable(self) -> set[Resource]:
        """The resources and module calls whose unknown count or for_each the findings explain."""
        return {block for pairs in self._failed.values() for _, block in pairs}

    def _unplannable(
        self, changes: Sequence[ResourceChange], reads: list[ResourceChange]
    ) -> Iterator[tuple[tuple[Trail, ...], Resource]]:
        """Blocks and module calls whose count or for_each needs a deferred read."""
        flow = self._workspace.flow
        planned = {name for item in changes for name in repeaters(item.block)}
        for read in {item.block: item for item in reads}.values():
            for block, argument in flow.consumers.get(read.block, ()):
                # What was planned after all did not fail, unless it did in another instance of the read's module.
                may_fail = argument == REPETITION and (block not in planned or has_keys(read.module))
                taken = flow.taken(block, argument, read.block) if may_fail else ()
                if any(self._tracer.is_unknown(read, attribute) for attribute in taken):
                    yield self._tracer.trails(read), block
            # A replacement can fail a plan by itself, on prevent_destroy, so then nothing is guessed.
            if not self._replaced:
                yield from ((self._tracer.trails(read), block) for block in self._behind_locals(read.block, planned))

    def _behind_locals(self, read: Resource, planned: set[Resource]) -> Iterator[Resource]:
        """In plan JSON: where the plan stopped, at a user of the read whose count or for_each comes from a local."""
        flow, stored, bit = self._workspace.flow, self._workspace.stored, self._workspace.graph.bit(read)
        for user in stored.dependents(read):
            if all(other in planned for other in stored.dependencies[user] if other in stored.objects):
                unplanned = (block for block in repeaters(user) if block not in planned)
                yield from (block for block in unplanned if flow.hidden_sources(block, REPETITION) & bit)

    def _may_change(self, trail: Trail) -> bool:
        """Whether there is a sign that the read will give another answer than last time."""
        read, trigger, wait = trail.cause
        if is_steady_read(resource_type(read.block)):
            return False
        if wait is None:
            return read.reason != "read_because_dependency_pending"
        if trigger is None or wait.holder != read.block or resource_type(trigger.block) != resource_type(read.block):
            return False
        # The read likely looks up the very resource that changes, and an attribute that changes with it is used.
        steps = _steps(trail)
        if len(steps) < 2 or not isinstance(steps[1].through, str):
            return False
        taken = self._workspace.flow.taken(steps[1].change.block, steps[1].through, read.block)
        return not taken.isdisjoint((*trigger.changed, *trigger.unknown))

    def _replacements(self, root: tuple[str, ...], trails: list[Trail]) -> Fixable:
        items = unique(trail.change for trail in trails)
        names, reads = sorted(str(item.address) for item in items), _reads(trails)
        may_change = any(map(self._may_change, trails))
        if may_change:
            verdict = "The replacement may well be needed, since what the data source looks up changes too."
        elif all(is_steady_read(resource_type(read)) for read in reads):
            verdict = "The replacement is very likely needless."
        else:
            verdict = "The replacement is likely needless."
        why = (
            f"{_why_deferred(trails[0].cause)} Its result is unknown until then, and an unknown value in an argument "
            "that forces replacement replaces the resource, even if the value turns out to be the same."
        )
        if any(item.action == "create-delete" for item in items):
            why += (
                " With create_before_destroy, destroying the old object can undo the new one where both are the same "
                "thing, as with a policy attachment."
            )
        gain = f"This avoids {counted(len(names), 'replacement')}, if the data source's result is unchanged."

        def fixes(verifier: Verifier) -> Iterator[Fix]:
            found = self._fixes(trails, [item.block for item in items], gain, verifier)
            # To read sooner what this very apply changes would only give the old value.
            return (fix for fix in found if not (may_change and fix.kind in ("loosen-read", "use-resource")))

        finding = Finding(
            id=finding_id("deferred-replace", *root),
            rule="deferred-replace",
            severity="critical",
            summary=f"{_are(names)} replaced only because {_are(reads)} not read until apply. {verdict}",
            why=why,
            addresses=tuple(names),
            chain=shortened(link for trail in _one_per_block(trails) for link in self._links(trail)),
        )
        return Fixable(finding, fixes)

    def _failure(self, root: tuple[str, ...], pairs: list[tuple[Trail, Resource]]) -> Fixable:
        trails, blocks = [trail for trail, _ in pairs], list(dict.fromkeys(block for _, block in pairs))
        links: list[Link] = []
        for trail, block in pairs:
            read = str(trail.change.address)
            links += (*self._links(trail), value_link(self._workspace, read, block, REPETITION, MUST_BE_KNOWN))
        finding = Finding(
            id=finding_id("deferred-replace", "failed", *root),
            rule="deferred-replace",
            severity="critical",
            summary=(
                f"The plan failed: the count or for_each of {listed(blocks)} is unknown, because "
                f"{_are(_reads(trails))} not read until apply."
            ),
            why=f"{_why_deferred(trails[0].cause)} A plan needs to know which instances there are.",
            chain=shortened(links),
        )
        gain = "The data source is read at plan time, so count and for_each are known."
        return Fixable(finding, partial(self._fixes, trails, blocks, gain))

    def _fixes(self, trails: list[Trail], victims: list[Resource], gain: str, verifier: Verifier) -> tuple[Fix, ...]:
        waits: dict[Resource, list[Wait]] = defaultdict(list)
        for read, wait in dict.fromkeys((trail.cause.read.block, trail.cause.wait) for trail in trails):
            if wait is None:
                return (_KNOWN_ARGUMENTS,)
            waits[read].append(wait)
        triggers = self._tracer.triggers(wait for found in waits.values() for wait in found)
        return (
            *read_at_plan_time(verifier, waits, triggers, gain, [trail.change for trail in trails]),
            *verifier.working(triggers_first(verifier.result, triggers, victims, gain)),
        )

    def _links(self, trail: Trail) -> Iterator[Link]:
        workspace = self._workspace
        read, trigger, wait = trail.cause
        source = str(read.address)
        if trigger and wait:
            yield deferral_link(workspace, str(trigger.address), source, wait)
        elif trigger:
            reason = f"{source} takes its arguments from {trigger.address}, and they are not known until apply"
            origin = workspace.graph.origin(read.block)
            yield Link(source=str(trigger.address), target=source, reason=reason, origin=origin)
        for step in _steps(trail)[1:]:
            target = str(step.change.address)
            if isinstance(step.through, Wait):
                yield deferral_link(workspace, source, target, step.through)
            else:
                yield value_link(workspace, source, target, step.through, _consequence(step))
            source = target


def _root(trails: Sequence[Trail]) -> tuple[str, ...]:
    """Names the finding that a change belongs to. Unknown arguments come first, as no edit of a wait would end it."""
    return min(("wait" if trail.cause.wait else "arguments", trail.cause.holder) for trail in trails)


def _steps(trail: Trail) -> list[Trail]:
    steps = [trail]
    while steps[-1].before:
        steps.append(steps[-1].before)
    return steps[::-1]


def _one_per_block(trails: list[Trail]) -> Iterator[Trail]:
    in_order = sorted(trails, key=lambda trail: str(trail.change.address))
    groups = grouped(((trail.change.block, trail.cause.holder), trail) for trail in in_order)
    return (first for first, *_ in groups.values())


def _reads(trails: list[Trail]) -> list[Resource]:
    return list(dict.fromkeys(trail.cause.read.block for trail in trails))


def _are(names: Sequence[str]) -> str:
    return f"{listed(names)} {verb(names, 'is', 'are')}"


def _why_deferred(cause: DeferralCause) -> str:
    if cause.wait:
        seems = "" if cause.wait.blocks or cause.wait.reference else ", apparently"
        return (
            f"The data source is not read until apply{seems} because {cause_of(cause.wait)}, and this plan has a "
            "change there."
        )
    if cause.read.reason == "read_because_config_unknown":
        return "The data source is not read until apply because its arguments are not all known."
    return "The data source is not read until apply."


def _consequence(step: Trail) -> str:
    if not step.change.managed:
        return DELAYS_TOO
    if step.through == TRIGGER or step.through in step.change.forced_by:
        return "which forces its replacement"
    return "which makes that unknown too"
