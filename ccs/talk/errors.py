"""The ways that talking to a session fails, each with an exit code of its own."""

from ccs.core.errors import CcsError
from ccs.talk.messages import Message

EXITS = {"timeout": 20, "needs-input": 21, "stopped": 22, "cut-off": 22, "turn-failed": 23, "unconfirmed": 24}


class TalkError(CcsError):
    """`details` tells a script how far things got: above all, whether the message was delivered."""

    def __init__(self, code: str, message: str, **details: object) -> None:
        super().__init__(message, code, EXITS[code])
        self.details = details


def stopped(slug: str) -> TalkError:
    remedy = "" if slug.startswith("%") else f"; bring it back with `ccs restore {slug} --yes`"
    return TalkError("stopped", f"{slug} has stopped{remedy}")


def cut_off(slug: str) -> TalkError:
    back = "" if slug.startswith("%") else f" (if it has stopped, after `ccs restore {slug} --yes`)"
    problem = f"{slug}'s turn was cut off: its claude ended first"
    return TalkError("cut-off", f"{problem}. To have it go on, use `ccs send`{back}")


def at_dialog(slug: str, waiting_for: str) -> TalkError:
    return TalkError(
        "needs-input",
        f"{slug} needs an answer ({waiting_for or 'a dialog'}); see `ccs peek {slug}`, then `ccs answer`",
    )


def unconfirmed(message: Message, why: str) -> TalkError:
    advice = f"ccs will not send it again; look with `ccs peek {message.slug}`"
    problem = f"message {message.id} was pasted into {message.slug}, but {why}"
    return TalkError("unconfirmed", f"{problem}. {advice}", **message.summary())
