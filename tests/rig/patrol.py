"""Running the patrol on a machine and seeing what it did: its jobs, its events, and alerts at a webhook."""

import json
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.rig import until

SECRET = "s3cr3t-t0ken"


class Webhook(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Receiver)
        self.url = f"json://127.0.0.1:{self.server_port}/{SECRET}"
        self.status, self.received, self.refused = 200, [], 0
        self.open = threading.Event()  # while it is cleared, requests hang
        self.open.set()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.open.set()
        self.shutdown()
        self.server_close()

    def subjects(self):
        """Such as `work needs-input`, in order of arrival."""
        return [alert["message"].partition(":")[0] for alert in self.received]


class Receiver(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.open.wait()
        status = self.server.status
        if status == 200:
            self.server.received.append(body)
        else:
            self.server.refused += 1
        self.send_response(status)
        self.send_header("content-length", "0")
        self.end_headers()


def subscribe(machine):
    """Claude states a limit's reset time only to a subscription."""
    with machine.edit_json(".claude/settings.json") as settings:
        del settings["env"]["ANTHROPIC_API_KEY"]
        settings["env"]["CLAUDE_CODE_OAUTH_TOKEN"] = "made-up-token-for-the-loopback-mock"


def start(machine, slug, *options):
    return machine.ccs("new", machine.work, "--name", slug, *options).json


def approve(machine, slug):
    """Until the turn has ended, since a dialog ignores keys for its first moments."""

    def press():
        machine.tmux("send-keys", "-t", f"=cc/{slug}:", "Enter")
        return machine.entry(slug)["status"] == "idle"

    until(press, "the turn to end", interval=0.5)


def rows(machine):
    return {row["slug"]: row for row in machine.ccs("ls", "--json").json}


def jobs(machine):
    names = [path.stem for path in machine.home.glob(".local/state/ccs/jobs/*.json")]
    return [name for name in names if name.startswith(("alerts", "patrol", "awake"))]


def settle(machine):
    until(lambda: not jobs(machine), "the jobs to end")


def tick(machine):
    """One tick, and all that it sets off."""
    machine.ccs("hub", "up", "--quiet", expect=(0, 13, 14, 15))
    settle(machine)


def events(machine, slug, kind):
    with closing(sqlite3.connect(machine.home / ".local/state/ccs/ledger.db", timeout=30)) as ledger:
        query = "SELECT data FROM events WHERE slug = ? AND event = ? ORDER BY id"
        return [json.loads(data) for (data,) in ledger.execute(query, (slug, kind))]


def hub_events(machine):
    return [json.loads(line)["event"] for line in (machine.home / ".cc-hub/hub.log").read_text().splitlines()]
