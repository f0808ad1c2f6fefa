"""What the hub remembers between ticks. Plain files, so that a damaged ledger cannot stop a rescue."""

import contextlib
import os
from typing import Any, NamedTuple

from ccs.core import files
from ccs.core.locks import Lock
from ccs.core.settings import Settings


class HubRecord(NamedTuple):
    """Times named `uptime` are on the clock of `boot`, which nobody can set."""

    session_id: str = ""  # the last conversation that was seen ready
    previous_session_id: str = ""
    restarts: int = 0
    intent: str = ""  # fresh, resume or down: asked for by a person and not yet done

    # The latest start.
    launch: str = ""
    boot: str = ""
    start_uptime: float = 0.0
    automatic: bool = False
    pid: int = 0  # 0 until it has been ready
    process_start: str = ""

    # As the shell had them from which a person last started it.
    umask: int = -1
    limits: dict[str, list[int]] = {}  # noqa: RUF012

    # The brake.
    crashes: int = 0
    death_counted: bool = False
    retry_uptime: float = 0.0  # when the next start is due; while it is held, when that began
    held: bool = False

    # The login, as last asked.
    login_asked_uptime: float = 0.0
    login_stamp: str = ""  # empty until claude has answered
    login_method: str = ""
    logged_out: bool = False
    remote_control_possible: bool = False
    outdated_failure: str = ""  # a failed turn from before the newest login

    no_rc_ticks: int = 0
    no_rc_restarts: int = 0
    unseen_uptime: float = 0.0  # since when it has been running without a usable registry file

    # What hub.log was last told, so that it gets one line for each change.
    logged_state: str = ""
    logged_problem: str = ""
    problem_at: float = 0.0  # since when every tick has failed
    logged_settings: str = ""


def _key(field: str) -> str:
    first, *rest = field.split("_")
    return first + "".join(word.title() for word in rest)


def load(settings: Settings) -> HubRecord:
    """Whatever is missing, or not of the right type, takes its default."""
    stored = files.read_state(f"{settings.hub_home}/state.json")
    fields: dict[str, Any] = {name: stored.get(_key(name)) for name in HubRecord._fields}
    return HubRecord(
        **{name: v for name, v in fields.items() if type(v) is type(HubRecord._field_defaults[name])}
    )


def save(settings: Settings, state: HubRecord) -> None:
    files.write_state(
        f"{settings.hub_home}/state.json", {_key(name): v for name, v in state._asdict().items()}
    )


def try_save(settings: Settings, state: HubRecord) -> None:
    """Save the record if possible. A full disk must not stop a rescue."""
    with contextlib.suppress(OSError):
        save(settings, state)


def lock(settings: Settings) -> Lock:
    """The lock for judging, starting or stopping the hub. It waits long enough for two launches."""
    return Lock(settings.state_dir, "hub", 2 * settings.new_timeout + 30)


def is_paused(settings: Settings) -> bool:
    return os.path.exists(f"{settings.hub_home}/paused")


def set_paused(settings: Settings, paused: bool) -> None:
    if paused:
        files.write(f"{settings.hub_home}/paused", b"")
    else:
        files.remove(f"{settings.hub_home}/paused")


def record_conversation(settings: Settings, launch: str, session_id: str) -> None:
    """Record the conversation that a hook told of, in a file of its own: a tick may hold the lock."""
    files.write_state(f"{settings.state_dir}/hub-conversation.json", {launch: session_id})


def recorded_conversation(settings: Settings, launch: str) -> str:
    return str(files.read_state(f"{settings.state_dir}/hub-conversation.json").get(launch, ""))
