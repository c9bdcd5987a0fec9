"""Decides which waiting alerts go out now, and which share a message. Like Alertmanager, it groups by cause and time.

A cause's first two workspaces get messages of their own. Beyond that its findings share one, at intervals that grow
with the messages sent, and once more when the cause has gone quiet:

    findings   x    x    x x x x x x x x x x x x x x x x x x x x
    messages   1    2         3                             4        5
                    |-- 1 --->|------------ 6 ------------->|  |- 1 ->|    times group_interval
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from tfknot_workers.store.groups import Group
from tfknot_workers.store.notices import ARRIVAL, Notice

_TOLD_APART = 2
# A workspace can have new, risen and ended findings at once, and each kind is a message.
_MOST_MESSAGES_AT_ONCE = 3
_INTERVALS_AFTER_MESSAGE = (1, 1, 6, 48)
_CRITICAL_WAIT = 2

Key = TypeVar("Key", bound=Hashable)


class Moment(NamedTuple):
    now: float
    jobs_pending: bool
    """Changed objects are still being read, so more findings of the same cause may follow."""
    group_wait: float
    group_interval: float


class Plan(NamedTuple):
    messages: list[list[Notice]]
    groups: dict[str, Group]
    """As they are once the messages are sent."""


def cause_of(notice: Notice) -> str:
    if notice.ended_at is not None:
        return "ended"
    if notice.notice == ARRIVAL:
        return f"arrived {notice.severity}"
    return f"{'plan' if notice.scope else 'state'} {notice.rule} {notice.severity}"


def subject_of(notice: Notice) -> str:
    """A workspace, or one of its proposals."""
    return f"{notice.workspace_id} {notice.scope}"


@dataclass(frozen=True)
class _Waiting:
    """The notices of one cause."""

    notices: Sequence[Notice]
    group: Group | None
    others_sent: int
    """Messages for the other causes that are under way, which may belong to the same event."""

    @property
    def subjects(self) -> set[str]:
        return {subject_of(notice) for notice in self.notices}

    @property
    def is_lone(self) -> bool:
        if not self.group:
            return len(self.subjects) <= _TOLD_APART
        if self.subjects.issubset(self.group.subjects):
            return True
        sent = self.group.messages + (0 if _is_critical(self.notices) else self.others_sent)
        few = len(self.subjects.union(self.group.subjects)) <= _TOLD_APART
        return bool(self.group.subjects) and few and sent < _TOLD_APART

    def is_due(self, moment: Moment) -> bool:
        times = [_waits_since(notice) for notice in self.notices]
        if self.is_lone or not self.group:
            is_urgent = self.is_lone and _is_critical(self.notices)
            wait = min(moment.group_wait, _CRITICAL_WAIT) if is_urgent else moment.group_wait
            return not moment.jobs_pending or moment.now - min(times) >= wait
        intervals = _INTERVALS_AFTER_MESSAGE[min(self.group.messages, len(_INTERVALS_AFTER_MESSAGE)) - 1]
        return _is_quiet(max(times), moment) or moment.now - self.group.sent_at >= intervals * moment.group_interval


def plan(notices: Sequence[Notice], groups: Mapping[str, Group], moment: Moment) -> Plan:
    by_cause = _by(notices, cause_of)
    live = {cause: group for cause, group in groups.items() if _goes_on(group, by_cause.get(cause), moment)}
    sent = sum(group.messages for group in live.values())
    causes = [
        _Waiting(waiting, group := live.get(cause), sent - (group.messages if group else 0))
        for cause, waiting in by_cause.items()
    ]
    due = [cause for cause in causes if cause.is_due(moment)]
    own = _own_messages([notice for cause in due if cause.is_lone for notice in cause.notices], notices)
    # Once one flood is due, the others go with it rather than take a message each.
    floods = [cause for cause in causes if not cause.is_lone] if any(not cause.is_lone for cause in due) else []
    taken = {notice.key for message in own for notice in message}
    shared = [notice for cause in floods for notice in cause.notices if notice.key not in taken]
    if shared or len(own) > _MOST_MESSAGES_AT_ONCE:
        shared += [notice for message in own[_TOLD_APART:] for notice in message]
        own = own[:_TOLD_APART]
    return Plan([*own, shared] if shared else own, live | _after_sending(live, own, shared, moment.now))


def _goes_on(group: Group, waiting: Sequence[Notice] | None, moment: Moment) -> bool:
    next_at = min(map(_waits_since, waiting)) if waiting else moment.now
    return moment.jobs_pending or next_at - group.noticed_at < moment.group_interval or _has_backlog(group, waiting)


def _has_backlog(group: Group, waiting: Sequence[Notice] | None) -> bool:
    """After a long job, a flood's next findings can come late. They are still the same flood."""
    return waiting is not None and not group.subjects and len(waiting) > _TOLD_APART


def _own_messages(lone: Sequence[Notice], waiting: Sequence[Notice]) -> list[list[Notice]]:
    """The critical ones first. Whatever else waits for the same workspace goes now too."""
    subjects = {subject_of(notice) for notice in lone}
    messages = _by((notice for notice in waiting if subject_of(notice) in subjects), _message_of)
    return sorted(messages.values(), key=lambda message: not _is_critical(message))


def _message_of(notice: Notice) -> tuple[str, str]:
    if notice.ended_at is not None:
        return subject_of(notice), "ended"
    return subject_of(notice), "opened" if notice.told in (None, "info") else "rose"


def _after_sending(
    before: Mapping[str, Group], own: Sequence[Sequence[Notice]], shared: Sequence[Notice], now: float
) -> dict[str, Group]:
    """What goes out together may be one event, so each of its causes is charged with all of its messages."""
    messages = len(own) + bool(shared)
    flooding = {cause_of(notice) for notice in shared}
    after = {}
    for cause, sent in _by([*shared, *(notice for message in own for notice in message)], cause_of).items():
        group, subjects = before.get(cause), {subject_of(notice) for notice in sent}
        known = set(group.subjects if group else ())
        is_flood = cause in flooding or (group is not None and not known)
        after[cause] = Group(
            cause=cause,
            subjects=[] if is_flood else sorted(known | subjects)[:_TOLD_APART],
            # More news of the same workspace is no sign of a flood.
            messages=(group.messages if group else 0) + (0 if subjects <= known else messages),
            sent_at=now,
            noticed_at=max(map(_waits_since, sent)),
        )
    return after


def _is_quiet(last_at: float, moment: Moment) -> bool:
    return not moment.jobs_pending and moment.now - last_at >= moment.group_interval


def _is_critical(notices: Iterable[Notice]) -> bool:
    return any(notice.severity == "critical" and notice.ended_at is None for notice in notices)


def _waits_since(notice: Notice) -> float:
    return max(notice.noticed_at, notice.held_until or 0)


def _by(notices: Iterable[Notice], key: Callable[[Notice], Key]) -> dict[Key, list[Notice]]:
    found = defaultdict(list)
    for notice in notices:
        found[key(notice)].append(notice)
    return dict(found)
