"""`ccs ask`, `ccs inbox` and `ccs reply`"""

import re
import time
from collections.abc import Iterator
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from ccs.cli import render
from ccs.cli.context import current_context
from ccs.cli.options import Json
from ccs.cli.render import Hint, Part
from ccs.core import clock, text
from ccs.core.errors import UsageError
from ccs.relay import questions
from ccs.relay.questions import QuestionJson
from ccs.store import questions as question_store
from ccs.store.questions import Question

MAX_ID = 2**53

app = typer.Typer()


class DetailsJson(QuestionJson):
    details: str | None


class RepliedJson(QuestionJson):
    delivery: str  # delivered, pending or recorded
    deliveredTo: str | None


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
    render.show(questions.summary(question), _asked_view)


def _asked_view(question: QuestionJson) -> Iterator[Part]:
    is_held = question["state"] == question_store.HELD
    where = "is held for the person" if is_held else f"goes to {question['commander']}"
    yield str(question["id"])
    yield Hint(
        f"Question {question['id']} {where}. The answer will come as a message. "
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
    context = current_context()
    if hold is not None and number is not None:
        raise UsageError("give an ID or --hold ID, not both")
    if hold is not None:
        render.show(
            questions.summary(questions.pass_up(context, hold)), f"Question {hold} is held for the person."
        )
    elif number is None:
        waiting = question_store.waiting(context.ledger)
        render.show([*map(questions.summary, waiting)], lambda _: _inbox_view(waiting, whole=False))
    else:
        one = question_store.require(context.ledger, number)
        result = DetailsJson(**questions.summary(one), details=one.details or None)
        render.show(result, lambda _: _inbox_view([one], whole=True))


@app.command(cls=WithText)
def reply(
    number: Annotated[int, typer.Argument(metavar="ID", min=0, max=MAX_ID, help="The question's id.")],
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help="The answer.")],
    as_json: Json = False,
) -> None:
    """Answer a question. It goes to the asker or, if that round is over, to the relay's current one."""
    question, outgoing = questions.reply(current_context(), number, " ".join(words))
    delivery, to = "recorded", None
    if outgoing and outgoing.state in (question_store.ACCEPTED, question_store.QUEUED):
        delivery, to = "delivered", outgoing.slug
        why = "" if to == question.slug else f", since the round of {question.slug} is over"
        view = f"Delivered to {to}{why}."
    elif outgoing and outgoing.state == question_store.PENDING:
        delivery, whom = "pending", "the relay's worker" if outgoing.relay else outgoing.slug
        view = f"Recorded. Not delivered yet: it goes to {whom} as soon as that can take it."
    elif outgoing and outgoing.tries:
        view = f"Recorded, but {outgoing.slug} did not take it; see `ccs log`."
    else:
        view = "Recorded, but not delivered: neither the asker nor a later round is running."
    render.show(RepliedJson(**questions.summary(question), delivery=delivery, deliveredTo=to), view)


def _inbox_view(found: list[Question], *, whole: bool) -> Iterator[Part]:
    yield "\n\n".join(_described(one, whole=whole) for one in found) or Hint("No open questions.")
    if any(one.state != question_store.ANSWERED for one in found):
        yield Hint(f'\nAnswer with `ccs reply {found[0].id} "TEXT"`.')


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
    body = render.paragraphs("\n".join(parts), indent=3)
    return render.paragraphs(f"{question.id}  {question.slug or 'a shell'}, {age} ago, {where}") + f"\n{body}"
