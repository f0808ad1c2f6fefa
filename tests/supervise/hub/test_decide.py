"""The hub's decisions, played through days of made-up life."""

from hypothesis import given
from hypothesis import strategies as st

from ccs.core.settings import Settings
from ccs.sessions.model import TmuxSession
from ccs.store.hub import HubRecord
from ccs.store.sessions import StatusRecord
from ccs.supervise.hub.decide import decide
from ccs.supervise.hub.health import HubView
from tests.rig import made_up

SETTINGS = Settings({"CCS_REMOTE_CONTROL": "off"})
WINDOW = SETTINGS.hub_backoff_window
INTERVALS = st.sampled_from([1, 30, 300, 900, 3600])


class World:
    """A hub whose every start lives as long as `lifetimes` says, and for ever after those."""

    def __init__(self, lifetimes=(), settings=SETTINGS):
        self.lifetimes, self.settings = iter(lifetimes), settings
        self.state, self.starts = HubRecord(), []
        self.boot, self.uptime, self.clock_error = "first", 100.0, 0
        self.dies_at, self.status, self.attached, self.paused = None, "idle", False, False

    def tick(self, after=0, force=False):
        self.uptime += after
        decision = decide(self.look(), self.state, self.settings, force=force, is_tick=True)
        self.state = decision.state
        if decision.action == "start":
            self.starts.append(self.uptime)
            self.dies_at = self.uptime + next(self.lifetimes, float("inf"))
            self.state = self.state._replace(
                launch=str(len(self.starts)),
                boot=self.boot,
                start_uptime=self.uptime,
                automatic=decision.automatic,
                pid=7,
                intent="",
                death_counted=False,
                no_rc_ticks=0,
            )
        return decision

    def reboot(self):
        self.boot, self.uptime, self.dies_at = self.boot + "+", 10.0, None

    def look(self):
        wall = 1_800_000_000 + self.clock_error
        session = None
        if self.dies_at is not None:
            alive = self.uptime < self.dies_at
            died_at = 0 if alive else wall + self.dies_at
            pane = made_up.PANE._replace(launch=self.state.launch, died_at=died_at, attached=self.attached)
            entry = made_up.entry(self.status, status_at=wall + self.uptime) if alive else None
            in_tmux = TmuxSession("hub", pane, [pane], entry)
            session = made_up.judged(in_tmux, StatusRecord("hub"), wall + self.uptime, owner="hub")
        return HubView(
            snapshot=None,
            session=session,
            paused=self.paused,
            conversation="talk",
            boot=self.boot,
            uptime=self.uptime,
            now=wall + self.uptime,
        )


@given(INTERVALS, st.lists(st.floats(0, WINDOW - 2), min_size=4, max_size=4), st.integers(-(10**8), 10**8))
def test_crashes_trip_the_brake_at_any_interval(interval, lifetimes, clock_error):
    world = World(lifetimes)
    world.clock_error = clock_error
    while world.tick(interval).health.state != "needs-attention":
        assert len(world.starts) <= 4
    assert len(world.starts) == 4
    assert world.tick(1).action == "later"
    assert world.tick(force=True).action == "start"
    assert world.tick(interval).health.state == "healthy"


def test_the_first_restart_is_immediate_and_the_next_are_spaced():
    world = World([5] * 4)
    for _ in range(600):
        world.tick(1)
    assert [later - earlier - 5 for earlier, later in zip(world.starts, world.starts[1:], strict=False)] == [
        0,
        30,
        120,
    ]


@given(INTERVALS, st.lists(st.tuples(st.integers(0, 2), st.floats(WINDOW, 10 * WINDOW)), max_size=5))
def test_a_hub_that_stays_up_earns_its_budget_back(interval, spells):
    lifetimes = [life for crashes, long_life in spells for life in [*[1] * crashes, long_life]]
    world = World(lifetimes)
    while len(world.starts) <= len(lifetimes):
        assert world.tick(max(interval, 30)).health.state != "needs-attention"


def test_reboots_and_manual_restarts_are_not_crashes():
    world = World()
    for _ in range(10):
        assert world.tick(1).action == "start"
        world.reboot()
    for _ in range(10):
        world.state = world.state._replace(intent="fresh")
        decision = world.tick(1)
        assert (decision.action, decision.resume) == ("start", False)


def test_zero_turns_off_the_brake_and_the_spacing():
    world = World([0.5] * 50, Settings({"CCS_HUB_BACKOFF_MAX": "0", "CCS_REMOTE_CONTROL": "off"}))
    assert {world.tick(1).action for _ in range(50)} == {"start"}


@given(st.lists(st.floats(0, 10**6), max_size=20))
def test_a_paused_hub_is_never_started_and_an_old_idle_one_never_restarted(gaps):
    paused, idle = World(), World()
    paused.paused = True
    for gap in [0, *gaps]:
        paused.tick(gap)
        idle.tick(gap)
    assert (len(paused.starts), len(idle.starts)) == (0, 1)


def test_missing_remote_control_backs_off_to_hourly_and_never_gives_up():
    world = World(settings=Settings({"CCS_REMOTE_CONTROL": "on"}))
    for _ in range(3 * 288):
        assert world.tick(300).resume
    gaps = [later - earlier for earlier, later in zip(world.starts, world.starts[1:], strict=False)]
    assert gaps[:5] == [600, 600, 1200, 2400, 3600]
    assert set(gaps[5:]) == {3600} and world.uptime - world.starts[-1] <= 3600

    for world.status, world.attached in (("busy", False), ("waiting", False), ("idle", True)):
        assert {world.tick(3600).action for _ in range(5)} == {"nothing"}


def test_a_held_hub_is_tried_once_an_hour_and_once_after_a_reboot():
    world = World([5] * 100)
    for _ in range(4 * 3600 // 30):
        world.tick(30)
    gaps = [later - earlier for earlier, later in zip(world.starts[3:], world.starts[4:], strict=False)]
    assert len(gaps) == 3 and all(3600 < gap < 3700 for gap in gaps)
    world.reboot()
    assert [world.tick(30).action for _ in range(3)] == ["start", "later", "later"]
