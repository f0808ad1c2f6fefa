"""The entry point. The copy that pipx installed hands over to the current version, in this process."""

import gc
import os
import sys

from ccs.core import this_copy

BUG, NO_FAULT_OF_THE_VERSION = 70, (2, 130, 141)  # exit codes; the latter: bad usage, Ctrl-C, a closed pipe


def main() -> None:
    gc.set_threshold(50_000)  # imports make many objects and no garbage
    if this_copy.is_version():
        _mark_in_use()
    elif not this_copy.is_editable() and "ccs_copy" not in sys._xoptions:  # the launcher's last resort
        _hand_over(_install_root())

    from ccs import routes

    sys.exit(routes.run(sys.argv[1:]))


def _mark_in_use() -> None:
    """No update removes a version while this lock is held, which is until the process ends."""
    import fcntl
    from contextlib import suppress

    with suppress(OSError):  # a file system without locks must not stop a tick
        fcntl.flock(os.open(f"{this_copy.FOLDER}/{this_copy.LAUNCH_FILE}", os.O_RDONLY), fcntl.LOCK_SH)


def _install_root() -> str:
    """The version will load the settings itself, so they are loaded here only if they may move the root."""
    config = os.environ.get("CCS_CONFIG_FILE") or (
        f"{os.environ.get('XDG_CONFIG_HOME') or '~/.config'}/ccs/config"
    )
    try:
        # Without waiting, in case it is a pipe that nobody writes to.
        with open(os.open(os.path.expanduser(config), os.O_RDONLY | os.O_NONBLOCK), "rb", 0) as file:
            in_config = b"install_root" in (file.read(1 << 20) or b"").lower()
    except OSError:
        in_config = False
    if not in_config and "CCS_INSTALL_ROOT" not in os.environ:
        return os.path.expanduser(this_copy.DEFAULT_ROOT)

    from ccs.core.settings import Settings

    return Settings().install_root


def _hand_over(root: str) -> None:
    """Run the command in the current version. Returns only if this copy should run it itself."""
    if not (current := this_copy.launch_lines(f"{root}/current")):
        return
    if not os.path.exists(this_copy.seen_marker(root)):
        if not _take_over():
            return
        current = this_copy.launch_lines(f"{root}/current") or current
    name, _, tag = current
    if tag != sys.implementation.cache_tag:  # its libraries are built for another Python
        _leave_it_to_the_launcher(root)

    before = sys.path[:], sys.meta_path[:], dict(sys.modules)
    _keep_only_standard_library()
    sys.path.insert(0, f"{root}/versions/{name}")
    command, started = " ".join(sys.argv[1:]) + " ", False
    is_tick = command.startswith("hub up ") and "-h" not in command
    try:
        __import__("ccs.routes")
        version_main = __import__("ccs.__main__", fromlist=["main"]).main
        started = True
        sys.exit(version_main())
    except (Exception, SystemExit) as end:
        code = end.code if isinstance(end, SystemExit) else BUG
        cut_short = this_copy.TICKED not in sys._xoptions and code not in NO_FAULT_OF_THE_VERSION
        if is_tick and (code == BUG or cut_short):
            _leave_it_to_the_launcher(root)
        # `update` is the way out of a broken version. No other command may be run a second time.
        if started and not (code == BUG and command.startswith("update ")):
            raise
        _keep_only_standard_library()
        sys.path[:], sys.meta_path[:] = before[:2]
        sys.modules.update(before[2])
        advice = "running the copy from pipx instead; try `ccs update --rollback`"
        print(f"ccs: version {name} fails ({end!r}); {advice}", file=sys.stderr)


def _leave_it_to_the_launcher(root: str) -> None:
    """Exec the launcher, if there is one. It finds another Python, or another version for a tick."""
    if os.access(launcher := f"{root}/bin/ccs", os.X_OK):
        os.execv(launcher, [launcher, *sys.argv[1:]])


def _take_over() -> bool:
    """Make this newly installed copy the current version. False if it has to run the command itself."""
    try:
        from ccs.versions import update

        return update.take_over()
    except Exception as error:
        print(f"ccs: keeping the current version; the one just installed fails: {error!r}", file=sys.stderr)
        return True


def _keep_only_standard_library() -> None:
    library = os.path.dirname(os.__file__)
    sys.path[:] = [path for path in sys.path if path == library or path.endswith(("lib-dynload", ".zip"))]
    standard = {*sys.stdlib_module_names, "__main__"}
    for name in [name for name in sys.modules if name.partition(".")[0] not in standard]:
        del sys.modules[name]
    sys.meta_path[:] = [finder for finder in sys.meta_path if finder.__module__ in standard]


if __name__ == "__main__":
    main()
