"""The shells' completion scripts, and the answer to a press of Tab.

Loading every command is slow, so their grammar is kept in a file, and a press of Tab needs no typer.
"""

import json
import os
from collections.abc import Iterable
from typing import Any, TypedDict

from ccs.cli import render
from ccs.core import files
from ccs.core.errors import CcsError
from ccs.core.settings import DECLARATIONS, Settings
from ccs.sessions.context import Context
from ccs.store import sessions as records

COMMANDS_FOLDER = os.path.dirname(__file__)
LEDGER_TIMEOUT = 0.5  # seconds
# Elsewhere a `target` is a session.
TAKE_PLACES = ("new", "resolve", "adopt", "restore", "relay start")

# Each script only passes on the words so far, so one that was saved to a file never goes stale.
# The answer's first line says which names of files to offer as well: none, folders or files.
SCRIPTS = {
    "bash": r"""
_ccs() {
    local words word current files quoted before
    # Not COMP_WORDS, which bash splits at @ and =. Without -r, backslashes are taken out.
    IFS=$' \t' read -a words <<< "${COMP_LINE:0:COMP_POINT}."
    words=("${words[@]#[\"\']}")
    current=${words[${#words[@]}-1]%.}
    words[${#words[@]}-1]=$current
    # bash replaces only what follows the last of these, and an @ with it.
    before=${current%"${current##*[=:]}"}
    [[ $2 == @* ]] && before=${current%@*}
    [[ $current == *@* && $2 != *@* ]] && before=${current%@*}@
    [[ $COMP_LINE == *[\"\']"$2" ]] && before= quoted=1
    COMPREPLY=()
    {
        read -r files
        if [[ $files != none ]]; then
            [[ $files == folders ]] && files=-d || files=-f
            while IFS= read -r word; do
                [[ -d ${word/#\~/$HOME} ]] && word+=/
                COMPREPLY+=("$word")
            done < <(compgen "$files" -- "${current#--*=}")
        fi
        while IFS= read -r word; do COMPREPLY+=("${word#"$before"}"); done
    } < <(command ccs completion bash -- "${words[@]:1}" 2>/dev/null)
    for word in "${!COMPREPLY[@]}"; do
        current=${COMPREPLY[word]}
        if [[ -z $quoted ]]; then
            [[ $current == \~/?* ]] && before=\~/ current=${current#\~/} || before=
            [[ $current == \~/ ]] || printf -v current %s%q "$before" "$current"
        fi
        [[ $current == */ || -n $quoted ]] || current+=' '
        COMPREPLY[word]=$current
    done
}
complete -o nospace -F _ccs ccs
""",
    "zsh": r"""
#compdef ccs
_ccs() {
    local -a answer
    local found=1
    answer=("${(@f)$(command ccs completion zsh -- "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")
    compadd -- "${(@)answer[2,-1]}" && found=0
    compset -P '--*='
    case $answer[1] in
        folders) _path_files -/ && found=0 ;;
        files) _files && found=0 ;;
    esac
    return found
}
if [[ $funcstack[1] == _ccs ]]; then
    _ccs "$@"
else
    (( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
    compdef _ccs ccs
fi
""",
    "fish": r"""
function __ccs_complete
    set -l current (commandline -ct)
    set -l plain (string unescape -- "$current")
    set -l words (commandline -opc)
    set -e words[1]
    set -l answer (command ccs completion fish -- $words "$plain" 2>/dev/null)
    set -l flag (string match -r -- '^--[^=]*=' "$current")
    set -l path (string replace -r -- '^--[^=]*=' '' "$current")
    switch "$answer[1]"
        case folders
            __fish_complete_directories "$path" ''
        case files
            string join \n -- "$flag"(__fish_complete_path "$path")
    end
    set -e answer[1]
    string join \n -- $answer
end
complete -c ccs -e
complete -c ccs -f -a '(__ccs_complete)'
""",
}


class Value(TypedDict):
    """An argument, or the value of a flag."""

    name: str
    choices: list[str]
    repeats: bool


class Grammar(TypedDict):
    commands: dict[str, "Grammar"]
    flags: dict[str, Value | None]
    arguments: list[Value]


def answer(words: list[str]) -> int:
    """The last word is the one being typed. Prints which files the shell should add, then a word a line."""
    settings = Settings()
    try:
        paths, offers = _offers(Context(settings, LEDGER_TIMEOUT), _grammar(settings), words[:-1], words[-1])
    except (CcsError, OSError):  # a prompt is no place for a complaint
        paths, offers = "none", []
    matching = {offer for offer in offers if offer.startswith(words[-1]) and offer.isprintable()}
    render.draw("\n".join([paths, *sorted(matching)]))
    return 0


def _grammar(settings: Settings) -> Grammar:
    path = f"{settings.state_dir}/completion.json"
    changed = sum(entry.stat().st_mtime_ns for entry in os.scandir(COMMANDS_FOLDER) if entry.is_file())
    source, kept = f"{COMMANDS_FOLDER} {changed}", files.read_state(path)
    if kept.get("source") != source:
        import typer

        from ccs.cli import app

        kept = {"source": source, "grammar": _describe(typer.main.get_command(app.build()))}
        files.write(path, json.dumps(kept).encode(), durable=False)
    grammar: Grammar = kept["grammar"]
    return grammar


def _describe(command: Any) -> Grammar:
    """From the same declarations that parse the command. Typer keeps their types private."""
    shown = [param for param in command.params if not param.hidden]
    options = [param for param in shown if param.param_type_name == "option"]
    return {
        "commands": {
            name: _describe(child)
            for name, child in getattr(command, "commands", {}).items()
            if not child.hidden
        },
        "flags": {
            flag: None if option.is_flag or option.count else _value(option)
            for option in options
            for flag in (*option.opts, *option.secondary_opts)
        },
        "arguments": [_value(param) for param in shown if param not in options],
    }


def _value(param: Any) -> Value:
    from ccs.cli.options import MODES

    choices = MODES if "--permission-mode" in param.opts else getattr(param.type, "choices", ())
    return {
        "name": f"{param.name} {param.metavar or ''}".lower(),
        "choices": [str(getattr(choice, "value", choice)) for choice in choices],
        "repeats": param.nargs == -1,
    }


def _offers(context: Context, node: Grammar, before: list[str], current: str) -> tuple[str, Iterable[str]]:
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
    if equals and (awaited := node["flags"].get(flag)):
        paths, values = _values(context, command, awaited, typed)
        return paths, [f"{flag}={value}" for value in values]
    if current.startswith("-"):
        return "none", [*node["flags"], "--help"]
    if node["commands"] and not position:
        return "none", [*node["commands"], *([] if before else ["help"])]
    arguments = node["arguments"]
    if arguments and not is_elsewhere and (position < len(arguments) or arguments[-1]["repeats"]):
        return _values(context, command, arguments[min(position, len(arguments) - 1)], current)
    return "none", []


def _values(context: Context, command: str, value: Value, typed: str) -> tuple[str, Iterable[str]]:
    """What a value may be follows from its name in the command's declaration."""
    names = {name.strip("[].").removesuffix("s") for name in value["name"].replace("|", " ").split()}
    if value["choices"]:
        return "none", value["choices"]
    if names & {"slug", "target", "session"}:
        if command not in TAKE_PLACES or "target" not in names:
            return "none", context.view().sessions
        remembered = _remembered(context) if command == "restore" else []
        return "folders", [*remembered, *_places(context.settings, typed)]
    if "key" in names and command.startswith("config"):
        return "none", DECLARATIONS if typed.startswith("CCS_") else [key[4:] for key in DECLARATIONS]
    if "host" in names:
        return "none", context.settings.hosts
    return "files" if names & {"path", "file"} else "none", []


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
