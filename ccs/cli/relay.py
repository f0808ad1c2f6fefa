"""`ccs relay start|status|stop|resume|next|done`"""

import time
from typing import Annotated

import typer

from ccs.cli import launch_options, relay_view
from ccs.cli.context import current_context
from ccs.cli.launch_options import ClaudeArgs, Labels, Model, PermissionMode, Trust
from ccs.cli.options import Json
from ccs.core import clock, output
from ccs.core.errors import UsageError
from ccs.relay import control
from ccs.relay import status as statuss
from ccs.sessions import new
from ccs.sessions.context import Context
from ccs.store import relays
from ccs.store.relays import Relay

MAX_ROUNDS = 1000
LONGEST_CHECK = 24 * 3600

app = typer.Typer()
relay = typer.Typer(help="Run a long job as a chain of fresh sessions.")
app.add_typer(relay, name="relay")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The relay's name.")]
Until = Annotated[
    str | None, typer.Option("--until", metavar="HH:MM", help="Begin no round after this time of day.")
]
Handoff = Annotated[
    str | None,
    typer.Option("--handoff", metavar="FILE", help="The handoff note, for the commander to review."),
]


@relay.command()
def start(
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="The rounds are NAME-1, NAME-2, ...")],
    prompt_file: Annotated[
        str,
        typer.Option("--prompt-file", metavar="PATH", help="The first round's prompt; - is standard input."),
    ],
    target: Annotated[
        str | None,
        typer.Argument(
            metavar="[TARGET]", help="A path, a repository's name, or REPO@BRANCH for a worktree."
        ),
    ] = None,
    tmp: Annotated[bool, typer.Option("--tmp", help="A new scratch folder, instead of a target.")] = False,
    max_rounds: Annotated[
        int,
        typer.Option("--max-rounds", metavar="N", min=1, max=MAX_ROUNDS, help="Stop after this many rounds."),
    ] = relays.MAX_ROUNDS,
    until: Until = None,
    check: Annotated[
        str | None,
        typer.Option("--check", metavar="CMD", help="A shell command that must succeed before a round ends."),
    ] = None,
    check_timeout: Annotated[
        str, typer.Option("--check-timeout", metavar="TIME", help="A check that takes longer has failed.")
    ] = "30m",
    commander: Annotated[
        str, typer.Option("--commander", metavar="SLUG", help="The session that gets questions and handoffs.")
    ] = "",
    label: Labels = None,
    model: Model = "",
    permission_mode: PermissionMode = "",
    claude_arg: ClaudeArgs = None,
    trust: Trust = False,
    as_json: Json = False,
) -> None:
    """Start a relay, and return once its first worker is ready.

    Each worker ends its round with `ccs relay next`, and ccs starts a fresh session with the prompt
    that it wrote. Warns of whatever would stop the night.
    """
    from ccs.relay import start as starts

    if (target is None) != tmp:
        raise UsageError("name one place: a path, a repository, <repo>@<branch>, or --tmp")
    if check is not None and not check.strip():
        raise UsageError("--check is empty", "give a command, or leave it out")
    wanted = Relay(
        id="",
        name=name,
        path="",
        options=launch_options.options(model, permission_mode, claude_arg),
        labels=launch_options.labels(label),
        check_command=check or "",
        check_timeout=_check_timeout(check_timeout),
        commander=commander,
        max_rounds=max_rounds,
        until=_until(until) or 0,
    )
    kick = new.read_prompt(prompt_file)
    warnings = launch_options.asking_for_trust(
        lambda trusting: starts.start(current_context(), target, wanted, kick, trusting=trusting), trust
    )
    (summary,) = statuss.of(current_context(), name)
    if as_json:
        output.show_json(summary | {"warnings": warnings})
    else:
        output.show(f"Started the relay {name} with {name}-1. Follow it with `ccs relay status {name}`.")
    for warning in warnings:
        output.hint(f"ccs: warning: {warning}")


@relay.command()
def status(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="One relay, with its rounds.")] = None,
    handoff_of: Annotated[
        int | None,
        typer.Option("--handoff-of", metavar="ROUND", help="Print the handoff that this round left."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Show a relay and its rounds, or list all relays."""
    if handoff_of is not None:
        if name is None:
            raise UsageError(
                "--handoff-of needs the relay's name, as in `ccs relay status shop --handoff-of 2`"
            )
        text = statuss.handoff_of(current_context(), name, handoff_of)
        if as_json:
            output.show_json({"name": name, "round": handoff_of, "text": text})
        else:
            output.show(text)
        return
    summaries = statuss.of(current_context(), name)
    if as_json:
        output.show_json(summaries if name is None else summaries[0])
    elif name is None:
        relay_view.show_list(summaries)
    else:
        relay_view.show_one(summaries[0])


@relay.command()
def stop(
    name: Name,
    after_round: Annotated[
        bool, typer.Option("--after-round", help="Let the current round finish, and begin no other.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Stop a relay and close its worker. Files and conversations are kept, and `resume` goes on."""
    control.stop(current_context(), name, after_round=after_round)
    _show_outcome(current_context(), name, as_json=as_json)


@relay.command()
def resume(
    name: Name,
    max_rounds: Annotated[
        int | None,
        typer.Option(
            "--max-rounds", metavar="N", min=1, max=MAX_ROUNDS, help="A new limit on all its rounds."
        ),
    ] = None,
    until: Until = None,
    trust: Trust = False,
    as_json: Json = False,
) -> None:
    """Go on with a held or stopped relay from where it was, or change the limits of a running one."""
    _settings, last_start = current_context().settings, _until(until)
    launch_options.asking_for_trust(
        lambda trusted: control.resume(
            current_context(), name, max_rounds=max_rounds, until=last_start, trusted=trusted
        ),
        trust,
    )
    _show_outcome(current_context(), name, as_json=as_json)


@relay.command("next")
def next_round(
    kick: Annotated[
        str, typer.Option("--kick", metavar="FILE", help="The prompt that starts the next round.")
    ],
    handoff: Handoff = None,
    as_json: Json = False,
) -> None:
    """For a worker: hand on to the next round, once this turn has ended.

    The files must be inside the worker's folder, and the kick must stand in the handoff to the letter.
    """
    _hand_on(kick, handoff, as_json=as_json)


@relay.command()
def done(handoff: Handoff = None, as_json: Json = False) -> None:
    """For a worker: the whole job is finished, so end the relay once this turn has ended."""
    _hand_on(None, handoff, as_json=as_json)


def _hand_on(kick: str | None, handoff: str | None, *, as_json: bool) -> None:
    one, round = control.hand_on(current_context(), kick, handoff)
    if as_json:
        output.show_json({"name": one.name, "slug": round.slug, "handed": round.handed})
        return
    then = "ends the relay" if kick is None else "closes this session and hands on"
    output.show(
        f"Recorded. End your turn now; ccs then {'runs the check, ' if one.check_command else ''}{then}."
    )


def _show_outcome(context: Context, name: str, *, as_json: bool) -> None:
    (summary,) = statuss.of(context, name)
    if as_json:
        output.show_json(summary)
    else:
        output.show(relay_view.fitted("\n".join(relay_view.headline(summary))))


def _until(text: str | None) -> float | None:
    try:
        return None if text is None else clock.next_time_of_day(text, time.time())
    except ValueError as error:
        raise UsageError(f"--until {text}: {error}") from error


def _check_timeout(text: str) -> float:
    try:
        seconds = clock.parse_duration(text)
        if not 1 <= seconds <= LONGEST_CHECK:
            raise ValueError("expected between 1s and 24h")
    except ValueError as error:
        raise UsageError(f"--check-timeout {text[:80]}: {error}") from error
    return seconds
