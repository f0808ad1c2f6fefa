"""What would stop a relay in the night, said while someone is still there to read it."""

from fnmatch import fnmatchcase
from typing import Any

from ccs.core import clock
from ccs.core.errors import CcsError
from ccs.core.ledger import Ledger
from ccs.core.settings import Settings
from ccs.hub import agent, permissions
from ccs.night import alerts
from ccs.night.relay import sighting
from ccs.night.relay.records import Relay, Round
from ccs.sessions import claude_args, records
from ccs.sessions.board import Board
from ccs.sessions.records import Options
from ccs.system.claude import permission_modes, program

COMMANDS = {"inbox": "ccs inbox --hold 1", "reply": 'ccs reply 1 "yes"'}  # each with a call of it
NEVER_ASKS = ("auto", "bypassPermissions")
KICK_TAKES = 5  # seconds from a worker's being ready until its transcript holds the kick


def warnings(settings: Settings, ledger: Ledger, board: Board, relay: Relay) -> list[str]:
    found = [
        _service(settings),
        relay.commander and _commander(settings, ledger, board, relay.commander),
        program.login_only_in_environment(settings),
    ]
    if settings.continue_after_limit == "off":
        found.append(
            "after a usage limit nothing will go on; run `ccs config set CCS_CONTINUE_AFTER_LIMIT unattended`"
        )
    if not alerts.are_set_up(settings):
        found.append("no alert will reach you; run `ccs config set CCS_NOTIFY <url>`")
    return [*filter(None, found)]


def of_worker(settings: Settings, ledger: Ledger, relay: Relay, round: Round) -> list[str]:
    """By the mode that its transcript shows: Claude's default varies, and `auto` is not open to everyone."""
    _, entry = sighting.look(settings, ledger, relay, round)
    if entry:
        clock.wait_for(lambda: sighting.transcript_of(settings, relay, entry.session_id), KICK_TAKES, 0.05)
        mode = permission_modes.of_session(settings, entry)
    else:
        mode = relay.options.permission_mode or permission_modes.configured(settings, relay.path)
    warning = (
        f"in the permission mode {mode}, a worker stops at a prompt for whatever no allow rule covers; "
        "add rules, or use --permission-mode auto"
    )
    return [warning] if mode in permission_modes.ASKING else []


def may_run(call: str, mode: str, rules: list[dict[str, Any]]) -> bool:
    """Whether Claude runs this command unasked. `rules` are the `permissions` of each settings file."""

    def listed(kind: str) -> bool:
        lists = (layer[kind] for layer in rules if isinstance(layer.get(kind), list))
        return any(_covers(str(rule), call) for listed in lists for rule in listed)

    return not (listed("deny") or listed("ask")) and (listed("allow") or mode in NEVER_ASKS)


def _covers(rule: str, call: str) -> bool:
    if not (rule.startswith("Bash(") and rule.endswith(")")):
        return rule == "Bash"
    pattern = rule[5:-1].replace("[", "[[]").replace("?", "[?]")
    return fnmatchcase(call, pattern[:-2] + " *" if pattern.endswith(":*") else pattern)


def _service(settings: Settings) -> str:
    try:
        problem = agent.ticking(settings)
    except CcsError as error:
        problem = error.message
    return (
        problem
        and f"the service is not ticking, so the relay would not survive a crash or a reboot: {problem}"
    )


def _commander(settings: Settings, ledger: Ledger, board: Board, slug: str) -> str:
    session, saved = board.sessions[slug], records.load(ledger, slug)
    options = permissions.launch_options() if slug == settings.hub_slug else saved and saved.options
    rules = permission_modes.file_rules(settings, session.path) + _launch_rules(options or Options())
    mode = permission_modes.of_session(settings, session.entry) if session.entry else ""
    missing = [name for name, call in COMMANDS.items() if not may_run(call, mode, rules)]
    if not missing:
        return ""
    return (
        f"the commander {slug} may not run {' and '.join(f'`ccs {name}`' for name in missing)} unasked; "
        f"allow {' and '.join(f'Bash(ccs {name}:*)' for name in missing)} in its Claude settings"
    )


def _launch_rules(options: Options) -> list[dict[str, Any]]:
    given = [layer.get("permissions") for layer in claude_args.read(options.claude_args).settings]
    own = {"allow": [*options.allow], "ask": [*options.ask], "deny": [*options.deny]}
    return [*(layer for layer in given if isinstance(layer, dict)), own, {"allow": _allowed_tools(options)}]


def _allowed_tools(options: Options) -> list[str]:
    rules, in_list = [], False
    for word in options.claude_args:
        if word.startswith("-"):
            flag, _, word = word.partition("=")
            in_list = flag in ("--allowedTools", "--allowed-tools")
        if in_list:
            rules += [rule.strip() for rule in word.split(",")]
    return rules
