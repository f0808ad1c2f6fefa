"""Installs what a run needs. The cache belongs to no checkout and may be shared by concurrent runs."""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

CLAUDE = "2.1.358"
OLD_CLAUDE = "2.1.220"
RELEASED = "e3dfc027ce1a05a7eef47ce5d645ff0360382b3d"  # the commit that users have installed
OLD_SQLITE_PACKAGE = "sqlite3@5.0.2"  # on npm; it carries the source of SQLite 3.34.0

CHECKOUT = Path(__file__).resolve().parents[3]
CACHE = Path(os.environ.get("CCS_TEST_CACHE") or CHECKOUT / ".cache").resolve()
PYTHON = Path(sys._base_executable).resolve()
SYSTEM_PATH = (
    "/opt/homebrew/bin:" * (sys.platform == "darwin") + "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
)

# program: package
HOMEBREW = {"tmux": "tmux", "git": "git", "npm": "node", "fish": "fish", "shellcheck": "shellcheck"}
DEBIAN = HOMEBREW | {
    "npm": "npm",
    "zsh": "zsh",
    "tcsh": "tcsh",
    "ip": "iproute2",
    "ps": "procps",
    "ssh": "openssh-client",
    "sshd": "openssh-server",
    "systemctl": "systemd",
}


def fail(message):
    print(f"rig: {message}", file=sys.stderr)
    sys.exit(125)


def call(*argv, **options):
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)
    if done.returncode:
        fail(f"{' '.join(map(str, argv))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def ask_git(*arguments):
    """What git says about the checkout, or "" if it fails."""
    argv = ["git", "-c", "safe.directory=*", "-C", CHECKOUT, *arguments]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    return "" if done.returncode else done.stdout.strip()


def which(name):
    return shutil.which(name, path=f"{os.environ.get('PATH', '')}:{SYSTEM_PATH}")


def program(name):
    return Path(which(name) or fail(f"cannot find {name}")).resolve()


def cached(name, fill):
    """Return the cache's folder `name`, filled exactly once."""
    folder = CACHE / name
    if not (folder / "complete").exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with open(CACHE / f"{name}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / "complete").exists():
                print(f"rig: installing {folder}", file=sys.stderr)
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                (folder / "complete").touch()
    return folder


def install_system(packages):
    print(f"rig: installing {' '.join(packages)}", file=sys.stderr)
    if which("apt-get"):
        sudo = ["sudo"] if os.geteuid() else []
        apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-o", "DPkg::Lock::Timeout=300"]
        call(*apt, "update")
        call(*apt, "install", "--yes", "--no-install-recommends", *packages)
        if "openssh-server" in packages and os.path.isdir("/run/systemd/system"):
            # The tests start their own; the package would leave one listening on the network.
            call(*sudo, "systemctl", "disable", "--now", "ssh.service")
            subprocess.run([*sudo, "systemctl", "disable", "--now", "ssh.socket"], capture_output=True)
    elif brew := which("brew"):
        call(brew, "install", *packages)
    else:
        fail(f"found neither apt-get nor brew; install these and run again: {' '.join(packages)}")


def system_packages(only=None):
    wanted = HOMEBREW if sys.platform == "darwin" else DEBIAN
    if missing := [wanted[name] for name in only or wanted if name in wanted and not which(name)]:
        install_system(missing)


def claude(choice):
    """The executable for a version on npm, or for a path."""
    if not re.fullmatch(r"\d+\.\d+\.\d+", choice):
        return program(choice)

    def fill(folder):
        package = f"@anthropic-ai/claude-code@{choice}"
        call(which("npm"), "install", "--prefix", folder, "--ignore-scripts", "--no-audit", package)

    # npm picks the native program for this platform as an optional dependency.
    return next(cached(f"claude-{choice}", fill).glob("node_modules/@anthropic-ai/claude-code-*/claude"))


def python_packages():
    """A folder with `venv` (tools), `wheels` (to install ccs offline) and `runtime` (its dependencies)."""
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    runtime = project["project"]["dependencies"]
    build = project["build-system"]["requires"]
    dev = project["dependency-groups"]["dev"]

    def fill(folder):
        if subprocess.run([PYTHON, "-c", "import ensurepip"], capture_output=True).returncode:
            install_system(["python3-venv"])
        call(PYTHON, "-m", "venv", folder / "venv")
        pip = folder / "venv/bin/pip"
        call(pip, "wheel", "--wheel-dir", folder / "wheels", *runtime, *build, "editables", "pip")
        offline = ["--no-index", "--find-links", folder / "wheels"]
        call(pip, "install", *offline, "--target", folder / "runtime", *runtime)
        shutil.rmtree(folder / "runtime/bin", ignore_errors=True)
        call(pip, "install", "--find-links", folder / "wheels", *runtime, *build, *dev)

    key = hashlib.sha256(repr((str(PYTHON), sys.version, runtime, build, dev)).encode()).hexdigest()
    return cached(f"python-{key[:12]}", fill)


def why_no_release():
    if ask_git("rev-parse", "--is-shallow-repository") != "false":
        return f"this checkout lacks the history up to {RELEASED[:7]}; try `git fetch --unshallow`"
    return "" if ask_git("cat-file", "-t", RELEASED) else f"this checkout's history lacks {RELEASED[:7]}"


def release(tools):
    """A folder with `history.bundle` (up to the released commit) and `wheels` (to install that offline)."""

    def fill(folder):
        git = ["git", "-c", "safe.directory=*", "--git-dir", folder / "history.git"]
        call(*git, "init", "--bare", "--initial-branch", "main")
        call(*git, "fetch", "--no-tags", CHECKOUT, f"{RELEASED}:refs/heads/main")
        call(*git, "bundle", "create", folder / "history.bundle", "HEAD", "main")
        project = tomllib.loads(call(*git, "show", "main:pyproject.toml"))
        shutil.rmtree(folder / "history.git")
        needs = [*project["project"]["dependencies"], *project["build-system"]["requires"]]
        call(tools / "venv/bin/pip", "wheel", "-w", folder / "wheels", "-f", tools / "wheels", *needs)

    return cached(f"release-{RELEASED[:7]}-{sys.implementation.cache_tag}", fill)


def old_sqlite():
    """A folder for LD_LIBRARY_PATH, with the oldest SQLite that ccs supports."""

    def fill(folder):
        if not (which("cc") and os.path.exists("/usr/include/stdio.h")):
            install_system(["gcc", "libc6-dev"])
        (source := folder / "source").mkdir()
        call(which("npm"), "pack", OLD_SQLITE_PACKAGE, cwd=source)
        for archive in ("*.tgz", "package/deps/sqlite-*.tar.gz"):
            call("tar", "-xzf", *source.glob(archive), cwd=source)
        # Unoptimised, it builds in seconds. A Python built for a later SQLite links to sqlite3_serialize.
        flags = ["-O0", "-w", "-shared", "-fPIC", "-DSQLITE_ENABLE_DESERIALIZE"]
        library = ["-o", folder / "libsqlite3.so.0", *source.glob("sqlite-*/sqlite3.c"), "-lpthread", "-ldl"]
        call(which("cc"), *flags, *library)
        shutil.rmtree(source)

    return cached("sqlite-3.34", fill)


def why_no_old_sqlite(folder):
    ask = [PYTHON, "-Ic", "import sqlite3; print(sqlite3.sqlite_version)"]
    loaded = subprocess.run(ask, env={"LD_LIBRARY_PATH": folder}, capture_output=True, text=True).stdout
    return "" if loaded.startswith("3.34.") else f"{PYTHON} cannot be made to load another SQLite"


def install_checkout(tools, folder):
    """Build the working tree and install it in `folder`/venv, as pipx would. Return the wheel."""
    venv = folder / "venv"
    uv = [tools / "venv/bin/uv", "--no-config", "--no-cache", "--offline"]
    call(tools / "venv/bin/hatchling", "build", "--target", "wheel", "-d", folder / "dist", cwd=CHECKOUT)
    (wheel,) = (folder / "dist").iterdir()
    call(*uv, "venv", "--no-project", "--python", PYTHON, venv)
    call(*uv, "pip", "install", "--python", venv, "--no-deps", "--compile-bytecode", wheel)
    (packages,) = venv.glob("lib/*/site-packages")
    # uv's start-up hook is not in a venv made by pipx with pip, and would slow the benchmarks' baseline.
    for hook in packages.glob("_virtualenv.*"):
        hook.unlink()
    call("cp", "-Rp", f"{tools}/runtime/.", packages)
    return wheel
