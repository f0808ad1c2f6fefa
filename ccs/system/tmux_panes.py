"""What tmux says of a pane. It is apart from `tmux`, so that a hook can know the type and run nothing."""

from typing import NamedTuple

SLUG_OPTION = "@ccs-slug"  # on the session, so that renaming it does not lose it
LAUNCH_OPTION = "@ccs-launch"  # on the pane that claude was started in

FIELDS = (
    "session_id session_name session_attached session_group_attached session_created session_path "
    "session_activity pane_id pane_pid pane_dead pane_dead_status pane_dead_time window_activity "
    f"{SLUG_OPTION} {LAUNCH_OPTION}"
).split()


class Pane(NamedTuple):
    id: str
    pid: int
    dead: bool
    exit_status: int | None
    died_at: float  # of a dead pane; tmux 3.2 only knows when it last printed
    launch: str
    session: str  # the session's id
    session_name: str
    session_path: str
    session_created_at: float
    attached: bool
    slug: str
    key_at: float = 0  # when someone who is attached last pressed a key


def parse(values: list[str]) -> Pane:
    """A pane from the values of `FIELDS`."""
    session, name, attached, group_attached, created, path, key_at, *rest = values
    pane, pid, dead, status, died_at, activity, slug, launch = rest
    return Pane(
        id=pane,
        pid=int(pid or 0),
        dead=dead == "1",
        exit_status=int(status) if status else None,
        died_at=int(died_at or activity or 0) if dead == "1" else 0,
        launch=launch,
        session=session,
        session_name=name,
        session_path=path,
        session_created_at=int(created or 0),
        attached=attached not in ("", "0") or group_attached not in ("", "0"),
        slug=slug,
        key_at=int(key_at or 0) if attached not in ("", "0") else 0,
    )
