"""`ccs restore`, `ccs restart` and `ccs adopt`"""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from typing import Annotated, TypedDict

import typer

from ccs.claude import conversation
from ccs.claude.conversation import Summary
from ccs.cli import options, render
from ccs.cli.context import current_context
from ccs.cli.options import AlwaysJson, Json, Trust, Yes
from ccs.cli.render import Column, Hint, Part, Table
from ccs.cli.sessions import PlaceJson, launch_json
from ccs.core import clock
from ccs.core.errors import UsageError
from ccs.core.logs import show_warning
from ccs.core.text import one_line, tilde
from ccs.sessions import candidates, resume
from ccs.sessions import restore as restoring
from ccs.sessions.model import TmuxSession
from ccs.sessions.places.targets import Place
from ccs.sessions.restore import Attempt, Planner, Problem, Ready, RestorePlan

app = typer.Typer()

ShellEnv = Annotated[
    bool,
    typer.Option(
        "--shell-env", help="Use this shell's variables, umask and limits, instead of the session's."
    ),
]
COLUMNS = [
    Column("SLUG", least=12),
    Column("AGE"),
    Column("PATH", least=16, keep_end=True, optional=True),
    Column("REQUEST", least=10),
]
REQUEST_CHARS = 80


class SessionJson(TypedDict):
    slug: str
    sessionId: str | None
    tmux: str


class AliveJson(SessionJson):
    path: str


class ReadyJson(AliveJson):
    updatedAt: int
    title: str


class SkippedJson(TypedDict):
    slug: str
    reason: str


class FailedJson(SkippedJson):
    tmux: str


class Untouched(TypedDict):
    alive: list[AliveJson]
    skipped: list[SkippedJson]


class PlanJson(Untouched):
    applied: bool
    ready: list[ReadyJson]


class RestoredJson(Untouched):
    applied: bool
    restored: list[SessionJson]
    failed: list[FailedJson]


class ConversationJson(TypedDict):
    sessionId: str
    updatedAt: int
    title: str


class ConversationsJson(PlaceJson):
    conversations: list[ConversationJson]


class PendingRestart(PlaceJson):
    sessionId: str
    pending: bool


@app.command()
def restore(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SLUG|TARGET]...", help="Only these, even if they are old or were closed."),
    ] = None,
    yes: Yes = False,
    any_age: Annotated[
        bool, typer.Option("--all", help="Also those older than CCS_RESTORE_MAX_AGE.")
    ] = False,
    last: Annotated[
        bool, typer.Option("--last", help="Only those that fell in the last reboot, power cut or tmux crash.")
    ] = False,
    since: Annotated[
        str | None,
        typer.Option("--since", metavar="TIME", help="Only those that ended within 30m, 8h, 2d, ..."),
    ] = None,
    pick: Annotated[
        bool, typer.Option("--pick", help="Choose from a numbered list; dismiss the rest.")
    ] = False,
    listing: Annotated[bool, typer.Option("--list", help="Show the conversations of a place.")] = False,
    session_id: Annotated[
        str,
        typer.Option("--session-id", metavar="UUID", help="Resume this conversation of the one place named."),
    ] = "",
    trust: Trust = False,
    shell_env: ShellEnv = False,
    as_json: Json = False,
) -> None:
    """Bring back sessions that fell, each on its conversation. Only reports unless --yes."""
    names = names or []
    _refuse_mixing(
        {"a target": bool(names), "--yes": yes, "--json": as_json, "--last": last, "--pick": pick}
        | {"--since": since is not None, "--list": listing, "--session-id": bool(session_id)}
    )
    if session_id and len(names) != 1:
        raise UsageError(
            "--session-id goes with exactly one slug or target", "find it with `ccs restore --list`"
        )
    if trust and not names:
        raise UsageError("--trust goes with the slugs to trust: `ccs restore <slug> --trust --yes`")
    session_id, window = options.session_id(session_id), _window(since)
    # With --yes, the launch itself checks trust, and a refusal is a failure.
    planner = Planner(current_context(), check_trust=not (yes or trust))
    if listing and names:
        _show_conversations(planner.places(names))
        return
    plan = (
        planner.named(names, session_id)
        if names
        else planner.fallen(last=last, since=window, any_age=any_age)
    )
    if listing:
        _show_conversations(planner.places(sorted(one.record.slug for one in plan.ready)))
        return
    if not yes and not (pick and plan.ready):
        _show_plan(plan)
        return
    if pick:
        if (chosen := _pick(plan)) is None:
            return
        restoring.dismiss(current_context().ledger, (one.record for one in plan.ready if one not in chosen))
        plan = plan._replace(ready=chosen, skipped=[])
    if shell_env:
        ready = [one._replace(record=resume.with_callers_environment(one.record)) for one in plan.ready]
        plan = plan._replace(ready=ready)
    result = _carry_out(plan, named=bool(names), trusted=trust)
    render.show(result, lambda result: _restored_view(result, [] if names else plan.skipped))
    raise typer.Exit(1 if result["failed"] else 0)


@app.command()
def restart(
    slug: Annotated[str, typer.Argument(metavar="SLUG", help="The session.")],
    force: Annotated[
        bool, typer.Option("--force", "-f", help="Also when it is at work, or is this one.")
    ] = False,
    trust: Trust = False,
    shell_env: ShellEnv = False,
    as_json: Json = False,
) -> None:
    """End a session's claude and resume its conversation, to pick up new settings or a new version."""
    from ccs.sessions import kill, launch
    from ccs.sessions import restart as restarting

    done = options.asking_for_trust(
        lambda trusted: restarting.restart(
            current_context(), slug, force=force, trusted=trusted, shell_env=shell_env
        ),
        trust,
    )
    if isinstance(done, launch.Launched):
        _warn_of_lost_variables(done.slug, done.lost_variables)
        render.show(launch_json(done), f"Restarted {done.slug} on conversation {done.entry.session_id}.")
    else:
        pending = PendingRestart(slug=done.slug, sessionId=done.session_id, path=done.path, pending=True)
        render.show(pending, f"{done.slug} will restart in a few seconds, on the same conversation.")
        kill.close_later(current_context().settings, done, restart=True)


@app.command()
def adopt(
    target: Annotated[str, typer.Argument(metavar="TARGET", help="The path or repository that it runs in.")],
    pid: Annotated[
        int | None, typer.Option("--pid", metavar="N", help="Which one, if several run there.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", "-f", help="Also when it is at work.")] = False,
    trust: Trust = False,
    as_json: AlwaysJson = False,
) -> None:
    """Take over a claude that ccs did not start: end it, and resume its conversation in tmux."""
    from ccs.sessions import restart as restarting

    launched = options.asking_for_trust(
        lambda trusted: restarting.adopt(current_context(), target, pid=pid, force=force, trusted=trusted),
        trust,
    )
    render.show(launch_json(launched))


def _refuse_mixing(given: dict[str, bool]) -> None:
    exclusions = {
        "--pick": ("--yes", "--json"),
        "--last": ("--since", "a target"),
        "--since": ("a target",),
        "--list": ("--yes", "--pick", "--session-id"),
    }
    for flag, others in exclusions.items():
        for other in others:
            if given[flag] and given[other]:
                raise UsageError(f"{flag} does not go with {other}", "see `ccs restore --help`")


def _window(since: str | None) -> float | None:
    if since is None:
        return None
    with options.parsing("--since", since):
        if since.strip()[-1:].isdigit():
            raise ValueError("it needs a unit, as in 90s, 30m, 8h or 7d")
        return clock.parse_duration(since)


def _show_plan(plan: RestorePlan) -> None:
    def view(result: PlanJson) -> Iterator[Part]:
        if ready:
            yield Table(COLUMNS, [_cells(*pair) for pair in summaries])
        yield from _skipped_view(plan.skipped)
        if ready:
            yield Hint(f"Add --yes to restore {'it' if len(ready) == 1 else 'them'}, or --pick to choose.")
        else:
            yield _nothing_view(result["alive"])

    summaries = _with_summaries(plan)
    ready = [
        ReadyJson(
            slug=one.record.slug,
            path=one.record.path,
            sessionId=one.record.session_id,
            tmux=one.tmux,
            updatedAt=int(one.updated_at),
            title=summary.title,
        )
        for one, summary in summaries
    ]
    render.show(PlanJson(applied=False, ready=ready, **_untouched(plan.alive, plan.skipped)), view)


def _pick(plan: RestorePlan) -> list[Ready] | None:
    """The sessions that the person chooses, or None if they cancel."""
    rows = [[str(number), *_cells(*pair)] for number, pair in enumerate(_with_summaries(plan), 1)]
    with redirect_stdout(sys.stderr):
        render.draw([Table([Column("#"), *COLUMNS], rows), *_skipped_view(plan.skipped)])
    while answer := render.ask("Restore which? (1 3-5, all, none; Enter cancels): "):
        try:
            return [plan.ready[number - 1] for number in restoring.parse_selection(answer, len(plan.ready))]
        except UsageError as error:
            if not sys.stdin.isatty():
                raise
            render.hint(error.message)
    render.hint("Cancelled.")
    return None


def _carry_out(plan: RestorePlan, *, named: bool, trusted: bool) -> RestoredJson:
    """One that was asked for by name and cannot come back is a failure, not just skipped."""
    context = current_context()
    attempts: list[Attempt] = []

    def show_progress(attempt: Attempt) -> None:
        attempts.append(attempt)
        outcome = "failed" if attempt.failure else "is running already" if attempt.alive else "is ready"
        render.hint(f"[{len(attempts)}/{len(plan.ready)}] {attempt.slug} {outcome}")
        _warn_of_lost_variables(attempt.slug, attempt.lost_variables)

    restoring.start_all(context, plan.ready, show_progress, trusted=trusted)
    attempts.sort(key=lambda one: one.slug)  # they end in any order
    refused, skipped = (plan.skipped, []) if named else ([], plan.skipped)
    return RestoredJson(
        applied=True,
        restored=[
            {"slug": one.slug, "sessionId": one.session_id, "tmux": one.tmux}
            for one in attempts
            if not one.failure and not one.alive
        ],
        failed=[
            *(
                FailedJson(slug=one.slug, tmux=context.settings.prefix + one.slug, reason=one.reason)
                for one in refused
            ),
            *(
                FailedJson(slug=one.slug, tmux=one.tmux, reason=one.failure)
                for one in attempts
                if one.failure
            ),
        ],
        **_untouched([*plan.alive, *(one.alive for one in attempts if one.alive)], skipped),
    )


def _restored_view(result: RestoredJson, skipped: Sequence[Problem]) -> Iterator[Part]:
    yield from _skipped_view(skipped)
    for one in result["failed"]:
        yield Hint(f"ccs: cannot restore {one['slug']}: {one['reason']}")
    if result["restored"]:
        yield f"Restored {', '.join(one['slug'] for one in result['restored'])}."
    elif not result["failed"]:
        yield _nothing_view(result["alive"])


def _warn_of_lost_variables(slug: str, names: Sequence[str]) -> None:
    if names:
        show_warning(
            f"{slug} has come back without its {', '.join(names)}; "
            f"`ccs restart {slug} --shell-env` gives it the variables of your shell"
        )


def _show_conversations(places: Sequence[Place]) -> None:
    def view(_: list[ConversationsJson]) -> Iterator[Part]:
        for place, listed in found:
            yield one_line(f"{place.slug} ({tilde(place.path)})" + ("" if listed else ": none"))
            for one in listed:  # no table: the id is there to be copied, and fills a narrow screen by itself
                about = " · ".join(filter(None, [summaries[one.file].title, _request(summaries[one.file])]))
                yield f"  {one.session_id}\n    {_ago(one.updated_at)} ago · {one_line(about)}"
        if any(listed for _, listed in found):
            yield Hint("Resume one with `ccs restore <slug> --session-id <id> --yes`.")
        elif not found:
            yield Hint("Nothing has fallen. Name a place: `ccs restore <target> --list`.")

    settings = current_context().settings
    found = [(place, candidates.conversations(settings, place.path)) for place in places]
    summaries = conversation.summaries_of(settings, (one.file for _, listed in found for one in listed))
    result = [
        ConversationsJson(
            slug=place.slug,
            path=place.path,
            conversations=[
                {
                    "sessionId": one.session_id,
                    "updatedAt": int(one.updated_at),
                    "title": summaries[one.file].title,
                }
                for one in listed
            ],
        )
        for place, listed in found
    ]
    render.show(result, view)


def _with_summaries(plan: RestorePlan) -> list[tuple[Ready, Summary]]:
    summaries = conversation.summaries_of(current_context().settings, (one.transcript for one in plan.ready))
    return [(one, summaries[one.transcript]) for one in plan.ready]


def _cells(one: Ready, summary: Summary) -> list[str]:
    return [one.record.slug, _ago(one.updated_at), tilde(one.record.path), _request(summary)]


def _request(summary: Summary) -> str:
    return render.shortened(summary.request or "-", REQUEST_CHARS)


def _ago(moment: float) -> str:
    return clock.format_duration(time.time() - moment)


def _untouched(alive: Sequence[TmuxSession], skipped: Sequence[Problem]) -> Untouched:
    return {
        "alive": [
            AliveJson(
                slug=one.slug,
                path=one.path,
                sessionId=one.entry.session_id if one.entry else None,
                tmux=one.tmux,
            )
            for one in alive
        ],
        "skipped": [{"slug": one.slug, "reason": one.reason} for one in skipped],
    }


def _skipped_view(skipped: Sequence[Problem]) -> Iterator[str]:
    yield from (one_line(f"Skipped {one.slug}: {one.reason}") for one in skipped if not one.too_old)
    if old := sum(one.too_old for one in skipped):
        yield f"Skipped {old} older than CCS_RESTORE_MAX_AGE; add --all to include them."


def _nothing_view(alive: Sequence[AliveJson]) -> str:
    running = f"{alive[0]['slug']} is" if len(alive) == 1 else f"{len(alive)} sessions are"
    return f"Nothing to restore; {running} running." if alive else "Nothing to restore."
