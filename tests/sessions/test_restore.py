"""`restore`, with the real claude unless a test says otherwise."""

import json
import os
import shutil
import signal
import time
import uuid

import pytest

from tests.rig import RIG, until

ODD = "-a b 'q' \"d\"; #(touch x)\n😀 日本語"
ODD_FOLDER = "日本語 '$x'; #(touch x) 😀"


def slugs(rows):
    return sorted(row["slug"] for row in rows)


def running(machine):
    return {entry["name"]: entry["sessionId"] for entry in machine.registry()}


def clear(machine, slug):
    before = machine.entry(slug)["sessionId"]
    machine.type(slug, "/clear")
    until(lambda: machine.entry(slug)["sessionId"] != before, "a new conversation")
    session_id = machine.entry(slug)["sessionId"]
    until(
        lambda: any(record["type"] == "user" for record in machine.transcript(session_id)), "its transcript"
    )


def leave(machine, slug):
    machine.type(slug, "/exit")
    until(lambda: not machine.entry(slug), f"{slug} to exit")


def sigkill(machine, slug):
    os.kill(machine.entry(slug)["pid"], signal.SIGKILL)
    until(lambda: not machine.entry(slug), f"{slug} to die")


def setup_of(machine, slug):
    """The model that answers a prompt now, and the permission mode that it is asked in."""
    machine.talk(slug, "SAY checked")
    prompts = [one for one in machine.transcript(machine.entry(slug)["sessionId"]) if one.get("origin")]
    return machine.api_requests()[-1]["body"]["model"].split("-")[1], prompts[-1]["permissionMode"]


def test_exactly_the_running_sessions_return_after_a_power_cut(machine):
    extra, no_locale = machine.folder("extra"), {"LANG": None}
    places = [machine.folder(slug) for slug in ("exited", "killed", "unused")]
    options = ["--label", f"k={ODD}", "--model", "sonnet", "--claude-arg", f"--add-dir={extra}"]
    odd = machine.ccs("new", machine.folder(ODD_FOLDER), *options, env=no_locale).json["slug"]
    machine.ccs("new", machine.work, "--name", "cleared")
    for place in places:
        machine.ccs("new", place)
    for slug in (odd, "cleared", "exited", "killed"):
        machine.talk(slug, f"remember {slug}")
    clear(machine, "cleared")
    machine.talk("cleared", "SAY after the clear")
    leave(machine, "exited")
    killed = machine.entry("killed")["sessionId"]
    assert "ccs restore killed --yes" in machine.ccs("kill", "killed").out
    before = running(machine)
    machine.ccs("hub", "up")

    machine.reboot()
    machine.ccs("hub", "up")
    plan = machine.ccs("restore", "--last", "--json").json
    assert {row["slug"]: row["sessionId"] for row in plan["ready"]} == before
    assert plan["ready"][0].keys() == {"slug", "path", "sessionId", "tmux", "updatedAt", "title"}
    assert (plan["applied"], plan["alive"], plan["skipped"]) == (False, [], [])
    assert machine.tmux_sessions() == ["cc/hub"]

    result = machine.ccs("restore", "--last", "--yes", "--json", env=no_locale)
    assert result.json["restored"] == [
        {"slug": slug, "sessionId": before[slug], "tmux": f"cc/{slug}"} for slug in sorted(before)
    ]
    assert "[3/3]" in result.err
    assert running(machine) == {**before, "hub": machine.entry("hub")["sessionId"]}
    assert slugs(machine.ccs("ls", "--label", f"k={ODD}", "--json").json) == [odd]
    assert setup_of(machine, odd) == ("sonnet", "default")
    sent = json.dumps(machine.api_requests()[-1]["body"], ensure_ascii=False)
    assert f"remember {odd}" in sent
    assert f"--add-dir={extra}" in next(
        one.cmdline() for one in machine.processes() if one.pid == machine.entry(odd)["pid"]
    )
    assert not list(machine.home.rglob("x"))

    pids = {entry["pid"] for entry in machine.registry()}
    again = machine.ccs("restore", "--last", "--yes", "--json").json
    assert (again["restored"], again["failed"], slugs(again["alive"])) == ([], [], sorted(before))
    assert machine.ccs("restore", "--json").json["ready"] == []
    assert {entry["pid"] for entry in machine.registry()} == pids

    machine.ccs("restore", "killed", "--yes")
    assert machine.entry("killed")["sessionId"] == killed


def test_a_conversation_chosen_with_resume_is_the_one_that_returns(machine):
    earlier = machine.ccs("new", machine.work).json["sessionId"]
    machine.talk("work", "hello")
    clear(machine, "work")
    machine.type("work", f"/resume {earlier}")
    until(lambda: machine.entry("work")["sessionId"] == earlier, "the earlier conversation")
    machine.tmux("kill-server")
    until(lambda: not machine.registry(), "the session to fall")
    assert [row["sessionId"] for row in machine.ccs("restore", "--last", "--json").json["ready"]] == [earlier]


def test_without_hooks_the_traces_tell_what_happened(machine):
    with machine.edit_json(".claude/settings.json") as settings:
        settings["disableAllHooks"] = True
    for slug in ("cut", "shut-down", "exited", "lost"):
        machine.ccs("new", machine.work, "--name", slug)
        machine.talk(slug, "hello")
    clear(machine, "cut")
    clear(machine, "shut-down")
    leave(machine, "exited")
    before = running(machine)
    os.kill(machine.entry("shut-down")["pid"], signal.SIGTERM)
    until(lambda: not machine.entry("shut-down"), "it to end")
    machine.reboot()
    machine.transcript_path(before.pop("lost")).unlink()
    plan = machine.ccs("restore", "--last", "--json").json
    assert {row["slug"]: row["sessionId"] for row in plan["ready"]} == before
    assert slugs(plan["skipped"]) == ["lost"]


def test_the_model_and_the_permission_mode_are_those_it_last_had(machine):
    machine.env["IS_SANDBOX"] = "1"  # or claude refuses bypassPermissions to root
    with machine.edit_json(".claude/settings.json") as settings:
        settings["skipDangerousModePermissionPrompt"] = True
    launches = {
        "bypass": ["--permission-mode", "bypassPermissions"],
        "quiet": ["--permission-mode", "dontAsk", "--model", "sonnet"],
        "narrowed": ["--claude-arg=--dangerously-skip-permissions"],
        "widened": ["--model", "sonnet"],
    }
    for slug, flags in launches.items():
        machine.ccs("new", machine.work, "--name", slug, *flags)
    for slug in ("narrowed", "widened"):
        footer = machine.screen(slug).strip().splitlines()[-1][:20]
        machine.tmux("send-keys", "-t", f"=cc/{slug}:", "BTab")
        until(lambda slug=slug, footer=footer: footer not in machine.screen(slug), "another mode")
    if "auto mode on" in machine.screen("narrowed"):
        machine.tmux("send-keys", "-t", "=cc/narrowed:", "BTab")
        until(lambda: "auto mode on" not in machine.screen("narrowed"), "another mode")
    before = {slug: setup_of(machine, slug) for slug in launches}
    assert [mode for _, mode in before.values()] == ["bypassPermissions", "dontAsk", "default", "acceptEdits"]
    clear(machine, "widened")
    with machine.edit_json(".claude/settings.json") as settings:
        settings["model"] = "haiku"  # as `/model` in any other session does

    machine.power_cut()
    machine.ccs("restore", "--last", "--yes")
    assert {slug: setup_of(machine, slug) for slug in launches} == before


def test_a_session_of_the_shell_script_is_listed_killed_and_restored(machine):
    def start(place):
        slug, session_id = place.name, str(uuid.uuid4())
        command = f"claude -n {slug} --session-id {session_id}; exec $SHELL"
        machine.tmux("new-session", "-d", "-s", f"cc/{slug}", "sh", "-c", command, cwd=place)
        machine.talk(slug, f"hello {slug}")
        return session_id

    ids = {place.name: start(place) for place in [machine.folder("x"), machine.folder("y")]}
    sigkill(machine, "y")
    rows = machine.ccs("ls", "-l", "--json").json
    assert [(row["slug"], row["status"]) for row in rows] == [("x", "idle"), ("y", "stopped")]
    assert (rows[0]["sessionId"], rows[0]["request"]) == (ids["x"], "hello x")

    machine.tmux("rename-session", "-t", "=cc/x:", "cc/was")
    machine.ccs("restore")
    machine.tmux("rename-session", "-t", "=cc/was:", "cc/x")
    assert machine.ccs("restore", "--json").json["skipped"] == []

    machine.ccs("kill", "x")
    assert (machine.tmux_sessions(), running(machine)) == (["cc/y"], {})
    assert slugs(machine.ccs("restore", "--yes", "--json").json["restored"]) == ["y"]
    machine.ccs("restore", "x", "--yes")
    assert running(machine) == ids
    assert len(machine.tmux("list-panes", "-a").out.splitlines()) == 2


def test_a_conversation_never_gets_a_second_holder(machine):
    session_id = machine.ccs("new", machine.work).json["sessionId"]
    machine.talk("work", "hello")
    sigkill(machine, "work")
    by_hand = machine.start_claude("by-hand", "--resume", session_id, session="mine")
    [skipped] = machine.ccs("restore", "--yes", "--json").json["skipped"]
    assert f"open in pid {by_hand['pid']}" in skipped["reason"]
    assert slugs(machine.ccs("restore", "work", "--yes", "--json", expect=1).json["failed"]) == ["work"]
    assert machine.ccs("restart", "work", "--json", expect=1).json["error"]["code"] == "session-id-in-use"
    assert running(machine) == {"by-hand": session_id}

    sigkill(machine, "by-hand")
    results = machine.run_at_once([["ccs", "restore", "--yes", "--json"]] * 3, expect=None)
    assert sum(len(result.json["restored"]) for result in results) == 1
    assert [entry["sessionId"] for entry in machine.registry()] == [session_id]


def test_what_cannot_come_back_is_reported_and_never_replaced(machine):
    machine.use_fake_claude()
    names = ("dialog", "exits", "fine", "no-folder", "no-transcript", "untrusted")
    ids = {slug: machine.ccs("new", machine.folder(slug), "--", "hi").json["sessionId"] for slug in names}
    machine.reboot()
    shutil.rmtree(machine.home / "no-folder")
    machine.transcript_path(ids["no-transcript"]).unlink()
    with machine.transcript_path(ids["fine"]).open("a") as file:
        file.write('{"type":"from-the-future","message":7}\n[]\n{"type":"user","mess')
    with machine.edit_json(".claude.json") as state:
        del state["projects"][str(machine.home / "untrusted")]
    machine.use_fake_claude(only="dialog", register=False, screen="New MCP server found")
    machine.use_fake_claude(only="exits", fail_resume=True)

    assert slugs(machine.ccs("restore", "--json").json["ready"]) == ["dialog", "exits", "fine"]
    result = machine.ccs("restore", "--last", "-y", "--json", env={"CCS_NEW_TIMEOUT": 4}, expect=1).json
    reasons = {row["slug"]: row["reason"] for row in result["failed"] + result["skipped"]}
    assert slugs(result["restored"]) == ["fine"]
    assert slugs(result["failed"]) == ["dialog", "exits", "untrusted"]
    assert "New MCP server found" in reasons["dialog"]
    assert "No conversation found" in reasons["exits"]
    assert "is gone" in reasons["no-folder"]
    assert "transcript" in reasons["no-transcript"]
    assert "--trust" in reasons["untrusted"]
    assert machine.tmux_sessions() == ["cc/dialog", "cc/exits", "cc/fine"]

    machine.use_fake_claude(only="exits")
    assert slugs(machine.ccs("restore", "--last", "-y", "--json", expect=None).json["restored"]) == ["exits"]
    machine.ccs("restore", "untrusted", "--trust", "-y")
    assert running(machine) == {slug: ids[slug] for slug in ("exits", "fine", "untrusted")}

    machine.ccs("kill", "no-folder", "no-transcript")
    assert slugs(machine.ccs("restore", "--json").json["skipped"]) == ["dialog"]


def test_picking_dismisses_the_rest(machine):
    machine.use_fake_claude()
    for slug in "abc":
        machine.ccs("new", machine.folder(slug))
    machine.tmux("kill-server")
    until(lambda: not machine.registry(), "the sessions to fall")
    assert "Cancelled" in machine.ccs("restore", "--last", "--pick", input="\n").err
    assert "from 1 to 3" in machine.ccs("restore", "--last", "--pick", input="1 4\n", expect=2).err
    assert machine.ccs("restore", "--last", "--pick", input="1, ３\r\n").out == "Restored a, c.\n"
    assert machine.ccs("restore", "--last", "--json").json["ready"] == []
    assert slugs(machine.ccs("restore", "--since", "1h", "--json").json["ready"]) == ["b"]
    assert machine.ccs("restore", "--since", "0s", "--json").json["ready"] == []


@pytest.fixture
def unseen(machine):
    """Conversations that ended without ccs: the folder `ours`, its two ids, and the id of a stranger's."""
    machine.use_fake_claude()
    machine.configure(REPO_ROOTS=machine.home / "src")
    places = {
        name: machine.repo(f"src/{name}", trusted=True) for name in ("ours", "old", "theirs", "日本", "東京")
    }

    def converse(name, title, days_ago=0):
        session_id = machine.start_claude(title, cwd=places[name], session="mine")["sessionId"]
        machine.tmux("kill-session", "-t", "=mine:")
        until(lambda: not machine.registry(), "it to end")
        os.utime(machine.transcript_path(session_id), (time.time() - days_ago * 86400,) * 2)
        return session_id

    machine.tmux("new-session", "-d", "-s", "other")
    first, newest = converse("ours", "ours", 2), converse("ours", "ours")
    converse("old", "old", 8)
    theirs = converse("theirs", "by-hand")
    converse("日本", "日本", 1)
    converse("東京", "by-hand")  # in the same folder of transcripts

    return places["ours"], first, newest, theirs


def test_conversations_that_the_ledger_never_saw_are_offered_by_title_and_age(machine, unseen):
    _, _, newest, theirs = unseen
    plan = machine.ccs("restore", "--json").json
    assert (slugs(plan["ready"]), slugs(plan["skipped"])) == (["ours", "日本"], ["old"])
    assert plan["ready"][0]["sessionId"] == newest
    assert slugs(machine.ccs("restore", "--all", "--json").json["ready"]) == ["old", "ours", "日本"]
    assert machine.ccs("restore", "--last", "--json").json["ready"] == []
    named = machine.ccs("restore", "old", "theirs", "--json").json
    assert slugs(named["ready"]) == ["old"]
    assert f"--session-id {theirs}" in named["skipped"][0]["reason"]


def test_the_conversations_of_a_place_are_listed_newest_first(machine, unseen):
    ours, first, newest, _ = unseen
    [listed] = machine.ccs("restore", ours, "--list", "--json").json
    assert [(one["sessionId"], one["title"]) for one in listed["conversations"]] == [
        (newest, "ours"),
        (first, "ours"),
    ]
    assert f"  {first}\n    2d ago · ours · " in machine.ccs("restore", "ours", "--list").out


def test_a_session_id_chooses_among_the_places_own_conversations(machine, unseen):
    _, first, newest, theirs = unseen
    machine.ccs("restore", "ours", "--session-id", theirs, "-y", expect=1)
    machine.ccs("restore", "ours", "--session-id", first.upper(), "-y")
    assert running(machine) == {"ours": first}
    assert (
        "another conversation" in machine.ccs("restore", "ours", "--session-id", newest, "-y", expect=1).err
    )


def test_bad_input_is_refused_with_one_message(machine):
    machine.configure(REPO_ROOTS=machine.home / "src")
    machine.repo("src/a/twin")
    machine.repo("src/b/twin")
    refusals = {
        "--pick --yes": "usage",
        "--pick": "usage",
        "--last --since 1h": "usage",
        "--last x": "usage",
        "--since 1h x": "usage",
        "--since soon": "usage",
        "--since 5": "usage",
        "x --session-id 12": "usage",
        f"--session-id {uuid.uuid4()}": "usage",
        "hub -y": "refused",
        "nowhere -y": "not-found",
        "./vanished -y": "not-found",
        "twin -y": "ambiguous",
    }
    for words, code in refusals.items():
        result = machine.ccs("restore", *words.split(), "--json", expect=2 if code == "usage" else 1)
        assert (words, result.json["error"]["code"]) == (words, code)
    assert machine.tmux_sessions() == []


@pytest.mark.skipif(bool(RIG.no_namespaces), reason="a new boot id needs a mount namespace")
def test_the_first_tick_after_a_boot_restores_once(machine):
    def tick():
        machine.ccs("hub", "up", expect=None)
        until(lambda: not list(machine.home.glob(".local/state/ccs/jobs/restore*")), "the job to end")
        return sorted(running(machine).keys() - {"hub"})

    machine.use_fake_claude()
    machine.configure(HUB_BACKOFF_MAX=0)
    for slug in "ab":
        machine.ccs("new", machine.folder(slug))
    machine.reboot()
    assert tick() == []
    machine.configure(RESTORE_ON_BOOT="on")
    assert tick() == []

    machine.reboot()
    machine.use_fake_claude(logged_in=False)
    assert tick() == []
    assert (
        "0 of 2 sessions are back; claude is logged out"
        in (machine.home / ".local/state/ccs/ccs.log").read_text()
    )

    machine.reboot()
    machine.use_fake_claude()
    assert tick() == ["a", "b"]
    machine.tmux("kill-server")
    until(lambda: not machine.registry(), "the sessions to fall")
    assert tick() == []

    machine.reboot()
    machine.configure(NEW_TIMEOUT=3)
    machine.use_fake_claude(only="a", register=False, screen="Select login method")
    assert tick() == []
    assert machine.tmux_sessions() == ["cc/a", "cc/hub"]


def test_a_restore_that_is_killed_half_way_loses_nothing(machine):
    machine.use_fake_claude()
    ids = {slug: machine.ccs("new", machine.folder(slug)).json["sessionId"] for slug in "abc"}
    machine.reboot()
    fatal = machine.script(
        "fatal-tmux", 'case "$*" in *new-session*cc/b*) kill -9 $PPID; exit;; esac; exec tmux "$@"'
    )
    machine.ccs("restore", "--last", "-y", env={"CCS_TMUX_BIN": fatal}, expect=-signal.SIGKILL)
    begun = {machine.ready(name.removeprefix("cc/"))["name"] for name in machine.tmux_sessions()}
    restored = slugs(machine.ccs("restore", "--last", "-y", "--json").json["restored"])
    assert "b" in restored and {*restored} == ids.keys() - begun
    assert running(machine) == ids


def test_the_service_restores_after_a_reboot(systemd_machine):
    machine = systemd_machine
    machine.configure(RESTORE_ON_BOOT="on")
    machine.ccs("hub", "agent", "--install")
    session_id = machine.ccs("new", machine.work, "--model", "sonnet").json["sessionId"]
    machine.talk("work", "hello")
    machine.type("work", "/model haiku")
    until(lambda: "Yes, switch" in machine.screen("work"), "its question")
    machine.tmux("send-keys", "-t", "=cc/work:", "Enter")
    until(lambda: "Set model to" in json.dumps(machine.transcript(session_id)), "the switch to be on disk")

    machine.reboot()
    assert machine.ready("work")["sessionId"] == session_id
    until(lambda: "1 of 1 sessions are back" in machine.ccs("log").out, "its report", interval=0.3)
    assert machine.ccs("send", "work", "again", "--wait").out.strip().endswith("again")
    assert "haiku" in machine.api_requests()[-1]["body"]["model"]
