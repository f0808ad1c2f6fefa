"""What `ccs restore` prints and asks."""

import sys
import time
from collections.abc import Sequence
from contextlib import redirect_stdout

from ccs.claude import conversation
from ccs.claude.conversation import Summary
from ccs.cli import table
from ccs.cli.table import Column
from ccs.core import clock, output, text
from ccs.core.errors import UsageError
from ccs.core.settings import Settings
from ccs.sessions import candidates, restore
from ccs.sessions.model import TmuxSession
from ccs.sessions.places.targets import Place
from ccs.sessions.restore import Attempt, Problem, Ready, RestorePlan

COLUMNS = [
    Column(title="SLUG", least=12),
    Column(title="AGE"),
    Column(title="PATH", least=16, keep_end=True, optional=True),
    Column(title="REQUEST", least=10),
]
SHOWN = 80  # characters of a request


def show_plan(settings: Settings, plan: RestorePlan, *, as_json: bool) -> None:
    if as_json:
        ready = [
            {"slug": one.record.slug, "path": one.record.path, "sessionId": one.record.session_id}
            | {"tmux": one.tmux, "updatedAt": int(one.updated_at), "title": said.title}
            for one, said in _summed_up(settings, plan)
        ]
        output.show_json({"applied": False, "ready": ready, **_untouched(plan.alive, plan.skipped)})
        return
    if plan.ready:
        table.show_table(COLUMNS, [_cells(*pair) for pair in _summed_up(settings, plan)])
    _show_skipped(plan.skipped)
    if plan.ready:
        output.hint(f"Add --yes to restore {'it' if len(plan.ready) == 1 else 'them'}, or --pick to choose.")
    else:
        _show_nothing(plan.alive)


def ask(settings: Settings, plan: RestorePlan) -> list[Ready] | None:
    """None if the person cancels."""
    rows = [[str(number), *_cells(*pair)] for number, pair in enumerate(_summed_up(settings, plan), 1)]
    with redirect_stdout(sys.stderr):
        table.show_table([Column(title="#"), *COLUMNS], rows)
        _show_skipped(plan.skipped)
    while True:
        print("Restore which? (1 3-5, all, none; Enter cancels): ", end="", file=sys.stderr, flush=True)
        if not (answer := sys.stdin.readline() if sys.stdin else "").strip():
            output.hint("Cancelled.")
            return None
        try:
            return [plan.ready[number - 1] for number in restore.parse_selection(answer, len(plan.ready))]
        except UsageError as error:
            if not sys.stdin.isatty():
                raise
            output.hint(error.message)


class Progress:
    def __init__(self, settings: Settings, plan: RestorePlan, *, named: bool) -> None:
        """One that was asked for by name and cannot come back is a failure, not just skipped."""
        self.total = len(plan.ready)
        self.alive = [*plan.alive]
        self.skipped = [] if named else plan.skipped
        self.attempts: list[Attempt] = []
        self.refused = [
            Attempt(slug=one.slug, tmux=settings.prefix + one.slug, failure=one.reason)
            for one in (plan.skipped if named else [])
        ]

    def add(self, attempt: Attempt) -> None:
        self.attempts.append(attempt)
        outcome = "failed" if attempt.failure else "is running already" if attempt.alive else "is ready"
        output.hint(f"[{len(self.attempts)}/{self.total}] {attempt.slug} {outcome}")
        hint_lost_variables(attempt.slug, attempt.lost_variables)

    def conclude(self, *, as_json: bool) -> int:
        """Prints the result and returns the exit code."""
        self.attempts.sort(key=lambda one: one.slug)  # they end in any order
        failed = [one for one in [*self.refused, *self.attempts] if one.failure]
        restored = [one for one in self.attempts if not one.failure and not one.alive]
        alive = [*self.alive, *(one.alive for one in self.attempts if one.alive)]
        if as_json:
            output.show_json(
                {
                    "applied": True,
                    "restored": [
                        {"slug": one.slug, "sessionId": one.session_id, "tmux": one.tmux} for one in restored
                    ],
                    "failed": [{"slug": one.slug, "tmux": one.tmux, "reason": one.failure} for one in failed],
                    **_untouched(alive, self.skipped),
                }
            )
        else:
            _show_skipped(self.skipped)
            for one in failed:
                output.hint(f"ccs: cannot restore {one.slug}: {one.failure}")
            if restored:
                output.show(f"Restored {', '.join(one.slug for one in restored)}.")
            elif not failed:
                _show_nothing(alive)
        return 1 if failed else 0


def hint_lost_variables(slug: str, names: Sequence[str]) -> None:
    if names:
        output.hint(
            f"ccs: {slug} has come back without its {', '.join(names)}; "
            f"`ccs restart {slug} --shell-env` gives it the variables of your shell"
        )


def show_conversations(settings: Settings, places: Sequence[Place], *, as_json: bool) -> None:
    found = [(place, candidates.conversations(settings, place.path)) for place in places]
    said = conversation.summaries_of(settings, (one.file for _, listed in found for one in listed))
    if as_json:
        output.show_json(
            [
                {
                    **place._asdict(),
                    "conversations": [
                        {
                            "sessionId": one.session_id,
                            "updatedAt": int(one.updated_at),
                            "title": said[one.file].title,
                        }
                        for one in listed
                    ],
                }
                for place, listed in found
            ]
        )
        return
    for place, listed in found:
        output.show(text.one_line(f"{place.slug} ({text.tilde(place.path)})" + ("" if listed else ": none")))
        for one in listed:  # no table: the id is there to be copied, and fills a narrow screen by itself
            about = " · ".join(filter(None, [said[one.file].title, _request(said[one.file])]))
            output.show(f"  {one.session_id}\n    {_ago(one.updated_at)} ago · {text.one_line(about)}")
    if any(listed for _, listed in found):
        output.hint("Resume one with `ccs restore <slug> --session-id <id> --yes`.")
    elif not found:
        output.hint("Nothing has fallen. Name a place: `ccs restore <target> --list`.")


def _summed_up(settings: Settings, plan: RestorePlan) -> list[tuple[Ready, Summary]]:
    said = conversation.summaries_of(settings, (one.transcript for one in plan.ready))
    return [(one, said[one.transcript]) for one in plan.ready]


def _cells(one: Ready, said: Summary) -> list[str]:
    return [one.record.slug, _ago(one.updated_at), text.tilde(one.record.path), _request(said)]


def _request(said: Summary) -> str:
    return said.request[:SHOWN] + "…" if said.request[SHOWN:] else said.request or "-"


def _ago(moment: float) -> str:
    return clock.format_duration(time.time() - moment)


def _untouched(alive: Sequence[TmuxSession], skipped: Sequence[Problem]) -> dict[str, object]:
    return {
        "alive": [
            {
                "slug": one.slug,
                "path": one.path,
                "sessionId": one.entry and one.entry.session_id,
                "tmux": one.tmux,
            }
            for one in alive
        ],
        "skipped": [{"slug": one.slug, "reason": one.reason} for one in skipped],
    }


def _show_skipped(skipped: Sequence[Problem]) -> None:
    for one in skipped:
        if not one.too_old:
            output.show(text.one_line(f"Skipped {one.slug}: {one.reason}"))
    if old := sum(one.too_old for one in skipped):
        output.show(f"Skipped {old} older than CCS_RESTORE_MAX_AGE; add --all to include them.")


def _show_nothing(alive: Sequence[TmuxSession]) -> None:
    running = f"{alive[0].slug} is" if len(alive) == 1 else f"{len(alive)} sessions are"
    output.show(f"Nothing to restore; {running} running." if alive else "Nothing to restore.")
