"""Which sessions fell, played through made-up lives."""

from hypothesis import example, given
from hypothesis import settings as runs
from hypothesis import strategies as st

from ccs.core.settings import Settings
from ccs.sessions import candidates, reconcile
from ccs.sessions.model import Snapshot, TmuxSession
from tests.rig import made_up

SETTINGS = Settings({})
SLUGS = ("hub", "a", "b", "c")
STEPS = st.lists(
    st.tuples(st.sampled_from(["start", "start", "die", "kill", "dismiss"]), st.sampled_from(SLUGS))
    | st.tuples(st.just("wait"), st.sampled_from([1, 59, 60, 3600]))
    | st.tuples(st.sampled_from(["look", "crash", "restore"]), st.none()),
    max_size=25,
)


class World:
    """Runs ccs's decisions, and beside them keeps what really happened, in the contract's own terms."""

    def __init__(self):
        self.now, self.server, self.pids = 1000.0, 0, 0
        self.running = {}  # slug: pid
        self.known, self.server_ids = {}, []  # ccs's ledger
        self.ended = {}  # slug: (server, when it was first seen ended), unless it is out of the running
        self.busy_servers = []

    def snapshot(self):
        in_tmux = {}
        for slug, pid in self.running.items():
            entry = made_up.entry(
                pid=pid, session_id=slug, cwd="/", prompted_at=0, started_at=1, entrypoint="cli"
            )
            in_tmux[slug] = TmuxSession(slug, made_up.PANE._replace(launch=str(pid)), [], entry)
        return Snapshot(self.now, "cc/", f"e{self.server}", in_tmux, [], self.known)

    def look(self, _=None):
        for record, _ in reconcile.changes(self.known, self.snapshot()):
            self.known[record.slug] = record
            if record.slug != "hub" and not record.ended_at and record.server_id not in self.server_ids:
                self.server_ids.append(record.server_id)
        for slug, (server, seen_at) in [*self.ended.items()]:
            self.ended[slug] = server, seen_at or self.now
            if server == self.server and seen_at and self.now - seen_at >= 60:
                del self.ended[slug]

    def start(self, slug):
        if slug not in self.running:
            self.pids += 1
            self.running[slug] = self.pids
            self.ended.pop(slug, None)
            self.busy_servers += [self.server] * (slug != "hub")
            self.look()

    def die(self, slug):
        if self.running.pop(slug, None) and slug != "hub":
            self.ended[slug] = self.server, None

    def kill(self, slug):
        if self.running.pop(slug, None):
            self.known[slug] = self.known[slug]._replace(closed="kill", ended_at=self.now)

    def dismiss(self, slug):
        if slug in self.last():
            self.known[slug] = self.known[slug]._replace(dismissed=True)
            del self.ended[slug]

    def wait(self, seconds):
        self.now += seconds

    def crash(self, _):
        for slug in [*self.running]:
            self.die(slug)
        self.server += 1

    def restore(self, _=None):
        fallen = self.last()
        newest = max((server for server in self.busy_servers if server != self.server), default=None)
        assert fallen == {slug for slug, (server, _) in self.ended.items() if server == newest}
        for slug in fallen:
            self.start(slug)
        assert self.last() == set()

    def last(self):
        self.look()
        server_id = candidates.newest_ended(self.server_ids, f"e{self.server}")
        found = candidates.in_ledger(SETTINGS, self.snapshot())
        return {record.slug for record in found if candidates.fell_with(server_id, record)}


@runs(max_examples=300)
@given(STEPS)
@example([("start", "a"), ("die", "a"), ("look", None), ("wait", 59), ("look", None)])
@example([("start", "a"), ("die", "a"), ("look", None), ("wait", 60), ("look", None)])
@example([("start", "a"), ("crash", None), ("start", "hub"), ("crash", None), ("start", "hub")])
@example([("start", "a"), ("crash", None), ("start", "b"), ("kill", "b")])
def test_last_is_what_fell_with_the_newest_server_that_held_more_than_the_hub(steps):
    world = World()
    for name, argument in [*steps, ("crash", None), ("restore", None)]:
        getattr(world, name)(argument)


def test_a_session_whose_closing_never_happened_is_open_again():
    world = World()
    world.start("a")
    world.known["a"] = world.known["a"]._replace(closed="kill", ended_at=world.now)
    world.look()
    assert world.known["a"].closed == "kill"
    world.wait(60)
    world.look()
    world.crash(None)
    assert world.last() == {"a"}
