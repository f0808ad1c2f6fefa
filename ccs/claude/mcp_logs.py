"""Whether a session's MCP servers connected. Each claude keeps a log for each server, by folder."""

import os
from collections.abc import Collection

from ccs.claude import transcript
from ccs.core import files

FOLDER_START = "mcp-logs-"
CONNECTED, FAILED = "Successfully connected", "Connection failed"
LOGS_EARLY = 5  # seconds by which a log may be older than its claude's registry entry


def outcomes(log_dir: str, cwd: str, session_ids: Collection[str], started_at: float) -> dict[str, bool]:
    """For each server with a log of this claude, whether its last attempt to connect succeeded.

    `session_ids` are all the conversations that it has had: other claudes log to the same folder.
    """
    place, found = f"{log_dir}/{transcript.folder_name(cwd)}", {}
    for name in sorted(files.names_in(place)):
        if name.startswith(FOLDER_START) and os.path.isdir(folder := f"{place}/{name}"):
            for log in sorted(files.names_in(folder)):  # their names are times
                is_recent = os.path.getmtime(f"{folder}/{log}") >= started_at - LOGS_EARLY
                if is_recent and (connected := _connected(f"{folder}/{log}", session_ids)) is not None:
                    found[name.removeprefix(FOLDER_START)] = connected
    return found


def _connected(log: str, session_ids: Collection[str]) -> bool | None:
    """A healthy server's own stderr is logged as an error too, and may say anything."""
    for line in transcript.lines_backwards(log, None):
        record = transcript.parse(line) if b"onnect" in line or b"dial_failed" in line else None
        if record and str(record.get("sessionId")) in session_ids and record.get("event") != "server_stderr":
            text = str(record.get("error") or record.get("debug"))
            if text.startswith((CONNECTED, FAILED)) or record.get("event") == "dial_failed":
                return text.startswith(CONNECTED)
    return None
