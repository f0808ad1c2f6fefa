"""The sh script that runs ccs on another machine, and how it gets there whatever the login shell.

It needs nothing from the ccs there, so it works with any version of it.
"""

import os
import re
import shlex
from collections.abc import Mapping
from typing import NamedTuple

from ccs.hosts.request import Request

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


class Script(NamedTuple):
    command: str  # for the login shell
    input: bytes  # to send first
    go_ahead: bytes  # to send once it has said `started`
    # What it prints to say how far it got. Anything before them comes from the login shell.
    started: bytes
    no_ccs: bytes
    file_follows: bytes
    stand_ins: dict[int, str]  # for each file in the request, its path there


def write(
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
