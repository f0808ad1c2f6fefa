"""`ccs read`: the last replies, from the end of the transcript however long it is."""

import os
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice

from ccs.core import files
from ccs.core.errors import UsageError
from ccs.core.ledger import KEEP_EVENTS, Ledger
from ccs.core.settings import Settings
from ccs.sessions import last_turn
from ccs.system.claude import steps, transcript
from ccs.talk import targets, text, turns
from ccs.talk.targets import Target
from ccs.talk.turns import Turn

KEPT_CAPTURES = 200


@dataclass(frozen=True)
class Replies:
    slug: str
    turns: list[Turn]  # oldest first
    is_capture: bool = False  # from another agent's screen, which will not keep it

    @property
    def text(self) -> str:
        return "\n\n---\n\n".join(turn.reply for turn in self.turns if turn.reply)

    def within(self, most: int) -> tuple["Replies", int]:
        """Cut down to `most` characters, the oldest first; and how many went. 0 sets no limit."""
        kept, cut, room = [], 0, most
        for turn in reversed(self.turns):
            if most and room <= 0:
                cut += len(turn.reply)
                continue
            reply, lost = text.bounded(turn.reply, room if most else 0)
            kept.append(replace(turn, reply=reply))
            cut, room = cut + lost, room - len(turn.reply)
        return replace(self, turns=kept[::-1]), cut


def last_replies(settings: Settings, name: str, count: int, socket: str | None = None) -> Replies:
    with closing(Ledger(settings.state_dir)) as ledger:
        target = targets.find(settings, ledger, name, socket)
        if not target.is_claude:
            from ccs.talk import other_agents

            request = other_agents.last_request(target, ledger)
            reply, marked = other_agents.reply_on_screen(target.keyboard, request)
            return Replies(target.slug, [Turn("done" if marked else "unknown", reply)], is_capture=True)
        path = targets.transcript_of(settings, target.entry) if target.entry else _left_by(target, ledger)
        found = [*_newest_first(target, ledger, path, count)] if path else []
    return Replies(target.slug, found[::-1])


def _newest_first(target: Target, ledger: Ledger, path: str, count: int) -> Iterator[Turn]:
    """`count` turns that have a reply; and the last turn, with or without one, if it was cut off."""
    entry, session_id = target.entry, os.path.basename(path).removesuffix(".jsonl")
    gone_by, next_at = entry.started_at if entry else time.time(), 0.0
    at_work = entry is not None and not turns.is_resting(entry)
    for age, turn in enumerate(turns.newest_first(steps.backwards(path))):
        if not (turn.over or turn.answered) and last_turn.is_cut_off(
            target.tmux.settings,
            ledger,
            target.slug,
            session_id,
            step_at=turn.at,
            gone_by=gone_by,
            rested_at=[next_at],
        ):
            turn = replace(turn, state="cut-off")
        next_at = turn.at
        if turn.reply or (age == 0 and turn.state == "cut-off"):
            yield turn if at_work and age == 0 else turn.left()
        if not (count := count - bool(turn.reply)):
            return


def _left_by(target: Target, ledger: Ledger) -> str | None:
    """The conversation that `restore` would bring back."""
    from ccs.sessions import board, records, traces
    from ccs.sessions.restore import unseen

    settings = target.tmux.settings
    if saved := records.load(ledger, target.slug):
        saved = saved if saved.ended_at else traces.corrected(settings, saved)
    else:
        seen = board.observe(target.tmux)
        saved = unseen.of_stopped_pane(settings, seen, seen.require(target.slug))
    return transcript.find(settings.projects_dir, saved.path, saved.session_id)


def save(path: str, content: str) -> str:
    path = os.path.abspath(path)
    if not os.path.isdir(os.path.dirname(path)) or (os.path.exists(path) and not os.path.isfile(path)):
        raise UsageError(f"cannot write {path}: --out takes a regular file in a folder that exists")
    files.rewrite(path, content.encode(errors="replace") + b"\n")
    return path


def keep_capture(settings: Settings, content: str) -> str:
    """Put a capture that is too long to print in a file, and remove old ones."""
    folder, now = f"{settings.state_dir}/captures", time.time()
    path = f"{folder}/{int(now)}-{os.urandom(3).hex()}.txt"
    files.write(path, content.encode(errors="replace") + b"\n")
    names = sorted(files.names_in(folder), reverse=True)
    expired = (name for name in names if name < str(int(now - KEEP_EVENTS)))
    for name in {*islice(names, KEPT_CAPTURES, None), *expired} - {os.path.basename(path)}:
        files.remove(f"{folder}/{name}")
    return path
