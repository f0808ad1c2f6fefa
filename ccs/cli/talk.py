"""`ccs send`, `wait`, `read`, `peek`, `answer` and `interrupt`"""

import time
from collections.abc import Iterator
from typing import Annotated, NotRequired, TypedDict

import typer

from ccs.claude import prompt_text
from ccs.cli import options, render
from ccs.cli.context import current_context
from ccs.cli.options import AttachFiles, Json
from ccs.cli.render import Hint, Part
from ccs.core.errors import UsageError
from ccs.core.logs import show_warning
from ccs.talk import answer as answering
from ccs.talk import read as reading
from ccs.talk import screen as screens
from ccs.talk import send as sending
from ccs.talk import text as texts
from ccs.talk import wait as waiting
from ccs.talk.screen import last_lines
from ccs.talk.targets import TalkError

app = typer.Typer()

ENDINGS = {
    "working": "is not over yet",
    "interrupted": "was interrupted",
    "failed": "failed",
    "cut-off": "was cut off",
}
Slug = Annotated[str, typer.Argument(help="The session.")]
SlugOrPane = Annotated[
    str, typer.Argument(help="A session, or the id of a pane that runs another agent (%7).")
]
Socket = Annotated[str | None, typer.Option(metavar="PATH|NAME", help="The tmux server that the pane is on.")]
QuietFor = Annotated[
    str, typer.Option(metavar="TIME", help="For a pane: a screen unchanged for this long ends the wait.")
]
MaxChars = Annotated[int, typer.Option(min=0, metavar="N", help="Cut a longer reply; 0 sets no limit.")]


class TurnJson(TypedDict):
    """How a turn that was waited for ended."""

    slug: str
    messageId: str | None
    state: str
    reply: str
    cut: int  # characters
    delivery: NotRequired[str]  # after `send --wait`
    waitingFor: NotRequired[str]
    failure: NotRequired[str]
    completedBy: NotRequired[str]
    file: NotRequired[str]


class WaitJson(TypedDict):
    results: list[TurnJson]


class ReplyJson(TypedDict):
    state: str
    endedAt: float | None
    reply: NotRequired[str]  # unless it went to a file


class ReadJson(TypedDict):
    slug: str
    turns: list[ReplyJson]
    cut: int
    file: str | None


class OptionJson(TypedDict):
    number: int
    label: str
    selected: bool


class DialogJson(TypedDict):
    text: str
    options: list[OptionJson]


class PeekJson(TypedDict):
    slug: str
    status: str
    waitingFor: str | None
    draft: str | None
    dialog: DialogJson | None
    program: str | None
    screen: str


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
    allowed = options.seconds("--timeout", timeout or str(waiting.TIMEOUT if wait else sending.TIMEOUT))
    quiet = options.seconds("--quiet-for", quiet_for)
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
            on_delay=render.hint,
        )
    except TalkError as error:
        render.show_error(error, error.details)
        raise typer.Exit(error.exit) from error
    if message.repeated:
        render.hint(f"Message {message.id} had been sent before, and was not sent again.")
    if wait:
        result = waiting.result_of(current_context(), message.id, deadline - time.monotonic(), quiet)
        ended = _turn_json(result, max_chars)
        ended["delivery"] = message.delivery
        _show_waited([result], ended, _turn_view(ended, is_over=result.turn.over))
    else:
        verb = "Queued" if message.delivery == "queued" else "Sent"
        render.show(message.summary(), f"{verb} {message.id} to {message.slug}.")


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
    allowed, quiet = options.seconds("--timeout", timeout), options.seconds("--quiet-for", quiet_for)
    results = waiting.for_sessions(
        current_context(), slugs, timeout=allowed, any_one=any_one, quiet_for=quiet, socket=socket
    )
    turns = [_turn_json(result, max_chars) for result in results]

    def page() -> Iterator[Part]:
        for result, ended in zip(results, turns, strict=True):
            if len(slugs) > 1:
                yield f"==> {ended['slug']}: {ended['state']}"
            yield from _turn_view(ended, is_over=result.turn.over)

    _show_waited(results, WaitJson(results=turns), page())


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
    whole = reading.last_replies(current_context(), slug, turns, socket)
    shown, cut = whole.within((0 if out else texts.REPLY_CHARS) if max_chars is None else max_chars)
    path = None
    if out:
        path = reading.save(out, shown.text)
    elif cut and whole.is_capture:
        path = reading.keep_capture(current_context().settings, whole.text)
    replies = [ReplyJson(state=turn.state, endedAt=(turn.over and turn.at) or None) for turn in shown.turns]
    if not out:
        for reply, turn in zip(replies, shown.turns, strict=True):
            reply["reply"] = turn.reply

    def view(result: ReadJson) -> Iterator[Part]:
        if not replies:
            yield Hint(f"{result['slug']} has not replied yet.")
        else:
            yield Hint(f"Wrote {len(shown.text)} characters to {path}.") if out else shown.text
        yield from _cut_hint(cut, None if out else path, "add `--max-chars 0` or `--out FILE`")
        if replies and replies[-1]["state"] in ENDINGS:
            yield Hint(f"That turn {ENDINGS[replies[-1]['state']]}.")

    render.show(ReadJson(slug=shown.slug, turns=replies, cut=cut, file=path), view)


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
    dialog = sight.dialog
    choices = [
        OptionJson(number=one.number, label=one.label, selected=one.selected)
        for one in (dialog.options if dialog else ())
    ]
    result = PeekJson(
        slug=sight.slug,
        status=sight.status,
        waitingFor=sight.waiting_for or None,
        draft=sight.draft or None,
        dialog={"text": dialog.text, "options": choices} if dialog else None,
        program=sight.program or None,
        screen=last_lines(sight.lines, lines or 0),
    )
    render.show(result, _peek_view)


def _peek_view(result: PeekJson) -> Iterator[Part]:
    status = ": ".join(filter(None, (result["status"], result["waitingFor"] or result["program"])))
    draft = ", with a draft in its input box" if result["draft"] else ""
    yield f"{result['screen']}\n\n{result['slug']} is {status}{draft}"
    if result["dialog"]:
        yield Hint(f"Answer with `ccs answer {result['slug']} <choice>`.")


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
    render.show(result, f"Answered {result['slug']}: {result['answer']}")


@app.command()
def interrupt(slug: Slug, as_json: Json = False) -> None:
    """Stop the turn, as Esc does. The session keeps running."""

    def view(result: answering.InterruptJson) -> Iterator[Part]:
        yield f"Interrupted {slug}." if result["interrupted"] else f"{slug} has no turn to interrupt."
        if result["cleared"]:
            yield Hint(f"Claude put this back in its input box, and ccs cleared it:\n{result['cleared']}")

    render.show(answering.interrupt(current_context(), slug, sender=current_context().caller.tag), view)


def _turn_json(result: waiting.Result, max_chars: int) -> TurnJson:
    turn = result.turn
    whole = turn.reply if turn.over else ""
    reply, cut = texts.bounded(whole, max_chars)
    message_id = result.message.id if result.message else None
    ended = TurnJson(slug=result.slug, messageId=message_id, state=turn.state, reply=reply, cut=cut)
    if turn.waiting_for:
        ended["waitingFor"] = turn.waiting_for
    if turn.error:
        ended["failure"] = turn.error
    if turn.completed_by:
        ended["completedBy"] = turn.completed_by
    if cut and result.from_screen:
        ended["file"] = reading.keep_capture(current_context().settings, whole)
    return ended


def _turn_view(ended: TurnJson, *, is_over: bool) -> Iterator[Part]:
    if ended["state"] == "failed":  # its error says it all
        return
    if ended["reply"]:
        yield ended["reply"]
    yield from _cut_hint(
        ended["cut"], ended.get("file"), f"`ccs read {ended['slug']} --max-chars 0` has it all"
    )
    if is_over and ended["state"] in ENDINGS:
        yield Hint(f"That turn {ENDINGS[ended['state']]}.")
    if ended.get("completedBy") == "quiet":
        yield Hint("The screen stopped changing, which does not prove that the agent has finished.")


def _cut_hint(cut: int, path: str | None, remedy: str) -> Iterator[Hint]:
    if cut:
        yield Hint(f"{cut} characters were cut; {f'the whole is in {path}' if path else remedy}.")


def _show_waited(results: list[waiting.Result], shown: TurnJson | WaitJson, page: Iterator[Part]) -> None:
    """Show the replies, even if a turn went wrong. A timeout sets the exit code only if nothing else did."""
    failures = [*filter(None, (result.error() for result in results))]
    if not (failures and render.wants_json()):  # or they go into the error's JSON
        render.show(shown, lambda _: page)
    if failures:
        first, *others = sorted(failures, key=lambda error: error.code == "timeout")
        for error in others:
            show_warning(error.message)
        render.show_error(first, shown)
        raise typer.Exit(first.exit)
