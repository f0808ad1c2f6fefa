"""Drawing checks: a status, a name, and text that wraps under itself."""

import os
import sys
import textwrap

from ccs.core import text
from ccs.core.check import Check
from ccs.core.text import one_line

_COLOURS = {"ok": 32, "warn": 33, "fail": 31}
_NARROW = 60  # columns; below this, the text starts under the name


def show_checks(checks: list[Check]) -> None:
    terminal = sys.stdout.isatty()
    room = os.get_terminal_size(sys.stdout.fileno()).columns if terminal else 0
    names = max(len(check.name) for check in checks)
    for check in checks:
        status = f"{check.status:<4}"
        if terminal and not os.environ.get("NO_COLOR"):
            status = f"\x1b[{_COLOURS.get(check.status, 0)}m{status}\x1b[0m"
        indent = 6 if 0 < room < _NARROW else 6 + names + 2
        texts = [check.detail, *([f"fix: {check.fix}"] if check.fix else [])]
        lines = [line for text in texts for line in _wrapped(text, room and room - indent)]
        beside = "" if indent == 6 else lines.pop(0)
        print(f"{status}  {text.one_line(check.name):<{names}}  {beside}".rstrip())
        for line in lines:
            print(" " * indent + line)
    sys.stdout.flush()


def as_json(checks: list[Check]) -> list[dict[str, str]]:
    return [{key: getattr(check, key) for key in ("name", "status", "detail", "fix")} for check in checks]


def _wrapped(text: str, width: int) -> list[str]:
    text = one_line(text)
    if not width:
        return [text]
    if text.isascii():
        return textwrap.wrap(text, width, break_on_hyphens=False) or [""]
    from rich.console import Console
    from rich.text import Text

    return [line.plain.rstrip() for line in Text(text).wrap(Console(), width)]
