"""Sources that releases are published to, ways to break a release, and a view of the install root."""

import contextlib
import functools
import http.server
import json
import re
import sqlite3
import threading
import zipfile

from tests.rig import RIG, until

# A change is text to append, by path. In a wheel it may also be a function of the text.
DOES_NOT_IMPORT = {"ccs/supervise/hub/rules.py": "import no_such_module"}
CRASHES_THE_TICK = {"ccs/tick.py": "def run(*_, **__): raise RuntimeError('a broken release')"}
HANGS_THE_TICK = {
    "ccs/tick.py": "def run(*_, **__):\n"
    "    import signal\n"
    "    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())\n"
    "    time.sleep(3600)"
}
CANNOT_START_CLAUDE = {
    "ccs/claude/flags.py": "_real = command_line\ndef command_line(*a): return [*_real(*a), '--unknown']"
}


def make_wheel(folder, version, changes=None, metadata=lambda text: text, without="apprise", added=None):
    """This checkout's wheel under another version. `metadata` edits the text of its METADATA.

    `changes` must name files that exist, so that none outlives a rename unnoticed; new ones are `added`.
    Apprise is left out because only an alert imports it, and it doubles the work of installing.
    """
    with zipfile.ZipFile(RIG.wheel) as original:
        content = {
            re.sub(r"^ccs-.*\.dist-info", f"ccs-{version}.dist-info", name): original.read(name).decode()
            for name in original.namelist()
        }
    info = f"ccs-{version}.dist-info"
    renumbered = re.sub(r"(?m)^Version: .*", f"Version: {version}", content[f"{info}/METADATA"], count=1)
    if without:
        renumbered = re.sub(rf"(?m)^Requires-Dist: {without}\b.*\n", "", renumbered)
    content |= {f"{info}/METADATA": metadata(renumbered), "ccs/_version.py": f'VERSION = "{version}"\n'}
    for name, change in (changes or {}).items():
        content[name] = change(content[name]) if callable(change) else f"{content[name]}\n{change}\n"
    return write_wheel(folder / f"ccs-{version}-py3-none-any.whl", content | (added or {}))


def make_library(folder, name):
    info = f"{name}-1.0.dist-info"
    content = {
        f"{name}.py": "",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    return write_wheel(folder / f"{name}-1.0-py3-none-any.whl", content)


def write_wheel(path, content):
    record = "-".join(path.name.split("-")[:2]) + ".dist-info/RECORD"
    content[record] = "".join(f"{name},,\n" for name in {*content, record})
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as wheel:
        for name, text in content.items():
            wheel.writestr(name, text)
    return path


def of_a_stranger(metadata):
    return re.sub(r"(?m)^Keywords: .*\n", "", metadata)


class Upstream:
    """A bare repository, and the clone that pushes to it."""

    def __init__(self, machine, clone):
        self.machine, self.clone, self.bare = machine, clone, machine.root / "upstream.git"
        self.git("clone", "--quiet", "--bare", ".", self.bare)
        self.git("remote", "add", "origin", self.bare)
        self.git("push", "--quiet", "--set-upstream", "origin", "main")
        self.url = self.bare.as_uri()

    def git(self, *arguments):
        return self.machine.git(*arguments, cwd=self.clone).out.strip()

    def push(self, changes=None):
        """Push a commit with these changes, and return it."""
        for name, text in (changes or {}).items():
            with open(self.clone / name, "a") as file:
                file.write(f"\n{text}\n")
        self.git("commit", "--quiet", "--all", "--allow-empty", "--message", "Next")
        self.git("push", "--quiet", "--force", "origin", "HEAD")
        return self.git("rev-parse", "HEAD")

    def start_from(self, commit):
        """Have the next commit take back all changes since this one."""
        self.git("checkout", commit, "--", ".")

    def tag(self, name):
        self.git("tag", "--annotate", "--message", name, name)
        self.git("push", "--quiet", "origin", name)


class Install:
    def __init__(self, machine, root=".local/share/ccs"):
        self.machine, self.root = machine, machine.home / root
        self.launcher = self.root / "bin/ccs"

    def launch(self, *arguments, **options):
        __tracebackhide__ = True
        return self.machine.run([self.launcher, *arguments], **options)

    def tick(self, **options):
        """One tick as the service runs it, and the jobs that it starts."""
        __tracebackhide__ = True
        result = self.launch("hub", "up", "--quiet", "--service", **options)
        self.settle()
        return result

    def make_check_due(self):
        (self.root / "checked.json").unlink(missing_ok=True)

    def check_by_tick(self):
        self.make_check_due()
        return self.tick()

    def settle(self):
        jobs = self.machine.home / ".local/state/ccs/jobs"
        ours = ("update.json", "refresh-service.json")
        until(lambda: not any((jobs / name).exists() for name in ours), "the jobs to end", timeout=200)

    @property
    def current(self):
        return (self.root / "current").readlink().name

    def kept(self):
        return {kept["id"]: kept for kept in self.machine.ccs("update", "--list", "--json").json["versions"]}

    def running(self):
        """The version of the shell, which must also be that of the service and the hooks."""
        typed = self.machine.ccs("version").out
        assert typed == self.launch("version").out
        return typed

    def log(self, event):
        path = self.machine.home / ".cc-hub/hub.log"
        lines = map(json.loads, path.read_text().splitlines()) if path.exists() else []
        return [line["detail"] for line in lines if line["event"] == event]

    def ledger(self, event):
        with contextlib.closing(sqlite3.connect(self.machine.home / ".local/state/ccs/ledger.db")) as ledger:
            rows = ledger.execute("SELECT detail FROM events WHERE event = ? ORDER BY id", [event])
            return [detail for (detail,) in rows]

    def doctor(self, **options):
        result = self.machine.ccs("doctor", "--json", **{"expect": None} | options)
        return {check["name"]: check for check in result.json["checks"]}


@contextlib.contextmanager
def serving(folder, answer=None):
    """A loopback web server for a folder. Yields its URL and the requests; `answer` may take one over."""
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            requests.append(self)
            if not (answer and answer(self)):
                super().do_GET()

        def log_message(self, *_):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder))
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}", requests
    finally:
        server.shutdown()
        server.server_close()
