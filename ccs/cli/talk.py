"""`ccs send`, `wait`, `read`, `peek`, `answer` and `interrupt`"""

import time
from collections.abc import Mapping
from typing import Annotated, NoReturn

import typer

from ccs.claude import prompt_text
from ccs.cli.context import current_context
from ccs.cli.options import AttachFiles, Json
from ccs.core import clock, output
from ccs.core.errors import UsageError
from ccs.core.settings import Settings
from ccs.talk import answer as answering
from ccs.talk import read as reading
from ccs.talk import screen as screens
from ccs.talk import send as sending
from ccs.talk import text as texts
from ccs.talk import wait as waiting
from ccs.talk.screen import last_lines
from ccs.talk.targets import TalkError

app = typer.Typer()

SLUG_OR_PANE = "A session, or the id of a pane that runs another agent (%7)."
Slug = Annotated[str, typer.Argument(help="The session.")]
SlugOrPane = Annotated[str, typer.Argument(help=SLUG_OR_PANE)]
Socket = Annotated[str | None, typer.Option(metavar="PATH|NAME", help="The tmux server that the pane is on.")]
QuietFor = Annotated[
    str, typer.Option(metavar="TIME", help="For a pane: a screen unchanged for this long ends the wait.")
]
MaxChars = Annotated[int, typer.Option(min=0, metavar="N", help="Cut a longer reply; 0 sets no limit.")]


@app.command()
def send(
    slug: SlugOrPane,
    text: Annotated[
        list[str] | None, typer.Argument(help="The message. Put -- before one that starts with a dash.")
    ] = None,
    file: Annotated[str | None, typer.Option(metavar="PATH|-", help="Take the message from a file.")] = None,
    attach_file: AttachFiles = None,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for that turn, and print its reply.")] = False,
    timeout: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Give up after this long.  [default: 10m; 1h with --wait]"),
    ] = None,
    command: Annotated[bool, typer.Option("--command", help="The text is a slash command.")] = False,
    message_id: Annotated[
        str, typer.Option("--id", metavar="ID", help="The message's id. An id is never sent twice.")
    ] = "",
    max_chars: MaxChars = texts.REPLY_CHARS,
    quiet_for: QuietFor = f"{waiting.QUIET_FOR}s",
    socket: Socket = None,
    as_json: Json = False,
) -> None:
    """Give a session a message, and see it arrive.

    It queues behind a busy session, and refuses at a dialog or over a half-typed draft.
    Nothing in the text attaches a file; --attach-file does.

    Exit codes: 20 timed out, 21 needs input, 22 stopped or cut off, 23 the turn failed, 24 not confirmed.
    """
    if (text is None) == (file is None):
        raise UsageError("give the message either as an argument or with --file", "see `ccs send --help`")
    allowed = _seconds("--timeout", timeout or str(waiting.TIMEOUT if wait else sending.TIMEOUT))
    quiet, settings = _seconds("--quiet-for", quiet_for), current_context().settings
    body = " ".join(text or ()) if file is None else texts.from_file(file)
    deadline = time.monotonic() + allowed
    try:
        message = sending.send(
            current_context(),
            slug,
            body,
            sender=current_context().caller.tag,
            message_id=message_id,
            timeout=allowed,
            command=command,
            socket=socket,
            for_reply=wait,
            attachments=[*map(prompt_text.attachment, attach_file or ())],
            exact=True,
            on_delay=output.hint,
        )
    except TalkError as error:
        _fail(error, error.details, as_json)
    if message.repeated:
        output.hint(f"Message {message.id} had been sent before, and was not sent again.")
    if wait:
        result = waiting.result_of(current_context(), message.id, deadline - time.monotonic(), quiet)
        _finish([result], message.summary() | _report(settings, result, max_chars, as_json), as_json)
    elif as_json:
        output.show_json(message.summary())
    else:
        output.show(f"{'Queued' if message.delivery == 'queued' else 'Sent'} {message.id} to {message.slug}.")


@app.command()
def wait(
    slugs: Annotated[list[str], typer.Argument(help="Sessions, or ids of panes that run other agents (%7).")],
    any_one: Annotated[bool, typer.Option("--any", help="Return when the first one has ended.")] = False,
    timeout: Annotated[
        str, typer.Option(metavar="TIME", help="Give up after this long; 0 only looks.")
    ] = "1h",
    max_chars: MaxChars = texts.REPLY_CHARS,
    quiet_for: QuietFor = f"{waiting.QUIET_FOR}s",
    socket: Socket = None,
    as_json: Json = False,
) -> None:
    """Wait until the turn is over and its reply is on disk.

    After `ccs send`, that is the turn of that message. Waiting costs no tokens.

    Exit codes: 20 timed out, 21 needs input, 22 stopped or cut off, 23 the turn failed, 24 not confirmed.
    """
    allowed, quiet = _seconds("--timeout", timeout), _seconds("--quiet-for", quiet_for)
    settings = current_context().settings
    results = waiting.for_sessions(
        current_context(), slugs, timeout=allowed, any_one=any_one, quiet_for=quiet, socket=socket
    )
    reports = []
    for result in results:
        if len(slugs) > 1 and not as_json:
            output.show(f"==> {result.slug}: {result.turn.state}")
        reports.append(_report(settings, result, max_chars, as_json))
    _finish(results, {"results": reports}, as_json)


@app.command()
def read(
    slug: SlugOrPane,
    turns: Annotated[int, typer.Option(min=1, metavar="N", help="How many replies.")] = 1,
    max_chars: Annotated[
        int | None,
        typer.Option(
            min=0, metavar="N", help="Cut at this; 0 sets no limit.  [default: 10000; 0 with --out]"
        ),
    ] = None,
    out: Annotated[str | None, typer.Option(metavar="FILE", help="Write to this file instead.")] = None,
    socket: Socket = None,
    as_json: Json = False,
) -> None:
    """Print the last replies, also of a session that has stopped."""
    settings = current_context().settings
    whole = reading.last_replies(current_context(), slug, turns, socket)
    shown, cut = whole.within((0 if out else texts.REPLY_CHARS) if max_chars is None else max_chars)
    path = reading.save(out, shown.text) if out else _overflow(settings, whole.text, cut, whole.is_capture)
    if as_json:
        replies = [
            {"state": turn.state, "endedAt": (turn.over and turn.at) or None}
            | ({} if out else {"reply": turn.reply})
            for turn in shown.turns
        ]
        output.show_json({"slug": shown.slug, "turns": replies, "cut": cut, "file": path})
        return
    if not shown.turns:
        output.hint(f"{shown.slug} has not replied yet.")
    elif out:
        output.hint(f"Wrote {len(shown.text)} characters to {path}.")
    else:
        output.show(shown.text)
    _hint_cut(cut, None if out else path, "add `--max-chars 0` or `--out FILE`")
    _hint_state(shown.turns[-1].state if shown.turns else "")


@app.command()
def peek(
    slug: SlugOrPane,
    lines: Annotated[
        int | None, typer.Option(min=1, max=100_000, metavar="N", help="Only the last N lines.")
    ] = None,
    socket: Socket = None,
    as_json: Json = False,
) -> None:
    """Show the screen as plain text, and what the session is waiting for."""
    sight = screens.peek(current_context(), slug, socket, history=lines or 0)
    screen, dialog = last_lines(sight.lines, lines or 0), sight.dialog
    if as_json:
        output.show_json(
            {
                "slug": sight.slug,
                "status": sight.status,
                "waitingFor": sight.waiting_for or None,
                "draft": sight.draft or None,
                "dialog": dialog
                and {"text": dialog.text, "options": [*(one._asdict() for one in dialog.options)]},
                "program": sight.program or None,
                "screen": screen,
            }
        )
        return
    status = ": ".join(filter(None, (sight.status, sight.waiting_for or sight.program)))
    output.show(
        f"{screen}\n\n{sight.slug} is {status}{', with a draft in its input box' * bool(sight.draft)}"
    )
    if dialog:
        output.hint(f"Answer with `ccs answer {sight.slug} <choice>`.")


@app.command()
def answer(
    slug: Slug,
    choice: Annotated[
        list[str], typer.Argument(help="An option's number or label; esc to cancel; or text, for a question.")
    ],
    expect: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Refuse unless the dialog contains this text.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Answer the dialog that is open now. Look at it first with `ccs peek`."""
    result = answering.answer(
        current_context(), slug, " ".join(choice), expect=expect, sender=current_context().caller.tag
    )
    if as_json:
        output.show_json(result)
    else:
        output.show(f"Answered {result['slug']}: {result['answer']}")


@app.command()
def interrupt(slug: Slug, as_json: Json = False) -> None:
    """Stop the turn, as Esc does. The session keeps running."""
    result = answering.interrupt(current_context(), slug, sender=current_context().caller.tag)
    if as_json:
        output.show_json(result)
        return
    output.show(f"Interrupted {slug}." if result["interrupted"] else f"{slug} has no turn to interrupt.")
    if result["cleared"]:
        output.hint(f"Claude put this back in its input box, and ccs cleared it:\n{result['cleared']}")


def _seconds(option: str, given: str) -> float:
    try:
        return clock.parse_duration(given)
    except ValueError as error:
        raise UsageError(f"{option} {given}: {error}") from None


def _report(settings: Settings, result: waiting.Result, max_chars: int, as_json: bool) -> dict[str, object]:
    """A result as JSON. Unless that is what was asked for, its reply is printed."""
    turn = result.turn
    whole = turn.reply if turn.over else ""
    reply, cut = texts.bounded(whole, max_chars)
    path = _overflow(settings, whole, cut, result.from_screen)
    if not as_json and turn.state != "failed":
        if reply:
            output.show(reply)
        _hint_cut(cut, path, f"`ccs read {result.slug} --max-chars 0` has it all")
        _hint_state(turn.state if turn.over else "")
        if turn.completed_by == "quiet":
            output.hint("The screen stopped changing, which does not prove that the agent has finished.")
    report = {"slug": result.slug, "messageId": result.message and result.message.id, "state": turn.state}
    extras = {
        "waitingFor": turn.waiting_for,
        "failure": turn.error,
        "completedBy": turn.completed_by,
        "file": path,
    }
    return {**report, "reply": reply, "cut": cut} | {key: value for key, value in extras.items() if value}


def _overflow(settings: Settings, whole: str, cut: int, from_screen: bool) -> str | None:
    return reading.keep_capture(settings, whole) if cut and from_screen else None


def _hint_cut(cut: int, path: str | None, remedy: str) -> None:
    if cut:
        output.hint(f"{cut} characters were cut; {f'the whole is in {path}' if path else remedy}.")


def _hint_state(state: str) -> None:
    notes = {
        "working": "is not over yet",
        "interrupted": "was interrupted",
        "failed": "failed",
        "cut-off": "was cut off",
    }
    if state in notes:
        output.hint(f"That turn {notes[state]}.")


def _finish(results: list[waiting.Result], report: dict[str, object], as_json: bool) -> None:
    if failures := [*filter(None, (result.error() for result in results))]:
        first, *others = sorted(failures, key=lambda error: error.code == "timeout")
        for error in others:
            output.show_error(error, as_json=False)
        _fail(first, report, as_json)
    if as_json:
        output.show_json(report)


def _fail(error: TalkError, details: Mapping[str, object], as_json: bool) -> NoReturn:
    output.show_error(error, as_json=False)
    if as_json:
        output.show_json({"error": error.as_json(), **details})
    raise typer.Exit(error.exit)
