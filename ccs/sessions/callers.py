"""Who is running this command: known by the processes above it and their launch mark, never by a name."""

import os
import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from ccs.claude import registry
from ccs.core.settings import Settings
from ccs.sessions.context import Context
from ccs.store import relays
from ccs.store import sessions as records
from ccs.store.ledger import Ledger
from ccs.system import processes
from ccs.system.processes import LAUNCH_VARIABLE, SLUG_VARIABLE, Process

PERSON_TAG = "user"
CHECK_MARK = "check-"  # a relay's check carries this and the relay's id as its launch mark
APPROVED_MARK = "+approved"  # ends the name of another machine's hub, for a call that the person approved
# Names that a reader would take for the person or for ccs itself, without case or punctuation.
_RESERVED = re.compile(r"(the)?(user|person|human)(throughthehub|throughhub)?|you|ccs|relay|patrol")


class Role(Enum):
    PERSON = auto()  # at a shell, outside any session
    HUB = auto()
    COMMANDER = auto()
    WORKER = auto()
    CHECK = auto()  # a relay's `--check`
    SESSION = auto()  # any other claude, on this machine or another


class Caller(NamedTuple):
    role: Role
    tag: str  # as in `[ccs ID from TAG]`
    slug: str = ""  # empty for what ccs did not launch
    launch: str = ""
    relay: str = ""  # the id of a worker's or a check's relay
    command_began: float = 0  # when its claude started the tool call that this command is part of
    settings: Settings | None = None  # the hub's, as it was launched
    approved_elsewhere: bool = False  # another machine's hub, which has put this call to the person

    @property
    def name(self) -> str:
        """How a message or a record names this caller."""
        return "the person" if self.role is Role.PERSON else self.tag


def identify(context: Context) -> Caller:
    settings = context.settings
    lineage, marked = _lineage_and_mark()
    slug, launch = marked.get(SLUG_VARIABLE, ""), marked.get(LAUNCH_VARIABLE, "")
    # As its claude was launched, so that no variable in front of the command makes it someone else.
    launched = Settings(marked) if launch else settings
    claudes = [entry for one in lineage if (entry := registry.entry(launched.sessions_dir, one.pid))]
    if slug and launch and slug in (launched.hub_slug, settings.hub_slug):
        below = [one for one in lineage if claudes and one.parent == claudes[-1].pid]
        began = processes.started_at(below[0]) if below else 0
        return Caller(Role.HUB, _tag(slug), slug, launch, command_began=began, settings=launched)
    if launch:
        return _launched(Context(launched).ledger, slug, launch)
    if claudes:
        return Caller(Role.SESSION, _tag(claudes[0].name, also_reserved=settings.hub_slug))
    if slug or "CLAUDECODE" in os.environ:  # `--host` passes on a session's name
        name = slug.removesuffix(APPROVED_MARK)
        return Caller(Role.SESSION, _tag(name), approved_elsewhere=name != slug)
    return Caller(Role.PERSON, PERSON_TAG)


def _lineage_and_mark() -> tuple[list[Process], Mapping[str, str]]:
    """This process and those above it, and the environment of the outermost that has a launch mark."""
    import psutil  # slow to import, and most commands never ask who is calling

    lineage: list[Process] = []
    marked: Mapping[str, str] = os.environ
    for process in processes.lineage(processes.find(os.getpid())):
        with suppress(psutil.Error, OSError):
            found = psutil.Process(process.pid)
            if found.name().startswith("tmux"):  # whoever started the server does not own its panes
                break
            if (environ := found.environ()).get(LAUNCH_VARIABLE):
                marked = environ
        lineage.append(process)
    return lineage, marked


def _launched(ledger: Ledger, slug: str, launch: str) -> Caller:
    if launch.startswith(CHECK_MARK):
        relay = launch.removeprefix(CHECK_MARK)
        names = [found[0].name] if (found := relays.load(ledger, relay)) else []
        return Caller(Role.CHECK, ":".join(["check", *names]), launch=launch, relay=relay)
    if (record := records.load(ledger, slug)) and record.options.relay:
        return Caller(Role.WORKER, _tag(slug), slug, launch, record.options.relay)
    return Caller(
        Role.COMMANDER if relays.is_commander(ledger, slug) else Role.SESSION, _tag(slug), slug, launch
    )


def _tag(name: str, also_reserved: str = "") -> str:
    tag = re.sub(r"[^\w-]", "-", name or "claude")[:100]
    letters = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", tag).casefold())
    return f"session-{tag}" if _RESERVED.fullmatch(letters) or tag.casefold() == also_reserved else tag
