"""`ccs new` and `ccs resolve`"""

from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from ccs.claude import program, prompt_text
from ccs.cli import launch_options
from ccs.cli.context import current_context
from ccs.cli.launch_options import ClaudeArgs, Labels, Model, Name, PermissionMode, Trust
from ccs.cli.options import AttachFiles, Json
from ccs.core import output, text
from ccs.core.errors import UsageError
from ccs.sessions import new as creating
from ccs.sessions.new import read_prompt
from ccs.sessions.places import targets

app = typer.Typer()

Target = Annotated[
    str | None,
    typer.Argument(
        metavar="[TARGET]", help="A path, a repository's name, or REPO@BRANCH for a worktree of that branch."
    ),
]
Tmp = Annotated[bool, typer.Option("--tmp", help="A new scratch folder, instead of a target.")]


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
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, as it does without this.")] = False,
) -> None:
    """Start a session in a place, or return the one that is running there.

    Prints one line of JSON once claude is ready. A first prompt of up to 100 KB goes after `--`.
    """
    settings, prompt = current_context().settings, ctx.meta["prompt"]
    if ctx.args:
        raise UsageError(f"{ctx.args[0][:80]} is one word too many", "a prompt goes after `--`")
    _require_one(target, tmp)
    if prompt and prompt_file is not None:
        raise UsageError("give the prompt after `--` or with --prompt-file, not both")
    options = launch_options.options(model, permission_mode, claude_arg, keep_alive=keep_alive)
    labels, session_id = launch_options.labels(label), launch_options.session_id(session_id)
    prompt = prompt if prompt_file is None else read_prompt(prompt_file)
    if attach_file and not prompt.strip():
        raise UsageError("--attach-file goes with a prompt", "give one after `--` or with --prompt-file")
    attachments = [*map(prompt_text.attachment, attach_file or ())]

    def start(trusting: bool) -> creating.Outcome:
        return creating.new(
            current_context(),
            target,
            name=name,
            labels=labels,
            options=options,
            prompt=prompt,
            attachments=attachments,
            session_id=session_id,
            trusting=trusting,
        )

    outcome = launch_options.asking_for_trust(start, trust)
    unsent = {"promptSent": False} if prompt.strip() and not outcome.created else {}
    output.show_json(launch_options.summary(outcome.launched, created=outcome.created) | unsent)
    for hint in filter(None, [*outcome.hints, keep_alive and program.login_only_in_environment(settings)]):
        output.hint(f"ccs: {hint}")


@app.command()
def resolve(target: Target = None, tmp: Tmp = False, as_json: Json = False) -> None:
    """Print the slug and the folder that a target means. Creates nothing."""
    _require_one(target, tmp)
    place = targets.resolve(current_context(), target)
    if as_json:
        output.show_json({"slug": place.slug, "path": place.path})
    else:
        output.show(f"{place.slug}\t{text.one_line(place.path)}")


def _require_one(target: str | None, tmp: bool) -> None:
    if target is None and not tmp:
        raise UsageError("name a place: a path, a repository, <repo>@<branch>, or --tmp")
    if target is not None and tmp:
        raise UsageError(f"give {target[:80]} or --tmp, not both", "a prompt goes after `--`")
