"""The pure parts: reading a command line, quoting, filtering, digests."""

import os
import re
import subprocess
import threading
import time
from types import SimpleNamespace

import pytest
import typer
from hypothesis import given, settings
from hypothesis import strategies as st

from ccs.cli import app
from ccs.core.errors import UsageError
from ccs.hosts import drift, forward, listing, request
from ccs.system import ssh
from tests.rig import until


def test_only_our_own_options_are_taken_for_ours():
    assert request.split_host(["ls", "--host=a", "-l"]) == ("a", ["ls", "-l"])
    for words in (["send", "x", "--", "--host", "a"], ["new", "--claude-arg", "--host"], ["ls", "--hostile"]):
        assert request.split_host(words) == (None, words)
    with pytest.raises(UsageError, match="once"):
        request.split_host(["--host", "a", "--host", "b", "ls"])

    words = [
        "new",
        "/h/me/x",
        "/h/men",
        "--claude-arg",
        "--file",
        "--prompt-file=/h/me/p",
        "--",
        "/h/me",
        "--out",
        "o",
    ]
    understood = request.parse_request(words, "/h/me")
    assert (understood.under_home, understood.files_read, understood.file_written) == ((1,), (6,), None)
    assert request.parse_request(["send", "x", "/h/me/notes"], "/h/me").under_home == ()
    with pytest.raises(UsageError, match="only one"):
        request.parse_request(["x", "--prompt-file", "-", "--file", "-"], "/h/me")


def test_every_option_that_names_a_file_is_known():
    def options(command):
        yield from (param for param in command.params if param.opts[0].startswith("--"))
        for child in getattr(command, "commands", {}).values():
            yield from options(child)

    every = options(typer.main.get_command(app.build()))
    naming_files = {param.opts[0] for param in every if re.search("FILE|PATH", param.metavar or "")}
    there = {"--socket", "--kick", "--handoff"}
    assert naming_files - there - {request.FILE_ATTACHED} == {*request.FILES_READ, request.FILE_WRITTEN}


def test_names_that_ssh_takes_are_allowed():
    for name in ("box", "me@box.example", "10.0.0.2", "fe80::1%en0", "ssh://me@[::1]:2222", "a_b-c", "箱"):
        assert ssh.checked_name(name) == name


def test_a_board_shows_no_answer_from_before_a_sleep(monkeypatch):
    def ask(*_):
        if asked:
            connected.wait()
        asked.append(1)
        return [{"slug": "app", "state": "working"}], []

    def states():
        return [row["state"] for row in watcher.look().rows]

    asked, connected = [], threading.Event()
    monkeypatch.setattr(listing, "_ask", ask)
    monkeypatch.setattr(listing, "_here", lambda *_: ([], []))
    watcher = listing.Watcher(SimpleNamespace(hosts=["box"]), listing.Query(), every=0.01)
    until(lambda: states() == ["working"], "the first answer")
    assert states() == ["working"]  # the next is on its way
    morning = time.time() + 8 * 3600
    monkeypatch.setattr(time, "time", lambda: morning)
    assert states() == ["connecting"]
    connected.set()
    until(lambda: states() == ["working"], "a new answer")


BYTES = st.lists(st.sampled_from([*(bytes([b]) for b in b"'\"\\!$`%c01\n \x01\x7f\x81\xff"), "あ".encode()]))


@settings(max_examples=40)
@given(st.lists(BYTES.map(b"".join), max_size=4), st.binary(max_size=40), st.sampled_from(["sh", "bash"]))
def test_a_script_passes_on_any_bytes(tmp_path_factory, words, data, shell):
    folder = tmp_path_factory.mktemp("bin")
    (folder / "sh").symlink_to(f"/bin/{shell}")  # sh is dash on Debian, and bash on a Mac
    (folder / "ccs").write_text("""#!/bin/sh\nprintf '%s\\0' "$@"; cat""")
    (folder / "ccs").chmod(0o755)
    plan = request.script_for(request.Request(words=("x", *map(os.fsdecode, words))), input=data)
    assert plan.command.isascii() and plan.command.isprintable()
    env = {"PATH": f"{folder}:/usr/bin:/bin"}
    with subprocess.Popen(plan.command, shell=True, env=env, stdin=-1, stdout=-1, bufsize=0) as process:
        process.stdin.write(plan.input)
        assert process.stdout.read(len(plan.started)) == plan.started
        process.stdin.write(plan.go_ahead)
        assert process.stdout.read() == b"\0".join([b"x", *words, data])


PIECES = [
    "\x1b[1m",
    "\x1b[2J",
    "\x1b]52;c;eA==\x07",
    "\x1bP",
    "\x9b",
    "\u202e",
    "\x1b",
    "[",
    "6n",
    "あ",
    "\r\n",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.integers(1, 5), st.booleans())
def test_the_filter_lets_through_only_drawing_however_it_is_cut(text, size, drawing):
    data, through = text.encode(), forward.ControlCodeFilter(drawing=drawing)
    shown = b"".join(through(data[start : start + size]) for start in range(0, len(data), size)).decode()
    assert shown == forward.ControlCodeFilter(drawing=drawing)(data).decode()
    assert shown.count("あ") == text.count("あ") and shown.count("\x1b") == drawing * text.count("\x1b[1m")
    assert shown.replace("\x1b[1m", "").replace("\r", "").replace("\n", "").isprintable()


def test_digests_ignore_how_a_file_was_saved_and_admit_what_they_could_not_read(tmp_path):
    def folder(name, files):
        for path, content in files.items():
            (tmp_path / name / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / path).write_text(content)
        return tmp_path / name

    plain = folder("a", {"settings.json": '{"a":1,"b":{"x":1,"y":2}}', "skills/s/SKILL.md": "one\ntwo\n"})
    saved = folder("b", {"settings.json": '\ufeff{\r\n "b": {"y": 2, "x": 1},\r\n "a": 1\r\n}\r\n'})
    linked = folder("dotfiles", {"s/SKILL.md": "one\r\ntwo", "s/.DS_Store": "x", "s/__pycache__/x": "x"})
    (saved / "skills").symlink_to(linked)
    (linked / "s/loop").symlink_to(linked / "s")
    ours = {"ccs": "1", "claude": "2", **drift.digests(plain)}
    assert drift.digests(saved) == drift.digests(plain) != drift.digests(tmp_path / "none")
    assert {check.status for check in drift.compare("box", ours, ours).values()} == {"ok"}

    broken = {**ours, **drift.digests(folder("c", {"settings.json": "{oops"}))}
    assert drift.compare("box", broken, broken)["settings"].status == "warn"
