"""What every command starts from."""

from functools import cache

from ccs.core import output
from ccs.core.settings import Settings
from ccs.sessions.context import Context


@cache
def current_context() -> Context:
    """This command's context. A bad setting stops the command, and an unknown key is pointed out."""
    settings = Settings().checked()
    for warning in settings.warnings:
        output.hint(f"ccs: {warning}")
    return Context(settings)
