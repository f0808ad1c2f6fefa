"""What a session starts with: its variables, umask and limits.

They depend on that session and on the service alone, never on the process that happens to launch it.
A secret is not stored. Its fingerprint is, so that it can be recognised and handed back.
"""

import os
import resource
from collections.abc import Iterable, Mapping
from contextlib import suppress

from ccs.claude import program
from ccs.core import files
from ccs.core.settings import DECLARATIONS, Settings
from ccs.store.sessions import Environment
from ccs.system import programs
from ccs.system.processes import SLUG_VARIABLE

# These lead to an agent, a desktop or a folder that each login makes anew.
_OF_THE_LOGIN = {
    *("SSH_AUTH_SOCK", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS"),
    *("XDG_RUNTIME_DIR", "TMPDIR"),
}
_OF_THE_MACHINE = {
    *("HOME", "USER", "LOGNAME", "SHELL", "PATH", "LD_LIBRARY_PATH", "LANG", "LANGUAGE", "TZ"),
    *("CLAUDE_CONFIG_DIR", "TMUX_TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"),
    *_OF_THE_LOGIN,
}
# Choices that are no secret. Without them a session would quietly use another account or toolchain.
_OF_THE_SESSION = {
    *("EDITOR", "VISUAL", "PAGER", "COLORTERM", "NO_COLOR", "MANPATH", "INFOPATH", "GNUPGHOME"),
    *("PKG_CONFIG_PATH", "PYTHONPATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT"),
    *("PYENV_VERSION", "NVM_DIR", "NVM_BIN", "JAVA_HOME", "GOPATH", "GOROOT", "CARGO_HOME", "RUSTUP_HOME"),
    *("HOMEBREW_PREFIX", "HOMEBREW_CELLAR", "HOMEBREW_REPOSITORY", "KUBECONFIG", "DOCKER_CONTEXT"),
    *("AWS_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION", "CLOUD_ML_REGION", "ANTHROPIC_VERTEX_PROJECT_ID"),
    *("ANTHROPIC_MODEL", "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_VERTEX"),
}
# These describe one process, or the terminal that tmux replaces.
_NEVER_PASSED = {
    *("TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "COLUMNS", "LINES", "PWD", "OLDPWD", "SHLVL", "_"),
    *("INVOCATION_ID", "JOURNAL_STREAM", "SYSTEMD_EXEC_PID", "MANAGERPID", "XPC_SERVICE_NAME"),
}
_NEVER_PASSED_PREFIXES = ("TRIGGER_", "MEMORY_PRESSURE_")  # systemd's
# What terminals, shells and logins set. Nobody misses it, so a warning that named it would hide the rest.
_UNMISSED = {
    *("SSH_CLIENT", "SSH_CONNECTION", "SSH_TTY", "SSH_AGENT_PID", "TERM_SESSION_ID", "TERMINFO"),
    "TERMINFO_DIRS",
    *("WINDOWID", "WINDOWPATH", "COLORFGBG", "LS_COLORS", "LSCOLORS", "LESS", "LESSOPEN", "LESSCLOSE", "PS1"),
    *("HISTSIZE", "HISTFILE", "HISTFILESIZE", "HISTCONTROL", "MAIL", "MOTD_SHOWN", "GPG_TTY", "COMMAND_MODE"),
    *("SECURITYSESSIONID", "LaunchInstanceID"),
}
_UNMISSED_PREFIXES = (
    *("ITERM_", "KITTY_", "WEZTERM_", "GHOSTTY_", "VTE_", "GNOME_", "KDE_", "KONSOLE_", "__CF", "XPC_"),
)
# Each limit's option of `ulimit`, and the size of its unit. dash has `-p` where the others have `-u`.
_LIMITS = {
    "RLIMIT_AS": ("v", 1024),
    "RLIMIT_CORE": ("c", 512),
    "RLIMIT_CPU": ("t", 1),
    "RLIMIT_DATA": ("d", 1024),
    "RLIMIT_FSIZE": ("f", 512),
    "RLIMIT_MEMLOCK": ("l", 1024),
    "RLIMIT_NOFILE": ("n", 1),
    "RLIMIT_NPROC": ("up", 1),
    "RLIMIT_STACK": ("s", 1024),
}
SERVICE, JOB = "service", "job"
role = ""  # set by the tick that the service runs, and by a job


def without_secrets(environment: Environment) -> Environment:
    """The form of an environment that may be stored."""
    kept = {name: value for name, value in environment.variables.items() if is_recorded(name, value)}
    others = {
        name: _fingerprint(value, os.urandom(2).hex())
        for name, value in environment.variables.items()
        if name not in kept
    }
    return environment._replace(variables=kept, withheld={**environment.withheld, **others})


def missed(names: Iterable[str]) -> list[str]:
    """Those of these variables whose loss is worth telling."""
    return sorted(name for name in names if name not in _UNMISSED and not name.startswith(_UNMISSED_PREFIXES))


def shell_lines(environment: Environment) -> list[str]:
    """Commands that give a shell this umask and these limits, as far as its hard limits allow."""
    lines = [f"umask {environment.umask:03o}"]
    for name, (options, unit) in _LIMITS.items():
        limits = environment.limits[name]
        soft, hard = ("unlimited" if one == resource.RLIM_INFINITY else one // unit for one in limits)
        for flag in (f"-{option}" for option in options):
            highest = f'ulimit -S {flag} "$(ulimit -H {flag})"'
            lines.append(f"{{ ulimit {flag} {hard}; ulimit -S {flag} {soft} || {highest}; }} 2>/dev/null")
    return lines


def is_recorded(name: str, value: str) -> bool:
    return _is_of_the_machine(name, value) or name in _OF_THE_SESSION


def of_caller(settings: Settings) -> Environment:
    """The environment for a new session: a person's shell as it is, or else the service's."""
    if is_a_shell():
        return _of_this_process()
    pid = os.environ.get("CLAUDE_PID", "")
    callers = variables_of(int(pid)) if pid.isdecimal() else {}
    environment = of_service(settings, callers)
    if not (role or _last_ticks(settings) or os.environ.get(SLUG_VARIABLE) == settings.hub_slug):
        environment = _without_choices(settings, environment)
    return with_login_of(settings, environment, callers)


def _without_choices(settings: Settings, callers: Environment) -> Environment:
    """The stand-in for a service's environment: without the caller's tools, ssh agent or open umask."""
    needed = filter(None, map(programs.find, (settings.claude_bin, settings.tmux_bin, "ccs")))
    usual = [*map(os.path.expanduser, programs.USUAL_FOLDERS), "/usr/local/bin", "/usr/bin", "/bin"]
    variables = {name: value for name, value in callers.variables.items() if name != "SSH_AUTH_SOCK"}
    variables["PATH"] = ":".join(dict.fromkeys([*map(os.path.dirname, needed), *usual]))
    return callers._replace(variables=variables, umask=callers.umask | 0o022)


def of_service(settings: Settings, otherwise: Mapping[str, str] = {}) -> Environment:
    """The environment of the service's last tick. Before the first, only the machine's variables."""
    here = _of_this_process()
    if role == SERVICE:
        return here
    known = (otherwise or here.variables).items()
    of_machine = {name: value for name, value in known if _is_of_the_machine(name, value)}
    return _last_ticks(settings) or here._replace(variables=of_machine)


def for_job(settings: Settings) -> Mapping[str, str]:
    """A job serves every session, so it takes nothing from the one whose hook or tool started it."""
    if not program.is_in_session():
        return program.without_session()
    if ticked := _last_ticks(settings):
        return ticked.variables
    return {**of_service(settings).variables, **{k: v for k, v in os.environ.items() if k in DECLARATIONS}}


def revived(settings: Settings, recorded: Environment | None, alive: Mapping[str, str]) -> Environment:
    """The environment for a session that has run before. `alive` has its claude's variables, if that runs.

    A withheld variable comes back if that claude, the service or the person's shell has the very same
    value. The result's `withheld` has those that are lost.
    """
    if recorded is None:  # started by hand, or before ccs recorded this
        caller = of_caller(settings)
        return caller._replace(variables=alive) if alive else caller
    ticked = _of_this_process() if role == SERVICE else _last_ticks(settings)
    service, shell = ticked.variables if ticked else {}, _of_this_process().variables if is_a_shell() else {}
    variables, lost = {**service, **recorded.variables}, {}
    for name in _OF_THE_LOGIN & recorded.variables.keys():
        if not _still_exists(variables[name]):
            del variables[name]
            if fresh := shell.get(name) or service.get(name):
                variables[name] = fresh
    for name, fingerprint in recorded.withheld.items():
        if (value := _matching(name, fingerprint, [alive, service, shell])) is None:
            lost[name] = fingerprint
        else:
            variables[name] = value
    return recorded._replace(variables=variables, withheld=lost)


def revival_warning(settings: Settings, recorded: Environment | None) -> str:
    """Names the variables that will not come back when the service revives a session; empty if all will."""
    service = ticked.variables if (ticked := _last_ticks(settings)) else {}
    withheld = recorded.withheld if recorded else {}
    lost = missed(name for name, mark in withheld.items() if _matching(name, mark, [service]) is None)
    if not lost:
        return ""
    return (
        f"ccs stores no value that may be secret, so a revival will lose {', '.join(lost)}; "
        "put those that are needed under `env` in Claude's settings"
    )


def with_login_of(settings: Settings, environment: Environment, theirs: Mapping[str, str]) -> Environment:
    """Add the login from another claude's variables, if claude would otherwise be logged out."""
    if not theirs.keys() & set(program.LOGIN_VARIABLES):
        return environment
    if (login := program.login(settings, environment.variables)) and login.logged_in:
        return environment
    # With the address that it is for: a gateway's token must not go to Anthropic.
    lent = {k: v for k, v in theirs.items() if k in program.LOGIN_VARIABLES or k.startswith("ANTHROPIC_")}
    return environment._replace(variables={**environment.variables, **lent})


def variables_of(pid: int) -> dict[str, str]:
    """What a process was started with, which leaves out the `env` of Claude's settings."""
    import psutil

    try:
        return _passable(psutil.Process(pid).environ())
    except (psutil.Error, OSError):
        return {}


def record_service(settings: Settings) -> None:
    """Record the environment of the service's tick. What may be secret goes only to the runtime folder."""
    here = _of_this_process()
    plain = {name: value for name, value in here.variables.items() if is_recorded(name, value)}
    records = {_service_file(settings): {"variables": plain, "umask": here.umask, "limits": here.limits}}
    if in_memory := _memory_file(settings, plain):
        records[in_memory] = {**here.variables}
    for path, record in records.items():
        if files.read_state(path) != record:
            with suppress(OSError):  # a full disk must not stop a rescue
                files.write_state(path, record, durable=False)


def forget_service(settings: Settings) -> None:
    if (ticked := _last_ticks(settings)) and (in_memory := _memory_file(settings, ticked.variables)):
        files.remove(in_memory)
    files.remove(_service_file(settings))


def _last_ticks(settings: Settings) -> Environment | None:
    record = files.read_state(_service_file(settings))
    if not record.keys() >= {"variables", "umask", "limits"}:
        return None
    in_memory = _memory_file(settings, record["variables"])
    variables = (files.read_state(in_memory) if in_memory else {}) | record["variables"]
    return Environment(variables=variables, umask=record["umask"], limits=record["limits"], withheld={})


def _service_file(settings: Settings) -> str:
    return f"{settings.state_dir}/service-environment.json"


def _memory_file(settings: Settings, service: Mapping[str, str]) -> str:
    runtime = service.get("XDG_RUNTIME_DIR", "")
    name = settings.state_dir.replace("/", "-")[-100:]
    return f"{runtime}/ccs/service{name}.json" if os.path.isdir(runtime) else ""


def is_a_shell() -> bool:
    return not role and not program.is_in_session()


def _of_this_process() -> Environment:
    limits = {name: [*resource.getrlimit(getattr(resource, name))] for name in _LIMITS}
    return Environment(variables=_passable(os.environ), umask=_UMASK, limits=limits, withheld={})


def _passable(variables: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in program.without_session(variables).items()
        if name.isascii() and name.isidentifier()
        if name not in _NEVER_PASSED and not name.startswith(_NEVER_PASSED_PREFIXES)
    }


def _is_of_the_machine(name: str, value: str) -> bool:
    if name.startswith(("CLAUDE_CODE_", "DISABLE_")):  # Claude's own switches and sizes
        return value.isdecimal() and len(value) < 10 and name not in program.LOGIN_VARIABLES
    if name in DECLARATIONS:
        return not DECLARATIONS[name].secret
    return name in _OF_THE_MACHINE or name == "CCS_CONFIG_FILE" or name.startswith(("LC_", "XDG_"))


def _still_exists(value: str) -> bool:
    path = value.removeprefix("unix:path=").partition(",")[0]
    return not path.startswith("/") or os.path.exists(path)


def _matching(name: str, fingerprint: str, sources: list[Mapping[str, str]]) -> str | None:
    offers = (source[name] for source in sources if name in source)
    return next((value for value in offers if _fingerprint(value, fingerprint[:4]) == fingerprint), None)


def _fingerprint(value: str, salt: str) -> str:
    """Long enough to tell two values apart, and too short to find a password by."""
    from ccs.core import text

    return salt + text.digest(salt + value, 5)


# It can be read only by setting it, which must not happen once there are threads.
os.umask(_UMASK := os.umask(0o077))
