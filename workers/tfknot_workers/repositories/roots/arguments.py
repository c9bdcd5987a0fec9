"""The variables and other flags among an engine's command-line arguments."""

from collections.abc import Iterable

from tfknot.options import Variables


def variables_in(arguments: Iterable[str]) -> Variables:
    found = flags_in(arguments, "var", "var-file")
    return Variables(files=tuple(found["var-file"]), assignments=tuple(found["var"]))


def flags_in(arguments: Iterable[str], *names: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {name: [] for name in names}
    words = iter(arguments)
    for word in words:
        flag, equals, value = word.lstrip("-").partition("=")
        if word.startswith("-") and flag in found:
            found[flag].append(value if equals else next(words, ""))
    return found
