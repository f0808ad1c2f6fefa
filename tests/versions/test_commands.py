"""`update` and its options, the tick's schedule, and `uninstall`, with a folder of wheels as the source."""

import shutil

from ccs.core.settings import Settings
from ccs.supervise.hub import service_link
from ccs.versions import schedule
from tests.rig import RIG, until
from tests.versions.scene import make_library

WAITS_THEN_IMPORTS = {
    "ccs/routes.py": "_run = run\n"
    "def run(arguments):\n"
    "    if arguments == ['linger']:\n"
    "        print('waiting', flush=True)\n"
    "        input()\n"
    "        arguments = ['version', '--json']\n"
    "    return _run(arguments)"
}


def test_before_the_first_update_there_is_nothing_to_list_or_go_back_to(machine):
    assert machine.ccs("update", "--list", "--json").json == {"versions": []}
    assert machine.ccs("update", "--rollback", "--json", expect=1).json["error"]["code"] == "no-previous"


def test_update_takes_one_option_at_a_time(machine):
    machine.ccs("update", "--check", "--rollback", expect=2)


def test_a_check_reports_and_writes_nothing(machine, install, publish):
    assert "no wheel of ccs" in machine.ccs("update", "--check", expect=11).out
    publish("909")
    found = machine.ccs("update", "--check", "--json", expect=10).json
    assert (found["state"], found["latest"]) == ("available", "909")
    assert not install.root.exists()


def test_versions_are_updated_pinned_pruned_and_removed(machine, install, publish):
    """One test, because each step needs the versions that the steps before it took seconds to build."""
    machine.use_fake_claude()
    machine.configure(KEEP_VERSIONS=2)
    foreign = machine.write(install.root / "versions/0.0.3/bin/ccs", "another tool's")
    publish("909", WAITS_THEN_IMPORTS)
    done = machine.ccs("update")
    assert "Reusing the libraries" in done.err and "Updated" in done.out
    first, in_use = sorted(install.kept())
    shutil.copytree(install.root / "versions" / first / "ccs", backup := install.root / "versions/backup")
    shutil.copy(install.root / "versions" / first / "ccs-version.toml", backup)
    unchanged = {"changed": False, "from": in_use, "to": in_use, "pinned": False}
    assert machine.ccs("update", "--json").json == unchanged

    # Two more, of which 1000 is the newer only to `packaging`. The command that is running keeps its version.
    command = machine.popen(["ccs", "linger"])
    assert command.stdout.readline() == b"waiting\n"
    publish("910")
    previous = machine.ccs("update", "--json").json["to"]
    publish("1000")
    publish("1001rc1")
    newest = machine.ccs("update", "--json").json["to"]
    assert install.running() == "ccs 1000\n"
    assert [*install.kept()] == [newest, previous, in_use]
    assert command.finish(input="\n").json["id"] == in_use
    assert machine.ccs("update", "--check", "--json").json["state"] == "current"

    assert machine.ccs("update", "--to", "910", "--json").json["pinned"]
    assert [*install.kept()] == [newest, previous]
    assert "current, pinned" in machine.ccs("update", "--list").out
    install.check_by_tick()
    assert install.running() == "ccs 910\n"
    assert "--unpin" in machine.ccs("update", expect=1).err
    assert "--list" in machine.ccs("update", "--to", "nonsense", expect=2).err
    assert not machine.ccs("update", "--unpin", "--json").json["pinned"]
    install.check_by_tick()
    assert install.current == newest

    # A deleted version is a failed check, until the tick mends the link.
    shutil.rmtree(install.root / "versions" / newest)
    machine.configure(AUTO_UPDATE="off")
    assert install.doctor(expect=1)["installed version"]["status"] == "fail"
    install.check_by_tick()
    assert install.running() == "ccs 910\n"

    notes = machine.write(install.root / "staging/notes/todo", "not ours")
    assert machine.ccs("uninstall", "--json").json["removed"] == [previous]
    assert foreign.exists() and backup.exists() and notes.exists()
    assert {path.name for path in install.root.iterdir()} == {"versions", "staging"}
    machine.ccs("uninstall")


def test_the_tick_reports_waits_and_then_updates(inside, install, publish):
    machine = inside
    machine.use_fake_claude()
    machine.configure(AUTO_UPDATE="off")
    publish("901")
    machine.ccs("hub", "up")
    install.settle()
    install.check_by_tick()
    assert install.log("update-available") == ["901 is available"]
    assert "901" not in install.running()

    machine.configure(AUTO_UPDATE="on")
    install.tick()  # within the interval
    assert "901" not in install.running()

    schedule.block_updates(Settings(), "relay-docs", "relay docs is running")
    install.check_by_tick()
    assert "901" not in install.running()
    assert "while relay docs is running" in machine.ccs("update", "--check", expect=10).out

    # Also a blocker that is placed while the version is being built.
    schedule.unblock_updates(Settings(), "relay-docs")
    gate = machine.root / "gate"
    gate.mkdir()
    waits = f"import os, time\nos.mkdir('{gate}/seen')\nwhile os.path.exists('{gate}/seen'): time.sleep(0.05)"
    publish("902", added={"ccs/gate.py": waits})
    install.make_check_due()
    install.launch("hub", "up")
    until((gate / "seen").exists, "the smoke test")
    schedule.block_updates(Settings(), "relay-docs", "relay docs is running")
    (gate / "seen").rmdir()
    install.settle()
    assert "902" not in install.running() and not install.log("update-failed")

    schedule.unblock_updates(Settings(), "relay-docs")
    publish("903")
    machine.configure(UPDATE_INTERVAL=0)
    install.tick()
    assert install.running() == "ccs 903\n"
    assert int((install.root / "tick-limit").read_text()) > service_link.tick_time_limit(Settings())

    for wheel in (machine.home / "wheels").glob("ccs-90[23]*"):
        wheel.unlink()
    install.tick()
    assert install.running() == "ccs 903\n"
    assert "is ahead of the source" in machine.ccs("update", "--check").out


def test_new_libraries_are_installed_as_pip_is_configured(machine, install, publish):
    def needing_another(metadata):
        return metadata.replace("Requires-Dist:", "Requires-Dist: extra_library\nRequires-Dist:", 1)

    publish("901", metadata=needing_another, added={"ccs/extra.py": "import extra_library"})
    assert "cannot install its libraries" in machine.ccs("update", expect=1).err
    assert machine.ccs("update", "--check", expect=10).out == "901 is available\n"  # not its own fault

    private = make_library(machine.root / "private", "extra_library").parent
    links = f"{RIG.wheelhouse.as_uri()} {private.as_uri()}"
    in_the_way = "require-virtualenv = true\n[install]\nuser = true\n"
    machine.write(".config/pip/pip.conf", f"[global]\nno-index = true\nfind-links = {links}\n{in_the_way}")
    assert "Installing the libraries" in machine.ccs("update").err
    assert install.running() == "ccs 901\n"
    library = (install.root / "current/extra_library.py").stat()

    shutil.rmtree(private)
    publish("902", metadata=needing_another, added={"ccs/extra.py": "import extra_library"})
    assert "Reusing the libraries" in machine.ccs("update").err
    assert (install.root / "current/extra_library.py").stat().st_ino == library.st_ino


def test_the_smoke_test_refuses_a_release_that_could_not_be_left_again(machine, install, publish):
    never_falls_back = {
        "ccs/_data/install/launcher.sh": lambda text: text.replace("in previous copy", "in copy")
    }
    broken = {
        "`hub status` fails": {"ccs/supervise/hub/health.py": "def status(settings): return 1 / 0"},
        "could not be updated or rolled back": {"ccs/cli/maintenance.py": "_list_versions = None"},
        "does not fall back": never_falls_back,
    }
    machine.use_fake_claude()
    machine.configure(NEW_TIMEOUT="soon")  # which stops neither a tick nor its smoke test
    machine.ccs("hub", "up", "--quiet")
    install.settle()
    for number, (reason, changes) in enumerate(broken.items(), 901):
        publish(str(number), changes)
        install.check_by_tick()
        assert reason in install.log("update-failed")[-1]
    machine.configure(NEW_TIMEOUT=None)
    assert "not tried again" in machine.ccs("update", "--check", expect=10).out
    assert len(install.kept()) == 1 and len(install.ledger("update-failed")) == 3

    # The updater cannot be tried beforehand. A fault in it raises an alert, and the previous one's is used.
    publish("904", {"ccs/versions/releases.py": "find_update = None"})
    for _ in range(3):
        install.check_by_tick()
    assert ["cannot look for updates" in alert for alert in install.ledger("update-failed")[3:]] == [True]
    publish("905")
    install.check_by_tick()
    assert install.running() == "ccs 905\n"
