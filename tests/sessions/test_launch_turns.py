"""Claudes that start together write over `~/.claude.json`, so every kind of launch takes its turn."""

import contextlib
import itertools
import json
import threading

import pytest

from tests.rig import RIG

FILE_CLOCK_LAG = 0.01
SLUGS = [f"s{number}" for number in range(6)]


@contextlib.contextmanager
def edits_under_claudes_lock(machine):
    """Another program adds a key every so often. Yields the keys that it has written."""
    written, done = [], threading.Event()

    def edit():
        while not done.wait(0.1):
            with machine.edit_json(".claude.json") as state:
                state[key := f"theirs{len(written)}"] = True
            written.append(key)

    (editor := threading.Thread(target=edit)).start()
    try:
        yield written
    finally:
        done.set()
        editor.join()


def restore(machine):
    machine.ccs("restore", "--last", "--yes", timeout=120)


def revive(machine):
    machine.ccs("hub", "up", timeout=120)


@pytest.mark.parametrize("bring_back", [restore, revive])
def test_sessions_come_back_one_at_a_time_and_lose_no_key(machine, bring_back):
    for slug in SLUGS:
        machine.ccs("new", machine.work, "--name", slug, *["--keep-alive"] * (bring_back is revive))
    machine.power_cut()
    machine.script("claude", f': >{machine.root}/began-$$; exec {RIG.claude} "$@"')

    with edits_under_claudes_lock(machine) as written:
        bring_back(machine)
        entries = sorted((machine.ready(slug) for slug in SLUGS), key=lambda entry: entry["startedAt"])

    for earlier, later in itertools.pairwise(entries):
        began_at = (machine.root / f"began-{later['pid']}").stat().st_mtime
        assert earlier["statusUpdatedAt"] / 1000 <= began_at + FILE_CLOCK_LAG
    assert written
    assert set(written) <= json.loads((machine.home / ".claude.json").read_text()).keys()
