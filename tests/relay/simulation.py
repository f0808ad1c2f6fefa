"""A made-up night for the relay's real job, decisions and ledger. Workers, check and clock are models.

Each place where the job touches the world is a `point`, at which a planned fault may strike.
"""

from dataclasses import dataclass, field
from math import inf
from types import SimpleNamespace

from ccs.core.errors import CcsError
from ccs.relay import decide, outbox, runner
from ccs.relay.decide import Seen, Step
from ccs.store import questions as question_store
from ccs.store import relays
from ccs.store.relays import CheckRun, Relay, Round

FAULTS = (
    "crash",
    "kill",
    "reboot",
    "reboot and restore",
    "restore",
    "stop",
    "close",
    "clock back",
    "progress",
)
# What a worker does with one turn. When its habits are used up, it hands on.
HABITS = ("idle", "ask", "break", "limit", "error")


class Crash(BaseException):
    pass


@dataclass
class Worker:
    habits: list
    launch: int = 0
    alive: bool = False
    closed: str = ""
    state: str = "idle"
    since: float = 0
    prompted_at: float = 0
    unread_kick: str = ""
    transcript: list = field(default_factory=list)
    broken: bool = False
    version: int = 0  # of its work; each turn makes a new one
    good: int = -1  # the version that last passed the check
    question: bool = False
    cuts: int = 0


class World:
    def __init__(self, patch, context, habits, faults):
        self.context, self.ledger, self.faults = context, context.ledger, dict(faults)
        self.workers = {f"n-{number}": Worker([*own]) for number, own in enumerate(habits, 1)}
        self.now, self.points, self.kicked, self.pasted, self.holds = 1e9, 0, [], set(), []
        self.stops = 0
        for table in ("relays", "rounds", "letters", "events", "alerts"):
            self.ledger.execute(f"DELETE FROM {table}")
        relay = Relay(id="r", name="n", path="/p", labels={}, check_command="make", commander="boss")
        relays.save(self.ledger, relay, Round(relay="r", number=1, slug="n-1", kick="kick 1"))
        clock = SimpleNamespace(time=lambda: self.now, monotonic=lambda: 0)
        nothing = lambda *_: None  # noqa: E731
        patch(runner, "time", clock)
        patch(question_store, "time", clock)
        models = {"look": self.look, "start": self.start, "close": self.close, "run_check": self.check}
        patch(
            runner, "workers", SimpleNamespace(**models, environment_of=nothing, end_check_leftovers=nothing)
        )
        patch(outbox, "sending", SimpleNamespace(send=self.send))
        patch(runner, "_await_change", lambda _settings, _entry, seconds: self.pass_time(seconds))
        patch(runner, "_act", self.act)
        patch(runner, "let_go", lambda *_: self.point())
        patch(runner.schedule, "run_outbox", nothing)

    def run(self):
        """Jobs, and between them workers and a person, until the relay is done."""
        for _ in range(400):
            try:
                wait = runner._advance(self.context, self.load()[0])
            except Crash:
                wait = 300
            relay, round = self.load()
            if relay.state == "done" and relay.settled:
                return self
            if relay.state == "held" or relay.settled:
                self.holds.append(relay.reason)
                self.commit(decide.resumed(relay, round, self.seen(round), self.now))
            elif not (self.progress() or self.answer()):
                assert wait < inf or self.faults, f"nothing will ever wake {round}"
                self.now += min(wait, 300)
        raise AssertionError(f"the relay does not end: {self.load()}")

    def load(self):
        return relays.load(self.ledger, "r")

    def commit(self, step):
        with self.ledger:
            outbox.commit(self.context, step)

    def point(self):
        assert sum(worker.alive for worker in self.workers.values()) <= 1, "two workers are alive"
        self.points += 1
        self.now += 0.01
        fault = self.faults.get(self.points, "")
        for worker in self.workers.values():
            if worker.alive and fault in ("kill", "close", "reboot", "reboot and restore"):
                self.end(worker, "kill" if fault == "close" else "")
            if "restore" in fault and worker.transcript and not (worker.alive or worker.closed):
                self.launch(worker)
        relay, round = self.load()
        if fault == "stop" and not relay.has_ended:
            self.stops += 1
            self.commit(decide.ended(Step(relay=relay, round=round), "stopped", "stopped by you", self.now))
        if fault == "clock back":
            self.now -= 7200
        if fault == "progress":
            self.progress()
        if fault == "crash" or "reboot" in fault:
            raise Crash

    # What the job calls

    def look(self, _context, _relay, round):
        self.point()
        seen = self.seen(round)
        self.point()  # so that what it saw may be stale
        return seen, None

    def act(self, *arguments, real=runner._act):
        self.point()
        return real(*arguments)

    def start(self, _context, _relay, round, _inherited):
        worker = self.workers[round.slug]
        if not worker.alive:
            worker.closed = ""
            self.point()
        if not worker.alive:  # a restore takes the same lock
            self.launch(worker, "" if worker.transcript else round.kick)
        self.point()

    def close(self, _context, _relay, round):
        worker = self.workers[round.slug]
        worker.closed = "relay"
        self.point()
        self.end(worker, "relay")
        self.point()

    def check(self, _relay, round, _environment, _is_wanted):
        worker = self.workers[round.slug]
        passed, version = not worker.broken, worker.version
        self.point()
        worker.good = version if passed else worker.good
        return CheckRun(at=self.now, seconds=1, passed=passed, verdict="exit status 1"), "output"

    def send(self, _context, slug, text, *, message_id, **_):
        worker = self.workers[slug]
        if message_id not in self.pasted:
            if not worker.alive:
                raise CcsError("stopped", code="stopped")
            self.pasted.add(message_id)
            self.prompt(worker, text)
            self.point()
        return SimpleNamespace(delivery="accepted")

    def pass_time(self, seconds):
        self.now += seconds
        if seconds:
            self.progress()

    # The workers

    def seen(self, round):
        worker, mail = self.workers[round.slug], question_store.pending(self.ledger, "r")
        return Seen(
            state=worker.state if worker.alive else "stopped",
            in_flux=worker.alive and bool(worker.closed),
            closed=worker.closed == "kill",
            since=worker.since,
            launch=str(worker.launch),
            conversation=round.slug if worker.transcript else "",
            prompted_at=worker.prompted_at if worker.alive else 0,
            cleared_away=not worker.alive and bool(worker.closed or not worker.launch),
            open_question=worker.question,
            mail_since=mail[0].written_at if mail else 0,
        )

    def launch(self, worker, kick=""):
        worker.launch, worker.alive, worker.prompted_at, worker.since = worker.launch + 1, True, 0, self.now
        worker.state, worker.unread_kick = "starting" if kick else "idle", kick

    def end(self, worker, closed):
        worker.cuts += worker.alive
        worker.alive, worker.closed, worker.since = False, closed or worker.closed, self.now

    def prompt(self, worker, text):
        worker.transcript.append(text)
        worker.state, worker.since, worker.prompted_at = "working", self.now, self.now

    def progress(self):
        for slug, worker in self.workers.items():
            if worker.alive and worker.closed:
                self.end(worker, "")
            elif worker.alive and worker.state == "starting":
                self.kicked.append((slug, worker.unread_kick))
                self.prompt(worker, worker.unread_kick)
            elif worker.alive and worker.state == "working":
                self.now += 0.01
                self.turn(slug, worker, worker.habits.pop(0) if worker.habits else "")
            else:
                continue
            return True
        return False

    def turn(self, slug, worker, habit):
        worker.version, worker.broken, worker.question = worker.version + 1, habit == "break", habit == "ask"
        worker.state, worker.since = {"limit": "limited", "error": "failed"}.get(habit, "idle"), self.now
        relay, round = self.load()
        if habit in ("", "break") and round.slug == slug and round.phase in ("working", "checking"):
            last = round.number == len(self.workers)
            how, kick = ("done", "") if last else ("next", f"kick {round.number + 1}")
            if not relay.has_ended:
                self.commit(decide.handed_on(relay, round, how, kick, "", self.now))

    def answer(self):
        slug = self.load()[1].slug
        if asked := self.workers[slug].question:
            self.workers[slug].question = False
            question_store.add(
                self.ledger, question_store.Outgoing(kind="answer", relay="r", slug=slug, text="the answer")
            )
        return asked
