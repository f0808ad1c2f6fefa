"""From arguments to an exit code.

Typer takes longer to start than a tick takes to run. So a few exact argument lists go straight to
the functions that their typer commands call, and everything else goes to typer.
"""

import gc
import os
import sys

from ccs.cli import render
from ccs.core import logs
from ccs.core.errors import BUG, CcsError, describe
from ccs.core.settings import Settings

ALWAYS_JSON = ("new", "adopt")
INTERRUPTED, BROKEN_PIPE = 130, 141


def run(arguments: list[str]) -> int:
    _prepare_streams()
    _choose_json(arguments)
    try:
        host = None
        if any(word.startswith("--host") for word in arguments):
            from ccs.hosts.request import split_host

            host, arguments = split_host(arguments)
            _choose_json(arguments)
        code = _dispatch(arguments) if host is None else _elsewhere(host, arguments)
        gc.freeze()  # or Python searches them all once more as it exits
        return code
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
        return BROKEN_PIPE
    except CcsError as error:
        failure = error
    except OSError as error:
        failure = CcsError(describe(error))
    except Exception as error:
        state_dir = Settings().state_dir
        logs.fault(state_dir, "bug", error)
        failure = CcsError(
            f"this is a bug in ccs: {describe(error)} (see {state_dir}/ccs.log)", code="bug", exit=BUG
        )
    render.show_error(failure)
    return failure.exit


def _choose_json(arguments: list[str]) -> None:
    """This serves the quick routes, and errors that come before typer has parsed `--json`."""
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    render.choose_json("--json" in options or any(command in options[:1] for command in ALWAYS_JSON))


def _prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed by the caller; a lock or the ledger must not get its number
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):  # a service has no locale, and a file name may not be text
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]


def _elsewhere(host: str, arguments: list[str]) -> int:
    from ccs.cli.context import current_context
    from ccs.hosts import forward, request
    from ccs.supervise.hub import approvals

    if host == request.HERE:
        return _dispatch(arguments)
    approvals.enforce([*arguments, f"--host={host}"])
    return forward.run(current_context(), host, arguments)


def _dispatch(arguments: list[str]) -> int:
    match arguments:
        case ["hub", "up", *flags] if {*flags} <= {"-q", "--quiet", "-f", "--force", "--service", "--json"}:
            from ccs.cli import hub_status

            return hub_status.up(
                force="-f" in flags or "--force" in flags,
                quiet="-q" in flags or "--quiet" in flags,
                service="--service" in flags,
            )
        case ["hub", "status"] | ["hub", "status", "--json"]:
            from ccs.cli import hub_status

            return hub_status.status()
        case ["ls"] | ["ls", "--json"]:
            from ccs.cli import ls

            return ls.managed()
        case ["ls", "--all-hosts"] | ["ls", "--all-hosts", "--json"] | ["ls", "--json", "--all-hosts"]:
            from ccs.cli import ls

            return ls.all_hosts()
        case ["version" | "-V" | "--version"] | ["version", "--short"]:
            from ccs.versions import running

            render.draw(running.describe("--short" in arguments))
            return 0
        case ["completion", _, "--", *words] if words:
            from ccs.cli import completion

            return completion.answer(words)
        case ["hook"]:
            from ccs import hook

            return hook.run(Settings())
        case ["job", name]:
            from ccs import job_runner

            return job_runner.run(Settings(), name)
        case ["host-setup"]:
            from ccs.hosts import drift

            render.show(drift.local_setup(Settings()))
            return 0
    from ccs.cli import app
    from ccs.supervise.hub import approvals

    approvals.enforce(arguments)
    return app.run(arguments)
