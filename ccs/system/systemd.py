"""Talking to the user's systemd, and writing words that its unit files read back unchanged."""

import os
from contextlib import suppress

from platformdirs import user_config_dir

from ccs.core.errors import CcsError
from ccs.system import programs
from ccs.system.programs import Result

_NO_MANAGER = "this machine has no `systemd --user`"


def why_absent() -> str:
    """Empty if a user manager answers."""
    if not programs.find("systemctl"):
        return _NO_MANAGER
    result = systemctl("show", "--property=Version")
    if not result.code:
        return ""
    if os.path.isdir("/run/systemd/system"):  # as after `su`, which opens no login session
        return f"your `systemd --user` is not running (`sudo loginctl enable-linger {os.getuid()}` starts it)"
    return _NO_MANAGER


def systemctl(*arguments: str, timeout: float = 30) -> Result:
    # systemctl finds the manager through this. `sudo` and cron leave it out, and `su` keeps the last user's.
    runtime = os.environ.get("XDG_RUNTIME_DIR", "")
    if not (os.path.isdir(runtime) and os.stat(runtime).st_uid == os.getuid()):
        runtime = f"/run/user/{os.getuid()}"
    env = {**os.environ, "XDG_RUNTIME_DIR": runtime}
    return programs.run("systemctl", "--user", *arguments, timeout=timeout, env=env)


def do(verb: str, *units: str) -> str:
    return systemctl(verb, *units).checked(f"`systemctl --user {verb}` failed")


def properties(unit: str, *names: str) -> dict[str, str]:
    lines = do("show", f"--property={','.join(names)}", unit).splitlines()
    return dict.fromkeys(names, "") | dict(line.split("=", 1) for line in lines if "=" in line)


def environment() -> dict[str, str]:
    """What the manager gives every unit; nothing if there is no manager."""
    try:
        lines = do("show-environment").splitlines()
    except CcsError:
        return {}
    # A value with special characters comes as $'...'.
    pairs = (line.partition("=") for line in lines)
    return {name: value[2:-1] if value.startswith("$'") else value for name, _, value in pairs}


def unit_folder() -> str:
    """Where the manager looks. An XDG_CONFIG_HOME that only the shell has set means nothing to it."""
    chosen, usual = f"{user_config_dir()}/systemd/user", os.path.expanduser("~/.config/systemd/user")
    with suppress(CcsError):
        if chosen != usual and chosen in do("show", "--property=UnitPath"):
            return chosen
    return usual


def lingers() -> bool | None:
    """Whether the manager runs while nobody is logged in; None where there is no logind to ask."""
    try:
        result = programs.run("loginctl", "show-user", str(os.getuid()), "--property=Linger", timeout=10)
    except CcsError:
        return None
    return {"Linger=yes": True, "Linger=no": False}.get(result.out.strip())


def enable_linger() -> None:
    result = programs.run("loginctl", "--no-ask-password", "enable-linger")
    result.checked("cannot turn linger on")


def literal(text: str) -> str:
    """For a setting that takes one path, where only specifiers are expanded."""
    return text.replace("%", "%%")


def quoted(text: str) -> str:
    """One word of `Environment=`, or of an `ExecStart=:`, whose colon already turns `$` off."""
    return '"' + literal(text).replace("\\", "\\\\").replace('"', '\\"') + '"'
