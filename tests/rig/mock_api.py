"""A loopback stand-in for the Messages API, enough for the real Claude Code.

The newest human text is a script. Upper-case keywords choose the reply:

    (none)           reply "echo: <text>" (long text: its length and both ends)
    SAY text         reply with the rest of that line
    TOOL [command]   ask for Bash (the rest of the line; the default needs permission)
    CALL Name {json} ask for any tool with that input
    ASK              ask for AskUserQuestion
    a THEN b         once the tool of step a has run, go on with step b in the same turn
    SLOW n           take n seconds over the reply (put it before SAY or TOOL)
    HOLD name        hold the reply until `release(name)` (likewise)
    TOKENS n         report n input tokens (likewise)
    ERROR nnn [k]    answer with that HTTP status (only the first k times, if given)
    LIMIT [s [k]]    a usage limit that resets in s seconds, or at s if that is a Unix time (default 3600)
    CREDIT           400 "credit balance is too low"
    OVERFLOW         400 "prompt is too long"

The last tool result of a script is answered with "tool result: <its start>". Requests that offer no
tools (titles and other side queries) get a fixed reply.
"""

import collections
import json
import re
import threading
import time
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ERRORS = {
    400: ("invalid_request_error", "mock bad request"),
    401: ("authentication_error", "invalid x-api-key"),
    403: ("permission_error", "mock forbidden"),
    404: ("not_found_error", "Not found"),
    429: ("rate_limit_error", "This request would exceed your rate limit."),
    529: ("overloaded_error", "Overloaded"),
}
QUESTION = {
    "question": "Which colour?",
    "header": "Colour",
    "multiSelect": False,
    "options": [{"label": "Red", "description": "the first"}, {"label": "Blue", "description": "the second"}],
}
REMINDER = re.compile(r"<system-reminder>.*?</system-reminder>", re.S)


class MockApi(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, log):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.log = log
        self.lock = threading.Lock()
        self.rules = []
        self.released = set()
        self.closed = False
        self.failures = collections.Counter()
        self.next_steps = {}  # by the id of the tool call that they follow
        log.touch()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def on(self, pattern, script, times=None):
        """Answer prompts that match the regular expression with `script`. The newest rule wins.

        For prompts that a test does not write. `script` may be a function of the prompt.
        """
        with self.lock:
            self.rules.insert(0, {"pattern": pattern, "script": script, "times": times})

    def forget_rules(self):
        with self.lock:
            self.rules.clear()

    def release(self, name):
        self.released.add(name)

    def requests(self):
        with self.lock:
            return [json.loads(line) for line in self.log.read_bytes().splitlines()]

    def close(self):
        self.closed = True
        threading.Thread(target=lambda: (self.shutdown(), self.server_close()), daemon=True).start()

    def record(self, **fields):
        with self.lock, self.log.open("a") as log:
            log.write(json.dumps({"time": time.time(), **fields}) + "\n")

    def script_for(self, prompt):
        script = prompt
        with self.lock:
            for rule in self.rules:
                if rule["times"] != 0 and re.search(rule["pattern"], prompt):
                    rule["times"] = rule["times"] and rule["times"] - 1
                    script = rule["script"]
                    break
        return script(prompt) if callable(script) else script

    def still_failing(self, step, times):
        with self.lock:
            self.failures[step] += 1
            return not times or self.failures[step] <= int(times)


def blocks(content):
    return [say(content)] if isinstance(content, str) else content or []


def newest(body):
    """The last thing the user side said: (the id of the tool call it answers or None, text)."""
    for message in reversed(body.get("messages", [])):
        if message["role"] == "assistant":
            break
        for block in reversed(blocks(message["content"]) if message["role"] == "user" else []):
            if block["type"] == "tool_result":
                parts = [part.get("text", "") for part in blocks(block.get("content"))]
                return block["tool_use_id"], REMINDER.sub("", "\n".join(parts)).strip()
            if text := REMINDER.sub("", block.get("text", "")).strip():
                return None, text
    return None, ""


def brief(text):
    return text if len(text) <= 400 else f"[{len(text)} chars] {text[:150]} ... {text[-150:]}"


def say(text):
    return {"type": "text", "text": text}


def call(name, arguments):
    return {"type": "tool_use", "id": "toolu_" + uuid.uuid4().hex, "name": name, "input": arguments}


def choose(step):
    if m := re.search(r"\bCALL (\S+) (\{.*\})", step):
        return call(m[1], json.loads(m[2]))
    if m := re.search(r"\bTOOL\b(.*)", step):
        return call("Bash", {"command": m[1].strip() or "touch mock-tool-ran", "description": "mock"})
    if re.search(r"\bASK\b", step):
        return call("AskUserQuestion", {"questions": [QUESTION]})
    if m := re.search(r"\bSAY (.+)", step):
        return say(m[1])
    return say("echo: " + brief(step))


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        self.fail(404)

    do_HEAD = do_GET

    def do_POST(self):
        try:
            self.answer(json.loads(self.rfile.read(int(self.headers.get("content-length", 0)))))
        except ValueError as error:
            self.fail(400, f"mock: bad JSON: {error}")

    def handle(self):
        with suppress(ConnectionError):  # the client was interrupted or killed
            super().handle()

    def answer(self, body):
        path = self.path.split("?")[0]
        tool_id, text = newest(body)
        main = path == "/v1/messages" and bool(body.get("tools"))
        self.server.record(path=path, main=main, tool_result=bool(tool_id), text=text, body=body)
        if path == "/v1/messages/count_tokens":
            return self.send_json(200, {"input_tokens": 100})
        if path != "/v1/messages":
            return self.fail(404)
        if not main:
            return self.reply(body, say('{"title": "Mock title"}'))
        if tool_id and not self.server.next_steps.get(tool_id):
            return self.reply(body, say("tool result: " + brief(text)))
        script = self.server.next_steps[tool_id] if tool_id else self.server.script_for(text)
        step, *rest = re.split(r"\s+THEN\s+", script, maxsplit=1)
        if failure := self.failure(step):
            return self.fail(*failure)
        block = choose(step)
        if rest and "id" in block:
            self.server.next_steps[block["id"]] = rest[0]
        return self.reply(body, block, step)

    def failure(self, step):
        if (m := re.search(r"\bERROR (\d{3})(?: (\d+))?", step)) and self.server.still_failing(step, m[2]):
            return (int(m[1]),)
        if (m := re.search(r"\bLIMIT\b(?: (\d+))?(?: (\d+))?", step)) and self.server.still_failing(
            step, m[2]
        ):
            when = int(m[1] or 3600)
            reset = when if when > 10**9 else int(time.time()) + when
            limit = {"status": "rejected", "reset": reset, "representative-claim": "five_hour"}
            return 429, None, {f"anthropic-ratelimit-unified-{key}": value for key, value in limit.items()}
        if re.search(r"\bCREDIT\b", step):
            return 400, "Your credit balance is too low to access the Anthropic API."
        if re.search(r"\bOVERFLOW\b", step):
            return 400, "prompt is too long: 1250000 tokens > 1000000 maximum"
        return None

    def fail(self, status, message=None, headers=None):
        kind, default = ERRORS.get(status, ("api_error", "Internal server error"))
        error = {"type": kind, "message": message or default}
        self.send_json(status, {"type": "error", "error": error}, headers)

    def send_json(self, status, value, headers=None):
        data = json.dumps(value).encode()
        self.send_response(status)
        usual = {"content-type": "application/json", "content-length": len(data)}
        for key, item in (usual | (headers or {})).items():
            self.send_header(key, str(item))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def reply(self, body, block, step=""):
        is_text = block["type"] == "text"
        stop = {"stop_reason": "end_turn" if is_text else "tool_use", "stop_sequence": None}
        tokens = re.search(r"\bTOKENS (\d+)", step)
        usage = {"input_tokens": int(tokens[1]) if tokens else 100, "output_tokens": 10}
        usage |= {"cache_creation_input_tokens": 0, "cache_read_input_tokens": 0}
        message = {"id": "msg_" + uuid.uuid4().hex, "type": "message", "role": "assistant"}
        message |= {"model": body.get("model"), "content": [], "stop_reason": None, "usage": usage}
        if not body.get("stream"):
            self.delay(step, lambda: None)
            self.send_json(200, message | stop | {"content": [block]})
            return
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.event("message_start", message=message)
        self.delay(step, lambda: self.event("ping"))
        if is_text:
            start, delta = say(""), {"type": "text_delta", "text": block["text"]}
        else:
            start = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        self.event("content_block_start", index=0, content_block=start)
        self.event("content_block_delta", index=0, delta=delta)
        self.event("content_block_stop", index=0)
        self.event("message_delta", delta=stop, usage=usage)
        self.event("message_stop")

    def delay(self, step, ping):
        slow = re.search(r"\bSLOW (\d+(?:\.\d+)?)", step)
        hold = re.search(r"\bHOLD (\w+)", step)
        pinged = time.monotonic()
        end = pinged + (float(slow[1]) if slow else 0)
        while time.monotonic() < end or (hold and hold[1] not in self.server.released):
            if self.server.closed:
                return
            time.sleep(0.02)
            if time.monotonic() > pinged + 1:
                ping()
                pinged = time.monotonic()

    def event(self, name, **fields):
        self.wfile.write(f"event: {name}\ndata: {json.dumps({'type': name, **fields})}\n\n".encode())
