"""Talking to launchd. Only launchctl's exit codes are trusted: what it prints is not an interface."""

import os
import sys
from collections.abc import Mapping, Sequence

from ccs.core import clock, files, logs
from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.system import programs

TIMEOUT = 15
_NOT_LOADED = (3, 113)
_IN_PROGRESS = (36, 37)
_PASSING = (5, *_IN_PROGRESS)  # 5 stands for much, and once for a job that is still unloading
_MEANINGS = {
    5: "it may be switched off in System Settings > General > Login Items",
    112: "nobody is logged in at this Mac's screen",
    119: "it is switched off in System Settings > General > Login Items",
    122: "its plist must belong to you, and only you may write to it",
    125: "nobody is logged in at this Mac's screen",
    134: "it cannot be loaded in this kind of session",
}
# Without these, panes run at a low priority and die with the job that started their server.
HOSTS_TMUX = {"ProcessType": "Interactive", "AbandonProcessGroup": True}


def is_present(settings: Settings) -> bool:
    return sys.platform == "darwin" or programs.find(settings.launchctl_bin) is not None


def plist_path(label: str) -> str:
    return os.path.expanduser(f"~/Library/LaunchAgents/{label}.plist")


class Domain:
    """`gui` exists during a login at the screen, and can read the keychain. `user` is what ssh has."""

    def __init__(self, settings: Settings, kind: str) -> None:
        self.settings = settings
        self.kind = kind
        self.name = f"{kind}/{os.getuid()}"

    @classmethod
    def both(cls, settings: Settings) -> "list[Domain]":
        return [cls(settings, "gui"), cls(settings, "user")]

    def exists(self) -> bool:
        return _launchctl(self.settings, "print", self.name).code == 0

    def has(self, label: str) -> bool:
        return _launchctl(self.settings, "print", f"{self.name}/{label}").code == 0

    def enable(self, label: str) -> None:
        """Undo a `disable`, which outlives the plist. launchd keeps a line about this label for good."""
        _launchctl(self.settings, "enable", f"{self.name}/{label}")

    def load(self, label: str, plist: str) -> None:
        """Load the job afresh: a loaded one ignores edits of its plist."""
        self.unload(label)
        results = []

        def settled() -> bool:
            results.append(_launchctl(self.settings, "bootstrap", self.name, plist))
            return results[-1].code not in _PASSING

        clock.wait_for(settled, 3, every=0.2)
        _check(results[-1], f"load {label}")

    def unload(self, label: str) -> None:
        """Never call this from inside the job, which it ends."""
        if self.has(label):
            result = _launchctl(self.settings, "bootout", f"{self.name}/{label}")
            _check(result, f"unload {label}", *_NOT_LOADED, *_IN_PROGRESS)
            # It returns early, and launchd gives the job 20 s to end.
            if not clock.wait_for(lambda: not self.has(label), 30, every=0.1):
                raise CcsError(f"launchd is still unloading {label}", "try again")

    def kickstart(self, label: str, *, restart: bool = False) -> None:
        """Run the job now. One that is running is left alone, unless `restart`."""
        options = ["-k"] if restart else []
        result = _launchctl(self.settings, "kickstart", *options, f"{self.name}/{label}")
        _check(result, f"start {label}", *_IN_PROGRESS)

    def run_once(
        self,
        label: str,
        argv: Sequence[str],
        env: Mapping[str, str],
        keys: Mapping[str, object] = HOSTS_TMUX,
        timeout: float = TIMEOUT,
    ) -> str | None:
        """Run `argv` as a job that is removed afterwards. Returns its output; None if it never ended."""
        import plistlib

        # Outside LaunchAgents, so that no later login runs it.
        plist, out, part = (
            f"{self.settings.state_dir}/{label}.{end}" for end in ("plist", "out", "out.part")
        )
        job = {
            **keys,
            "Label": label,
            "ProgramArguments": ["/bin/sh", "-c", '"$@" >"$0.part"; /bin/mv "$0.part" "$0"', out, *argv],
            "EnvironmentVariables": dict(env),
            "WorkingDirectory": os.path.expanduser("~"),
            "LimitLoadToSessionType": "Aqua" if self.kind == "gui" else "Background",
        }
        files.remove(out)
        files.write(plist, plistlib.dumps(job), mode=0o644, durable=False)
        try:
            self.load(label, plist)
            self.kickstart(label)
            ended = clock.wait_for(lambda: os.path.exists(out), timeout)
            return os.fsdecode(files.read(out) or b"") if ended else None
        finally:
            _launchctl(self.settings, "bootout", f"{self.name}/{label}")
            for path in (plist, out, part):
                files.remove(path)


def is_outside_gui(settings: Settings) -> bool:
    """Somebody is logged in at the screen, and this process is not of that session, as over ssh."""
    return _launchctl(settings, "managername").out.strip() != "Aqua" and Domain(settings, "gui").exists()


def start_in_gui(settings: Settings, argv: Sequence[str]) -> bool:
    """From outside the GUI session, run `argv` inside it. False if there is no need, or no way."""
    try:
        if not is_outside_gui(settings):
            return False
        env = {name: os.environ[name] for name in ("PATH", "USER", "LANG") if name in os.environ}
        return Domain(settings, "gui").run_once(f"{settings.hub_agent_label}.tmux", argv, env) is not None
    except (CcsError, OSError, ImportError, ValueError) as error:
        logs.fault(settings.state_dir, "tmux-gui", error)
        return False


def _launchctl(settings: Settings, *arguments: str) -> programs.Result:
    program = programs.require(settings.launchctl_bin, "put /bin on PATH, or set CCS_LAUNCHCTL_BIN")
    return programs.run(program, *arguments, quick=True, timeout=TIMEOUT)


def _check(result: programs.Result, action: str, *harmless: int) -> None:
    if result.code not in (0, *harmless):
        said = next(iter(result.err.strip().splitlines()), f"exit status {result.code}")
        meaning = f" ({_MEANINGS[result.code]})" if result.code in _MEANINGS else ""
        raise CcsError(f"launchd cannot {action}: {said}{meaning}")
