"""Files that would never end, never begin or not fit in memory, wherever ccs can be pointed at one."""

import os

import pytest

CAUSES = {"zero": "not a regular file", "fifo": "not a regular file", "folder": "Is a directory"}


def make(kind, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    if kind == "zero":
        path.symlink_to("/dev/zero")
    elif kind == "fifo":
        os.mkfifo(path)
    elif kind == "folder":
        path.mkdir()
    else:
        path.touch()
        os.truncate(path, 1 << 32)  # sparse
    return path


def refusal(machine, *words, **options):
    """With little memory, so that a read without bound fails soon."""
    limited = ["sh", "-c", 'ulimit -v 1000000 2>/dev/null; exec ccs "$@"', "sh", *words]
    result = machine.run(limited, expect=(1, 2), timeout=15, **options)
    return result.out + result.err


@pytest.mark.parametrize("kind", [*CAUSES, "huge"])
def test_the_config_file_is_refused(machine, kind):
    path = make(kind, machine.home / ".config/ccs/config")
    assert f"{path}: {CAUSES.get(kind, 'larger than 1 MB')}" in refusal(machine, "ls")


@pytest.mark.parametrize("kind", [*CAUSES, "huge"])
def test_a_file_for_claude_is_refused(machine, kind):
    path = make(kind, machine.home / "file")
    for flag in ("--settings", "--append-system-prompt-file"):
        said = refusal(machine, "new", ".", f"--claude-arg={flag}={path}")
        assert f"{flag} {path}: {CAUSES.get(kind, 'larger than 1 MB')}" in said


def test_a_file_that_a_restore_could_not_read_again_is_refused(machine):
    machine.write("work/note", "Be brief.")
    command = "ccs new . --claude-arg=--append-system-prompt-file=/dev/stdin <note"
    assert "read again" in machine.run(command, expect=2).out


@pytest.mark.parametrize("kind", ["zero", "fifo", "huge"])
def test_claudes_state_file_is_refused(machine, kind):
    path = make(kind, machine.home / ".claude.json")
    assert f"{path}: {CAUSES.get(kind, 'larger than 256 MB')}" in refusal(machine, "new", ".")


def test_a_projects_settings_file_does_not_hang_the_start_of_a_relay(machine):
    machine.use_fake_claude()
    make("fifo", machine.work / ".claude/settings.local.json")
    machine.ccs("relay", "start", ".", "--name", "p", "--prompt-file", "-", input="hello", timeout=20)


def test_a_tick_rescues_the_hub_whatever_the_config_file_is(machine):
    make("fifo", machine.home / ".config/ccs/config")
    machine.ccs("hub", "up", "--service", expect=None, timeout=30)
    assert machine.entry("hub")


def test_dev_null_is_an_empty_config_file(machine):
    assert machine.ccs("ls", "--json", env={"CCS_CONFIG_FILE": "/dev/null"}).json == []
