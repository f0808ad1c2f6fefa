"""What a command line means on another machine, and the sh script that runs it there.

The script needs nothing from the ccs there, so it works with any version of it, under any login shell.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ccs.core.errors import UsageError

HERE = "local"  # this machine, wherever a host is named

FILES_READ = ("--prompt-file", "--file")
FILE_WRITTEN = "--out"
FILE_ATTACHED = "--attach-file"  # refused: Claude reads it after the command, when a copy would be gone
# Their values may look like any of our options, or like a path.
FREE_TEXT = ("--claude-arg", "--check", "--expect", "--label")
TAKE_TARGETS = ("new", "resolve", "adopt", "restore", "relay")
# One argument holds 128 KB on Linux, and a message to a shared connection 256 KB.
LONGEST_COMMAND = 32 * 1024
# Between single quotes, fish and tcsh still act on some of ' \ ! and the line end.
_UNSAFE_FOR_A_LOGIN_SHELL = re.compile(rb"[^ -~]|['\\!]")
_UNSAFE_FOR_SH = re.compile(rb"[\x00-\x08\x0b-\x1f\x7f'\\]")
_FIND_CCS = """\
PATH=$PATH:$HOME/.local/bin:/opt/homebrew/bin:/usr/local/bin
find_ccs() { ccs=$(command -v ccs) || { ccs=$HOME/.local/share/ccs/bin/ccs; [ -x "$ccs" ]; }; }
login_path() { "${SHELL:-sh}" -l -c 'echo; printenv PATH' </dev/null 2>/dev/null | tail -n 1; }
find_needed() { for program in $needed; do command -v "$program" >/dev/null || return; done; }
find_ccs && find_needed || { PATH=$PATH:$(login_path); find_ccs; }\
"""
# Without a terminal, sshd tells a command nothing when its caller goes. The end of its input (on 3) does.
_UNTIL_THE_CALLER_GOES = '{ read -r _ <&3; kill -INT $$; } >/dev/null 2>&1 & exec "$@" 3<&-'


class Request(NamedTuple):
    """A command for ccs. The numbers are positions in `words`."""

    words: tuple[str, ...]
    files_read: tuple[int, ...] = ()
    file_written: int | None = None
    under_home: tuple[int, ...] = ()  # targets whose `~` the shell here may have expanded
    takes_input: bool = False  # a file named `-`
    converses: bool = False  # reads answers from standard input, terminal or not
    full_screen: bool = False
    as_json: bool = False


def split_host(arguments: list[str]) -> tuple[str | None, list[str]]:
    """The value of `--host`, and the other arguments."""
    words = _separated(arguments, ("--host",))
    places = [place for place, word in _own_words(words) if word == "--host"]
    if not places:
        return None, arguments
    if len(places) > 1:
        raise UsageError("give --host once", "for every machine, `ls`, `top` and `doctor` take --all-hosts")
    (place,) = places
    if place + 1 == len(words):
        raise UsageError("--host needs a machine's name, as in `ccs --host box ls`")
    return words[place + 1], words[:place] + words[place + 2 :]


def parse_request(arguments: list[str], home: str) -> Request:
    """Find the few words that name something on this machine. The ccs there parses the rest."""
    words = _separated(arguments, (*FILES_READ, FILE_WRITTEN))
    own = dict(_own_words(words))
    if any(word.partition("=")[0] == FILE_ATTACHED for word in own.values()):
        raise UsageError(
            f"{FILE_ATTACHED} does not go with --host",
            "send text with --file, or copy the file with scp and name the copy in the message",
        )
    values = {place + 1: word for place, word in own.items() if place + 1 < len(words)}
    read = [place for place, option in values.items() if option in FILES_READ]
    written = [place for place, option in values.items() if option == FILE_WRITTEN]
    if sum(words[place] == "-" for place in read) > 1:
        raise UsageError("only one file can be `-`, standard input", "give the other a path")
    targets = own if words[:1] and words[0] in TAKE_TARGETS and home != "/" else {}
    return Request(
        words=tuple(words),
        files_read=tuple(place for place in read if words[place] != "-"),
        file_written=written[-1] if written else None,
        under_home=tuple(place for place, word in targets.items() if f"{word}/".startswith(f"{home}/")),
        takes_input=any(words[place] == "-" for place in read),
        converses="--pick" in own.values(),
        full_screen=words[:1] in (["attach"], ["top"]) or words[:2] == ["hub", "attach"],
        as_json="--json" in own.values(),
    )


def _own_words(words: list[str]) -> Iterator[tuple[int, str]]:
    """Each word before `--` that is not known to be an option's value."""
    numbered = enumerate(words)
    for place, word in numbered:
        if word == "--":
            return
        yield place, word
        if word in (*FREE_TEXT, *FILES_READ, FILE_WRITTEN, "--host"):
            next(numbered, None)


def _separated(arguments: list[str], options: tuple[str, ...]) -> list[str]:
    """The arguments, with `--option=value` as two words for these options."""
    words = [*arguments]
    for place, word in reversed([*_own_words(arguments)]):
        option, equals, value = word.partition("=")
        if equals and option in options:
            words[place : place + 1] = option, value
    return words


class Script(NamedTuple):
    """What to send through ssh, and the marks to look for in what comes back."""

    command: str  # for the login shell
    input: bytes  # to send first
    go_ahead: bytes  # to send once it has said `started`
    # What it prints to say how far it got. Anything before them comes from the login shell.
    started: bytes
    no_ccs: bytes
    file_follows: bytes
    stand_ins: dict[int, str]  # for each file in the request, its path there


def script_for(
    request: Request,
    *,
    files: Mapping[int, bytes] = {},
    input: bytes = b"",
    env: Mapping[str, str] = {},
    home: str = "",
    terminal: bool = False,
    own_input: bool = False,
    only_reads: bool = False,
) -> Script:
    """With `own_input` ccs reads what ssh does. Else it reads `input`, and is interrupted when ssh's ends."""
    # One more round trip, so that nothing is done on a machine that we have reported as unreachable.
    go_ahead = b"" if own_input or only_reads else b"\n"
    token = f"ccs-{os.urandom(8).hex()}"
    folder = f"/tmp/{token}"
    places = [*files, *([] if request.file_written is None else [request.file_written])]
    stand_ins = {place: f"{folder}/{place}.txt" for place in places}
    words = [shlex.quote(stand_ins.get(place, word)) for place, word in enumerate(request.words)]

    # A login shell can be slow, and `top` asks for `ls` every other second.
    lines = ["needed=tmux" if request.words[:1] == ("ls",) else "needed='tmux claude'"]
    lines.append(f"{_FIND_CCS} || {{ printf {token}-no-ccs; exit 127; }}")
    lines += [f"export {name}={shlex.quote(value)}" for name, value in env.items()]
    if terminal:
        lines.append("tput longname >/dev/null 2>&1 || TERM=xterm-256color")  # tmux refuses an unknown one
    for place in request.under_home:
        lines.append(_rehomed(f"target{place}", request.words[place], home))
        words[place] = f'"$target{place}"'
    if stand_ins:
        lines.append(f"mkdir -m 700 {folder} || exit; trap 'rm -rf {folder}' 0; trap 'exit 1' HUP PIPE TERM")
        lines += [f"{_printing(content)} >{stand_ins[place]} || exit" for place, content in files.items()]
    lines.append(f"printf {token}-started || exit")
    if go_ahead:
        lines.append("read -r _ || exit")
    run = " ".join(['"$ccs"', *words])
    if own_input:
        lines.append(run if stand_ins else f"exec {run}")
    else:
        lines.append(f"exec 3<&0; {_printing(input)} | sh -c {shlex.quote(_UNTIL_THE_CALLER_GOES)} sh {run}")
    lines.append("code=$?")
    if request.file_written is not None:
        written = stand_ins[request.file_written]
        lines.append(f"if [ -f {written} ]; then printf {token}-file; cat {written} || exit; fi")
    lines.append("exit $code")

    command, first = _delivery(os.fsencode("\n".join(lines)), private=bool(files or input))
    return Script(
        command=command,
        input=first,
        go_ahead=go_ahead,
        started=f"{token}-started".encode(),
        no_ccs=f"{token}-no-ccs".encode(),
        file_follows=f"{token}-file".encode(),
        stand_ins=stand_ins,
    )


def _delivery(script: bytes, *, private: bool) -> tuple[str, bytes]:
    """The command and its input. Input takes one more round trip, but has no limit and is not shown by ps."""
    if not private and len(quoted := _escaped(script, _UNSAFE_FOR_A_LOGIN_SHELL)) < LONGEST_COMMAND:
        return f"""exec sh -c 'eval "$(printf %b "$1")"' sh '{quoted.decode()}'""", b""
    # sh runs nothing of a group whose end is missing, so half a prompt is never sent.
    group = b"{\n%s\n}" % script
    return f"""exec sh -c 'eval "$(head -c {len(group)})"'""", group


def _rehomed(variable: str, target: str, home: str) -> str:
    """A path in our home means the same in the home there, unless it exists there as it is."""
    as_typed = [target, f"{target.rpartition('@')[0]}/.git"] if "@" in target else [target]
    exists = " || ".join(f"[ -e {shlex.quote(path)} ]" for path in as_typed)
    moved = f'"$HOME"{shlex.quote(target.removeprefix(home))}'
    return f"if {exists}; then {variable}={shlex.quote(target)}; else {variable}={moved}; fi"


def _printing(data: bytes) -> str:
    return f"printf %b '{os.fsdecode(_escaped(data, _UNSAFE_FOR_SH))}'"


def _escaped(data: bytes, unsafe: re.Pattern[bytes]) -> bytes:
    return unsafe.sub(lambda found: b"\\0%03o" % found[0][0], data)
