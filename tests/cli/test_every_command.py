"""What holds for every command: help, errors, the quick routes, and the hub's permission classes."""

import sys

import pytest

from ccs.supervise.hub import rules
from tests.docs.reference import commands
from tests.rig import RIG, until

# Flags that change nothing about what the hub may do unasked.
HARMLESS_FLAGS = {
    *("--json", "--markdown", "--version", "--short", "--long", "--mcp", "--night", "--all-hosts", "--label"),
    *("--tmp", "--name", "--session-id", "--model", "--keep-alive", "--shell-env"),
    *("--yes", "--all", "--last", "--since", "--pick", "--list"),
    *("--wait", "--timeout", "--id", "--max-chars", "--quiet-for", "--any", "--turns", "--lines"),
    *("--follow", "--hold", "--handoff-of"),
}
# Besides every library, these are too slow to import for a tick, a hook or `ls --json`.
TOO_SLOW = {
    "dataclasses",
    "inspect",
    "logging",
    "asyncio",
    "hashlib",
    "uuid",
    "tempfile",
    "shutil",
    "concurrent",
}
THROUGH_TYPER = "import sys; from ccs.cli import app; sys.exit(app.run(sys.argv[1:]))"


def slow_imports(machine, *arguments, **options):
    def modules(*argv):
        lines = machine.run([RIG.venv / "bin/python", "-X", "importtime", *argv], **options).err.splitlines()
        return {line.rpartition("|")[2].strip() for line in lines}

    loaded = modules(RIG.venv / "bin/ccs", *arguments) - modules("-c", "pass")
    packages = {name.partition(".")[0] for name in loaded} - {"ccs"}
    return {name for name in packages if name in TOO_SLOW or name not in sys.stdlib_module_names}


def test_every_command_and_flag_has_one_permission_class():
    classes = [*rules.ALLOWED, *rules.ASKED, *rules.LEFT_TO_THE_USER, *rules.DENIED]
    found = dict(commands())
    assert sorted(classes) == sorted({*found, "help"} - {""})
    unasked = ("", *rules.ALLOWED)
    flags = {max(p.opts, key=len) for name in found if name in unasked for p in found[name].params}
    classed = {*HARMLESS_FLAGS, *rules.ASKED_FLAGS, *rules.FILE_FLAGS}
    assert {flag for flag in flags if flag.startswith("-")} <= classed


def test_a_flag_that_is_asked_about_has_no_short_form():
    for name, command in commands():
        for param in command.params if name in ("", *rules.ALLOWED) else ():
            assert len(param.opts) == 1 or not {*param.opts} & {
                *rules.ASKED_FLAGS,
                *rules.FILE_FLAGS,
            }


def test_every_command_and_option_has_help():
    for name, command in commands():
        options = [param for param in command.params if param.opts[0].startswith("-") and not param.hidden]
        assert command.help and all(option.help for option in options), name


def test_every_commands_help_is_printed(machine):
    for words in (name.split() for name, _ in commands()):
        assert machine.ccs(*words, "--help").out.split()[: len(words) + 2] == ["Usage:", "ccs", *words]


def test_every_default_is_a_plain_value():
    """A NamedTuple's default, read off its class, is a descriptor. `--help` works, and the command fails."""
    for name, command in commands():
        for param in command.params:
            assert isinstance(param.default, str | int | float | list | tuple | None), (name, param.name)


def test_each_way_to_ask_for_help_or_the_version(machine):
    assert machine.ccs().out == machine.ccs("-h").out == machine.ccs("help").out
    assert "--resume" in machine.ccs("help", "hub", "restart").out
    assert machine.ccs("-V").out == machine.ccs("version").out


def test_bad_usage_exits_with_2(machine):
    assert "--help" in machine.ccs("hub", "sideways", expect=2).err
    assert machine.ccs("ls", "--nope", "--json", expect=2).json["error"]["code"] == "usage"
    assert machine.ccs("new", expect=2).json["error"]["exit"] == 2


@pytest.mark.parametrize(
    ("command", "env", "cause", "remedy"),
    [
        ("ls --nope", {}, "--nope", "--help"),
        ("kill nobody", {}, "nobody", "ccs new"),
        ("send nobody hello", {}, "nobody", "ccs new"),
        ("relay status nothing", {}, "nothing", "ccs relay"),
        ("ls", {"CCS_TMUX_BIN": "/missing"}, "/missing", "CCS_TMUX_BIN"),  # a quick route
    ],
)
def test_a_json_error_gives_its_cause_and_its_remedy_apart(machine, command, env, cause, remedy):
    result = machine.ccs(*command.split(), "--json", env=env, expect=None)
    error = result.json["error"]
    assert cause in error["cause"] and remedy in error["remedy"] and error["remedy"] not in error["cause"]
    assert error["message"] == f"{error['cause']}; {error['remedy']}"
    assert error["exit"] == result.code != 0


def test_closed_streams_stop_no_rescue(machine):
    machine.use_fake_claude()
    machine.run("ccs hub up <&- >&- 2>&-")
    assert machine.run("ccs hub status 2>&-").out.startswith("hub: healthy")


@pytest.fixture
def quiet_hub(machine):
    machine.ccs("hub", "up")
    machine.ccs("new", machine.work)
    machine.talk("hub", "hello")
    machine.ccs("hub", "up")
    until(lambda: not list(machine.home.glob(".local/state/ccs/jobs/*.json")), "the jobs to end")
    return machine


def test_both_routes_print_the_same(quiet_hub):
    for command in ("hub up", "hub status", "hub status --json", "ls --json", "version", "version --short"):
        slow = quiet_hub.run([RIG.venv / "bin/python", "-c", THROUGH_TYPER, *command.split()])
        assert quiet_hub.ccs(*command.split()).out == slow.out != "", command


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, process identity needs psutil")
def test_the_quick_routes_stay_cheap(quiet_hub):
    machine = quiet_hub
    assert not slow_imports(machine, "hub", "up", "--quiet", "--service")
    assert not slow_imports(machine, "ls", "--json")
    assert not slow_imports(machine, "hook", input="{}")

    calls = machine.root / "calls"
    for program in ("tmux", "claude"):
        machine.script(program, f'echo {program} >>{calls}; exec {(machine.bin / program).resolve()} "$@"')
    log = (machine.home / ".cc-hub/hub.log").read_text()
    machine.ccs("hub", "up", "--quiet")
    assert calls.read_text() == "tmux\n"
    assert (machine.home / ".cc-hub/hub.log").read_text() == log
    assert not list(machine.home.glob(".local/state/ccs/jobs/*.json"))
