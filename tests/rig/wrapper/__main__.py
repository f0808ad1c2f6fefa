"""usage: tests/rig/run COMMAND

  pytest [ARG...]                        chosen tests
  python ARG...                          any script, or -m module
  shell [--systemd] [--fake] [SCRIPT]    bash on a fresh machine
  demo                                   the tour that `make demo` gives
  ruff | mypy | lint-imports [ARG...]    a linter

CCS_TEST_CACHE    where downloads are kept (default: .cache in the checkout)
CCS_TEST_CLAUDE   a version from npm, or the path of a claude
CCS_TEST_TMUX     the path of a tmux
CCS_TEST_PYTHON   the Python to use
CCS_TEST_SQLITE   `old` for SQLite 3.34 (Linux)
"""

# This folder runs before anything is installed, so it uses the standard library only.

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import isolate
import provision
from provision import CACHE, CHECKOUT

LINTERS = ("ruff", "mypy", "lint-imports")
COMMANDS = {
    "pytest": ["-m", "pytest"],
    "python": [],
    "shell": ["-m", "tests.rig.shell"],
    "demo": ["-m", "tests.demo"],
}
DEMO_NEEDS = ("tmux", "git", "npm", "ip")
PASSED_ON = ("CI", "TERM", "COLUMNS", "NO_COLOR", "FORCE_COLOR", "PYTEST_ADDOPTS")


def main(command="", *arguments):
    if command not in (*LINTERS, *COMMANDS):
        sys.exit(__doc__)
    tools = provision.python_packages()
    if command in LINTERS:
        os.chdir(CHECKOUT)
        os.execv(tools / "venv/bin" / command, [command, *arguments])

    provision.system_packages(DEMO_NEEDS if command == "demo" else None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    signal.signal(signal.SIGHUP, lambda *_: sys.exit(129))
    # Not $TMPDIR: a Mac's is too long for the sockets below it.
    folder = Path(tempfile.mkdtemp(prefix="ccs-", dir="/tmp")).resolve()
    try:
        rig = describe_run(folder, tools, with_old_versions=command != "demo")
        argv = [str(tools / "venv/bin/python"), *COMMANDS[command], *arguments]
        if rig["no_namespaces"]:
            return isolate.wait_for(subprocess.Popen(argv, env=environment(rig)))
        return isolate.run(argv, environment(rig), needed_paths(rig, arguments), not rig["no_systemd"])
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def describe_run(folder, tools, with_old_versions):
    """Install what the run needs; the result is `tests.rig.RIG`."""
    for name in ("home", "tmp"):
        (folder / name).mkdir()
    no_namespaces = isolate.why_no_namespaces()
    no_release = provision.why_no_release() if with_old_versions else "not installed for this run"
    old_sqlite = provision.old_sqlite() if with_old_versions and sys.platform == "linux" else os.devnull
    no_old_sqlite = provision.why_no_old_sqlite(old_sqlite)
    if no_old_sqlite and os.environ.get("CCS_TEST_SQLITE") == "old":
        provision.fail(no_old_sqlite)
    return {
        "folder": folder,
        "checkout": CHECKOUT,
        "wheel": provision.install_checkout(tools, folder),
        "venv": folder / "venv",
        "tools": tools / "venv/bin",
        "wheelhouse": tools / "wheels",
        "python": provision.PYTHON,
        "claude": provision.claude(os.environ.get("CCS_TEST_CLAUDE") or provision.CLAUDE),
        "old_claude": provision.claude(provision.OLD_CLAUDE) if with_old_versions else os.devnull,
        "tmux": provision.program(os.environ.get("CCS_TEST_TMUX") or "tmux"),
        "release": os.devnull if no_release else provision.release(tools),
        "old_sqlite": old_sqlite,
        "no_release": no_release,
        "no_old_sqlite": no_old_sqlite,
        "no_namespaces": no_namespaces,
        "no_systemd": no_namespaces or isolate.why_no_systemd(),
    }


def environment(rig):
    passed = {k: v for k, v in os.environ.items() if k in PASSED_ON or k.startswith("CCS_TEST_")}
    if passed.get("CCS_TEST_SQLITE") == "old":
        passed["LD_LIBRARY_PATH"] = str(rig["old_sqlite"])
    return passed | {
        "RIG": json.dumps(rig, default=str),
        "HOME": str(rig["folder"] / "home"),
        "TMPDIR": str(rig["folder"] / "tmp"),
        "TMUX_TMPDIR": str(rig["folder"] / "tmp"),
        "PATH": provision.SYSTEM_PATH,
        "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
        "PYTHONPATH": str(CHECKOUT),
    }


def needed_paths(rig, arguments):
    """What has to stay visible although it may lie in the caller's home or in /tmp."""
    scripts = [Path(a).absolute() for a in arguments[:1] if a.endswith(".py") and os.path.isfile(a)]
    programs = [rig["claude"], rig["tmux"], rig["tmux"].parent.parent / "lib", Path(sys.base_prefix)]
    # A git worktree keeps its repository elsewhere.
    repository = (CHECKOUT / provision.ask_git("rev-parse", "--git-common-dir")).resolve()
    history = [] if repository.is_relative_to(CHECKOUT) else [repository]
    return {
        "writable": [CHECKOUT, rig["folder"]],
        "read_only": [path for path in (CACHE, *programs, *scripts, *history) if path.exists()],
    }


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
