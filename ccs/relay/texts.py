"""What ccs says to workers and commanders."""

from ccs.store.relays import CheckRun, Relay, Round
from ccs.store.sessions import RELAY_MARK

ALLOWED = ("Bash(ccs relay next:*)", "Bash(ccs relay done:*)", "Bash(ccs ask:*)")
# Plan mode ends only with a person's approval.
DENIED = ("AskUserQuestion", "EnterPlanMode", "Bash(ccs kill --self:*)")

IDLE = (
    "Your turn ended without handing on, and nobody is watching. Finish this round's work, then run "
    "`ccs relay next --kick FILE --handoff FILE`, or `ccs relay done` if the whole job is finished. "
    "If you need a decision, use `ccs ask`."
)
BEGUN_BEFORE = (
    "An earlier start of this round was cut off before any conversation was saved. "
    "Before you change anything, see whether some of it has been done."
)
RETRY = "Your last turn ended in an API error. Continue where you left off."


def note(relay: Relay, round: Round) -> str:
    """The text that is added to a worker's system prompt."""
    # Not the check's command: this text is on claude's command line, where `pkill -f` would find it.
    check = "ccs then runs a check, and sends you its output if it fails. " if relay.check_command else ""
    return f"""\
You are the worker of round {round.number} of the ccs relay "{relay.name}" ({RELAY_MARK}{relay.id}). \
The job is done \
in rounds, each by a fresh session that knows only its first prompt and the files. Nobody is watching. \
You may run the three commands below without a permission prompt, each as a command of its own. Files \
that you name must be inside {relay.path}.

- When this round's work is finished, write a handoff note, and the prompt that starts the next round \
(the kick) in a file of its own. Copy the kick into the handoff note, to the letter. Then run \
`ccs relay next --kick FILE --handoff FILE` and end your turn. {check}\
ccs closes this session and starts the next.
- When the whole job is finished, run `ccs relay done` instead, and end your turn.
- For a decision that is not yours, run `ccs ask "QUESTION" [--file DETAILS]`. Add --human for a change of \
direction, an irreversible act, or what only a person's eyes can check. It returns at once, and the answer \
comes as a later message. Go on with whatever does not depend on it; if nothing is left, end your turn. \
Name open questions in your handoff note, since an answer that comes late goes to the next round. \
If one reaches you after you have handed on, add it to the handoff note.

AskUserQuestion is not available. Do not run `ccs kill --self`."""


def cut(round: Round) -> str:
    then = (
        "You have handed on already, so finish what is left and end your turn."
        if round.handed
        else "Then continue where you left off."
    )
    return f"This session was cut off, and has been resumed. See how far your last step got. {then}"


def check_failed(relay: Relay, check: CheckRun, output: str, tries_left: int) -> str:
    last = "" if tries_left else " If it fails again, the relay holds for a person."
    return (
        f"The relay's check failed ({check.verdict}): {relay.check_command}\n"
        f"Fix the cause and end your turn; the check then runs again.{last} Your hand-on stands; "
        "repeat it if the kick changes. The end of the output:\n\n"
        f"{output or '(none)'}"
    )


def review(relay: Relay, round: Round) -> str:
    checked = " and passed the check" if relay.check_command else ""
    where = (
        f"Review its handoff: {round.handoff}\n"
        f"Read it with `ccs relay status {relay.name} --handoff-of {round.number}`."
        if round.handoff
        else f"It named no handoff file; its folder is {relay.path}"
    )
    then = (
        "It says that the job is done."
        if round.handed == "done"
        else f"The relay does not wait for you. If it must not go on, run `ccs relay stop {relay.name}`."
    )
    return f"Relay {relay.name}: round {round.number} ({round.slug}) has ended{checked}. {where}\n{then}"


def held(relay: Relay) -> str:
    return (
        f"Relay {relay.name} is held: {relay.reason}. The person has an alert. "
        f"See `ccs relay status {relay.name}`; `ccs relay resume {relay.name}` goes on."
    )


def ended(relay: Relay) -> str:
    return f"Relay {relay.name} is {relay.state}: {relay.reason}."


def question(number: int, asker: str, text: str, *, has_details: bool) -> str:
    details = f"Its details: `ccs inbox {number}`\n" if has_details else ""
    return (
        f"Question {number} from {asker}: {text}\n\n{details}"
        f'If it is yours to decide, run `ccs reply {number} "ANSWER"`; if it is the person\'s, run '
        f"`ccs inbox --hold {number}`. After 15 minutes it goes to the person by itself."
    )


def answer(number: int, asker: str, question: str, by: str, text: str) -> str:
    return f"Answer to question {number}, from {by}: {text}\n\n{asker} had asked: {question}"
