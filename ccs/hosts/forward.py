"""`ccs --host H ...`: one command on another machine, as if it ran here."""

import codecs
import json
import os
import re
import signal
import sys
from typing import TextIO

from ccs.core import files, logs
from ccs.core.errors import CcsError, UsageError
from ccs.core.settings import Settings
from ccs.core.text import printable
from ccs.hosts import remote
from ccs.hosts.request import Request, Script, parse_request, script_for
from ccs.sessions import callers
from ccs.sessions.callers import Caller, Role
from ccs.sessions.context import Context
from ccs.supervise.hub import approvals
from ccs.system import ssh
from ccs.system.processes import SLUG_VARIABLE

MAX_FILE_BYTES = 4 * 1024 * 1024  # well above what any command takes, so that its own limit decides
# What workers and commanders run without a prompt. Claude's allow rules cover any flag that follows.
_WORKERS_COMMANDS = ("ask", "relay next", "relay done")
_COMMANDERS_COMMANDS = ("inbox", "reply", "relay status", "relay stop")
_ADVICE = re.compile(rb"(`|(?<!Usage): )ccs [a-z]")
# What draws tables, progress bars and a typed answer: colour, a line up or erased, the cursor hidden.
_DRAWING = re.compile(r"(\x1b\[(?:[0-9;]{0,40}m|[0-9]?[AK]|\?25[hl])|[\r\x08])")
_UNFINISHED = re.compile(r"\x1b(\[[0-9;?]{0,40})?\Z")
# What a full-screen program undoes as it ends: its screen, the mouse, focus and paste reports, the cursor.
_RESET_TERMINAL = (
    b"\x18\x1b\\"  # ends a control string that was cut short, which would swallow all that follows
    b"\x1b[?1049l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1004l\x1b[?2004l\x1b[?25h\x1b[0m"
)


def run(context: Context, host: str, arguments: list[str]) -> int:
    """Run the command there, with its files and output here, and return its exit code."""
    ssh.checked_name(host)
    home = os.path.expanduser("~")
    request = parse_request(arguments, home)
    caller = context.caller
    _refuse_unprompted(caller, request)
    if request.file_written is not None:
        _require_writable(request.words[request.file_written])
    contents = {place: _read(request.words[place - 1], request.words[place]) for place in request.files_read}
    input = _read("--file", "-") if request.takes_input else b""
    env = _environment(context.settings, caller, request)

    terminal = _gets_terminal(request)
    own_input = terminal or request.converses
    plan = script_for(
        request, files=contents, input=input, env=env, home=home, terminal=terminal, own_input=own_input
    )
    if own_input and plan.input:  # the script itself needs the input
        terminal = own_input = False
        plan = script_for(request, files=contents, input=input, env=env, home=home)

    out = _Stream(sys.stdout, terminal=terminal, verbatim=terminal and request.full_screen)
    err = _Stream(sys.stderr)
    held_out, held_err = bytearray(), bytearray()
    sinks = (held_out.extend, held_err.extend) if plan.stand_ins else (out.write, err.write)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that ssh ends too, and restores the terminal
    try:
        code = remote.run(context.settings, host, plan, *sinks, terminal=terminal, own_input=own_input)
    except remote.HostError as error:
        if terminal and request.full_screen and error.code == "connection-lost":
            out.write(_RESET_TERMINAL)
        raise
    if plan.stand_ins:
        printed, follows, content = bytes(held_out).partition(plan.file_follows)
        if follows and request.file_written is not None:
            files.rewrite(request.words[request.file_written], content)
        err.write(_with_our_paths(bytes(held_err), request, plan, as_json=False))
        out.write(_with_our_paths(printed, request, plan, as_json=printed.startswith((b"{", b"["))))
    said = (out if terminal else err).last
    if code == 2 and any(words.encode() in said for words in remote.UNKNOWN_TO_IT):
        logs.show_warning(f"that is the ccs on {host}; if it is older, run `ccs --host {host} update`")
    elif os.isatty(2) and not request.full_screen and _ADVICE.search(said):
        logs.show_warning(f"that was on {host}; add `--host {host}` to a command that it suggests")
    return code


def _refuse_unprompted(caller: Caller, request: Request) -> None:
    """Keep a session from reaching another machine through a command that it may run without a prompt."""
    if caller.role in (Role.PERSON, Role.HUB):  # the hub has been asked
        return
    words = [word for word in request.words if not word.startswith("-")]
    command = " ".join(words[: 2 if words[:1] == ["relay"] else 1])
    has_file = request.files_read or request.takes_input or request.file_written is not None
    in_relay = caller.role is not Role.SESSION
    if command in _WORKERS_COMMANDS or (command in _COMMANDERS_COMMANDS and (in_relay or has_file)):
        raise CcsError(
            f"a session may run `ccs {command}` only on its own machine", "leave out --host", code="refused"
        )


def _environment(settings: Settings, caller: Caller, request: Request) -> dict[str, str]:
    env = {"NO_COLOR": "1"} if os.environ.get("NO_COLOR") else {}
    if caller.role is not Role.PERSON:  # or a session would pass for the person there
        env[SLUG_VARIABLE] = f"{caller.tag}-on-{os.uname().nodename.partition('.')[0]}"
    if (
        caller.role is Role.HUB
        and request.words[:1] == ("reply",)
        and approvals.is_approved(settings, caller)
    ):
        env[SLUG_VARIABLE] += callers.APPROVED_MARK
    return env


def _gets_terminal(request: Request) -> bool:
    """A terminal there mixes the two outputs and changes line ends, so it is only for a person's eyes."""
    if request.as_json or request.files_read or request.takes_input or request.file_written is not None:
        return False
    if not (os.isatty(0) and os.isatty(1) and (request.full_screen or os.isatty(2))):
        return False
    try:
        return os.tcgetpgrp(0) == os.getpgrp()  # in the background, reading it would stop us
    except OSError:  # not our controlling terminal
        return True


class _Stream:
    """One of our outputs. A pipe gets every byte; a terminal, no control code that it was not promised."""

    def __init__(self, stream: TextIO, *, terminal: bool = False, verbatim: bool = False) -> None:
        self._stream = stream.buffer
        self._filter = ControlCodeFilter(drawing=terminal) if stream.isatty() and not verbatim else None
        self.last = b""

    def write(self, chunk: bytes) -> None:
        self.last = (self.last + chunk)[-1000:]
        self._stream.write(self._filter(chunk) if self._filter else chunk)
        self._stream.flush()


def _read(option: str, path: str) -> bytes:
    def refusal(cause: str, remedy: str) -> CcsError:  # of the kind that the command itself would give
        return (
            CcsError(cause, remedy, code="prompt-file")
            if option == "--prompt-file"
            else UsageError(cause, remedy)
        )

    name = "standard input" if path == "-" else path
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise refusal(
            f"cannot read {name}: {error.strerror}", f"{option} names a file on this machine"
        ) from error
    if len(content) > MAX_FILE_BYTES:
        raise refusal(f"{name} is over 4 MB", "copy it with scp, and name the copy in a message")
    return content


def _require_writable(path: str) -> None:
    target = os.path.realpath(path)
    is_regular = os.path.isfile(target) or not os.path.exists(target)
    if not (is_regular and os.access(os.path.dirname(target), os.W_OK)):
        raise UsageError(f"cannot write {path}: --out takes a regular file here, in a folder that exists")


def _with_our_paths(text: bytes, request: Request, plan: Script, *, as_json: bool) -> bytes:
    """The text, with each temporary file there named by its path here."""
    for place, stand_in in plan.stand_ins.items():
        path = os.path.abspath(request.words[place])
        shown = json.dumps(path)[1:-1] if as_json else path
        text = text.replace(stand_in.encode(), os.fsencode(shown))
    return text


class ControlCodeFilter:
    """Takes the control codes out of a stream, wherever its chunks happen to end."""

    def __init__(self, *, drawing: bool) -> None:
        self._drawing = drawing
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""

    def __call__(self, chunk: bytes) -> bytes:
        text = self._held + self._decoder.decode(chunk)
        if not self._drawing:
            return printable(text).encode()
        end = unfinished.start() if (unfinished := _UNFINISHED.search(text)) else len(text)
        self._held = text[end:]
        pieces = _DRAWING.split(text[:end])
        pieces[::2] = map(printable, pieces[::2])
        return "".join(pieces).encode()
