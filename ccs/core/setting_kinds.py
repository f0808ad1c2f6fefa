"""The kinds of value a setting can have. Each turns text into a value, or says what it expected."""

import os
from collections.abc import Callable

from ccs.core import clock

_SYNONYMS = {"true": "on", "yes": "on", "1": "on", "false": "off", "no": "off", "0": "off"}


def text(value: str) -> str:
    return value


def note(value: str) -> str:
    """Text that an empty value turns off, where any other setting falls back to its default."""
    return value


def path(value: str) -> str:
    # A relative path would mean one place in a shell and another in the service.
    expanded = os.path.expanduser(value)
    if not os.path.isabs(expanded):
        raise ValueError("expected a path that starts with / or ~/ (variables are not expanded)")
    return os.path.normpath(expanded)


def paths(value: str) -> tuple[str, ...]:
    return tuple(path(part.strip()) for part in value.split(":") if part.strip())


def name_or_path(value: str) -> str:
    return path(value) if "/" in value else value


def words(value: str) -> tuple[str, ...]:
    return tuple(value.replace(",", " ").split())


def made_of(punctuation: str) -> Callable[[str], str]:
    def parse(value: str) -> str:
        if len(value) > 64 or value[0] == "-" or not all(c.isalnum() or c in punctuation for c in value):
            raise ValueError(f"expected up to 64 letters, digits and {' '.join(punctuation)}")
        return value

    return parse


def choice(*choices: str) -> Callable[[str], str]:
    def parse(value: str) -> str:
        chosen = _SYNONYMS.get(value.lower(), value.lower())
        if chosen not in choices:
            raise ValueError(f"expected one of {', '.join(choices)}")
        return chosen

    return parse


def switch(value: str) -> bool:
    return choice("on", "off")(value) == "on"


def count(least: int) -> Callable[[str], int]:
    def parse(value: str) -> int:
        if not value.isdecimal() or len(value) > 6 or int(value) < least:
            raise ValueError(f"expected a whole number from {least} to 999999")
        return int(value)

    return parse


def seconds(least: float = 0, unit: str = "s") -> Callable[[str], float]:
    def parse(value: str) -> float:
        duration = clock.parse_duration(value, unit)
        if duration < least:
            raise ValueError(f"expected at least {least:g} s")
        return duration

    return parse
