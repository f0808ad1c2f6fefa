"""One finding of `ccs doctor` or `ccs hub agent`."""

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
    return Check(name=name, status="ok", detail=detail)


def warn(name: str, detail: str, fix: str) -> Check:
    return Check(name=name, status="warn", detail=detail, fix=fix)


def fail(name: str, detail: str, fix: str) -> Check:
    return Check(name=name, status="fail", detail=detail, fix=fix)


def exit_code(checks: list[Check]) -> int:
    return int(any(check.status == "fail" for check in checks))
