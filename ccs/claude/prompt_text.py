"""Wording a prompt so that claude takes it as text, and as nothing else."""

import os
import re
import stat
import unicodedata
from collections.abc import Sequence

from ccs.core.errors import CcsError, describe

QUIT_WORDS = ("exit", "quit", ":q", ":q!", ":wq", ":wq!")
TAG = "[ccs] "
PATCH_END = "[ccs: end of the patch]"  # Claude trims a prompt
_HUNK = re.compile(r"^@@ -\d", re.M)
IMAGE_ENDING = r"\.(?:png|jpe?g|gif|webp)"

# Claude attaches what follows an @ that begins a word, and first removes what it cannot see. So an @ is
# harmless only straight after a visible character, or where it names nothing, as in a diff's `@@`.
_MENTION = re.compile(r"(\x1b\[[0-?]*[ -/]*[@-~]|\x1b\\|^|[^!-~])(?=@(?!@*(?:[ \t\n]|\Z)))")
_BLANK_LETTERS = "\u115f\u1160\u3164\uffa0"
# Claude cuts a paste before each absolute path, and attaches the pieces that name an image.
_IMAGE_PATH = re.compile(rf"(?<= )/(?:(?! /)[^\n])*{IMAGE_ENDING}(?=\s*\Z|\s* /)", re.I)
_LAST_LETTER_OF_IMAGE = re.compile(rf"{IMAGE_ENDING}(?=['\"]?(?:\s*\Z|\s* /|\s*\n))", re.I)
MAX_ATTACHED_TEXT = 256 * 1024  # Claude leaves out a larger file, and says nothing


def first_prompt(prompt: str, attachments: Sequence[str] = ()) -> str:
    """What claude reads from standard input as it starts. `attachments` are paths of files to attach."""
    # Claude looks past spaces and invisible characters, so only a visible tag disarms a command.
    words = "".join(char for char in prompt if char.isprintable() or char.isspace()).split()
    is_command = any(word.startswith("/") and "/" not in word[1:] for word in words[:1])
    tag = TAG if is_command or " ".join(words) in QUIT_WORDS else ""
    return tag + attaching_only(prompt, attachments)


def trimmed(text: str) -> str:
    """The text without white space at its end, except that a patch keeps it, above a closing line."""
    text = text.strip("\n")
    return f"{text}\n{PATCH_END}" if text[-1:].isspace() and _HUNK.search(text) else text.rstrip()


def attaching_only(text: str, attachments: Sequence[str] = ()) -> str:
    """The text with a backslash before each @ that could attach something, then the files to attach.

    Text that has been through this once is not changed again.
    """

    def escape(found: re.Match[str]) -> str:
        before = found[0]
        return before if before.isalnum() and before not in _BLANK_LETTERS else f"{before}\\"

    return " ".join([_MENTION.sub(escape, text), *(f'@"{path}"' for path in attachments)])


def survives_paste(text: str) -> bool:
    """Whether the input box takes a paste of the text as it is: it has no tab and attaches no image."""
    return "\t" not in text and not _IMAGE_PATH.search(text)


def with_images_quoted(text: str) -> str:
    """The text with backticks around each image path that a paste would attach."""
    return _IMAGE_PATH.sub(r"`\g<0>`", text)


def pastes_without_images(text: str) -> list[str]:
    """The text in parts to paste one after another, cut so that none of them names an image."""
    cuts = [found.end() - 1 for found in _LAST_LETTER_OF_IMAGE.finditer(text)]
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


def attachment(given: str) -> str:
    """The absolute path of a file for --attach-file. Refuses one that Claude would silently leave out."""
    path = os.path.join(os.path.realpath(os.path.dirname(given)), os.path.basename(given))
    try:
        problem = _unattachable_content(path) or _unattachable_name(path)
    except OSError as error:
        problem = f"{error.strerror or describe(error)}; check the path"
    if problem:
        raise CcsError(f"cannot attach {given}: {problem}", code="attach-file")
    return path


def _unattachable_content(path: str) -> str:
    if not stat.S_ISREG(os.stat(path).st_mode):
        return "it is not a regular file; name a file"
    with open(path, "rb") as file:
        data = file.read(MAX_ATTACHED_TEXT + 1)
    if not data:
        return "it is empty; leave it out"
    if re.search(rf"(?:{IMAGE_ENDING}|\.pdf)$", path, re.I):
        return ""
    if b"\0" in data:
        return "it is not text, an image or a PDF; name its path in the message instead"
    if len(data) > MAX_ATTACHED_TEXT:
        return "Claude attaches no text over 256 KB; name its path in the message instead"
    return ""


def _unattachable_name(path: str) -> str:
    remedy = "copy the file to a plainer path"
    for char in path:
        if char in '"#' or not (char.isprintable() or unicodedata.category(char) == "Zs"):
            return f"Claude cannot take a path with {char!r} in it; {remedy}"
    is_misread = (
        path != path.rstrip()
        or path.endswith(" (agent)")
        or attaching_only(path) != path
        or not survives_paste(f'{path}"')
        or not os.path.exists(unicodedata.normalize("NFC", path))
    )
    return f"Claude would read {path!r} as another path; {remedy}" if is_misread else ""
