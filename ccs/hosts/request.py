"""What a command line means on another machine. Only the few words that name something here are looked at."""

from collections.abc import Iterator
from typing import NamedTuple

from ccs.core.errors import UsageError

HERE = "local"  # this machine, wherever a host is named

FILES_READ = ("--prompt-file", "--file")
FILE_WRITTEN = "--out"
FILE_ATTACHED = "--attach-file"  # refused: Claude reads it after the command, when a copy would be gone
# Their values may look like any of our options, or like a path.
FREE_TEXT = ("--claude-arg", "--check", "--expect", "--label")
TAKE_TARGETS = ("new", "resolve", "adopt", "restore", "relay")


class Request(NamedTuple):
    """A command for ccs. The numbers are positions in `words`."""

    words: tuple[str, ...]
    files_read: tuple[int, ...] = ()
    file_written: int | None = None
    under_home: tuple[int, ...] = ()  # targets whose `~` the shell here may have expanded
    takes_input: bool = False  # a file named `-`
    converses: bool = False  # reads answers from standard input, terminal or not
    full_screen: bool = False
    as_json: bool = False


def split_host(arguments: list[str]) -> tuple[str | None, list[str]]:
    """The value of `--host`, and the other arguments."""
    words = _separated(arguments, ("--host",))
    places = [place for place, word in _own_words(words) if word == "--host"]
    if not places:
        return None, arguments
    if len(places) > 1:
        raise UsageError("give --host once", "for every machine, `ls`, `top` and `doctor` take --all-hosts")
    (place,) = places
    if place + 1 == len(words):
        raise UsageError("--host needs a machine's name, as in `ccs --host box ls`")
    return words[place + 1], words[:place] + words[place + 2 :]


def understand(arguments: list[str], home: str) -> Request:
    words = _separated(arguments, (*FILES_READ, FILE_WRITTEN))
    own = dict(_own_words(words))
    if any(word.partition("=")[0] == FILE_ATTACHED for word in own.values()):
        raise UsageError(
            f"{FILE_ATTACHED} does not go with --host",
            "send text with --file, or copy the file with scp and name the copy in the message",
        )
    values = {place + 1: word for place, word in own.items() if place + 1 < len(words)}
    read = [place for place, option in values.items() if option in FILES_READ]
    written = [place for place, option in values.items() if option == FILE_WRITTEN]
    if sum(words[place] == "-" for place in read) > 1:
        raise UsageError("only one file can be `-`, standard input", "give the other a path")
    targets = own if words[:1] and words[0] in TAKE_TARGETS and home != "/" else {}
    return Request(
        words=tuple(words),
        files_read=tuple(place for place in read if words[place] != "-"),
        file_written=written[-1] if written else None,
        under_home=tuple(place for place, word in targets.items() if f"{word}/".startswith(f"{home}/")),
        takes_input=any(words[place] == "-" for place in read),
        converses="--pick" in own.values(),
        full_screen=words[:1] in (["attach"], ["top"]) or words[:2] == ["hub", "attach"],
        as_json="--json" in own.values(),
    )


def _own_words(words: list[str]) -> Iterator[tuple[int, str]]:
    """Each word before `--` that is not known to be an option's value."""
    numbered = enumerate(words)
    for place, word in numbered:
        if word == "--":
            return
        yield place, word
        if word in (*FREE_TEXT, *FILES_READ, FILE_WRITTEN, "--host"):
            next(numbered, None)


def _separated(arguments: list[str], options: tuple[str, ...]) -> list[str]:
    """With `--option=value` as two words, for these options."""
    words = [*arguments]
    for place, word in reversed([*_own_words(arguments)]):
        option, equals, value = word.partition("=")
        if equals and option in options:
            words[place : place + 1] = option, value
    return words
