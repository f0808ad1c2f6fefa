"""What a command shows on a real terminal."""

from tests.rig import until


def on_terminal(machine, width, command):
    name = f"view{width}"
    machine.tmux("new-session", "-d", "-s", name, f"read go; {command}; echo END; cat")
    machine.tmux("resize-window", "-t", name, "-x", str(width), "-y", "150")
    machine.tmux("send-keys", "-t", name, "Enter")
    page = until(
        lambda: (out := machine.tmux("capture-pane", "-pJt", name).out.rstrip()).endswith("END") and out
    )
    machine.tmux("kill-session", "-t", name)
    return "\n".join(line.rstrip() for line in page.splitlines()[:-1])
