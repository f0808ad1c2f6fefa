"""Starting the tmux server so that it outlives whoever happened to start it."""

import os
import sys

from ccs.core.locks import Lock
from ccs.runtime import environments
from ccs.system import programs
from ccs.system.tmux import TIMEOUT, NoServer, Server, Tmux, make_socket_folder, remember_server

# Outside the tick's unit, so that stopping the unit spares it. The kernel killing one process
# for memory must not end the rest, but older systemd does not know that property.
_SCOPE = ["--user", "--scope", "--quiet", "--collect", "--description=tmux server started by ccs"]
_SCOPE_PROPERTIES = (("-p", "OOMPolicy=continue"), ())


def ensure(tmux: Tmux) -> Server:
    server = tmux.listing()[0] or _start(tmux)
    remember_server(tmux.settings, tmux.socket, server.pid)
    return server


def _start(tmux: Tmux) -> Server:
    with Lock(tmux.settings.state_dir, "tmux-server"):
        if server := tmux.listing()[0]:
            return server
        make_socket_folder(tmux.socket)
        argv = tmux.argv(["start-server"], ["set-option", "-s", "exit-empty", "off"], may_start=True)
        # The server hands these to every window that anyone opens later.
        env = environments.without_secrets(environments.of_service(tmux.settings)).variables
        if sys.platform == "darwin" and tmux.settings.tmux_gui == "auto":
            from ccs.system import launchd

            if launchd.start_in_gui(tmux.settings, argv) and (server := tmux.listing()[0]):
                return server
        for prefix in [*_scopes(), []]:
            result = programs.run(
                *prefix, *argv, quick=True, timeout=3 * TIMEOUT, env=env, cwd=os.path.expanduser("~")
            )
            if server := tmux.listing()[0]:
                return server
        raise NoServer(f"cannot start a tmux server at {tmux.socket}: {result.err.strip() or 'it exited'}")


def _scopes() -> list[list[str]]:
    # Only from a unit: a server started from a login survives logout, and a scope without linger does not.
    systemd_run = programs.find("systemd-run") if "INVOCATION_ID" in os.environ else None
    return [[systemd_run, *_SCOPE, *properties] for properties in _SCOPE_PROPERTIES] if systemd_run else []
