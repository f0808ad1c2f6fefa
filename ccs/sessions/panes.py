"""Starting claude in a tmux pane of its own, and watching it until it is ready."""

import os
import shlex
import time
from typing import NamedTuple

from ccs.claude import editor, flags, prompt_text, registry
from ccs.claude.flags import LaunchPlan
from ccs.claude.registry import Entry
from ccs.core import clock, files
from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.runtime import environments, launcher, tmux_server
from ccs.sessions.model import TmuxSession
from ccs.system import processes
from ccs.system.tmux import NoServer, NoSuchTarget, Tmux, TmuxError
from ccs.system.tmux_panes import LAUNCH_OPTION, SLUG_OPTION

SIZE = ["-x", "120", "-y", "40"]
SERVER_TIMEOUT = 10  # seconds for a dying server to make way for a new one
SCREEN_LINES = 25
TO_WRITE_ENTRY = 5  # seconds; on a full disk the file stays empty, and claude never writes it again

# tmux sets these for the pane. All else comes from the plan, and nothing from the server.
_FROM_TMUX = ("TERM", "TMUX", "TMUX_PANE")
_FRESH_SHELL = "exec /usr/bin/env -i " + "".join(f'{name}="${name}" ' for name in _FROM_TMUX) + '/bin/sh "$0"'


class Started(NamedTuple):
    slug: str
    pane: str
    pid: int
    session: str
    tmux: str


class NotReady(CcsError):
    code = "not-registered"

    def __init__(
        self, cause: str, remedy: str = "", *, exited: bool, unreadable: bool = False, screen: str = ""
    ) -> None:
        super().__init__(cause, remedy)
        self.screen = screen
        self.exited = exited
        self.unreadable = unreadable  # it may well be ready, but its registry file cannot say so

    @property
    def message(self) -> str:
        return f"{super().message}. Its last screen:\n{self.screen}" if self.screen else super().message


def spawn(tmux: Tmux, plan: LaunchPlan, stopped: TmuxSession | None = None) -> Started:
    """Start claude, in the session `stopped` if there is one, so that whoever is attached stays so."""
    if not os.path.isdir(plan.path):
        raise CcsError(f"cannot start {plan.slug}: {plan.path} is not a folder", code="not-found")
    script = _write_script(tmux.settings, plan)
    deadline = time.monotonic() + SERVER_TIMEOUT
    look_for_server = False
    try:
        while True:
            try:
                if look_for_server:
                    tmux_server.ensure(tmux)
                return _create(tmux, plan, ["/bin/sh", "-c", _FRESH_SHELL, script], stopped)
            except TmuxError as error:
                vanished = isinstance(error, NoServer) or (stopped and isinstance(error, NoSuchTarget))
                if not vanished or time.monotonic() > deadline:
                    raise
                stopped, look_for_server = None, True
                time.sleep(0.05)
    except BaseException:
        files.remove(script)
        files.remove(f"{script}.prompt")
        raise


def await_ready(tmux: Tmux, started: Started) -> Entry:
    """Claude's entry once it can take a prompt. One that is not ready in time is left running."""
    settings = tmux.settings
    timeout = settings.new_timeout
    process = processes.find(started.pid)
    next_search = time.monotonic() + 0.25
    unreadable_since = 0.0

    def ready_or_dead() -> Entry | bool:
        nonlocal next_search, unreadable_since
        entry = registry.entry(settings.sessions_dir, started.pid)
        if entry is None and time.monotonic() > next_search:  # a wrapper may run claude as its child
            entry = registry.entry_under(registry.entries(settings.sessions_dir), started.pid)
            next_search = time.monotonic() + 0.25
        unreadable_since = (unreadable_since or time.monotonic()) if entry and entry.unreadable else 0
        if entry and unreadable_since and time.monotonic() - unreadable_since > TO_WRITE_ENTRY:
            problem = f"{started.slug} is running, but claude could not write {entry.unreadable}"
            raise NotReady(problem, "is the disk full?", exited=False, unreadable=True)
        return entry if entry and entry.ready else not (process and processes.is_alive(process))

    outcome = clock.wait_for(ready_or_dead, timeout)
    if not isinstance(outcome, bool):
        return outcome
    screen = last_screen(tmux, started.pane)
    if outcome:
        raise NotReady(f"claude exited while {started.slug} was starting", exited=True, screen=screen)
    cause, remedy = (
        f"{started.slug} is not ready after {timeout:g} s",
        f"see it with `ccs attach {started.slug}`",
    )
    raise NotReady(cause, remedy, exited=False, screen=screen)


def last_screen(tmux: Tmux, pane: str) -> str:
    try:
        lines = tmux.screen(pane, history=SCREEN_LINES).splitlines()
    except TmuxError:
        return ""
    return "\n".join([line.rstrip() for line in lines if line.strip()][-SCREEN_LINES:])


def _create(tmux: Tmux, plan: LaunchPlan, command: list[str], stopped: TmuxSession | None) -> Started:
    # No -c: tmux would expand `#(...)` in the folder's name. A new pane opens where the client is.
    if stopped is None:
        name = tmux.settings.prefix + plan.slug
        create, target = ["new-session", "-d", "-E", "-s", name, *SIZE], f"={name}:"
    elif _is_vacant(stopped):
        create, target = ["respawn-pane", "-k", "-t", stopped.pane.id], stopped.pane.id
    else:  # someone is using the shell that claude left behind
        target = f"{stopped.pane.session}:"
        create = ["new-window", "-t", target]
    # One call, so that the options are in place even if claude exits at once.
    answer = tmux.run(
        [*create, *command],
        ["set-option", "-p", "-t", target, "remain-on-exit", "on"],
        ["set-option", "-p", "-t", target, LAUNCH_OPTION, plan.launch],
        ["set-option", "-t", target, "--", SLUG_OPTION, plan.slug],
        ["set-option", "-t", target, "destroy-unattached", "off"],
        ["display-message", "-p", "-t", target, "#{pane_id} #{pane_pid} #{session_id} #{session_name}"],
        cwd=plan.path,
    )
    if answer.count(" ") < 3:
        raise NoServer("the tmux server is exiting")
    pane, pid, session, name = answer.rstrip("\n").split(" ", 3)
    return Started(slug=plan.slug, pane=pane, pid=int(pid), session=session.lstrip("\\"), tmux=name)


def _is_vacant(stopped: TmuxSession) -> bool:
    if stopped.pane.dead or stopped.pane.launch:
        return True
    from ccs.system import process_trees

    return process_trees.is_bare_shell(stopped.pane.pid)


def _write_script(settings: Settings, plan: LaunchPlan) -> str:
    """Write the script that starts claude. As a command it would show secrets, and pass tmux's 16 KB."""
    marks = {processes.SLUG_VARIABLE: plan.slug, processes.LAUNCH_VARIABLE: plan.launch}
    env = {**plan.environment.variables, **marks}
    # The runtime folder is in memory: the secrets touch no disk, and a full disk stops no rescue.
    runtime = os.environ.get("XDG_RUNTIME_DIR", "")
    folder = f"{runtime}/ccs" if os.access(runtime, os.W_OK) else f"{settings.state_dir}/run"
    path = f"{folder}/launch-{plan.launch}.sh"
    lines = [
        # On standard input, because `ps` shows arguments to everyone.
        *(['exec <"$0.prompt"'] if plan.prompt else []),
        '/bin/rm -f -- "$0" "$0.prompt"',
        # `command`, or a name that this shell keeps read-only would end the script.
        *(f"command export {name}={shlex.quote(env[name])} 2>/dev/null" for name in env),
        *environments.shell_lines(plan.environment),
        editor.REMEMBER_OWN,
        f"cd -P -- {shlex.quote(plan.path)} || exit 1",
        *([f"command exec 9<>{shlex.quote(plan.held_file)}"] if plan.held_file else []),
        f"exec {shlex.join(flags.command_line(settings, plan, launcher.ensure(settings)))}",
    ]
    if plan.prompt:
        text = prompt_text.first_prompt(plan.prompt, plan.attachments)
        files.write(f"{path}.prompt", text.encode(errors="surrogateescape"), durable=False)
    files.write(path, os.fsencode("\n".join(lines) + "\n"), durable=False)
    return path
