"""The pure decisions: who fell, what was picked, and how to resume."""

import pytest
from hypothesis import example, given
from hypothesis import settings as runs
from hypothesis import strategies as st

from ccs.claude import flags
from ccs.claude.conversation import Setup
from ccs.core.errors import CcsError, UsageError
from ccs.core.settings import Settings
from ccs.sessions import candidates, reconcile, restore
from ccs.sessions.model import Snapshot, TmuxSession
from ccs.store import sessions as records
from ccs.store.ledger import Ledger
from ccs.store.sessions import Options, SessionRecord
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


def test_the_ledger_keeps_running_sessions_and_the_newest_ended(tmp_path):
    ledger = Ledger(str(tmp_path))
    with ledger:
        for number in range(records.KEEP_CLOSED + 5):
            record = SessionRecord(slug=str(number), path="/", session_id="", labels={}, ended_at=number)
            records.save(ledger, record._replace(closed="kill" if number > 1 else ""))
            records.record_server(ledger, str(number))
        records.prune(ledger)
    assert {*map(str, range(records.KEEP_CLOSED + 5))} - records.load_all(ledger).keys() == {"2", "3", "4"}
    assert len(records.server_ids(ledger)) == records.KEEP_SERVERS


SPANS = st.tuples(st.integers(1, 30), st.integers(1, 30)).map(sorted)


@given(
    st.lists(SPANS, min_size=1), st.sampled_from([" ", ",", " , ", "\t", "、"]), st.sampled_from(["-", " - "])
)
def test_a_selection_is_the_union_of_its_ranges(spans, gap, dash):
    text = gap.join(str(first) if first == last else f"{first}{dash}{last}" for first, last in spans)
    expected = sorted({number for first, last in spans for number in range(first, last + 1)})
    assert restore.parse_selection(f" {text}\r\n", 30) == expected
    with pytest.raises(UsageError):
        restore.parse_selection(text, expected[-1] - 1)


@given(st.text() | st.text("0123456789-, alnoe٣²"), st.integers(1, 9))
@example("1-" + "9" * 5000, 3)
def test_any_other_answer_is_refused_or_in_range(text, count):
    try:
        chosen = restore.parse_selection(text, count)
    except CcsError as error:
        assert error.exit == 2
    else:
        assert all(1 <= number <= count for number in chosen)
        assert chosen or text.strip().lower() == "none"


def test_words_and_slips_in_a_selection():
    assert (
        restore.parse_selection("ALL", 2),
        restore.parse_selection("None", 2),
        restore.parse_selection("１〜２", 3),
    ) == (
        [1, 2],
        [],
        [1, 2],
    )
    for slip in ("0", "3-1", "1-", ",", "all 1", "yes"):
        with pytest.raises(UsageError):
            restore.parse_selection(slip, 3)


@pytest.mark.parametrize(
    ("launched", "default", "last", "expected"),
    [
        ("sonnet[1m]", "", Setup(model="claude-sonnet-5"), "sonnet[1m]"),
        ("sonnet", "", Setup(model="claude-opus-5"), "claude-opus-5"),
        ("sonnet", "", Setup(), "sonnet"),
        ("sonnet", "haiku", Setup(model_switched=True), ""),
        ("", "opus[1m]", Setup(model="claude-opus-5"), ""),
        ("", "haiku", Setup(model="claude-opus-5"), "claude-opus-5"),
        ("arn:aws:bedrock:x", "", Setup(model="claude-opus-5"), "arn:aws:bedrock:x"),
        ("", "opusplan", Setup(model="claude-sonnet-5"), ""),
    ],
)
def test_the_model_to_resume_with(launched, default, last, expected):
    assert flags.for_resume(Options(model=launched), last, default).model == expected


def test_a_mode_that_ccs_does_not_know_is_left_to_claude():
    launched = Options(permission_mode="bypassPermissions")
    assert flags.for_resume(launched, Setup(permission_mode="stricter"), "").permission_mode == ""
