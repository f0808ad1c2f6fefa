"""What a relay does next: a pure function of its record, what is seen of its worker, and the time.

A step is one transaction in the ledger, then at most one action. Each action may be cut short or
done twice, because the step after it goes by what is seen and not by what was attempted.
"""

from math import inf
from typing import NamedTuple

from ccs.relay import texts
from ccs.sessions.model import State
from ccs.store.events import EventName
from ccs.store.relays import (
    CHECKING,
    CLOSING,
    DONE,
    HELD,
    OVER,
    RUNNING,
    STOPPED,
    WORKING,
    CheckRun,
    Relay,
    Round,
)
from ccs.supervise import policy

SEND_BACKS = 3  # of a failed check
PASSES_IN_VAIN = 8  # a watcher that the worker left running may wake it during every check
RETRY_PAUSES = (30, 60, 120, 300, 600, 900)  # seconds after each failed turn in a row
IN_A_ROW = 600  # a worker that lasts this long has its retries back
QUIET = 0.1  # Claude is idle for a moment between queued turns
IDLE_GRACE, ATTACHED_GRACE = 1, 300  # before a nudge; a person at the keyboard gets longer
BLOCKED_FOR = 600  # a draft in the input box keeps messages out
WATCH_FOR = 120  # after a hand-on the end of the turn is near, and is watched for
SOON = 0.1
KEEP_CHECKS = 50
CANNOT_START, CRASHES = "cannot be started", f"did not stay up after {policy.WORKERS.most_crashes} starts"
SHOWN_LINES = 5  # of the output of the check that holds a relay


class Seen(NamedTuple):
    """The newest round's worker: its session's state, and what else a relay goes by."""

    state: State
    since: float = 0
    in_flux: bool = False  # its files are changing, so nothing else here is certain
    in_background: bool = False  # its turn is over, and a command that may wake it still runs
    waited_out: bool = False  # for so long that it may never end, like a server
    overflowed: bool = False
    blocked: bool = False  # a person or the watchdog must act: at a dialog, for a login, until a reset
    closed: bool = False  # by someone other than the relay
    by_reboot: bool = False  # it stopped with the machine
    changed_at: float = 0  # of the machine, claude or its login
    taken: bool = False  # a stranger has its slug
    launch: str = ""
    launched_at: float = inf
    conversation: str = ""  # its id, if a transcript holds the kick
    prompted_at: float = 0  # 0 if it has had no prompt since this launch
    attached: bool = False
    cleared_away: bool = False  # nothing of it runs, and no restore would bring it back
    open_question: bool = False
    mail_since: float = 0  # of the oldest message that waits for it

    @property
    def in_turn(self) -> bool:
        return self.state in ("working", "stalled") and not self.in_background

    @property
    def at_rest(self) -> bool:
        return (self.state == "idle" or self.in_background) and not self.blocked


class Step(NamedTuple):
    relay: Relay
    round: Round
    begins: Round | None = None
    to_worker: tuple[str, str] | None = None  # a message's kind and text
    to_commander: str = ""
    queue_is_lost: bool = False  # with the claude that held it
    event: tuple[EventName, str] | None = None
    action: str = ""  # start, deliver, check, close or settle
    wait: float = 0  # until the next look, unless the action gets somewhere or a hook comes first


def decide(relay: Relay, round: Round, seen: Seen, now: float) -> Step:
    same = Step(relay=relay, round=round)
    if relay.settled:
        return same._replace(wait=inf)
    if round.phase == CLOSING or (relay.has_ended and round.phase != OVER):
        if not seen.cleared_away:
            return same._replace(action="close")
        if round.phase == CLOSING:
            return same._replace(round=round._replace(phase=OVER))
    if relay.has_ended:
        return same._replace(action="settle")
    if round.phase == OVER:
        return _after_round(same, now) if relay.state == RUNNING else same._replace(wait=inf)
    if seen.in_flux:
        return same._replace(wait=SOON)
    if seen.conversation and not round.session_id:
        begun = round._replace(
            session_id=seen.conversation, started_at=round.started_at or seen.prompted_at or now
        )
        return same._replace(round=begun, event=("round-started", f"round {round.number} has its kick"))
    if _awaits_start(relay, round) and not (seen.taken or seen.closed):
        return _down(same, seen, now) if seen.state == "stopped" else _on_trial(same, seen)
    if relay.state == HELD:  # an answer may be what the worker needs
        can_read = seen.mail_since and (seen.in_turn or seen.at_rest)
        return same._replace(action="deliver" if can_read else "", wait=inf)
    if seen.taken:
        return hold(same, f"another session has the name {round.slug}")
    if _has_passed_trial(round, seen, now):
        return same._replace(round=round._replace(starts=0), event=("relay-recovered", "its worker stays up"))
    if round.phase == CHECKING:
        return _checking(same, seen)
    return _down(same, seen, now) if seen.state == "stopped" else _alive(same, seen, now)


def after_check(relay: Relay, round: Round, check: CheckRun, output: str) -> Step:
    round = round._replace(checks=(*round.checks, check)[-KEEP_CHECKS:])
    step = Step(relay=relay, round=round, event=("check", "passed" if check.passed else check.verdict))
    if check.passed:
        return step._replace(round=round._replace(passed=True))
    round = round._replace(phase=WORKING, ended_at=0, failures=round.failures + 1, reopen=True)
    if round.failures > SEND_BACKS:
        reason = f"the check of round {round.number} failed {round.failures} times ({check.verdict})"
        last_words = "\n".join(line[:200] for line in output.splitlines()[-SHOWN_LINES:])
        return hold(step._replace(round=round._replace(problem=last_words)), reason)
    message = texts.check_failed(relay, check, output, SEND_BACKS - round.failures)
    return step._replace(round=round, to_worker=("check", message))


def after_failed_start(relay: Relay, round: Round, problem: str, *, lasting: bool) -> Step:
    step = Step(relay=relay, round=round._replace(problem=problem))
    return _hold_for_start(step, CANNOT_START) if lasting else step


def handed_on(relay: Relay, round: Round, how: str, kick: str, handoff: str, now: float) -> Step:
    """The worker's word, which replaces an earlier one. It also ends a hold: someone has seen to it."""
    round = round._replace(
        phase=WORKING, ended_at=0, handed=how, handed_at=now, next_kick=kick, handoff=handoff, problem=""
    )
    relay = relay._replace(state=RUNNING, reason="") if relay.state == HELD else relay
    return Step(
        relay=relay, round=round, event=("handed-on", handoff if how == "next" else "the job is done")
    )


def resumed(relay: Relay, round: Round, seen: Seen, now: float) -> Step:
    relay = relay._replace(state=RUNNING, reason="", ended_at=0, settled=False)
    round = round._replace(failures=0, nudged=False, retries=0, starts=0, problem="", reopen=True)
    if seen.state == "stopped" and not seen.conversation:  # nothing is left of it, so it begins again
        round = round._replace(session_id="", launch="")
    return Step(relay=relay._replace(until=relay.until if relay.until > now else 0), round=round)


def ended(step: Step, state: str, reason: str, now: float) -> Step:
    relay = step.relay._replace(state=state, reason=reason, ended_at=now)
    return step._replace(
        relay=relay,
        event=("relay-done" if state == DONE else "relay-stopped", reason),
        to_commander=texts.ended(relay),
    )


def hold(step: Step, reason: str) -> Step:
    """The reason goes into an alert, so it quotes no prompt and no output."""
    relay = step.relay._replace(state=HELD, reason=reason)
    return step._replace(relay=relay, event=("relay-held", reason), to_commander=texts.held(relay))


def _after_round(same: Step, now: float) -> Step:
    relay, round = same.relay, same.round
    if round.handed == "done":
        return ended(same, DONE, f"{round.slug} says that the job is done", now)
    if round.number >= relay.max_rounds:
        return ended(same, STOPPED, f"round {round.number} was the last that --max-rounds allows", now)
    if 0 < relay.until <= now:
        return ended(same, STOPPED, "the time of --until has passed", now)
    number = round.number + 1
    begins = Round(relay=relay.id, number=number, slug=f"{relay.name}-{number}", kick=round.next_kick)
    return same._replace(begins=begins)


def _checking(same: Step, seen: Seen) -> Step:
    relay, round = same.relay, same.round
    # Someone has given it another turn, so what was checked may have changed.
    stirred = seen.state != "stopped" and seen.prompted_at and seen.since != round.ended_at
    last_chance = round.handed == "done" and seen.mail_since and seen.at_rest
    if seen.in_turn or stirred or last_chance:
        again = same._replace(round=round._replace(phase=WORKING, ended_at=0))
        if sum(check.passed for check in round.checks) >= PASSES_IN_VAIN and round.passed:
            return hold(again, f"{round.slug} begins another turn whenever its work is checked")
        return again
    if relay.check_command and not round.passed:
        return same._replace(action="check")
    return same._replace(
        round=round._replace(phase=CLOSING),
        event=("round-ended", f"round {round.number} is accepted"),
        to_commander=texts.review(relay, round),
    )


def _down(same: Step, seen: Seen, now: float) -> Step:
    round = same.round
    if seen.closed and not round.reopen:
        if round.handed:
            return _turn_ended(same, seen)
        return hold(same, f"{round.slug} was closed before it handed on")
    if not seen.conversation:  # starting afresh could do its work twice
        if round.handed:
            return _turn_ended(same, seen)
        if round.session_id:
            return hold(same, f"the conversation of {round.slug} is gone")
    verdict = policy.Verdict(crashes=0)
    if round.starts:  # each but the latest has crashed
        fall = policy.fall_after(
            round.tried_at, seen.launched_at, seen.since, now, automatic=True, by_reboot=seen.by_reboot
        )
        fall = fall._replace(changed_ago=now - seen.changed_at)
        verdict = policy.decide(policy.WORKERS, round.starts - 1, fall)
    if verdict.held and same.relay.state != HELD:
        return _hold_for_start(same, CRASHES if policy.WORKERS.holds(verdict.crashes) else CANNOT_START)
    if verdict.wait:
        return same._replace(wait=verdict.look_in)
    return same._replace(round=round._replace(starts=verdict.crashes + 1, tried_at=now), action="start")


def _awaits_start(relay: Relay, round: Round) -> bool:
    """Whether it is held only until its worker runs again."""
    return relay.state == HELD and relay.reason in (f"{round.slug} {why}" for why in (CANNOT_START, CRASHES))


def _is_past_brake(round: Round) -> bool:
    """Whether its latest start was a new try after a crash loop."""
    return round.starts > policy.WORKERS.most_crashes


def _hold_for_start(step: Step, why: str) -> Step:
    """The person is told once, however many new tries fail."""
    held = hold(step, f"{step.round.slug} {why}")
    is_known = step.relay.state == HELD or _is_past_brake(step.round)
    return step._replace(relay=held.relay) if is_known else held


def _on_trial(same: Step, seen: Seen) -> Step:
    if seen.state == "starting":
        return same._replace(wait=SOON)
    running = same._replace(relay=same.relay._replace(state=RUNNING, reason=""))
    if _is_past_brake(same.round):  # it has yet to stay up
        return running
    return running._replace(event=("relay-recovered", "its worker has started"))


def _has_passed_trial(round: Round, seen: Seen, now: float) -> bool:
    has_lasted = seen.state != "stopped" and now - round.tried_at >= policy.WORKERS.window
    return _is_past_brake(round) and (has_lasted or round.phase == CHECKING)


def _alive(same: Step, seen: Seen, now: float) -> Step:
    round = same.round
    if seen.state == "starting":
        return same._replace(wait=SOON)
    if seen.blocked:
        return same._replace(wait=inf)
    # The kick is on claude's command line, and reaches the transcript by itself unless a hook blocks it.
    lacks_kick = not round.session_id and now - seen.since >= WATCH_FOR
    if round.reopen:
        again = lacks_kick and seen.state == "idle"
        return same._replace(round=round._replace(reopen=False), action="close" if again else "")
    if lacks_kick:
        return hold(same, f"no transcript shows that {round.slug} has its kick")
    if not round.session_id:
        return same._replace(wait=SOON if _left(seen.since, 5, now) > 0 else 5)
    if seen.launch != round.launch:
        return _new_launch(same, seen)
    if seen.in_turn:
        near = round.handed and _left(round.handed_at, WATCH_FOR, now) > 0
        return same._replace(action="deliver" if seen.mail_since else "", wait=1 if near else inf)
    if seen.state in ("limited", "failed") and not seen.overflowed and not seen.mail_since:
        return _failed(same, seen, now)
    return _at_rest(same, seen, now)


def _new_launch(same: Step, seen: Seen) -> Step:
    """Whoever resumed it, the relay or a restore, the turn that was cut does not go on by itself."""
    round = same.round
    step = same._replace(round=round._replace(launch=seen.launch, problem=""), queue_is_lost=True)
    if seen.prompted_at or seen.in_turn:
        return step
    return step._replace(to_worker=("cut", texts.cut(round)), event=("nudged", "its turn was cut"))


def _failed(same: Step, seen: Seen, now: float) -> Step:
    round = same.round
    retries = round.retries if abs(seen.since - round.retried_at) < IN_A_ROW else 0
    if seen.state == "failed" and retries >= len(RETRY_PAUSES):
        return hold(same, f"the turn of {round.slug} failed {retries + 1} times")
    pause = RETRY_PAUSES[min(retries, len(RETRY_PAUSES) - 1)]
    if (left := max(_left(seen.since, pause, now), _left(round.retried_at, pause, now))) > 0:
        return same._replace(wait=left)
    return same._replace(
        round=round._replace(retries=retries + 1, retried_at=now),
        to_worker=("retry", texts.RETRY),
        event=("nudged", "its turn failed"),
    )


def _at_rest(same: Step, seen: Seen, now: float) -> Step:
    round = same.round
    if seen.overflowed:
        if round.handed and not round.failures:
            return _turn_ended(same, seen)
        advice = f"First `ccs attach {round.slug}`, and make room with /compact or /clear."
        return hold(
            same._replace(round=round._replace(problem=advice)),
            f"the conversation of {round.slug} is too long",
        )
    if seen.mail_since:
        if now - max(seen.mail_since, seen.since) >= BLOCKED_FOR:
            return hold(same, f"{round.slug} takes no message; its input box may hold a draft")
        return same._replace(action="deliver", wait=15)
    if round.handed:
        left = _left(seen.since, QUIET, now)
        return same._replace(wait=left) if left > 0 else _turn_ended(same, seen)
    if seen.open_question or (seen.in_background and not seen.waited_out):
        return same._replace(wait=inf)
    if (left := _left(seen.since, ATTACHED_GRACE if seen.attached else IDLE_GRACE, now)) > 0:
        return same._replace(wait=left)
    if round.nudged:
        return hold(same, f"{round.slug} went idle without handing on")
    return same._replace(
        round=round._replace(nudged=True),
        to_worker=("idle", texts.IDLE),
        event=("nudged", "it went idle without handing on"),
    )


def _turn_ended(same: Step, seen: Seen) -> Step:
    return same._replace(round=same.round._replace(phase=CHECKING, ended_at=seen.since, passed=False))


def _left(since: float, pause: float, now: float) -> float:
    """What is left of a pause. One that lies in the future shows that the clock was set back, and is over."""
    return since + pause - now if since <= now + 1 and pause else 0
