"""Made-up observations, for the tests of pure decisions."""

from hypothesis import strategies as st

from ccs.claude import registry
from ccs.core.settings import Settings
from ccs.sessions import states
from ccs.sessions.model import Session, TmuxSession
from ccs.store.sessions import SessionRecord, StatusRecord
from ccs.system.processes import Process
from ccs.system.tmux_panes import Pane

T0 = 1_800_000_000
PANE = Pane("%1", 1, False, None, 0, "L", "$1", "cc/s", "/p", T0, False, "s")


def settings(**values):
    environ = {f"CCS_{key}": str(value) for key, value in values.items()}
    return Settings({"CCS_CONFIG_FILE": "/nonexistent", **environ}).checked()


def entry(status="idle", pid=7, **fields):
    """One that started at T0, was prompted at T0 + 10 and has had its status since T0 + 20."""
    blank = dict.fromkeys(("cwd", "name", "waiting_for", "bridge", "version", "entrypoint"), "")
    times = {"started_at": T0, "prompted_at": T0 + 10, "status_at": T0 + 20, "updated_at": 0}
    usual = {"process": Process(pid=pid, parent=1, start="1"), "session_id": "c", "status": status}
    return registry.Entry(**blank | times | usual | fields)


def in_tmux(status="idle", **fields):
    return TmuxSession(slug="s", pane=PANE, panes=[PANE], entry=entry(status, **fields))


def record(**fields):
    return SessionRecord(slug="s", path="/p", session_id="c", launch="L", started_at=T0)._replace(**fields)


def failed(error, resets_at=0, slug="s"):
    return StatusRecord(slug=slug, conversation="c").with_failure(error, T0 + 20, "f", resets_at)


def judged(running, status, now, progress_at=0, owner="person", stored=None):
    stored = stored or record()
    state = states.judge(settings(), running, stored, status, progress_at, now)
    return Session(status.slug, owner, state, stored, running, status, status)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["content", "type", "text"]), inner)
    ),
    max_leaves=6,
)
