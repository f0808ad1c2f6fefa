"""`ccs restore`, `ccs restart` and `ccs adopt`"""

from typing import Annotated

import typer

from ccs.cli import launch_options, restore_report
from ccs.cli.context import current_context
from ccs.cli.launch_options import Trust
from ccs.cli.options import Json, Yes
from ccs.core import clock, output
from ccs.core.errors import UsageError
from ccs.sessions import restore as restores
from ccs.sessions import resume
from ccs.sessions.restore import Planner, start_all

app = typer.Typer()

ShellEnv = Annotated[
    bool,
    typer.Option(
        "--shell-env", help="Use this shell's variables, umask and limits, instead of the session's."
    ),
]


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
    session_id, window = launch_options.session_id(session_id), _window(since)
    # With --yes, the launch itself checks trust, and a refusal is a failure.
    survey = Planner(current_context(), check_trust=not (yes or trust))
    if listing and names:
        restore_report.show_conversations(survey.settings, survey.places(names), as_json=as_json)
        return
    plan = (
        survey.named(names, session_id) if names else survey.fallen(last=last, since=window, any_age=any_age)
    )
    if listing:
        slugs = sorted(one.record.slug for one in plan.ready)
        restore_report.show_conversations(survey.settings, survey.places(slugs), as_json=as_json)
        return
    if not yes and not (pick and plan.ready):
        restore_report.show_plan(survey.settings, plan, as_json=as_json)
        return
    if pick:
        if (chosen := restore_report.ask(survey.settings, plan)) is None:
            return
        restores.dismiss(survey.context.ledger, (one.record for one in plan.ready if one not in chosen))
        plan = plan._replace(ready=chosen, skipped=[])
    progress = restore_report.Progress(survey.settings, plan, named=bool(names))
    ready = [
        one._replace(record=resume.with_callers_environment(one.record)) if shell_env else one
        for one in plan.ready
    ]
    start_all(survey.context, ready, progress.add, trusting=trust)
    raise typer.Exit(progress.conclude(as_json=as_json))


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

    settings = current_context().settings
    done = launch_options.asking_for_trust(
        lambda trusting: restarting.restart(
            current_context(), slug, force=force, trusting=trusting, shell_env=shell_env
        ),
        trust,
    )
    if isinstance(done, launch.Launched):
        facts = launch_options.summary(done)
        text = f"Restarted {done.slug} on conversation {done.entry.session_id}."
        restore_report.hint_lost_variables(done.slug, done.lost_variables)
    else:
        facts = {"slug": done.slug, "sessionId": done.session_id, "path": done.path, "pending": True}
        text = f"{done.slug} will restart in a few seconds, on the same conversation."
    output.show_json(facts) if as_json else output.show(text)
    if not isinstance(done, launch.Launched):
        kill.close_later(settings, done, restart=True)


@app.command()
def adopt(
    target: Annotated[str, typer.Argument(metavar="TARGET", help="The path or repository that it runs in.")],
    pid: Annotated[
        int | None, typer.Option("--pid", metavar="N", help="Which one, if several run there.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", "-f", help="Also when it is at work.")] = False,
    trust: Trust = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, as it does without this.")] = False,
) -> None:
    """Take over a claude that ccs did not start: end it, and resume its conversation in tmux."""
    from ccs.sessions import restart as restarts

    output.show_json(
        launch_options.summary(
            launch_options.asking_for_trust(
                lambda trusting: restarts.adopt(
                    current_context(), target, pid=pid, force=force, trusting=trusting
                ),
                trust,
            )
        )
    )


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
    try:
        if since is not None and since.strip()[-1:].isdigit():
            raise ValueError("it needs a unit, as in 90s, 30m, 8h or 7d")
        return None if since is None else clock.parse_duration(since)
    except ValueError as error:
        raise UsageError(f"--since {since}: {error}") from None
