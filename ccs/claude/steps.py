"""A transcript as the steps of a conversation: backwards from its end, or forwards as it grows."""

import os
import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from ccs.claude import transcript
from ccs.core.text import without_styles

Kind = Literal[
    "queued",  # a prompt is waiting for the running turn; without its text while its hooks run
    "prompt",  # a prompt begins a turn
    "absorbed",  # a queued prompt joins the running turn
    "command",
    "output",  # of a command
    "notice",
    "said",
    "delegated",  # a subagent has started in the background
    "end",
    "error",
    "interrupted",
]

_OUTPUT = re.compile(r"<local-command-std(?:out|err)>(.*)</local-command-std", re.S)


class Step(NamedTuple):
    kind: Kind
    text: str = ""
    at: float = 0
    by_person: bool = False  # of a prompt: through the keyboard, not from a peer or a finished task
    from_queue: bool = False  # of a prompt
    response: str = ""  # of what was said: the blocks of one API response share it
    final: bool = False  # of what was said: no tool call follows
    subagents: bool = False  # of an end: some are still at work in the background
    error: str = ""  # Claude's word for an error


def step_of(record: dict[str, Any]) -> Step | None:
    # On a resume Claude notes the background commands that it lost, and that begins no turn.
    if record.get("isSidechain") or record.get("queueTranscriptOnly"):
        return None
    at = transcript.seconds_of(record.get("timestamp"))
    match record:
        case {"type": "assistant"} if failure := transcript.failure_in(record):
            return Step("error", failure.text, at, error=failure.error)
        # What Claude makes up itself, such as the filler after a resume, is no reply.
        case {"type": "assistant", "message": dict(message)} if message.get("model") != "<synthetic>":
            final = transcript.ends_turn(record)
            return Step("said", transcript.text_of(record), at, response=str(message.get("id")), final=final)
        case {"type": "user", "toolUseResult": {"status": "async_launched"}}:
            return Step("delegated", at=at)
        case {"type": "user"}:
            return _from_user(record, at)
        case {"type": "queue-operation", "operation": "enqueue"}:
            return Step("queued", str(record.get("content", "")), at)
        case {"type": "attachment", "attachment": {"type": "queued_command", "prompt": prompt}}:
            return Step("absorbed", transcript.text_of({"message": {"content": prompt}}), at)
        case {"type": "system", "subtype": "turn_duration"}:
            return Step("end", at=at, subagents=bool(record.get("pendingBackgroundAgentCount")))
        case {"type": "system", "subtype": "local_command", "content": str(text)}:
            return _from_command(text, at)
        case {"type": "system", "subtype": "informational", "content": str(text)}:
            return Step("notice", text, at)
    return None


def backwards(path: str) -> Iterator[Step]:
    records = transcript.records_backwards(path, "user", "assistant", "system", within=None)
    return filter(None, map(step_of, records))


def size_of(path: str | None) -> int:
    try:
        return os.stat(path).st_size if path else 0
    except FileNotFoundError:
        return 0


class Follower:
    """The steps that a conversation gains after `offset`. Its file need not exist yet, and may move."""

    def __init__(self, projects_dir: str, cwd: str, session_id: str, offset: int = 0) -> None:
        self._conversation = projects_dir, cwd, session_id
        self.session_id = session_id
        self._path: str | None = None
        self._offset = offset
        self._size = -1

    @property
    def found(self) -> bool:
        """Whether the file was there at the last look."""
        return self._path is not None

    def new_steps(self) -> Iterator[Step]:
        if not (size := size_of(self._path)):  # entering or leaving a worktree renames it
            self._path = transcript.find(*self._conversation)
            size = size_of(self._path)
        if not self._path or size in (0, self._size):
            return
        try:
            file = open(self._path, "rb")  # noqa: SIM115
        except FileNotFoundError:
            self._path = None
            return
        with file:
            file.seek(min(self._offset, size))
            while line := file.readline(transcript.MAX_LINE):
                if not line.endswith(b"\n") and len(line) < transcript.MAX_LINE:
                    break  # still being written
                self._offset = file.tell()
                if step := step_of(transcript.parse(line) or {}):
                    yield step
        self._size = size


def _from_user(record: dict[str, Any], at: float) -> Step | None:
    text, origin = transcript.text_of(record), record.get("origin")
    if command := _from_command(text, at):
        return command
    if isinstance(origin, dict):
        queued = record.get("promptSource") == "queued"
        return Step("prompt", text, at, by_person=origin.get("kind") == "human", from_queue=queued)
    return Step("interrupted", at=at) if text.startswith(transcript.INTERRUPTED) else None


def _from_command(text: str, at: float) -> Step | None:
    if output := _OUTPUT.match(text):
        return Step("output", without_styles(output[1]).strip(), at)
    return Step("command", text, at) if text.startswith(transcript.COMMAND) else None
