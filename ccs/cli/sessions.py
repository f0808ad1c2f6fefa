"""`ccs new`, `resolve`, `ls`, `agents`, `attach`, `kill` and `gc`. Each imports only what it needs."""

import os
import shlex
import sys
import textwrap
import unicodedata
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, NotRequired, TypedDict

import typer
from typer.core import TyperCommand

from ccs.cli import ls as listing
from ccs.cli import options, render
from ccs.cli.context import current_context
from ccs.cli.options import (
    AlwaysJson,
    AttachFiles,
    ClaudeArgs,
    Json,
    Labels,
    Model,
    PermissionMode,
    Tmp,
    Trust,
    Yes,
)
from ccs.cli.render import Column, Hint, Part
from ccs.core.errors import CcsError, UsageError
from ccs.core.logs import show_warning
from ccs.core.text import one_line, tilde
from ccs.sessions.model import Snapshot

if TYPE_CHECKING:
    from ccs.sessions.kill import Closed
    from ccs.sessions.launch import Launched

app = typer.Typer()

Target = Annotated[
    str | None,
    typer.Argument(
        metavar="[TARGET]", help="A path, a repository's name, or REPO@BRANCH for a worktree of that branch."
    ),
]
Name = Annotated[
    str, typer.Option("--name", metavar="NAME", help="The slug to use, for a further session in one place.")
]
Long = Annotated[
    bool, typer.Option("--long", "-l", help="Add memory, time since its last activity, and last request.")
]


class LaunchJson(TypedDict):
    """What `new`, `adopt` and `restart` print."""

    slug: str
    name: str
    sessionId: str
    path: str
    tmux: str
    transcript: str
    created: bool
    running: bool
    promptSent: NotRequired[bool]


class PlaceJson(TypedDict):
    slug: str
    path: str


class ClosedJson(TypedDict):
    slug: str | None
    sessionId: str
    path: str
    resume: str  # the command that undoes it
    pending: bool


class GcItem(TypedDict):
    kind: str
    name: str
    path: str
    reason: str


class GcJson(TypedDict):
    applied: bool
    kept: list[GcItem]
    removable: NotRequired[list[GcItem]]  # without --yes; with it, the next two
    removed: NotRequired[list[GcItem]]
    failed: NotRequired[list[GcItem]]


class WithPrompt(TyperCommand):
    """Keeps what follows `--` apart, where typer would take its first word for the target."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.meta["prompt"] = " ".join(args[end + 1 :])
        return super().parse_args(ctx, args[:end])

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- PROMPT...]"]


@app.command(cls=WithPrompt, context_settings={"allow_extra_args": True})
def new(
    ctx: typer.Context,
    target: Target = None,
    tmp: Tmp = False,
    name: Name = "",
    label: Labels = None,
    session_id: Annotated[
        str, typer.Option("--session-id", metavar="UUID", help="The id for the new conversation.")
    ] = "",
    model: Model = "",
    permission_mode: PermissionMode = "",
    claude_arg: ClaudeArgs = None,
    trust: Trust = False,
    keep_alive: Annotated[
        bool, typer.Option("--keep-alive", help="Have the service bring it back whenever it dies.")
    ] = False,
    prompt_file: Annotated[
        str | None,
        typer.Option(
            "--prompt-file", metavar="PATH", help="Read the prompt from a file; - is standard input."
        ),
    ] = None,
    attach_file: AttachFiles = None,
    as_json: AlwaysJson = False,
) -> None:
    """Start a session in a place, or return the one that is running there.

    Prints one line of JSON once claude is ready. A first prompt of up to 100 KB goes after `--`.
    """
    from ccs.claude import program, prompt_text
    from ccs.sessions import new as creating

    settings, prompt = current_context().settings, ctx.meta["prompt"]
    if ctx.args:
        raise UsageError(f"{ctx.args[0][:80]} is one word too many", "a prompt goes after `--`")
    _require_one(target, tmp)
    if prompt and prompt_file is not None:
        raise UsageError("give the prompt after `--` or with --prompt-file, not both")
    launch = options.for_launch(model, permission_mode, claude_arg, keep_alive=keep_alive)
    labels, session_id = options.labels(label), options.session_id(session_id)
    prompt = prompt if prompt_file is None else creating.read_prompt(prompt_file)
    if attach_file and not prompt.strip():
        raise UsageError("--attach-file goes with a prompt", "give one after `--` or with --prompt-file")
    attachments = [*map(prompt_text.attachment, attach_file or ())]

    def start(trusted: bool) -> creating.Outcome:
        return creating.new(
            current_context(),
            target,
            name=name,
            labels=labels,
            options=launch,
            prompt=prompt,
            attachments=attachments,
            session_id=session_id,
            trusted=trusted,
        )

    outcome = options.asking_for_trust(start, trust)
    result = launch_json(outcome.launched, created=outcome.created)
    if prompt.strip() and not outcome.created:
        result["promptSent"] = False
    render.show(result)
    for hint in filter(
        None, [*outcome.hints, program.login_only_in_environment(settings) if keep_alive else ""]
    ):
        show_warning(hint)


@app.command()
def resolve(target: Target = None, tmp: Tmp = False, as_json: Json = False) -> None:
    """Print the slug and the folder that a target means. Creates nothing."""
    from ccs.sessions.places import targets

    _require_one(target, tmp)
    place = targets.resolve(current_context(), target)
    render.show(PlaceJson(slug=place.slug, path=place.path), f"{place.slug}\t{one_line(place.path)}")


def launch_json(launched: "Launched", *, created: bool = True) -> LaunchJson:
    from ccs.claude import transcript

    entry, projects = launched.entry, current_context().settings.projects_dir
    return {
        "slug": launched.slug,
        "name": entry.name,
        "sessionId": entry.session_id,
        "path": launched.path,
        "tmux": launched.pane.tmux,
        "transcript": transcript.expected_path(projects, launched.path, entry.session_id),
        "created": created,
        "running": True,
    }


def _require_one(target: str | None, tmp: bool) -> None:
    if target is None and not tmp:
        raise UsageError("name a place: a path, a repository, <repo>@<branch>, or --tmp")
    if target is not None and tmp:
        raise UsageError(f"give {target[:80]} or --tmp, not both", "a prompt goes after `--`")


@app.command()
def ls(
    long: Long = False,
    mcp: Annotated[
        bool, typer.Option("--mcp", help="Show whether each one's MCP servers connected.")
    ] = False,
    label: Annotated[
        list[str] | None,
        typer.Option(
            "--label", metavar="KEY=VALUE", help="Only those with this label; if repeated, with all."
        ),
    ] = None,
    all_hosts: Annotated[
        bool, typer.Option("--all-hosts", help="Also those on the machines in CCS_HOSTS.")
    ] = False,
    as_json: Json = False,
) -> None:
    """List the managed sessions, the hub included."""
    if long and mcp:
        raise UsageError("-l does not go with --mcp", "run one and then the other")
    if all_hosts and mcp:
        raise UsageError("--mcp does not go with --all-hosts", "ask one machine: `ccs --host HOST ls --mcp`")
    labels = options.labels(label)
    if mcp:
        listing.mcp(labels)
    else:
        raise typer.Exit((listing.all_hosts if all_hosts else listing.managed)(long=long, labels=labels))


@app.command()
def agents(long: Long = False, as_json: Json = False) -> None:
    """List the managed sessions, and every other claude of yours that is running."""
    listing.agents(long=long)


@app.command()
def attach(
    slug: Annotated[
        str | None, typer.Argument(metavar="[SLUG]", help="The session; without it, a menu.")
    ] = None,
) -> None:
    """Attach to a session, or switch to it from inside tmux."""
    context = current_context()
    snapshot = context.view()
    if slug == context.settings.hub_slug and not snapshot.find(slug):
        raise CcsError("the hub is not running", "start it with `ccs hub up`", code="not-found")
    if slug := slug or _choose(snapshot):
        session = snapshot.require(slug)
        if not (sys.stdin.isatty() or "TMUX" in os.environ):
            raise CcsError("there is no terminal to attach", f"see its screen with `ccs peek {slug}`")
        context.tmux.attach(session.pane.session)


def _choose(snapshot: Snapshot) -> str | None:
    if not sys.stdin.isatty():
        raise UsageError("there is no terminal to show a menu on", "name a session: `ccs attach <slug>`")
    if not snapshot.in_tmux:
        raise CcsError("no session is running", "see `ccs restore`, or `ccs new <path>`", code="not-found")
    menu = {str(number): session for number, session in enumerate(snapshot.in_tmux.values(), 1)}
    for key, session in menu.items():
        render.hint(f"{key:>3}  {one_line(session.slug)}  ({session.claude_status})")
    answer = render.ask("Attach to (Enter cancels): ")
    number = unicodedata.normalize("NFKC", answer)  # an input method may have made it full-width
    return menu[number].slug if number in menu else answer or None


@app.command()
def kill(
    slugs: Annotated[list[str] | None, typer.Argument(metavar="[SLUG]...", help="The sessions.")] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(
            "--label", metavar="KEY=VALUE", help="The sessions with this label; if repeated, with all."
        ),
    ] = None,
    own: Annotated[bool, typer.Option("--self", help="The session that this command runs in.")] = False,
    force: Annotated[
        bool,
        typer.Option("--force", "-f", help="Also one at work, this one, or with --self uncommitted changes."),
    ] = False,
    as_json: Json = False,
) -> None:
    """End sessions and all that they started. No file is deleted, and `restore SLUG` undoes it."""
    from ccs.sessions import kill as killing

    if bool(slugs) + bool(label) + own != 1:
        raise UsageError("give one of: slugs, --label KEY=VALUE, or --self", "see the sessions with `ccs ls`")
    context = current_context()
    if own:
        closed = [killing.callers_own(context, force=force)]
    else:
        closed = killing.kill(context, slugs or [], options.labels(label), force=force)
    render.show({"closed": [*map(_closed_json, closed)]}, lambda result: map(_closed_view, result["closed"]))
    for one in closed:
        if one.own:
            killing.close_later(context.settings, one)


def _closed_json(one: "Closed") -> ClosedJson:
    if one.slug:
        resume = f"ccs restore {shlex.quote(one.slug)} --yes"
    else:
        resume = f"cd {shlex.quote(one.path)} && claude --resume {one.session_id}"
    return ClosedJson(
        slug=one.slug or None, sessionId=one.session_id, path=one.path, resume=resume, pending=one.own
    )


def _closed_view(one: ClosedJson) -> str:
    slug = one["slug"] or "this session"
    what = f"Closing {slug} in a few seconds" if one["pending"] else f"Closed {slug}"
    return f"{what}. To resume: {one['resume']}"


@app.command()
def gc(yes: Yes = False, as_json: Json = False) -> None:
    """Clear away stopped panes, empty scratch folders and merged worktrees.

    Whatever holds work, or is needed by a process, a restore or a relay, is kept and listed with the reason.
    """
    from ccs.cleanup.gc import Collector

    collector = Collector(current_context(), apply=yes)
    items = collector.run()
    for warning in collector.warnings:
        show_warning(warning)
    kept, removed, failed = (
        [
            GcItem(kind=one.kind, name=one.name, path=one.path, reason=one.reason)
            for one in items
            if one.action == action
        ]
        for action in ("keep", "remove", "failed")
    )
    if yes:
        render.show(GcJson(applied=True, removed=removed, kept=kept, failed=failed), _gc_view)
    else:
        render.show(GcJson(applied=False, removable=removed, kept=kept), _gc_view)
    raise typer.Exit(1 if failed else 0)


def _gc_view(result: GcJson) -> Iterator[Part]:
    lists = {
        "Kept": result["kept"],
        "Would remove": result.get("removable"),
        "Removed": result.get("removed"),
        "Could not remove": result.get("failed"),
    }
    for title, items in lists.items():
        if items:
            yield "\n".join([f"{title}:", *_gc_lines(items)])
    if result.get("removable"):
        yield Hint("Remove them with `ccs gc --yes`.")
    elif not result.get("removed") and not result.get("failed"):
        yield Hint("Nothing to remove.")


def _gc_lines(items: list[GcItem]) -> list[str]:
    """The reason is the point, so where a table would cut it, it gets lines of its own."""
    rows = [
        [one["kind"], tilde(one["path"]) if one["kind"] == "scratch" else one["name"], one["reason"]]
        for one in items
    ]
    lines = ["  " + line for line in render.layout([Column()] * 3, rows, None)[1:]]
    room = render.terminal_width()
    if room is None or max(map(render.width_of, lines)) <= room:
        return lines
    return [
        line
        for kind, name, reason in rows
        for text, indent in ((f"{kind} {name}", "  "), (reason, "      "))
        for line in textwrap.wrap(
            one_line(text), max(room, 20), initial_indent=indent, subsequent_indent=indent
        )
    ]
