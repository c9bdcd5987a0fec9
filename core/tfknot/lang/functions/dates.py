"""Functions on times, which are strings in the form of RFC 3339."""

import re
from datetime import datetime, timedelta
from decimal import Decimal

from tfknot.lang.environment import Environment
from tfknot.lang.errors import EvaluationError, NotUnderstoodError
from tfknot.lang.functions.signatures import builtin
from tfknot.lang.types import NUMBER, STRING
from tfknot.lang.values import PLAN_TIME, Value

_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:[0-5]\d)", re.ASCII)
_DURATION_PART = re.compile(r"([0-9]++\.?[0-9]*+|\.[0-9]++)(ns|us|µs|μs|ms|s|m|h)")
_NANOSECONDS = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9}
_NANOSECONDS["h"] = 3600 * 10**9
_FORMAT_PIECE = re.compile(r"''|'(?:[^']|'')*+'|([A-Za-z])\1*+|.", re.DOTALL)
# Python's own names follow the locale.
_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"


def _parsed(text: str) -> datetime:
    if text.startswith("0000-") or re.search(r"\.[0-9]{6}0*+[1-9]", text):
        raise NotUnderstoodError
    try:
        if not _TIME.fullmatch(text):
            raise ValueError
        return datetime.fromisoformat(text)
    except ValueError:
        raise EvaluationError("the string is not a time in the form of RFC 3339") from None


@builtin("plantimestamp", takes_environment=True)
def _plantimestamp(environment: Environment) -> Value:
    return environment.unrepeatable(PLAN_TIME)


@builtin("timecmp", STRING, STRING, returns=NUMBER)
def _timecmp(first: str, second: str) -> int:
    left, right = _parsed(first), _parsed(second)
    return (left > right) - (left < right)


@builtin("timeadd", STRING, STRING, returns=STRING)
def _timeadd(time: str, duration: str) -> str:
    start = _parsed(time)
    body = duration[1:] if duration.startswith(("+", "-")) else duration
    if body != "0" and not (len(body) < 100 and re.fullmatch(f"(?:{_DURATION_PART.pattern})+", body)):
        raise EvaluationError("the string is not a duration")
    nanoseconds = sum(int(Decimal(number) * _NANOSECONDS[unit]) for number, unit in _DURATION_PART.findall(body))
    if nanoseconds >= 2**63:
        raise EvaluationError("the duration is too long")
    try:
        end = start + timedelta(microseconds=(-nanoseconds if duration.startswith("-") else nanoseconds) // 1000)
    except OverflowError:
        raise NotUnderstoodError from None
    return end.isoformat(timespec="seconds").replace("+00:00", "Z")


@builtin("formatdate", STRING, STRING, returns=STRING)
def _formatdate(pattern: str, time: str) -> str:
    fields = _fields(_parsed(time))
    parts = []
    for match in _FORMAT_PIECE.finditer(pattern):
        piece = match[0]
        if piece == "'" or (match[1] and piece not in fields):
            raise EvaluationError("the date format is not valid")
        if piece.startswith("'"):
            parts.append(piece[1:-1].replace("''", "'") or "'")
        else:
            parts.append(fields.get(piece, piece))
    return "".join(parts)


def _fields(time: datetime) -> dict[str, str]:
    month, day = _MONTHS.split()[time.month - 1], _DAYS.split()[time.weekday()]
    zone = time.isoformat()[-6:]
    is_utc = not time.utcoffset()
    numbers = {"M": time.month, "D": time.day, "h": time.hour, "H": time.hour % 12 or 12}
    numbers |= {"m": time.minute, "s": time.second}
    return {
        **{letter * width: str(number).zfill(width) for letter, number in numbers.items() for width in (1, 2)},
        "YYYY": f"{time.year:04}",
        "YY": f"{time.year % 100:02}",
        "MMMM": month,
        "MMM": month[:3],
        "EEEE": day,
        "EEE": day[:3],
        "AA": "AM" if time.hour < 12 else "PM",
        "aa": "am" if time.hour < 12 else "pm",
        "ZZZZZ": zone,
        "ZZZZ": zone.replace(":", ""),
        "ZZZ": "UTC" if is_utc else zone.replace(":", ""),
        "Z": "Z" if is_utc else zone,
    }
