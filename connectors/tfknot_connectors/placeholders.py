"""Patterns with `{name}` in them, for folders and for the keys of states."""

import re
from collections.abc import Mapping
from functools import lru_cache

PLACEHOLDER = re.compile(r"\{(\w+)\}")


@lru_cache(maxsize=1024)
def pattern_of(text: str, *, folders: bool = True) -> re.Pattern[str]:
    """`{name}` stands for some text, and `*` for any. Without `folders`, `{name}` stops at a slash."""
    parts, seen = [], set()
    for number, part in enumerate(PLACEHOLDER.split(text)):
        if number % 2 == 0:
            parts.append(re.escape(part).replace(r"\*", ".*"))
        else:
            parts.append(f"(?P=_{part})" if part in seen else f"(?P<_{part}>{'.' if folders else '[^/]'}+)")
            seen.add(part)
    return re.compile("".join(parts), re.DOTALL)


def fits(path: str, pattern: str) -> bool:
    """Most patterns are never compiled, since a thousand root modules each have their own."""
    return path.startswith(pattern.partition("{")[0].partition("*")[0]) and bool(pattern_of(pattern).fullmatch(path))


def placeholders_in(pattern: re.Pattern[str], text: str) -> dict[str, str] | None:
    match = pattern.fullmatch(text)
    return {name[1:]: value for name, value in match.groupdict().items()} if match else None


def filled(text: str, values: Mapping[str, str]) -> str:
    return PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), text)
