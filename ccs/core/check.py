"""One finding of `ccs doctor`, `ccs hub agent` or a comparison of hosts."""

from typing import NamedTuple, NotRequired, TypedDict


class CheckJson(TypedDict):
    name: str
    status: str
    detail: str
    fix: str
    host: NotRequired[str]  # with `--all-hosts`


class Check(NamedTuple):
    name: str
    status: str  # ok, warn or fail
    detail: str
    fix: str = ""  # what to run or do, unless all is well

    def as_json(self) -> CheckJson:
        return {"name": self.name, "status": self.status, "detail": self.detail, "fix": self.fix}


def ok(name: str, detail: str) -> Check:
    return Check(name, "ok", detail)


def warn(name: str, detail: str, fix: str) -> Check:
    return Check(name, "warn", detail, fix)


def fail(name: str, detail: str, fix: str) -> Check:
    return Check(name, "fail", detail, fix)


def exit_code(checks: list[Check]) -> int:
    return int(any(check.status == "fail" for check in checks))
