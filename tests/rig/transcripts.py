"""Made-up records of Claude's transcripts."""

import json


def user(text, kind="human", **more):
    origin = {"origin": {"kind": kind}} if kind else {}
    return {
        "type": "user",
        "message": {"content": text},
        "timestamp": "1970-01-01T00:01:00Z",
        **origin,
        **more,
    }


def reply(tokens, **more):
    usage = {"input_tokens": tokens, "cache_read_input_tokens": tokens, "output_tokens": 7}
    return {"type": "assistant", "message": {"content": [], "usage": usage}, **more}


def notice(why):
    return {"type": "system", "subtype": "informational", "content": f"Remote Control disconnected: {why}"}


def append(file, *records):
    with file.open("a") as out:
        out.writelines((one if isinstance(one, str) else json.dumps(one)) + "\n" for one in records)
    return str(file)


ARCHIVED, DELETED = notice("it was ended or archived"), notice("the server no longer reports this session")
