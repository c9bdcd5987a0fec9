"""Numbers, durations and lists as a person would say them."""

from collections.abc import Iterable, Sequence

_UNITS = ((86_400, "day"), (3_600, "hour"), (60, "minute"), (1, "second"))
_VAGUE = ((730 * 86_400, "years"), (60 * 86_400, "months"), (14 * 86_400, "weeks"), (3 * 86_400, "days"))


def duration(seconds: float) -> str:
    """An estimate, no more exact than it deserves. It reads the same before and after a report has rounded it."""
    seconds = rounded(seconds)
    for least, word in _VAGUE:
        if seconds >= least:
            return word
    for size, unit in _UNITS:
        if seconds >= size * (1.5 if size > 1 else 1):
            count = round(seconds / size)
            return f"about {counted(5 * round(count / 5) if count > 20 else count, unit)}"
    return "under a second"


def time_saved(before: float, after: float) -> str:
    was, now = duration(before), duration(after)
    if was != now:
        return f"then takes {now} instead of {was}"
    return f"is {1 - after / before:.0%} quicker, but still takes {now}"


def rounded(seconds: float) -> float:
    return float(f"{seconds:.3g}")


def amount(number: int) -> str:
    for size, word in ((10**12, "trillion"), (10**9, "billion"), (10**6, "million")):
        if number >= size:
            return f"{number / size:,.1f}".removesuffix(".0") + f" {word}"
    return f"{number:,}"


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{amount(number)} {noun if number == 1 else plural or noun + 's'}"


def listed(items: Iterable[object], most: int = 3, conjunction: str = "and") -> str:
    found = list(items)
    shown = list(map(str, found if len(found) <= most + 1 else [*found[:most], f"{len(found) - most:,} more"]))
    return f" {conjunction} ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def verb(names: Sequence[object], singular: str, plural: str) -> str:
    return singular if len(names) == 1 else plural
