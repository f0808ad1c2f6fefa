"""The config file's format: `KEY=VALUE` lines that are read, never executed."""

from typing import NamedTuple

from ccs.core import files
from ccs.core.errors import UsageError

MAX_BYTES = files.MB
QUOTES = "'\""


class Assignment(NamedTuple):
    line: int
    key: str  # empty when the line is not KEY=VALUE
    value: str = ""
    comment: str = ""
    problem: str = ""


def full_key(key: str) -> str:
    return "CCS_" + key.strip().upper().removeprefix("CCS_")


def read_text(path: str) -> str:
    return (files.read(path, MAX_BYTES) or b"").decode("utf-8-sig", "surrogateescape")


def parse(text: str) -> list[Assignment]:
    lines = enumerate((line.strip() for line in _lines(text)), 1)
    return [_parse_line(number, line) for number, line in lines if line and not line.startswith("#")]


def with_value(text: str, key: str, value: str | None) -> str:
    """The config text with `key` set, or unset for None. Every other line and comment stays."""
    lines: list[str | None] = [*_lines(text)]
    if lines[-1] == "":
        lines.pop()
    found = [assignment for assignment in parse(text) if assignment.key == key]
    for assignment in found:
        lines[assignment.line - 1] = assignment.comment or None
    if value is not None and found:
        lines[found[-1].line - 1] = f"{key}={_quoted(value)} {found[-1].comment}".rstrip()
    elif value is not None:
        lines.append(f"{key}={_quoted(value)}")
    ending = "\r\n" if "\r\n" in text else "\n"
    return "".join(line + ending for line in lines if line is not None)


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def _parse_line(number: int, line: str) -> Assignment:
    name, equals, rest = line.partition("=")
    words = name.split()
    if len(words) == 2 and words[0].lower() == "export":
        del words[0]
    if not equals or len(words) != 1 or not words[0].replace("-", "_").isidentifier():
        return Assignment(line=number, key="", problem="expected KEY=VALUE")
    key = full_key(words[0])
    try:
        value, comment = _split_value(rest)
    except ValueError as error:
        return Assignment(line=number, key=key, problem=str(error))
    return Assignment(line=number, key=key, value=value, comment=comment)


def _split_value(text: str) -> tuple[str, str]:
    """The value and the comment after it. Inside quotes every character stands for itself."""
    value = text.strip()
    if not value or value[0] not in QUOTES:
        start = text.replace("\t", " ").find(" #")
        return (value, "") if start < 0 else (text[:start].strip(), text[start:].strip())
    for end in range(1, len(value)):
        if value[end] == value[0] and (rest := value[end + 1 : end + 200].lstrip())[:1] in ("", "#"):
            return value[1:end], value[end + 1 :].strip() if rest else ""
    raise ValueError("the quote is not closed")


def _quoted(value: str) -> str:
    if len(_lines(value)) > 1:
        raise UsageError("a setting's value must fit on one line")
    if all(char.isalnum() or char in "_-./~:,@+" for char in value):
        return value
    for quote in QUOTES:
        if _split_value(quote + value + quote) == (value, ""):
            return quote + value + quote
    raise UsageError("this mix of quotes and # cannot be written to the config file", "use the environment")
