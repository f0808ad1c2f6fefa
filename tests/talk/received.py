"""What reached Claude, and how its turns went."""

import json

from ccs.talk import wait


def turn_now(context, message_id):
    return wait.result_of(context, message_id, 0).turn


def finished_turn(context, message_id, timeout):
    result = wait.result_of(context, message_id, timeout)
    if error := result.error():
        raise error
    return result.turn


def heard(machine):
    """All that the user's side has said, in the newest request to the API."""
    messages = machine.api_requests()[-1]["body"]["messages"]
    return "\n".join(texts([message["content"] for message in messages if message["role"] != "assistant"]))


def texts(value):
    if isinstance(value, str):
        return [value]
    if isinstance(value, dict):
        return texts([value[key] for key in ("text", "content") if key in value])
    return [text for item in value for text in texts(item)]


def prompts(machine, session_id):
    """Each prompt that the conversation took in, as a turn of its own or in the middle of one."""
    found = []
    for record in machine.transcript(session_id):
        if record["type"] == "user" and record.get("origin"):
            found.append("".join(texts(record["message"]["content"])))
        elif record.get("attachment", {}).get("type") == "queued_command":
            found.append("".join(texts(record["attachment"]["prompt"])))
    return found


def pane_of(machine, session):
    return machine.tmux("display-message", "-p", "-t", f"={session}:", "#{pane_id}").out.strip()


def keys(machine, slug, *names):
    machine.tmux("send-keys", "-t", f"=cc/{slug}:", *names)


def question(*questions):
    """The mock's script for AskUserQuestion, from (text, whether several answers go, labels)."""
    asked = [
        {
            "question": text,
            "header": text[:8],
            "multiSelect": several,
            "options": [{"label": label, "description": "this one"} for label in labels],
        }
        for text, several, labels in questions
    ]
    return "CALL AskUserQuestion " + json.dumps({"questions": asked})
