"""What a conversation is about and how it was set up, read from the end of its transcript."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from ccs.claude import transcript
from ccs.claude.registry import Entry
from ccs.core import files
from ccs.core.settings import Settings

MAX_REQUEST = 2000  # characters
OPENING_LINES, OPENING_LINE = 16, 1024 * 1024  # how many count as the opening, and their most bytes
LINE_START = 512  # bytes in which a record shows what kind it is
PAST_REQUEST = 256 * 1024  # how much further back than the request a title or a reply is looked for
DISCONNECTED = "Remote Control disconnected"
CLOSINGS = {"ended or archived": "archived", "no longer reports this session": "deleted"}
TOKEN_KINDS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
PASTE_MARKS = ("<pasted_content id=", "</pasted_content id=")
COMMANDS = ("<command-", "<local-command-", "<bash-")  # a skill's record has a human origin too
# How a record that names no origin starts if nobody typed it as a prompt.
NOT_TYPED = (
    *("/", "<task-notification", "<system-reminder"),
    *("<cross-session-message", "<teammate-message", "[Request interrupted"),
)
LONG = 1024 * 1024
OVERLAP = 128 * 1024  # covers a line that was half written, and those added while we look
KEEP_SUMMARIES = 300  # transcripts, those that were last asked for
QUITTING = ("/exit", "/quit", "exit", "quit", ":q", ":q!", ":wq", ":wq!")
USAGE_KINDS = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cacheWrite": "cache_creation_input_tokens",
    "cacheRead": "cache_read_input_tokens",
}


class Summary(NamedTuple):
    request: str = ""  # the newest human prompt
    requested_at: float = 0
    closed: str = ""  # `archived` or `deleted` in the app. It holds only if the session has no bridge.
    title: str = ""
    context_tokens: int = 0


class Setup(NamedTuple):
    """The model and the mode that a conversation had last. A field is empty if the transcript lacks it."""

    model: str = ""  # that wrote the last reply
    model_switched: bool = False  # by `/model`, since that reply
    permission_mode: str = ""


class Stored(NamedTuple):
    session_id: str
    file: str
    updated_at: float


def summarize(path: str, earlier: Summary | None = None, within: int | None = None) -> Summary:
    """Reads back to the newest request, or only the last `within` bytes if `earlier` sums up the rest."""
    earlier = earlier or Summary()
    request: tuple[str, float] | None = None
    titles: dict[str, str] = {}
    closed, tokens, past_request = "", None, 0
    for line in transcript.lines_backwards(path, within):
        if request and (past_request := past_request + len(line)) > PAST_REQUEST:
            break
        start = line[:LINE_START]
        if b'"tool_use_id"' in start or (tokens is not None and b'"role":"assistant"' in start):
            continue  # most of a long transcript
        matters = (
            b'-title"' in start
            or (tokens is None and (b'"usage"' in line or b'"compact_boundary"' in line))
            or (not request and (_may_be_request(line) or DISCONNECTED.encode() in line))
        )
        if not matters or not (record := transcript.parse(line)) or record.get("isSidechain"):
            continue
        if title := _title(record):
            titles.setdefault(record["type"], title)
        tokens = _context_tokens(record) if tokens is None else tokens
        if not request:
            closed = closed or _closing(record)
            if text := _request(record):
                request = text, transcript.seconds_of(record.get("timestamp"))
        if request and tokens is not None and "custom-title" in titles:
            break
    text, requested_at = request or (earlier.request, earlier.requested_at)
    return Summary(
        request=text[:MAX_REQUEST],
        requested_at=requested_at,
        closed=closed if request else closed or earlier.closed,
        title=titles.get("custom-title")
        or earlier.title
        or opening_title(path)
        or titles.get("ai-title", ""),
        context_tokens=earlier.context_tokens if tokens is None else tokens,
    )


def of_running(projects_dir: str, entry: Entry) -> Summary:
    file = transcript.find(projects_dir, entry.cwd, entry.session_id) if entry.session_id else None
    summary = summarize(file) if file else Summary()
    return summary._replace(closed="") if entry.bridge else summary


def last_setup(path: str) -> Setup:
    model, switched, mode = "", False, ""
    for record in transcript.records_backwards(path, "assistant", "user", "permission-mode"):
        mode = mode or _text(record, "permissionMode")
        if record["type"] == "assistant" and not model:
            model = _text(record.get("message"), "model").replace("<synthetic>", "")
        elif not model and transcript.text_of(record).startswith("<local-command-stdout>Set model to"):
            switched = True
        if mode and (model or switched):
            break
    return Setup(model=model, model_switched=switched, permission_mode=mode)


def can_resume(path: str) -> bool:
    """Claude refuses a file that holds no message."""
    is_long = os.path.getsize(path) > transcript.TAIL
    return is_long or any(transcript.records_backwards(path, "assistant", "user"))


def opening_title(path: str) -> str:
    """The name that the conversation was launched with."""
    return _text(next(_opening_records(path), None), "customTitle")


def stored_at(projects_dir: str, place: str) -> list[Stored]:
    """The conversations that began in a folder, newest first."""
    folder = f"{projects_dir}/{transcript.folder_name(place)}"
    found = []
    for name in files.names_in(folder):
        file, (session_id, extension) = f"{folder}/{name}", os.path.splitext(name)
        if extension == ".jsonl" and is_id(session_id) and os.path.isfile(file):
            found.append(Stored(session_id=session_id, file=file, updated_at=os.path.getmtime(file)))
    return sorted(found, key=lambda stored: stored.updated_at, reverse=True)


def began_elsewhere(path: str, place: str) -> bool:
    """Places can share a folder of transcripts: all Japanese names of one length do."""
    cwd = next(filter(None, (_text(record, "cwd") for record in _opening_records(path))), place)
    return cwd != place and transcript.folder_name(cwd) == transcript.folder_name(place)


def began_by_clear_at(path: str) -> float:
    """When `/clear` made this conversation; 0 if it began otherwise."""
    for record in _opening_records(path):
        if transcript.text_of(record).startswith("<command-name>/clear<"):
            return transcript.seconds_of(record.get("timestamp"))
    return 0


def is_id(text: str) -> bool:
    is_hex = not text.replace("-", "").strip("0123456789abcdef")
    return is_hex and [*map(len, text.split("-"))] == [8, 4, 4, 4, 12]


def _opening_records(path: str) -> Iterator[dict[str, Any]]:
    try:
        with open(path, "rb") as file:
            for _ in range(OPENING_LINES):
                yield transcript.parse(file.readline(OPENING_LINE)) or {}
    except FileNotFoundError:
        return


def _may_be_request(line: bytes) -> bool:
    return b'"queued_command"' in line or (b'"user"' in line and b'"tool_use_id"' not in line)


def _request(record: dict[str, Any]) -> str:
    attachment = record.get("attachment")
    if isinstance(attachment, dict) and attachment.get("type") == "queued_command":  # sent during a turn
        if attachment.get("commandMode", "prompt") != "prompt":
            return ""
        record = {**attachment, "message": {"content": attachment.get("prompt")}}
    elif record.get("type") != "user":
        return ""
    text = transcript.text_of(record).strip()
    origin = _text(record.get("origin"), "kind")
    is_human = origin == "human" or not (origin or text.startswith(NOT_TYPED))
    if not is_human or text.startswith(COMMANDS) or record.get("isMeta") or record.get("isCompactSummary"):
        return ""
    lines = text.split("\n")
    return _untagged("\n".join(line for line in lines if not line.startswith(PASTE_MARKS)).strip())


def _untagged(text: str) -> str:
    """The prompt without ccs's tag, but with its sender if that is not the user."""
    tag, _, rest = text.partition("] ")
    match tag.split(" "):
        case ["[ccs"] | ["[ccs", _, "from", "user"] if rest:
            return rest
        case ["[ccs", _, "from", sender] if rest:
            return f"[from {sender}] {rest}"
    return text


def _closing(record: dict[str, Any]) -> str:
    content = _text(record, "content")
    if (record.get("type"), record.get("subtype")) != ("system", "informational"):
        return ""
    return next((word for sign, word in CLOSINGS.items() if DISCONNECTED in content and sign in content), "")


def _title(record: dict[str, Any]) -> str:
    key = {"custom-title": "customTitle", "ai-title": "aiTitle"}.get(_text(record, "type"))
    return _text(record, key) if key else ""


def _context_tokens(record: dict[str, Any]) -> int | None:
    if record.get("subtype") == "compact_boundary":  # what was counted before it no longer holds
        return _count(record.get("compactMetadata"), "postTokens")
    message = record.get("message") if record.get("type") == "assistant" else None
    usage = message.get("usage") if isinstance(message, dict) else None
    return sum(_count(usage, kind) for kind in TOKEN_KINDS) or None  # an API error counts nothing


def _text(fields: object, key: str) -> str:
    value = fields.get(key) if isinstance(fields, dict) else None
    return value if isinstance(value, str) else ""


def _count(fields: object, key: str) -> int:
    value = fields.get(key) if isinstance(fields, dict) else None
    return value if isinstance(value, int) else 0


def summaries_of(settings: Settings, paths: Iterable[str]) -> dict[str, Summary]:
    """A file that is not there has an empty summary."""
    store = f"{settings.state_dir}/summaries.json"
    remembered = files.read_state(store)
    kept, found = {**remembered}, dict.fromkeys(paths, Summary())
    for path in found:
        known = kept.pop(path, None)
        with suppress(FileNotFoundError):
            stat = os.stat(path)
            found[path] = summary = _summarize_added(path, stat, known)
            if stat.st_size > LONG:
                kept[path] = {"inode": stat.st_ino, "size": stat.st_size, "summary": summary._asdict()}
    if kept != remembered:
        with suppress(OSError):  # a full disk only makes the next listing slower
            files.write_state(store, dict([*kept.items()][-KEEP_SUMMARIES:]), durable=False)
    return found


def _summarize_added(path: str, stat: os.stat_result, known: dict[str, Any] | None) -> Summary:
    if not known or known["inode"] != stat.st_ino or known["size"] > stat.st_size:
        return summarize(path)
    earlier, added = Summary(**known["summary"]), stat.st_size - known["size"]
    return summarize(path, earlier, added + OVERLAP) if added else earlier


def quit_at(sessions_dir: str, session_id: str) -> float:
    """When the person asked to quit, if that is the last thing typed in this conversation; else 0."""
    for line in transcript.lines_backwards(f"{os.path.dirname(sessions_dir)}/history.jsonl", 1024 * 1024):
        record = transcript.parse(line) if session_id.encode() in line else None
        if record and record.get("sessionId") == session_id:
            typed, moment = str(record.get("display")).strip(), record.get("timestamp")
            return moment / 1000 if typed in QUITTING and isinstance(moment, int) else 0
    return 0


def tokens_used(files: Iterable[str]) -> dict[str, int] | None:
    """The tokens that these conversations and their subagents used. None without a transcript."""
    from glob import escape, glob  # slow to import, and only the report needs it

    if not (paths := [*files]):
        return None
    replies: dict[object, dict[str, object]] = {}
    subagents = [
        sub
        for main in paths
        for sub in glob(f"{escape(main.removesuffix('.jsonl'))}/subagents/**/*.jsonl", recursive=True)
    ]
    for path in paths + subagents:
        for line in transcript.lines_backwards(path, within=None):
            record = transcript.parse(line) if b'"usage"' in line else None
            message = record.get("message") if record and record.get("type") == "assistant" else None
            if isinstance(message, dict) and isinstance(message.get("usage"), dict):
                # A reply has a record for each of its blocks, and the last has the final count.
                replies.setdefault(str(message.get("id")), message["usage"])
    counts = {
        name: sum(count for usage in replies.values() if isinstance(count := usage.get(key), int))
        for name, key in USAGE_KINDS.items()
    }
    return counts | {"total": sum(counts.values())}
