"""Bad input, holds, stopping and resuming, with the real claude."""

import os
import time

from tests.relay import scripted
from tests.relay.scripted import CHECK, CUT, IDLE, NEXT, Requests, script
from tests.rig import until


def test_a_start_that_is_refused_leaves_no_relay(machine):
    scripted.prepare(machine, 2)
    machine.write(machine.work / "empty", " \n")
    for code, words, options in [
        (1, "is empty", ["--prompt-file", "empty"]),
        (2, "cannot name a relay", ["--name", "a b"]),
        (2, "--until 25:00", ["--until", "25:00"]),
        (1, "commander boss is not running", ["--commander", "boss"]),
        (1, "claude exited", ["--claude-arg", "--no-such-flag"]),
    ]:
        assert words in scripted.start(machine, *options, expect=code).err
    assert machine.ccs("relay", "status", "--json").json == [] and machine.tmux_sessions() == []
    scripted.assert_no_faults(machine)


def test_of_two_starts_at_once_one_runs_with_its_limits(machine):
    work = machine.work
    scripted.prepare(machine, 2)
    script(machine, 1, "HOLD go SAY finished")
    command = ["ccs", "relay", "start", work, "--name", "n", "--prompt-file", "k1", "--json"]
    command += ["--max-rounds", "2", "--until", time.strftime("%H:%M", time.localtime(time.time() + 7200))]
    rivals = sorted(machine.run_at_once([command] * 2, expect=None), key=lambda result: result.code)
    assert rivals[0].json["state"] == "running" and rivals[1].json["error"]["code"] == "name-in-use"
    assert rivals[0].json["maxRounds"] == 2 and 7000 < rivals[0].json["until"] / 1000 - time.time() <= 7200
    assert "only a relay's worker" in machine.ccs("relay", "done", expect=1).err
    scripted.assert_no_faults(machine)


def test_a_bad_kick_loses_no_round_and_a_good_one_arrives_whole(machine):
    requests, work = Requests(machine), machine.work
    scripted.prepare(machine, 2)
    script(machine, 1, "HOLD go SAY finished")
    machine.write(work / "empty", " \n")
    machine.write(work / "huge", "x" * 103_000)
    scripted.start(machine, "--max-rounds", "2")
    worker = scripted.as_worker(machine, "n-1")
    (work / "link").symlink_to(machine.home / ".claude.json")
    os.mkfifo(work / "pipe")
    machine.write(work / "other", "Notes\njob 2!\n")
    for words, options in [
        ("does not exist", ["missing"]),
        ("is empty", ["empty"]),
        ("is over 100 KB", ["huge"]),
        ("is outside", ["link"]),
        ("is not a plain file", ["k2", "--handoff", "pipe"]),
        ("handoff line 2, column 6: 'job 2!'", ["k2", "--handoff", "other"]),
    ]:
        assert words in machine.ccs("relay", "next", "--kick", *options, env=worker, expect=1).err
    assert scripted.sql(machine, "SELECT handed FROM rounds") == [("",)]

    kick = "job 2. 日本語\n\t$(touch pwned) #{pid}\n" + "y" * 90_000
    (work / "saved").write_bytes(b"\xef\xbb\xbf" + kick.replace("\n", "\r\n").encode() + b"\r\n\r\n")
    machine.write(work / "note", f"Notes\n{kick}\n")
    machine.ccs("relay", "next", "--kick", "saved", "--handoff", "note", env=worker)
    (work / "saved").unlink()
    assert scripted.workers(machine) == ["n-1"], "its turn has not ended"
    machine.api.release("go")
    scripted.reaches(machine, "done")
    assert requests.kicks() == [1, 2] and requests.having(r"^job 2\.")[0]["text"] == kick
    assert "is done" in machine.ccs("relay", "resume", "n", expect=1).err
    scripted.assert_no_faults(machine)


def test_holds_stops_and_resumes(machine):
    requests = Requests(machine)
    scripted.prepare(machine, 3)
    machine.api.on(f"{CHECK}|{IDLE}", "SAY I did my best")
    script(machine, 2, "SAY nothing to do")
    check = "[ -e fine ] && exit; [ -e hung ] && echo 2 broke && exit 1\n"
    check += "touch hung; sleep 999 & echo waiting; wait"
    scripted.start(machine, "--check", check, "--check-timeout", "1s")

    held = scripted.reaches(machine, "held")
    assert held["reason"] == "the check of round 1 failed 4 times (exit status 1)"
    assert held["detail"] == "2 broke"
    letters = [request["text"] for request in requests.having(CHECK)]
    assert len(letters) == 3 and "no result after 1s" in letters[0] and "waiting" in letters[0]
    assert not scripted.running(machine, "sleep 999") and scripted.workers(machine) == ["n-1"]

    (machine.work / "fine").touch()
    machine.ccs("relay", "resume", "n")
    assert scripted.reaches(machine, "held")["reason"] == "n-2 went idle without handing on"
    assert len(requests.having(IDLE)) == 1
    assert scripted.sql(machine, "SELECT slug, event FROM alerts ORDER BY id") == [
        ("n-1", "relay-held"),
        ("n-2", "relay-held"),
    ]

    assert machine.ccs("relay", "stop", "n", "--after-round", "--json").json["maxRounds"] == 2
    assert "ccs relay resume n" in machine.ccs("relay", "stop", "n").out
    assert not scripted.workers(machine) and not [*machine.home.glob(".local/state/ccs/update-holds/*")]
    machine.api.on(CUT, NEXT.format(3))
    machine.ccs("relay", "resume", "n")
    stopped = scripted.reaches(machine, "stopped")
    assert (
        "--max-rounds" in stopped["reason"] and [one["outcome"] for one in stopped["rounds"]] == ["next"] * 2
    )

    assert "--max-rounds 7" in machine.ccs("relay", "resume", "n", expect=1).err
    machine.ccs("relay", "resume", "n", "--max-rounds", "3")
    scripted.reaches(machine, "done")
    assert requests.kicks() == [1, 2, 3]
    decisions = [one["what"] for one in machine.ccs("report", "--json").json["decisions"]]
    assert decisions.pop(1) == "made this round the last of n"
    assert decisions == [f"{verb} the relay n" for verb in ("resumed", "stopped", "resumed", "resumed")]
    scripted.assert_no_faults(machine)


def test_questions_find_their_way(machine):
    requests = Requests(machine)
    scripted.prepare(machine, 2)
    script(machine, 1, 'TOOL ccs ask "First?" THEN TOOL ccs ask "Second?" THEN ' + NEXT.format(2))
    script(machine, 2, 'TOOL ccs ask "Third?" --human')
    machine.api.on("Question|Relay n|Answer to", "SAY noted")
    machine.ccs("hub", "down")
    machine.ccs("new", machine.folder("boss"))
    warned = scripted.start(machine, "--commander", "boss").err
    assert "the commander boss may not run `ccs inbox` and `ccs reply`" in warned
    requests.wait("^3\nQuestion 3 is held", results=True)
    scripted.on_disk(machine, "boss", "Question 2 from n-1")
    machine.ready("n-2", "idle")
    assert scripted.status(machine)["detail"] == "n-2 waits for an answer; see `ccs inbox`"

    def states():
        return scripted.sql(machine, "SELECT state, why_held FROM questions")

    assert [one["id"] for one in machine.ccs("inbox", "--json").json] == [3, 1, 2]
    machine.ccs("inbox", "--hold", "1", env=scripted.as_worker(machine, "boss"))
    assert states()[:2] == [("held", "passed up by boss"), ("commander", "")]
    scripted.sql(machine, "UPDATE questions SET asked_at = asked_at - 899 WHERE id = 2")
    scripted.tick(machine)
    until(lambda: states()[1] == ("held", "boss left it for 15 minutes"), "question 2 to go up")

    assert machine.ccs("reply", "1", "Yes.").out == "Delivered to n-2, since the round of n-1 is over.\n"
    assert "n-1 had asked: First?" in requests.wait("Answer to question 1, from the person: Yes.")["text"]
    assert "has been answered" in machine.ccs("reply", "1", "No.", expect=1).err
    worker = scripted.as_worker(machine, "n-2")
    assert "your relay's" in machine.ccs("reply", "2", "Yes.", env=worker, expect=1).err
    assert "is outside" in machine.ccs("ask", "Why?", "--file", "../.claude.json", env=worker, expect=1).err

    # A session that is no worker may ask as well.
    assert machine.ccs("ask", "May I?", env=scripted.as_worker(machine, "boss")).out == "4\n"
    assert machine.ccs("reply", "4", "You", "may.", "--json").json["deliveredTo"] == "boss"
    machine.ccs("kill", "-f", "boss")
    assert (
        machine.ccs("ask", "Anyone?", "--json", env=worker).json["whyHeld"] == "its commander is not running"
    )
    assert [key for (key,) in scripted.sql(machine, "SELECT key FROM alerts ORDER BY id")] == [
        f"question {n}" for n in "31245"
    ]
    assert not requests.having(IDLE), "it had a question open all along"

    machine.ccs("relay", "stop", "n")
    assert machine.ccs("reply", "3", "Later.", "--json").json["delivery"] == "recorded"
    machine.ccs("relay", "resume", "n")
    requests.wait("Answer to question 3, from the person: Later.")
    assert len(requests.having("Answer to question 1")) == 1
    scripted.assert_no_faults(machine)
