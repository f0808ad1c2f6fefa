"""The operating system's side of a machine: its folders, programs, processes and service manager."""

import contextlib
import ctypes
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.rig.run_info import RIG
from tests.rig.waiting import until

LIBC = ctypes.CDLL(None, use_errno=True)
SYSTEM_PATH = os.environ["PATH"]
# A machine's own /run, user entry, boot id and default tmux folder, for processes with a bare environment.
MOUNTS = """
mkdir -p /tmp/tmux-0
mount -n --bind run /run
mount -n --bind passwd /etc/passwd
mount -n --bind boot_id /proc/sys/kernel/random/boot_id
mount -n --bind stray-tmux /tmp/tmux-0
echo ready; read -r _
"""


@dataclass
class Result:
    argv: list
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def __str__(self):
        return (
            f"$ {shlex.join(self.argv)[:500]}\nexit {self.code}\n[stdout]\n{self.out}\n[stderr]\n{self.err}"
        )


class Process(subprocess.Popen):
    def finish(self, expect=0, input=None, timeout=120):
        """Wait for the result. `expect` is an exit code, several, or None for any."""
        __tracebackhide__ = True
        data = input.encode() if isinstance(input, str) else input
        try:
            streams = self.communicate(data, timeout)
        except subprocess.TimeoutExpired as late:
            self.kill()
            raise AssertionError(f"{late}\n[stdout]\n{late.stdout}\n[stderr]\n{late.stderr}") from None
        result = Result(self.args, self.returncode, *((s or b"").decode(errors="replace") for s in streams))
        if "Traceback" in result.err:
            raise AssertionError(f"a traceback:\n{result}")
        if expect is not None and result.code not in ([expect] if isinstance(expect, int) else expect):
            raise AssertionError(f"expected exit {expect}:\n{result}")
        return result


class Host:
    def __init__(self, home, own_disk=False):
        self.root = Path(tempfile.mkdtemp(prefix="m", dir=RIG.folder))
        self.home = self.root / "home" / home
        self.own_disk = own_disk
        if own_disk:
            self.home.parent.mkdir()
            self._mount("-t", "tmpfs", "-o", "size=4g,mode=755", "home")
        self.work = self.home / "work"
        self.bin = self.root / "bin"
        self.runtime = self.root / f"run/user/{os.getuid()}"
        for folder in (self.work, self.bin, self.root / "stray-tmux"):
            folder.mkdir(mode=0o700, parents=True)
        self.env = {
            "HOME": str(self.home),
            "USER": "u",
            "LOGNAME": "u",
            "SHELL": "/bin/bash",
            "LANG": os.environ["LANG"],
            "TERM": "xterm-256color",
            "PATH": f"{self.home}/.local/bin:{self.bin}:{SYSTEM_PATH}",
            "TMUX_TMPDIR": str(self.root / "tmux"),
            "XDG_RUNTIME_DIR": str(self.runtime),
        }
        if "LD_LIBRARY_PATH" in os.environ:  # the run is on the old SQLite
            self.env["LD_LIBRARY_PATH"] = os.environ["LD_LIBRARY_PATH"]
        self.has_systemd = False
        self._children = []
        self._boot()
        self._mounts = None if RIG.no_namespaces else self._make_mount_namespace()
        if RIG.no_namespaces:  # these would reach the real machine whatever HOME says
            for name in ("launchctl", "loginctl"):
                self.script(name, f"echo '{name} is not available in the test rig' >&2; exit 125")

    def _boot(self):
        (self.root / "boot_id").write_text(f"{uuid.uuid4()}\n")
        for folder in (self.root / "run", self.root / "tmux"):
            for old in folder.glob("*"):
                shutil.rmtree(old) if old.is_dir() else old.unlink()
        for folder in (self.runtime, self.root / "run/sshd", self.root / "tmux"):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def _make_mount_namespace(self):
        others = [
            line for line in Path("/etc/passwd").read_text().splitlines() if not line.startswith("root:")
        ]
        (self.root / "passwd").write_text("\n".join([f"u:*:0:0::{self.home}:/bin/bash", *others, ""]))
        argv = ["unshare", "--mount", "sh", "-ec", MOUNTS]
        with subprocess.Popen(argv, cwd=self.root, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
            assert holder.stdout.readline() == b"ready\n", "cannot set up the machine's mounts"
            return os.open(f"/proc/{holder.pid}/ns/mnt", os.O_RDONLY)

    def enter(self, cwd):
        """Move the calling process, which must have one thread, into this machine's mounts."""
        if self._mounts is not None and LIBC.setns(self._mounts, 0):
            raise OSError(ctypes.get_errno(), "cannot enter the machine's mount namespace")
        os.chdir(cwd)

    def _mount(self, *arguments):
        subprocess.run(["mount", "--no-mtab", *arguments, self.home.parent], check=True)

    @contextlib.contextmanager
    def full_disk(self):
        """No room in the home, which must have a disk of its own."""
        self._mount("-o", f"remount,size={shutil.disk_usage(self.home).used + 2**23}")
        filler = self.home.parent / "filler"
        with contextlib.suppress(OSError):
            filler.write_bytes(bytes(2**25))
        try:
            yield
        finally:
            self._mount("-o", "remount,size=4g")
            filler.unlink()

    # Programs

    def link(self, name, target=None):
        """Put a program on PATH: `target`, or the tool of that name (pipx, uv)."""
        (self.bin / name).unlink(missing_ok=True)
        (self.bin / name).symlink_to(target or RIG.tools / name)
        return self.bin / name

    def script(self, name, body):
        """Put a script on PATH; it is sh unless it starts with `#!`."""
        (self.bin / name).unlink(missing_ok=True)
        (self.bin / name).write_text(body if body.startswith("#!") else f"#!/bin/sh\n{body}\n")
        (self.bin / name).chmod(0o755)
        return self.bin / name

    def uninstall(self, *names):
        """Take programs off PATH, the system's too."""
        system = self.root / "system-bin"
        if not system.exists():
            system.mkdir()
            folders = [Path(folder) for folder in reversed(SYSTEM_PATH.split(":"))]
            for name, path in {path.name: path for folder in folders for path in folder.glob("*")}.items():
                (system / name).symlink_to(path)
            self.env["PATH"] = self.env["PATH"].replace(SYSTEM_PATH, str(system))
        for name in names:
            (self.bin / name).unlink(missing_ok=True)
            (system / name).unlink(missing_ok=True)

    # Processes

    def popen(self, argv, env=None, cwd=None, **options):
        """Start a program; `.finish()` gives its result. A value of None in `env` unsets the variable."""
        cwd = self.home / (cwd or self.work)
        process = Process(
            [os.fspath(a) if isinstance(a, os.PathLike) else str(a) for a in argv],
            env={key: str(value) for key, value in (self.env | (env or {})).items() if value is not None},
            cwd=cwd,
            preexec_fn=lambda: self.enter(cwd),
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            | {"start_new_session": True}
            | options,
        )
        self._children = [child for child in self._children if child.returncode is None] + [process]
        return process

    def run(self, argv, env=None, cwd=None, input=None, expect=0, timeout=120):
        """Run a program, or a string through sh."""
        __tracebackhide__ = True
        argv = ["/bin/sh", "-c", argv] if isinstance(argv, str) else argv
        return self.popen(argv, env, cwd).finish(expect, input, timeout)

    def run_at_once(self, commands, expect=0, **options):
        __tracebackhide__ = True
        return [process.finish(expect) for process in [self.popen(argv, **options) for argv in commands]]

    def processes(self):
        """This machine's live processes, as psutil sees them."""
        return [process for process in map(self._if_ours, psutil.pids()) if process]

    def _if_ours(self, pid):
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if pid == os.getpid() or process.status() == psutil.STATUS_ZOMBIE:
                return None
            if self._mounts is not None and os.path.samestat(
                os.stat(f"/proc/{pid}/ns/mnt"), os.fstat(self._mounts)
            ):
                return process
            if process.environ().get("HOME", "").startswith(f"{self.root}/"):
                return process
        return None

    def power_cut(self):
        """SIGKILL everything at one instant: all are frozen first, so that none sees another die."""
        frozen = set()
        while running := set(self.processes()) - frozen:
            for process in running:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.suspend()
            frozen |= running

        def all_dead():
            left = self.processes()
            # Newest first: a frozen pane whose tmux server dies is woken by the kernel with SIGHUP.
            for process in sorted(left, key=lambda p: (p.create_time(), p.pid), reverse=True):
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            return not left and not any(map(is_alive, frozen))

        until(all_dead, "the machine's processes to die", interval=0.005)
        for child in self._children:
            child.poll()

    def reboot(self):
        """A power cut, an empty /run and tmux folder, a new boot id, and systemd again if it ran."""
        self.power_cut()
        self._boot()
        if self.has_systemd:
            self.start_systemd()

    # systemd

    def start_systemd(self):
        """Start a real `systemd --user`. Its units get a bare environment, as they do in life."""
        if RIG.no_systemd:
            if "pytest" in sys.modules:
                sys.modules["pytest"].skip(RIG.no_systemd)
            raise RuntimeError(f"cannot start systemd: {RIG.no_systemd}")
        group = Path(f"/sys/fs/cgroup/{uuid.uuid4().hex[:8]}/user.slice/user-0.slice/user@0.service")
        group.mkdir(parents=True)
        (self.root / "run/systemd/system").mkdir(parents=True, exist_ok=True)
        kept = ("HOME", "USER", "LOGNAME", "SHELL", "XDG_RUNTIME_DIR", "LD_LIBRARY_PATH")
        bare = {key: None for key in self.env if key not in kept} | {"PATH": "/usr/local/bin:/usr/bin:/bin"}
        start = 'echo 0 >"$0/cgroup.procs" && cd / && exec /lib/systemd/systemd --user --log-target=console'
        with (self.root / "systemd.log").open("a") as log:
            self.popen(
                ["/bin/sh", "-c", start, group], bare, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self.has_systemd = True
        up = ("running", "degraded")
        until(lambda: self.systemctl("is-system-running", expect=None).out.strip() in up, "systemd --user")

    def systemctl(self, *args, **options):
        __tracebackhide__ = True
        return self.run(["systemctl", "--user", *args], **options)

    def close(self):
        self.power_cut()
        for child in self._children:
            for stream in filter(None, (child.stdin, child.stdout, child.stderr)):
                with contextlib.suppress(BrokenPipeError):
                    stream.close()
        if self._mounts is not None:
            os.close(self._mounts)
            self._mounts = None
        if self.own_disk:
            subprocess.run(["umount", "--no-mtab", "--lazy", self.home.parent], check=False)
        shutil.rmtree(self.root, ignore_errors=True)


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
