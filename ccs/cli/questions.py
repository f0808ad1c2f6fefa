"""`ccs ask`, `ccs inbox` and `ccs reply`"""

import re
import time
from contextlib import closing
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from ccs.cli.context import current_context
from ccs.cli.options import Json
from ccs.cli.relay_view import fitted
from ccs.core import clock, output, text
from ccs.core.errors import UsageError
from ccs.relay import questions
from ccs.store import questions as question_store
from ccs.store.ledger import Ledger
from ccs.store.questions import Question

MAX_ID = 2**53

app = typer.Typer()


class WithText(TyperCommand):
    """Text such as "-1" or "--force or not?" is no option. The space that says so is stripped later."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        is_text = re.compile(r"-(\d|[^=]*\s)").match
        return super().parse_args(ctx, [f" {word}" if is_text(word) else word for word in args])


@app.command(cls=WithText)
def ask(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The question, in quotes.")],
    human: Annotated[
        bool, typer.Option("--human", help="Hold it for the person, not the commander.")
    ] = False,
    file: Annotated[
        str | None,
        typer.Option("--file", metavar="DETAILS", help="A file of details, in the session's folder."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Ask the relay's commander or the person, and print the question's id. The answer comes later."""
    question = questions.ask(current_context(), text, human=human, file=file)
    if as_json:
        output.show_json(questions.summary(question))
        return
    where = (
        "is held for the person" if question.state == question_store.HELD else f"goes to {question.commander}"
    )
    output.show(str(question.id))
    output.hint(
        f"Question {question.id} {where}. The answer will come as a message. "
        "Go on with the rest; if nothing else is left, end your turn."
    )


@app.command()
def inbox(
    number: Annotated[
        int | None,
        typer.Argument(metavar="[ID]", min=0, max=MAX_ID, help="One question, with its details and answer."),
    ] = None,
    hold: Annotated[
        int | None,
        typer.Option("--hold", metavar="ID", min=0, max=MAX_ID, help="Pass this question up to the person."),
    ] = None,
    as_json: Json = False,
) -> None:
    """List the open questions: first those that are held for you."""
    settings = current_context().settings
    if hold is not None and number is not None:
        raise UsageError("give an ID or --hold ID, not both")
    if hold is not None:
        held = questions.pass_up(current_context(), hold)
        if as_json:
            output.show_json(questions.summary(held))
        else:
            output.show(f"Question {hold} is held for the person.")
        return
    with closing(Ledger(settings.state_dir)) as ledger:
        found = question_store.waiting(ledger) if number is None else [question_store.require(ledger, number)]
    if as_json and number is None:
        output.show_json([*map(questions.summary, found)])
    elif as_json:
        output.show_json(questions.summary(found[0]) | {"details": found[0].details or None})
    elif not found:
        output.hint("No open questions.")
    else:
        output.show("\n\n".join(_described(one, whole=number is not None) for one in found))
        if any(one.state != question_store.ANSWERED for one in found):
            output.hint(f'\nAnswer with `ccs reply {found[0].id} "TEXT"`.')


@app.command(cls=WithText)
def reply(
    number: Annotated[int, typer.Argument(metavar="ID", min=0, max=MAX_ID, help="The question's id.")],
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help="The answer.")],
    as_json: Json = False,
) -> None:
    """Answer a question. It goes to the asker or, if that round is over, to the relay's current one."""
    question, letter = questions.reply(current_context(), number, " ".join(words))
    if letter and letter.state in (question_store.ACCEPTED, question_store.QUEUED):
        delivery, said = "delivered", f"Delivered to {letter.slug}."
        if letter.slug != question.slug:
            said = f"Delivered to {letter.slug}, since the round of {question.slug} is over."
    elif letter and letter.state == question_store.PENDING:
        whom = "the relay's worker" if letter.relay else letter.slug
        delivery, said = (
            "pending",
            f"Recorded. Not delivered yet: it goes to {whom} as soon as that can take it.",
        )
    elif letter and letter.tries:
        delivery, said = "recorded", f"Recorded, but {letter.slug} did not take it; see `ccs log`."
    else:
        delivery, said = (
            "recorded",
            "Recorded, but not delivered: neither the asker nor a later round is running.",
        )
    if as_json:
        to = letter.slug if letter and delivery == "delivered" else None
        output.show_json(questions.summary(question) | {"delivery": delivery, "deliveredTo": to})
    else:
        output.show(said)


def _described(question: Question, *, whole: bool) -> str:
    where = {
        question_store.HELD: f"held for you: {question.why_held}",
        question_store.WITH_COMMANDER: f"with {question.commander}",
        question_store.ANSWERED: f"answered by {question.answered_by}",
    }[question.state]
    age = clock.format_duration(time.time() - question.asked_at)
    parts = [question.text]
    if question.file:
        name = text.tilde(question.file)
        parts.append(
            f"Details, from {name}:\n{question.details}" if whole else f"Details: `ccs inbox {question.id}`"
        )
    if question.answer:
        parts.append(f"Answer: {question.answer}")
    # Indented, so that no text can pass for another question's heading.
    body = fitted("\n".join(parts), indent=3)
    return fitted(f"{question.id}  {question.slug or 'a shell'}, {age} ago, {where}") + f"\n{body}"
