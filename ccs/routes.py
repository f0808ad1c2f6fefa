"""From arguments to an exit code.

Typer takes longer to start than a tick takes to run. So a few exact argument lists go straight to
the functions that their typer commands call, and everything else goes to typer.
"""

import gc
import os
import sys

from ccs.core import logs, output
from ccs.core.errors import BUG, CcsError, describe
from ccs.core.settings import Settings

ALWAYS_JSON = ("new", "adopt")
INTERRUPTED, BROKEN_PIPE = 130, 141


def run(arguments: list[str]) -> int:
    _prepare_streams()
    gc.set_threshold(50_000)  # imports make many objects and no garbage
    try:
        host = None
        if any(word.startswith("--host") for word in arguments):
            from ccs.hosts.request import split_host

            host, arguments = split_host(arguments)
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
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    as_json = "--json" in options or any(command in options[:1] for command in ALWAYS_JSON)
    output.show_error(failure, as_json=as_json)
    return failure.exit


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
            from ccs.cli.quick import hub

            return hub.up(
                force="-f" in flags or "--force" in flags,
                quiet="-q" in flags or "--quiet" in flags,
                service="--service" in flags,
            )
        case ["hub", "status"] | ["hub", "status", "--json"]:
            from ccs.cli.quick import hub

            return hub.status(as_json="--json" in arguments)
        case ["ls"] | ["ls", "--json"]:
            from ccs.cli.quick import ls

            return ls.plain(as_json="--json" in arguments)
        case ["ls", "--all-hosts"] | ["ls", "--all-hosts", "--json"] | ["ls", "--json", "--all-hosts"]:
            from ccs.cli import hosts

            return hosts.ls(as_json="--json" in arguments)
        case ["version" | "-V" | "--version"] | ["version", "--short"]:
            from ccs.versions import running

            output.show(running.describe("--short" in arguments))
            return 0
        case ["completion", _, "--", *words] if words:
            from ccs.cli.quick import complete

            return complete.answer(words)
        case ["hook"]:
            from ccs import hook

            return hook.run(Settings())
        case ["job", name]:
            from ccs import job_runner

            return job_runner.run(Settings(), name)
        case ["host-setup"]:
            from ccs.hosts import drift

            output.show_json(drift.local_setup(Settings()))
            return 0
    from ccs.cli import app
    from ccs.supervise.hub import approvals

    approvals.enforce(arguments)
    return app.run(arguments)
