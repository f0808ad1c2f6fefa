"""Wording a prompt so that claude takes it as text, and as nothing else."""

from collections.abc import Sequence

QUIT_WORDS = ("exit", "quit", ":q", ":q!", ":wq", ":wq!")
TAG = "[ccs] "


def first_prompt(prompt: str, attachments: Sequence[str] = ()) -> str:
    """What claude reads from standard input as it starts. `attachments` are paths of files to attach."""
    # Claude looks past spaces and invisible characters, so only a visible tag disarms a command.
    words = "".join(char for char in prompt if char.isprintable() or char.isspace()).split()
    is_command = any(word.startswith("/") and "/" not in word[1:] for word in words[:1])
    tag = TAG if is_command or " ".join(words) in QUIT_WORDS else ""
    return " ".join([f"{tag}{prompt}", *(f'@"{path}"' for path in attachments)])
