"""Answering a press of Tab. Loading every command is slow, so their grammar is kept in a file."""

import json
import os
from collections.abc import Iterable
from typing import Any

from ccs.core import files, output
from ccs.core.errors import CcsError
from ccs.core.settings import DECLARATIONS, Settings
from ccs.sessions.context import Context
from ccs.store import sessions as records

COMMANDS_FOLDER = os.path.dirname(os.path.dirname(__file__))
LEDGER_TIMEOUT = 0.5  # seconds
# Elsewhere a `target` is a session.
TAKE_PLACES = ("new", "resolve", "adopt", "restore", "relay start")


def answer(words: list[str]) -> int:
    """The last word is the one being typed. Prints which files the shell should add, then a word a line."""
    settings = Settings()
    try:
        paths, offers = _offers(Context(settings, LEDGER_TIMEOUT), _grammar(settings), words[:-1], words[-1])
    except (CcsError, OSError):  # a prompt is no place for a complaint
        paths, offers = "none", []
    matching = {offer for offer in offers if offer.startswith(words[-1]) and offer.isprintable()}
    output.show("\n".join([paths, *sorted(matching)]))
    return 0


def _grammar(settings: Settings) -> Any:
    path = f"{settings.state_dir}/completion.json"
    changed = sum(entry.stat().st_mtime_ns for entry in os.scandir(COMMANDS_FOLDER) if entry.is_file())
    source, kept = f"{COMMANDS_FOLDER} {changed}", files.read_state(path)
    if kept.get("source") != source:
        from ccs.cli import grammar

        kept = {"source": source, "grammar": grammar.describe()}
        files.write(path, json.dumps(kept).encode(), durable=False)
    return kept["grammar"]


def _offers(context: Context, node: Any, before: list[str], current: str) -> tuple[str, Iterable[str]]:
    names, position, awaited = [], 0, None
    for word in before[1:] if before[:1] == ["help"] else before:
        if awaited:
            awaited = None
        elif word == "--":
            return "none", []
        elif word.startswith("-") and word != "-":
            awaited = node["flags"].get(word)
        elif word in node["commands"]:
            names.append(word)
            node = node["commands"][word]
        else:
            position += 1
    command = " ".join(names)
    if awaited:
        return _values(context, command, awaited, current)
    is_elsewhere = any(word.partition("=")[0] == "--host" for word in before)  # our slugs mean nothing there
    flag, equals, typed = current.partition("=")
    if equals and node["flags"].get(flag):
        paths, values = _values(context, command, node["flags"][flag], typed)
        return paths, [f"{flag}={value}" for value in values]
    if current.startswith("-"):
        return "none", [*node["flags"], "--help"]
    if node["commands"] and not position:
        return "none", [*node["commands"], *([] if before else ["help"])]
    arguments = node["arguments"]
    if arguments and not is_elsewhere and (position < len(arguments) or arguments[-1]["repeats"]):
        return _values(context, command, arguments[min(position, len(arguments) - 1)], current)
    return "none", []


def _values(context: Context, command: str, value: Any, typed: str) -> tuple[str, Iterable[str]]:
    """What a value may be follows from its name in the command's declaration."""
    names = {name.strip("[].").removesuffix("s") for name in value["name"].replace("|", " ").split()}
    if value["choices"]:
        return "none", value["choices"]
    if names & {"slug", "target", "session"}:
        if command not in TAKE_PLACES or "target" not in names:
            return "none", _slugs(context)
        remembered = _remembered(context) if command == "restore" else []
        return "folders", [*remembered, *_places(context.settings, typed)]
    if "key" in names and command.startswith("config"):
        return "none", DECLARATIONS if typed.startswith("CCS_") else [key[4:] for key in DECLARATIONS]
    if "host" in names:
        return "none", context.settings.hosts
    return "files" if names & {"path", "file"} else "none", []


def _slugs(context: Context) -> list[str]:
    return [*context.view().sessions]


def _remembered(context: Context) -> list[str]:
    return [slug for slug in records.slugs(context.ledger) if slug != context.settings.hub_slug]


def _places(settings: Settings, typed: str) -> list[str]:
    from ccs.sessions.places.repositories import Repositories

    repo, at, _ = typed.partition("@")
    if not at:
        # Until something is typed, `owner/repo` would only double the list.
        names = [] if typed.startswith(("/", "./", "../", "~")) else Repositories(settings).names()
        return [name for name in names if typed or "/" not in name]
    from ccs.system.git import Git

    folder = os.path.expanduser(repo)
    git = Git(
        settings, os.path.abspath(folder) if os.path.isdir(folder) else Repositories(settings).require(repo)
    )
    refs = git.refs("refs/heads/", "refs/remotes/")
    return [f"{repo}@{ref.split('/', 2 if ref.startswith('refs/heads/') else 3)[-1]}" for ref in refs]
