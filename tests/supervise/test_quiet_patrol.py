"""What a tick, a hook and `ls` do when nothing is new, seen through Python's audit hook."""

import json

from ccs.sessions import snapshot
from ccs.sessions.context import Context
from ccs.sessions.model import Snapshot
from ccs.store import sessions as records
from tests.rig import RIG, until
from tests.rig.made_up import T0, record, settings
from tests.rig.patrol import start, tick

AUDITED = """
import sys
seen = []
sys.addaudithook(lambda event, details: seen.append([event, str(details[0]) if event == "open" else ""]))
from ccs import routes
routes.run(sys.argv[1:])
found = [seen[:], [*sys.modules]]
import json
print(json.dumps(found), file=sys.stderr)
"""
SLOW = {"apprise", "rich", "psutil", "plumbum", "typer", "ccs.alerts.delivery", "ccs.supervise.recovery"}


def audit(machine, *words, **options):
    """The transcripts that the command opened, and how many processes it started."""
    result = machine.run([RIG.venv / "bin/python", "-c", AUDITED, *words], **options)
    seen, modules = json.loads(result.err.splitlines()[-1])
    assert not SLOW & {*modules}
    opened = [name for event, name in seen if event == "open" and name.endswith(".jsonl")]
    return opened, sum(event in ("os.fork", "os.posix_spawn", "subprocess.Popen") for event, _ in seen)


def test_known_troubles_cost_nothing_more(machine, webhook):
    (machine.home / ".cc-hub/paused").unlink()
    start(machine, "busy", "--", "HOLD gate")
    start(machine, "asks", "--", "TOOL")
    broken = start(machine, "broken", "--", "CREDIT")
    until(lambda: len(webhook.received) == 2, "both alerts")
    tick(machine)
    until(lambda: not [*machine.home.glob(".local/state/ccs/jobs/*.json")], "every job to end")
    tick(machine)
    ledger = machine.home / ".local/state/ccs/ledger.db"
    before = ledger.read_bytes()

    opened, started = audit(machine, "hub", "up", "--quiet")
    assert all("hub" in path for path in opened) and started == 1  # tmux
    assert audit(machine, "ls", "--json") == ([], 1)
    assert ledger.read_bytes() == before

    launch = machine.tmux("show-options", "-pv", "-t", "=cc/broken:", "@ccs-launch").out.strip()
    event = json.dumps({"hook_event_name": "Stop", "session_id": broken["sessionId"]})
    assert audit(machine, "hook", env={"CCS_SLUG": "broken", "CCS_LAUNCH": launch}, input=event) == ([], 0)
    assert ledger.read_bytes() != before


def test_a_closed_session_is_noted_once_and_then_passed_over(tmp_path):
    context = Context(settings())
    context.settings.state_dir = str(tmp_path)
    ledger = context.ledger
    for how in ("kill", "restart", ""):
        records.save(ledger, record(slug=how or "died", ended_at=T0 + 5, closed=how))

    def seen(at=T0 + 9, **options):
        taken = context.snapshot(Snapshot(at, "cc/", "", {}, []), **options)
        snapshot.record_states(ledger, taken)
        return sorted(taken.sessions)

    assert seen(closed_too=False) == seen() == ["died", "kill", "restart"]
    assert seen(closed_too=False) == ["died", "restart"]
    assert len(ledger.execute("SELECT 1 FROM events")) == 3
    records.forget(ledger, "died")
    seen(at=T0 + 3600)
    assert sorted(status.slug for status in records.all_statuses(ledger)) == ["kill", "restart"]
