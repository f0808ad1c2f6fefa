"""The files that a worker names, and a private copy of each round's, since the next round rewrites them.

A worker's commands run unasked, so they read nothing outside its folder, or that its rules protect.
"""

import os
import shutil
import stat
from contextlib import suppress

from ccs.claude import flags, permissions
from ccs.core import files
from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.core.text import tilde
from ccs.sessions import new
from ccs.sessions.context import Context
from ccs.store import relays
from ccs.store.relays import Relay, Round
from ccs.store.sessions import Options

MAX_KICK = MAX_DETAILS = new.MAX_PROMPT
MAX_HANDOFF = 2 * 1024 * 1024
SHOWN = 60  # characters on either side of a difference
HANDOFF, KICK = "handoff.md", "kick.md"
_SOURCE = "source"  # holds the path of the worker's own handoff file


def read_for(settings: Settings, options: Options, folder: str, path: str, what: str, limit: int) -> str:
    """Like `read`, for a session with these options: what its own Read tool may not read is refused."""
    text = read(folder, path, what, limit)
    if not permissions.reads_unasked(settings, folder, path, flags.launch_rules(options)):
        raise CcsError(
            f"the {what} file {path} is under a Read rule of Claude's settings",
            "name another",
            code=f"{what}-file",
        )
    return text


def read(folder: str, path: str, what: str, limit: int) -> str:
    """The text, with plain line ends, no BOM and no blank ends. `folder` is a real path."""

    def refusal(problem: str, remedy: str) -> CcsError:
        return CcsError(
            f"the {what} file {path} {problem}", f"{remedy}, and run the command again", code=f"{what}-file"
        )

    real = os.path.realpath(path)
    if os.path.commonpath([folder, real]) != folder:
        raise refusal(f"is outside {tilde(folder)}", "put it inside")
    try:
        status = os.stat(real)
        if not stat.S_ISREG(status.st_mode):
            raise refusal("is not a plain file", "name one")
        with open(real, encoding="utf-8-sig") as file:
            text = file.read(2 * limit)
    except FileNotFoundError:
        raise refusal("does not exist", "write it") from None
    except OSError as error:
        raise refusal(f"cannot be read ({error.strerror})", "see to that") from error
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise refusal("is not UTF-8 text", "save it as UTF-8")
    if len(text) == 2 * limit or len(text.strip().encode()) > limit:
        raise refusal(f"is over {limit // 1024} KB", "move the bulk to a file that it refers to")
    if not text.strip():
        raise refusal("is empty", "write it")
    return text.strip()


def difference(kick: str, handoff: str) -> str:
    """Where the handoff's longest match with the kick breaks off. Empty if it holds the whole kick."""
    if kick in handoff:
        return ""
    matched, unmatched = 0, len(kick)
    while unmatched - matched > 1:
        middle = (matched + unmatched) // 2
        matched, unmatched = (middle, unmatched) if kick[:middle] in handoff else (matched, middle)
    if matched < min(len(kick.partition("\n")[0]) // 2 + 1, 12):  # so short a match is chance
        return f"the handoff lacks its first line, {kick.partition(chr(10))[0][: 2 * SHOWN]!r}"
    places = [("kick", kick, matched), ("handoff", handoff, handoff.index(kick[:matched]) + matched)]
    return "they part at\n" + "\n".join(_place(*place) for place in places)


def _place(name: str, text: str, index: int) -> str:
    line, start = text.count("\n", 0, index) + 1, text.rfind("\n", 0, index) + 1
    rest = text[index : index + SHOWN].partition("\n")[0]
    shown = text[max(start, index - SHOWN) : index] + rest
    at_end = "" if index < len(text) else " (its end)"
    return f"  {name} line {line}, column {index - start + 1}: {shown!r}{at_end}"


def copies_folder(settings: Settings) -> str:
    return f"{settings.state_dir}/handoffs"


def copy_path(settings: Settings, round: Round, kind: str) -> str:
    return f"{copies_folder(settings)}/{round.relay}/{round.number}-{kind}"


def keep(settings: Settings, round: Round, kind: str, text: str) -> str:
    """Store a private copy of a round's file, and return the copy's path."""
    files.make_folder(copies_folder(settings))
    files.write_if_changed(copy := copy_path(settings, round, kind), f"{text}\n".encode())
    return copy


def keep_handoff(settings: Settings, round: Round, source: str, text: str) -> str:
    """Store a copy of the handoff, remember its source for `refresh`, and return the copy's path."""
    copy = keep(settings, round, HANDOFF, text)
    files.write_if_changed(copy_path(settings, round, _SOURCE), os.fsencode(source))
    return copy


def refresh(settings: Settings, relay: Relay, round: Round) -> None:
    """Take in what the worker added after it handed on. If its file has gone, the earlier copy stands."""
    if round.handoff and (source := files.read(copy_path(settings, round, _SOURCE))):
        with suppress(CcsError):
            text = read_for(settings, relay.options, relay.path, os.fsdecode(source), "handoff", MAX_HANDOFF)
            keep(settings, round, HANDOFF, text)


def sweep(context: Context) -> None:
    """Delete the copies of relays that are no longer on record."""
    settings = context.settings
    for relay_id in {*files.names_in(copies_folder(settings))} - {
        relay.id for relay in relays.load_all(context.ledger)
    }:
        shutil.rmtree(f"{copies_folder(settings)}/{relay_id}", ignore_errors=True)
