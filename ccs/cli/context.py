"""What every command starts from."""

from functools import cache

from ccs.core.logs import show_warning
from ccs.core.settings import Settings
from ccs.sessions.context import Context


@cache
def current_context() -> Context:
    """This command's context. A bad setting stops the command, and an unknown key is pointed out."""
    settings = Settings().checked()
    for warning in settings.warnings:
        show_warning(warning)
    return Context(settings)
