"""Claude's transcripts: where they are, their records from the end, and how the last turn ended."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from ccs.core import files

LOGIN_ERROR, LIMIT_ERROR, OVERFLOW_ERROR = "authentication_failed", "rate_limit", "overflow"
MAX_FOLDER_NAME = 200
BLOCK = 64 * 1024
MAX_LINE = 16 * 1024 * 1024  # longer lines hold images or tool output, and are passed over
TAIL = 8 * 1024 * 1024  # how far back a search goes by default
OVERTAKES_WITHIN = 30  # seconds after its prompt, for a reply that is written above it
IN_A_ROW = 3600  # seconds; a failure that comes later than this after the one before is news again
LATE_RESULTS = 8  # an error ends its turn, so only results of calls that were under way can follow it
COMMAND = ("<command-name>", "<command-message>")  # how the record of a slash command begins
INTERRUPTED = "[Request interrupted by user"
_KEEP_ALPHANUMERIC = bytes(byte if bytes([byte]).isalnum() else ord("-") for byte in range(256))
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# "resets 4:58pm (UTC)", or "resets Jan 5, 9am (Asia/Tokyo)"
_STATED = (
    rf"resets (?:(?P<month>{'|'.join(_MONTHS)}) (?P<day>\d\d?)(?:, \d{{4}})?(?:,| at) )?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d))? ?(?P<half>[ap]m) \((?P<zone>[\w/+-]+)\)"
)


def error_of(word: str, text: str) -> str:
    return OVERFLOW_ERROR if text.startswith("Prompt is too long") else word or "unknown"


class Failure(NamedTuple):
    """A turn that ended in an API error. The registry shows such a session as idle."""

    id: str
    error: str  # Claude's word: authentication_failed, rate_limit, server_error, ...
    text: str
    timestamp: str


def folder_name(cwd: str) -> str:
    """The name that Claude gives a place's folder, in `projects` and among its MCP logs."""
    if cwd.isascii() and len(cwd) <= MAX_FOLDER_NAME:
        return cwd.encode().translate(_KEEP_ALPHANUMERIC).decode()
    units = memoryview(cwd.encode("utf-16", "replace")).cast("H")[1:]  # JavaScript counts in these
    name = bytes(_KEEP_ALPHANUMERIC[min(unit, 255)] for unit in units).decode()
    if len(name) <= MAX_FOLDER_NAME:
        return name
    checksum = 0
    for unit in units:
        checksum = (checksum * 31 + unit + 2**31) % 2**32 - 2**31
    return f"{name[:MAX_FOLDER_NAME]}-{_base36(abs(checksum))}"


def expected_path(projects_dir: str, cwd: str, session_id: str) -> str:
    return f"{projects_dir}/{folder_name(cwd)}/{session_id}.jsonl"


def find(projects_dir: str, cwd: str, session_id: str) -> str | None:
    """The conversation's file. It follows Claude into a worktree, but not when it is resumed elsewhere."""
    if os.path.isfile(path := expected_path(projects_dir, cwd, session_id)):
        return path
    elsewhere = (f"{projects_dir}/{folder}/{session_id}.jsonl" for folder in files.names_in(projects_dir))
    return next(filter(os.path.isfile, elsewhere), None)


def path_of(projects_dir: str, cwd: str, session_id: str, *, prompted: bool = True) -> str:
    """Where the conversation's file is, or will be. Only one that was prompted is worth a search."""
    return (prompted and find(projects_dir, cwd, session_id)) or expected_path(projects_dir, cwd, session_id)


def last_write(path: str) -> float:
    """When the conversation or one of its subagents last wrote anything; 0 if it has no file."""
    folder = f"{path.removesuffix('.jsonl')}/subagents"
    times = [0.0]
    with suppress(OSError):
        times.append(os.path.getmtime(path))
        times += (os.path.getmtime(f"{folder}/{name}") for name in files.names_in(folder))
    return max(times)


def lines_backwards(path: str, within: int | None = TAIL) -> Iterator[bytes]:
    """The file's lines, last first, from its last `within` bytes. A missing file has none."""
    try:
        file = open(path, "rb", buffering=0)  # noqa: SIM115
    except FileNotFoundError:
        return
    with file:
        position = file.seek(0, os.SEEK_END)
        floor = 0 if within is None else max(position - within, 0)
        pieces: list[bytes] = []  # of the line that began before `position`, last first
        while position > floor:
            size = min(BLOCK, position - floor)
            position -= size
            block, end = os.pread(file.fileno(), size, position), size
            while (cut := block.rfind(b"\n", 0, end)) >= 0:  # `split` compares byte by byte
                if len(pieces) * BLOCK <= MAX_LINE:
                    yield b"".join([block[cut + 1 : end], *reversed(pieces)])
                pieces, end = [], cut
            if len(pieces) * BLOCK <= MAX_LINE:
                pieces.append(block[:end])
        if floor == 0 and len(pieces) * BLOCK <= MAX_LINE:
            yield b"".join(reversed(pieces))


def parse(line: bytes) -> dict[str, Any] | None:
    """A line's record; None if it is torn or is not one."""
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def records_backwards(path: str, *types: str, within: int | None = TAIL) -> Iterator[dict[str, Any]]:
    """The main conversation's records of these types, newest first."""
    marks = [f'"{name}"'.encode() for name in types]
    parsed = (parse(line) for line in lines_backwards(path, within) if any(mark in line for mark in marks))
    return _in_order(one for one in parsed if one and one.get("type") in types and not one.get("isSidechain"))


def _in_order(backwards: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """2.1.220 may write a quick first reply above its prompt. Such a prompt is given after it."""
    prompt: dict[str, Any] | None = None
    for record in backwards:
        if prompt and (record.get("origin") or not _soon_after(record.get("timestamp"), prompt["timestamp"])):
            yield prompt
            prompt = None
        if record.get("origin") and record.get("timestamp") and record.get("promptSource") != "queued":
            prompt = record
        else:
            yield record
    if prompt:
        yield prompt


def text_of(record: dict[str, Any]) -> str:
    """The text blocks of a user's or an assistant's record."""
    message = record.get("message")
    content = message.get("content") if isinstance(message, dict) else None
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    blocks = (block for block in content if isinstance(block, dict) and block.get("type") == "text")
    return "\n".join(text for block in blocks if isinstance(text := block.get("text"), str))


def ends_turn(record: dict[str, Any]) -> bool:
    """Whether this is a reply after which no tool runs."""
    message = record.get("message")
    return isinstance(message, dict) and message.get("stop_reason") not in (None, "tool_use")


def failure_in(record: dict[str, Any]) -> Failure | None:
    if not record.get("isApiErrorMessage"):
        return None
    return Failure(
        id=str(record.get("uuid") or record.get("timestamp")),
        error=str(record.get("error", "")),
        text=text_of(record),
        timestamp=str(record.get("timestamp", "")),
    )


def last_failure(path: str) -> Failure | None:
    """How the last turn failed, unless a prompt or a compaction has come since."""
    results = 0
    for record in records_backwards(path, "assistant", "user"):
        match record:
            case {"type": "assistant"}:
                return failure_in(record)
            case {"message": {"content": [{"type": "tool_result"}, *_]}}:
                results += 1
        if record.get("origin") or record.get("isCompactSummary") or results > LATE_RESULTS:
            break
    return None


def failing_since(path: str, error: str, since: float) -> float:
    """When the run of turns began that have failed like the one at `since`, with no success in between."""
    for record in records_backwards(path, "assistant"):
        failure, at = failure_in(record), seconds_of(record.get("timestamp"))
        if not failure or failure.error != error or since - at > IN_A_ROW:
            break
        since = at
    return since


def open_turn(path: str, before: float | None = None) -> tuple[float, list[float]]:
    """When the last turn took its last step, or 0 if it has ended; and when slash commands came after it."""
    commands: list[float] = []
    for record in records_backwards(path, "assistant", "user", "system", within=None if before else TAIL):
        if before and seconds_of(record.get("timestamp")) > before:
            continue
        text = text_of(record) or str(record.get("content", ""))
        match record:
            case {"subtype": "turn_duration"}:  # background subagents keep the turn going
                is_open = bool(record.get("pendingBackgroundAgentCount"))
            case {"isApiErrorMessage": True}:
                is_open = False
            case {"message": {"model": "<synthetic>"}} | {"queueTranscriptOnly": True}:
                continue  # written on a resume, and answered by nobody
            case {"type": "assistant"}:
                is_open = not ends_turn(record)
            case _ if text.startswith(COMMAND) and not record.get("origin"):
                commands.append(seconds_of(record.get("timestamp")))
                continue
            case {"type": "user"} if text.startswith(INTERRUPTED):
                is_open = False
            case {"type": "user"} if record.get("origin") or "toolUseResult" in record:
                is_open = True
            case _:
                continue
        return seconds_of(record.get("timestamp")) if is_open else 0, commands
    return 0, commands


def is_in_tool(path: str) -> bool:
    """Whether the last response has called a tool whose result has not come."""
    answered = set()
    for record in records_backwards(path, "assistant", "user"):
        match record:
            case {"type": "user", "message": {"content": [{"tool_use_id": str(call)}, *_]}}:
                answered.add(call)
            case {"type": "assistant", "message": {"content": [*_, {"type": "tool_use", "id": str(call)}]}}:
                if call not in answered:
                    return True
            case _ if record["type"] == "assistant" or record.get("origin"):
                break
    return False


def seconds_of(timestamp: object) -> float:
    """A record's timestamp in seconds since 1970; 0 if it has none."""
    try:
        return datetime.fromisoformat(str(timestamp)).timestamp()
    except (ValueError, OverflowError):
        return 0


def _soon_after(timestamp: object, other: object) -> bool:
    """A longer gap only shows that the clock was set back."""
    return str(timestamp or "") > str(other) and seconds_of(timestamp) - seconds_of(other) < OVERTAKES_WITHIN


def _base36(number: int) -> str:
    digit = "0123456789abcdefghijklmnopqrstuvwxyz"[number % 36]
    return _base36(number // 36) + digit if number >= 36 else digit


def last_reset_time(path: str) -> float:
    return reset_time(next(records_backwards(path, "assistant"), {}))


def reset_time(record: dict[str, Any]) -> float:
    """When the limit resets, in seconds since 1970; 0 if the record does not say, as with an API key."""
    match record:
        case {"quotaLimits": {"resetsAt": int() | float() as moment}} if 0 < moment < 1e11:
            return moment
    stated = re.search(_STATED, text_of(record))  # older versions only say it in words
    said_at = seconds_of(record.get("timestamp"))
    try:
        return _next_occurrence(stated, said_at) if stated and said_at else 0
    except (ValueError, KeyError):  # the latter for an unknown zone
        return 0


def _next_occurrence(stated: re.Match[str], said_at: float) -> float:
    from zoneinfo import ZoneInfo

    said = datetime.fromtimestamp(said_at, ZoneInfo(stated["zone"])).replace(second=0, microsecond=0)
    hour = int(stated["hour"]) % 12 + 12 * (stated["half"] == "pm")
    moment = said.replace(hour=hour, minute=int(stated["minute"] or 0))
    if stated["month"]:
        month = _MONTHS.index(stated["month"]) + 1
        moment = moment.replace(year=said.year + (month < said.month), month=month, day=int(stated["day"]))
    elif moment < said:
        moment += timedelta(days=1)
    return moment.timestamp()
