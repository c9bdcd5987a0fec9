"""Which provider configurations point at the same account and region, without keeping either."""

import re

_ARN = re.compile(r"arn:[\w-]+:[\w-]+:([\w-]*):([0-9]*):")


class Numbering:
    """Stands a small number in for each distinct value, so that only equality is kept. 0 means unknown."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def __call__(self, value: object) -> int:
        if not isinstance(value, str) or not value:
            return 0
        return self._numbers.setdefault(value, len(self._numbers) + 1)


def account_and_region(arn: object) -> tuple[str, str]:
    match = _ARN.match(arn) if isinstance(arn, str) else None
    return (match[2], match[1]) if match else ("", "")


def known_to_differ(first: tuple[int, int], second: tuple[int, int]) -> bool:
    return any(one and other and one != other for one, other in zip(first, second, strict=True))
