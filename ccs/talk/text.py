"""A message's text on its way in, and a reply's on its way out."""

import re
import sys
import unicodedata

from ccs.claude import prompt_text
from ccs.core.errors import UsageError, describe
from ccs.core.text import without_styles

MAX_BYTES = 1024 * 1024
REPLY_CHARS = 10_000

_LINE_BREAKS = re.compile("\r\n?|[\v\f\x85\u2028\u2029]")
# Unicode's default-ignorable characters beyond the categories Cc and Cf, less the variation selectors.
_IGNORABLE = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u3164\uffa0\ufff0-\ufff8"
    "\U000e0000-\U000e00ff\U000e01f0-\U000e0fff]"
)
_KEPT = "\n\t\u200c\u200d"  # emoji and Persian need the joiners, and Claude lets them pass


def from_file(path: str) -> str:
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read the message: {describe(error)}") from error
    _check_size(len(data))
    return data.decode("utf-8-sig", "surrogateescape")


def prepared(text: str) -> str:
    """Text that can be pasted. An escape code could end the paste early, and what follows would be keys."""
    try:
        _check_size(len(text.encode()))
    except UnicodeEncodeError:
        raise UsageError("the message is not UTF-8 text", "convert it, for example with `iconv`") from None
    text = _LINE_BREAKS.sub("\n", without_styles(text))
    # Given invisible characters, Claude removes them and asks for a second Enter.
    text = text.translate(dict.fromkeys(ord(char) for char in set(text) if _is_invisible(char)))
    if not text.strip():
        raise UsageError("the message is empty", "give it as an argument or with --file")
    return prompt_text.trimmed(text)


def bounded(text: str, most: int) -> tuple[str, int]:
    """The start and the end of a long text, and how many characters were cut. 0 sets no limit."""
    cut = len(text) - most
    if cut <= 0 or not most:
        return text, 0
    head = (most + 1) // 2
    return f"{text[:head]}\n[… {cut} characters cut …]\n{text[head + cut :]}", cut


def _is_invisible(char: str) -> bool:
    return char not in _KEPT and (unicodedata.category(char) in ("Cc", "Cf") or bool(_IGNORABLE.match(char)))


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise UsageError("the message is larger than 1 MB", "put it in a file and send the file's path")
