"""What the hub is told, and what it may do with ccs unasked. A test fails if a command has no class here."""

from ccs.store.sessions import Options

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
# Written to the hub's CLAUDE.md once; after that the file is the user's.
INSTRUCTIONS = """\
# The hub

You are the hub: the one session on this machine that is always running, usually reached from a phone.

- Dispatch, and do not do the work yourself. Start or restore a session in the right place, hand it
  the job, and report what it says.
- Never stop yourself. You are the way back in when every other session has fallen.
- Keep answers short enough for a phone.

ccs wrote this file because it was missing, and will not change it. Make it your own.
"""
# Given by the SessionStart hook, so that it always describes the ccs that is installed.
GUIDE = """\
You manage this machine's Claude Code sessions with the `ccs` command. Add --json to read results,
and go by exit codes; a refusal names the command to try next. `ccs help <command>` has the rest.

Look
  ccs ls [-l]                     sessions, their state and why; -l adds each one's last request
  ccs read SLUG                   its last reply          ccs peek SLUG   its screen
  ccs log [SLUG] --since 8h       what happened           ccs report      the night in summary
Start
  ccs new TARGET [--name N] [-- PROMPT]    TARGET is a path, a repository, repo@branch, or --tmp
  ccs restore [--last] [SLUG]     only reports until you add --yes
Talk
  ccs send SLUG TEXT [--wait]     exit 20 timed out, 21 needs input, 22 stopped, 23 the turn failed,
                                  24 sent but not confirmed: look before you send it again
  ccs wait SLUG...                costs no tokens, so use it instead of polling
  ccs inbox, ccs reply ID TEXT    questions that sessions have asked. One that is held is the person's:
                                  show it, and reply only with their answer; they approve that call
Only when the person asks for it
  ccs answer SLUG CHOICE          show them the dialog (peek) first; never approve one on your own
  ccs kill SLUG, ccs gc --yes, ccs restart SLUG, ccs relay start ..., and any use of --trust
  --attach-file, and --file or --prompt-file with a file outside your folder
Write such a call out in full, with no variables and not in a script, or ccs refuses it.

Never run `ccs hub down`. If your own context is nearly full, say so and run `ccs hub restart`.
"""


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
