"""What the report says, whichever way it is printed."""

import time
from typing import Any, NamedTuple

from ccs.cli import relay_view
from ccs.cli.relay_view import length, moment
from ccs.cli.table import Column
from ccs.core.text import one_line

Facts = dict[str, Any]

ROUND_COLUMNS = [*relay_view.ROUND_COLUMNS, Column(title="TOKENS", optional=True)]


class Item(NamedTuple):
    lead: str
    text: str
    more: str = ""


def title(facts: Facts) -> str:
    times = (time.strftime("%a %b %d %H:%M", time.localtime(facts[key] / 1000)) for key in ("since", "until"))
    return " to ".join(times)


def questions(facts: Facts) -> list[Item]:
    items = []
    for one in facts["questions"]:
        where = "held for you" if one["state"] == "held" else f"with {one['commander']}"
        details = f" Details: `ccs inbox {one['id']}`" if one["file"] else ""
        heading = f"{one['slug'] or 'a shell'} asked at {moment(one['askedAt'])}; {where}"
        items.append(Item(f"#{one['id']}", heading, one_line(one["text"]) + details))
    return items


def rounds(relay: Facts) -> list[list[str]]:
    return [[*relay_view.round_cells(one), count(one["tokens"])] for one in relay["rounds"]]


def totals(relay: Facts) -> str:
    used = [one["tokens"] for one in relay["rounds"] if one["tokens"]]
    kinds = {"input": "in", "output": "out", "cacheWrite": "cache write", "cacheRead": "cache read"}
    parts = (f"{_short(sum(one[kind] for one in used))} {word}" for kind, word in kinds.items())
    return f"Tokens: {', '.join(parts)}." if used else ""


def lists(facts: Facts) -> dict[str, list[Item]]:
    """Those that follow the timeline, by heading."""
    return {
        "Cut off": [
            Item(moment(one["at"]), f"{one['slug']} was cut off in a turn") for one in facts["cutOff"]
        ],
        "Decisions": [*map(_decision, facts["decisions"])],
        "Restarts": [Item(moment(one["at"]), f"{one['slug']} {one['what']}") for one in facts["restarts"]],
        "Alerts": [
            Item(moment(one["at"]), f"{one['slug'] or 'ccs'} {one['kind']}: {one['reason']}")
            for one in facts["alerts"]
        ],
    }


def worked(session: Facts) -> str:
    return length(seconds) if (seconds := session["seconds"]["working"]) else "-"


def count(tokens: dict[str, int] | None) -> str:
    return _short(tokens["total"]) if tokens else "-"


def _short(number: int) -> str:
    if number < 1000:
        return str(number)
    return f"{number / 1e3:.1f}k" if number < 999_950 else f"{number / 1e6:.1f}M"


def _decision(one: Facts) -> Item:
    if one["questionId"] is None:
        return Item(moment(one["at"]), f"{one['by']} {_cut(one['what'])} ({one['slug']})")
    asked = f"#{one['questionId']} {one['slug'] or 'a shell'}: {_cut(one['question'])}"
    return Item(moment(one["at"]), asked, f"{one['by']}: {_cut(one['what'])}")


def _cut(text: str) -> str:
    text = one_line(text)
    return text if len(text) <= 400 else text[:400] + "…"
