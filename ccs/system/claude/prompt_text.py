"""Wording a prompt so that claude takes it as text, and as nothing else."""

import re
from collections.abc import Sequence

QUIT_WORDS = ("exit", "quit", ":q", ":q!", ":wq", ":wq!")
TAG = "[ccs] "
IMAGE_ENDING = r"\.(?:png|jpe?g|gif|webp)"

# Claude attaches what follows an @ that begins a word, and first removes what it cannot see. So an @ is
# harmless only straight after a visible character, or where it names nothing, as in a diff's `@@`.
_MENTION = re.compile(r"(\x1b\[[0-?]*[ -/]*[@-~]|\x1b\\|^|[^!-~])(?=@(?!@*(?:[ \t\n]|\Z)))")
_BLANK_LETTERS = "\u115f\u1160\u3164\uffa0"
# Claude cuts a paste before each absolute path, and attaches the pieces that name an image.
_IMAGE_PATH = re.compile(rf"(?<= )/(?:(?! /)[^\n])*{IMAGE_ENDING}(?=\s*\Z|\s* /)", re.I)
_LAST_LETTER_OF_IMAGE = re.compile(rf"{IMAGE_ENDING}(?=['\"]?(?:\s*\Z|\s* /|\s*\n))", re.I)


def first_prompt(prompt: str, attachments: Sequence[str] = ()) -> str:
    """What claude reads from standard input as it starts. `attachments` are paths of files to attach."""
    # Claude looks past spaces and invisible characters, so only a visible tag disarms a command.
    words = "".join(char for char in prompt if char.isprintable() or char.isspace()).split()
    is_command = any(word.startswith("/") and "/" not in word[1:] for word in words[:1])
    tag = TAG if is_command or " ".join(words) in QUIT_WORDS else ""
    return tag + attaching_only(prompt, attachments)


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
