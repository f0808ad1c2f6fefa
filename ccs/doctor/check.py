"""Running checks, so that one that cannot look hides no other."""

from collections.abc import Callable

from ccs.core.check import Check, fail
from ccs.core.errors import CcsError, describe


def attempt(name: str, look: Callable[[], list[Check]]) -> list[Check]:
    try:
        return look()
    except (CcsError, OSError) as error:
        cause, remedy = (error.cause, error.remedy) if isinstance(error, CcsError) else (describe(error), "")
        return [fail(name, cause, remedy or "mend that, then run `ccs doctor` again")]
