"""Claude's login as a tick finds it, which need not be as this shell does."""

from ccs.claude import program, trust
from ccs.core.check import Check, fail, ok, warn
from ccs.core.errors import CcsError
from ccs.core.settings import Settings
from ccs.service.description import planned, recorded
from ccs.service.install import manager_of
from ccs.sessions.context import Context

LOG_IN = "claude auth login"


def as_the_service_sees_it(context: Context) -> list[Check]:
    settings = context.settings
    try:
        program.path(settings)
        trust.is_trusted(settings, settings.hub_home)  # claude would replace a file that is not valid
    except CcsError:
        return [warn("login", "not checked", "mend the check `claude` first")]
    there = manager_of(settings).login(recorded(settings) or planned(settings))
    if there is None:
        return [warn("login", "`claude auth status` gave no answer", "run it yourself to see why")]
    if not there.logged_in:
        return [_logged_out(settings)]
    if there.allows_remote_control or settings.remote_control == "off":
        return [ok("login", f"the service finds claude logged in ({there.method})")]
    detail = f"the service finds claude logged in ({there.method}); Remote Control needs a subscription"
    if settings.remote_control == "on":
        return [warn("login", detail, f"run `{LOG_IN}`, or `ccs config unset REMOTE_CONTROL`")]
    return [ok("login", detail)]


def _logged_out(settings: Settings) -> Check:
    here = program.login(settings)
    if not (here and here.logged_in):
        return fail("login", "claude is logged out", LOG_IN)
    detail = "claude is logged in for this shell, but not for the service"
    if names := [name for name in program.LOGIN_VARIABLES if name in program.without_session()]:
        fix = f"run `{LOG_IN}`, or put it under `env` in Claude's settings.json"
        return fail("login", f"{detail}, which does not see {', '.join(names)}", fix)
    return fail("login", detail, "run `ccs hub agent --install` here; on a Mac, at its own screen")
