"""Decides which waiting alerts go out now, and which share a message. Like Alertmanager, it groups by time and cause.

Findings that follow each other within `group_interval` may all come from one event, such as a module's rollout, so they
are a wave with five messages to spend. The first two go at once, and the last is kept for when the wave has passed:

    findings   x    x    x x x x x x x x x x x x x x x x x x x x
    messages   1    2         3                             4        5
                    |-- 1 --->|------------ 6 ------------->|  |- 1 ->|    times group_interval

Critical findings may spend the first four at once. The first of a cause is always sent at once, even as a sixth.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from tfknot.grouping import grouped
from tfknot_workers.db.groups import AlertGroup
from tfknot_workers.db.notices import ARRIVAL, Notice

_WAVE = "wave"
_TOLD_APART = 2
# A workspace can have new, risen and ended findings at once, and each kind is a message.
_MOST_MESSAGES_AT_ONCE = 3
_INTERVALS_BEFORE_MESSAGE = (0, 0, 1, 6, 48)
_MESSAGES_BEFORE_THE_LAST = len(_INTERVALS_BEFORE_MESSAGE) - 1

GroupKey = TypeVar("GroupKey", bound=Hashable)


class Moment(NamedTuple):
    """The time and the settings by which waiting alerts are judged."""

    now: float
    jobs_pending: bool
    """Changed objects are still being read, so more findings may follow."""
    group_wait: float
    group_interval: float


class Dispatch(NamedTuple):
    """The alerts that go out now, divided into messages."""

    messages: list[list[Notice]]
    groups: dict[str, AlertGroup]
    """The wave and each critical cause, as they are once the messages are sent."""


def plan(notices: Sequence[Notice], groups: Mapping[str, AlertGroup], moment: Moment) -> Dispatch:
    critical = _by(filter(_is_critical, notices), _cause_of)
    waiting = {**critical, _WAVE: notices}
    live = {cause: group for cause, group in groups.items() if _goes_on(group, waiting.get(cause), moment)}
    wave = live.get(_WAVE) or AlertGroup(cause=_WAVE)
    room = _MESSAGES_BEFORE_THE_LAST - wave.messages
    unheard = [found for cause, found in critical.items() if cause not in live]
    lone = [notice for found in unheard if len(_subjects(found)) <= _TOLD_APART for notice in found]
    is_new_flood = any(len(_subjects(found)) > _TOLD_APART for found in unheard)
    urgent = [notice for found in critical.values() for notice in found]
    if notices and _is_due(notices, wave, moment):
        due = notices
    elif urgent and _has_gathered(urgent, moment) and (room > 0 or is_new_flood or _has_passed(urgent, moment)):
        due = urgent
    else:
        due = lone
    if not due:
        return Dispatch([], live)
    is_follow_up = _is_follow_up(notices, wave)
    own, shared = _divided(due, lone, notices, _MOST_MESSAGES_AT_ONCE if is_follow_up else room)
    messages = [*own, shared] if shared else own
    sent = [notice for message in messages for notice in message]
    for cause, found in _by(filter(_is_critical, sent), _cause_of).items():
        live[cause] = AlertGroup(cause=cause, sent_at=moment.now, noticed_at=_latest(found))
    live[_WAVE] = AlertGroup(
        cause=_WAVE,
        subjects=[] if shared else list(dict.fromkeys([*sorted(_subjects(sent)), *wave.subjects]))[:_TOLD_APART],
        messages=wave.messages + (0 if is_follow_up else len(messages)),
        sent_at=moment.now,
        noticed_at=max(wave.noticed_at, _latest(sent)),
    )
    return Dispatch(messages, live)


def _goes_on(group: AlertGroup, waiting: Sequence[Notice] | None, moment: Moment) -> bool:
    next_at = min(map(_waits_since, waiting)) if waiting else moment.now
    return moment.jobs_pending or next_at - group.noticed_at < moment.group_interval


def _is_due(notices: Sequence[Notice], wave: AlertGroup, moment: Moment) -> bool:
    if not _has_gathered(notices, moment):
        return False
    intervals = _INTERVALS_BEFORE_MESSAGE[min(wave.messages, _MESSAGES_BEFORE_THE_LAST)]
    return (
        _is_follow_up(notices, wave)
        or moment.now - wave.sent_at >= intervals * moment.group_interval
        or (_has_passed(notices, moment) and moment.now - wave.noticed_at >= moment.group_interval)
    )


def _has_gathered(notices: Sequence[Notice], moment: Moment) -> bool:
    """What the same poll brings has joined them, or has had its time."""
    return not moment.jobs_pending or moment.now - min(map(_waits_since, notices)) >= moment.group_wait


def _has_passed(notices: Sequence[Notice], moment: Moment) -> bool:
    return not moment.jobs_pending and moment.now - _latest(notices) >= moment.group_interval


def _is_follow_up(notices: Sequence[Notice], wave: AlertGroup) -> bool:
    """Later news of a workspace that got its own message is no sign of a flood."""
    return all(_subject_of(each) in wave.subjects and _waits_since(each) > wave.sent_at for each in notices)


def _divided(
    due: Sequence[Notice], lone: Sequence[Notice], waiting: Sequence[Notice], room: int
) -> tuple[list[list[Notice]], list[Notice]]:
    """Messages for one workspace each, the critical ones first, and a shared one that takes all else that waits."""
    possible = _by(waiting, _message_of)
    wanted = dict.fromkeys(map(_message_of, sorted(due, key=lambda notice: not _is_critical(notice))))
    if len(_subjects(due)) <= _TOLD_APART and len(wanted) <= max(1, min(room, _MOST_MESSAGES_AT_ONCE)):
        return [possible[message] for message in wanted], []
    apart = list(dict.fromkeys(map(_message_of, lone)))[: max(0, min(room - 1, _TOLD_APART))]
    return [possible[message] for message in apart], [each for each in waiting if _message_of(each) not in apart]


def _message_of(notice: Notice) -> tuple[str, str]:
    if notice.ended_at is not None:
        return _subject_of(notice), "ended"
    return _subject_of(notice), "opened" if notice.told in (None, "info") else "rose"


def _cause_of(notice: Notice) -> str:
    return "arrived" if notice.notice == ARRIVAL else f"{'plan' if notice.scope else 'state'} {notice.rule}"


def _subject_of(notice: Notice) -> str:
    """A workspace, or one of its proposals."""
    return f"{notice.workspace_id} {notice.scope}"


def _subjects(notices: Iterable[Notice]) -> set[str]:
    return set(map(_subject_of, notices))


def _is_critical(notice: Notice) -> bool:
    return notice.severity == "critical" and notice.ended_at is None


def _waits_since(notice: Notice) -> float:
    return max(notice.noticed_at, notice.held_until or 0)


def _latest(notices: Iterable[Notice]) -> float:
    return max(map(_waits_since, notices))


def _by(notices: Iterable[Notice], key: Callable[[Notice], GroupKey]) -> dict[GroupKey, list[Notice]]:
    return dict(grouped((key(notice), notice) for notice in notices))
