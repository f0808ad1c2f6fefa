"""Options that several commands share."""

from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do it; without this, only report.")]
AttachFiles = Annotated[
    list[str] | None,
    typer.Option("--attach-file", metavar="PATH", help="Attach this text, image or PDF. Repeatable."),
]
