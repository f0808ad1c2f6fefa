"""`ccs relay start|status|stop|resume|next|done`"""

import time
from typing import Annotated, TypedDict

import typer

from ccs.cli import options, render
from ccs.cli.context import current_context
from ccs.cli.options import ClaudeArgs, Json, Labels, Model, PermissionMode, Tmp, Trust
from ccs.cli.render import Column, Hint, Table
from ccs.core import clock
from ccs.core.errors import UsageError
from ccs.core.logs import show_warning
from ccs.relay import control
from ccs.relay.status import RelayJson, RoundJson, all_relays, handoff_text, one_relay
from ccs.sessions import new
from ccs.store import relays
from ccs.store.relays import Relay

MAX_ROUNDS = 1000
LONGEST_CHECK = 24 * 3600
ROUND_COLUMNS = [
    Column("ROUND", least=8, keep_end=True),
    Column("START"),
    Column("END"),
    Column("OUTCOME"),
    Column("CHECKS", least=6, optional=True),
    Column("HANDOVER", optional=True),
]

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


class StartedJson(RelayJson):
    warnings: list[str]


class HandoffJson(TypedDict):
    name: str
    round: int
    text: str


class HandedOnJson(TypedDict):
    name: str
    slug: str
    handed: str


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
    tmp: Tmp = False,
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
    from ccs.relay import start as starting

    if (target is None) != tmp:
        raise UsageError("name one place: a path, a repository, <repo>@<branch>, or --tmp")
    if check is not None and not check.strip():
        raise UsageError("--check is empty", "give a command, or leave it out")
    wanted = Relay(
        id="",
        name=name,
        path="",
        options=options.for_launch(model, permission_mode, claude_arg),
        labels=options.labels(label),
        check_command=check or "",
        check_timeout=_check_timeout(check_timeout),
        commander=commander,
        max_rounds=max_rounds,
        until=0 if until is None else options.until(until),
    )
    kick = new.read_prompt(prompt_file)
    warnings = options.asking_for_trust(
        lambda trusted: starting.start(current_context(), target, wanted, kick, trusted=trusted), trust
    )
    render.show(
        StartedJson(**one_relay(current_context(), name), warnings=warnings),
        f"Started the relay {name} with {name}-1. Follow it with `ccs relay status {name}`.",
    )
    for warning in warnings:
        show_warning(f"warning: {warning}")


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
    if name is None and handoff_of is not None:
        raise UsageError("--handoff-of needs the relay's name, as in `ccs relay status shop --handoff-of 2`")
    if name is None:
        render.show(all_relays(current_context()), _list_view)
    elif handoff_of is None:
        render.show(one_relay(current_context(), name), _status_view)
    else:
        text = handoff_text(current_context(), name, handoff_of)
        render.show(HandoffJson(name=name, round=handoff_of, text=text), text)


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
    render.show(one_relay(current_context(), name), _headline_view)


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
    last_start = None if until is None else options.until(until)
    options.asking_for_trust(
        lambda trusted: control.resume(
            current_context(), name, max_rounds=max_rounds, until=last_start, trusted=trusted
        ),
        trust,
    )
    render.show(one_relay(current_context(), name), _headline_view)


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
    _hand_on(kick, handoff)


@relay.command()
def done(handoff: Handoff = None, as_json: Json = False) -> None:
    """For a worker: the whole job is finished, so end the relay once this turn has ended."""
    _hand_on(None, handoff)


def _hand_on(kick: str | None, handoff: str | None) -> None:
    one, round = control.hand_on(current_context(), kick, handoff)
    then = "ends the relay" if kick is None else "closes this session and hands on"
    render.show(
        HandedOnJson(name=one.name, slug=round.slug, handed=round.handed),
        f"Recorded. End your turn now; ccs then {'runs the check, ' if one.check_command else ''}{then}.",
    )


def _check_timeout(text: str) -> float:
    with options.parsing("--check-timeout", text):
        if not 1 <= (seconds := clock.parse_duration(text)) <= LONGEST_CHECK:
            raise ValueError("expected between 1s and 24h")
    return seconds


def _list_view(found: list[RelayJson]) -> render.Page:
    if not found:
        return Hint("No relays. Start one with `ccs relay start`.")
    return Table(
        [Column("NAME", least=8), Column("STATE"), Column("ROUND"), Column("WHY", least=10, optional=True)],
        [
            [one["name"], one["state"], f"{one['round']}/{one['maxRounds']}", one["reason"] or one["detail"]]
            for one in found
        ],
    )


def _status_view(summary: RelayJson) -> render.Page:
    return [_headline_view(summary), "", Table(ROUND_COLUMNS, [*map(round_cells, summary["rounds"])])]


def _headline_view(summary: RelayJson) -> str:
    return render.paragraphs("\n".join(headline(summary)))


def headline(summary: RelayJson) -> list[str]:
    """The relay's state, and what to do about it."""
    name, state, count = summary["name"], summary["state"], summary["round"]
    if state == "running":
        until = f", none to begin after {moment(summary['until'])}" if summary["until"] else ""
        where = f"in round {count} of at most {summary['maxRounds']}{until}"
        return [f"{name} is running, {where}: {summary['detail']}."]
    lines = [f"{name} is {state}: {summary['reason']}.", *filter(None, [summary["detail"]])]
    if state != "done":
        used_up = count >= summary["maxRounds"] and any(
            one["outcome"] == "next" for one in summary["rounds"][-1:]
        )
        lines.append(
            f"Go on with `ccs relay resume {name}{f' --max-rounds {count + 5}' if used_up else ''}`."
        )
    return lines


def round_cells(round: RoundJson) -> list[str]:
    failed = sum(not check["passed"] for check in round["checks"])
    passed = any(check["passed"] for check in round["checks"][-1:])
    checks = ", ".join(filter(None, [f"{failed} failed" if failed else "", "passed" if passed else ""]))
    handover = "-" if round["handoverSeconds"] is None else duration(round["handoverSeconds"])
    times = [moment(round["startedAt"]), moment(round["endedAt"])]
    return [round["slug"], *times, round["outcome"] or "running", checks or "-", handover]


def moment(millis: int | None) -> str:
    return clock.local_time(millis / 1000, time.time()) if millis else "-"


def duration(seconds: float) -> str:
    """`0.8s`, `42s`, `7m05s` or `3h20m`."""
    if seconds < 60:
        return f"{seconds:.1f}s" if seconds < 10 else f"{int(seconds)}s"
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"
