"""The variables among an engine's command-line arguments."""

from collections.abc import Iterable

from tfknot.options import Variables


def variables_in(arguments: Iterable[str]) -> Variables:
    found: dict[str, list[str]] = {"var": [], "var-file": []}
    words = iter(arguments)
    for word in words:
        flag, equals, value = word.lstrip("-").partition("=")
        if word.startswith("-") and flag in found:
            found[flag].append(value if equals else next(words, ""))
    return Variables(files=tuple(found["var-file"]), assignments=tuple(found["var"]))
