"""What ccs prints: results on stdout, everything else on stderr, and other people's text as text."""

import json
import sys

from ccs.core import text as texts
from ccs.core.errors import CcsError
from ccs.core.text import CONTROLS

_JSON_ESCAPES = {code: f"\\u{code:04x}" for code in CONTROLS}


def show(text: str) -> None:
    print(texts.printable(text), flush=True)


def show_json(value: object) -> None:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    print(text if text.isprintable() else text.translate(_JSON_ESCAPES), flush=True)


def hint(text: str) -> None:
    print(texts.printable(text), file=sys.stderr, flush=True)


def show_error(error: CcsError, *, as_json: bool) -> None:
    hint(f"ccs: {error.message}")
    if as_json:
        show_json({"error": error.as_json()})
