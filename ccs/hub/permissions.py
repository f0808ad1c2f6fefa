"""What the hub may do with ccs unasked. A test fails when a command or a flag has no class here."""

from ccs.sessions.records import Options

ALLOWED = (
    *("ls", "agents", "resolve", "read", "peek", "log", "report", "doctor", "version", "help", "completion"),
    *("config", "hub status", "relay status"),
    *("new", "restore", "send", "wait", "inbox", "reply"),
)
ASKED = (
    *("kill", "gc", "answer", "interrupt", "adopt", "restart", "attach", "top", "update", "awake", "notify"),
    *("config set", "config unset", "hub attach", "hub agent"),
    *("ask", "relay start", "relay next", "relay done"),
)
# No rule, so the user's own decide: an ask rule would beat their allow rule and stop the night.
LEFT_TO_THE_USER = ("hub up", "hub restart", "relay stop", "relay resume")
DENIED = ("hub down", "uninstall")

# With one of these, an allowed command widens permissions, writes or attaches a file, or leaves our sessions.
ASKED_FLAGS = (
    *("--host", "--trust", "--permission-mode", "--claude-arg", "--command", "--out", "--socket"),
    "--attach-file",
)
# These hand a file to a session. `approvals` asks unless Claude would let the hub read it.
FILE_FLAGS = ("--file", "--prompt-file", "--attach-file")
DENIED_FLAGS = {"hub agent": "--uninstall"}
TAKE_PANES = ("send", "wait", "read", "peek")


def launch_options() -> Options:
    return Options(
        allow=[f"Bash(ccs {command}:*)" for command in ALLOWED],
        ask=[
            *(f"Bash(ccs {command}:*)" for command in ASKED),
            *(f"Bash(ccs *{flag}*)" for flag in ASKED_FLAGS),
            "Bash(ccs config *set *)",  # also after an option, as in `config --json set`
            # A pane's id, not a percent sign in a message.
            *(f"Bash(ccs {command}* %{digit}*)" for command in TAKE_PANES for digit in range(10)),
        ],
        deny=[
            *(f"Bash(ccs {command}:*)" for command in DENIED),
            *(f"Bash(ccs {command} *{flag}*)" for command, flag in DENIED_FLAGS.items()),
        ],
    )
