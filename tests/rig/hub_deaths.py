"""The ways in which the hub can die, for the tests that see it come back."""

import os
import signal


def server_pid(machine):
    return int(machine.tmux("display-message", "-p", "#{pid}").out)


# Each takes the machine, and the hub's entry in Claude's registry.
HUB_DEATHS = {
    "SIGKILL": lambda _, hub: os.kill(hub["pid"], signal.SIGKILL),
    "SIGTERM": lambda _, hub: os.kill(hub["pid"], signal.SIGTERM),
    "kill-session": lambda machine, _: machine.tmux("kill-session", "-t", "=cc/hub:"),
    "kill-server": lambda machine, _: machine.tmux("kill-server"),
    "SIGKILL of tmux": lambda machine, _: os.kill(server_pid(machine), signal.SIGKILL),
    "reboot": lambda machine, _: machine.reboot(),
}
