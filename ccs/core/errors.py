"""The one kind of error that ccs expects. It is shown as a message, never as a traceback."""

from typing import TypedDict

BUG = 70  # the exit code of an error that ccs did not expect


class ErrorJson(TypedDict):
    code: str
    message: str  # the cause, and the remedy if there is one
    exit: int
    cause: str
    remedy: str


class CcsError(Exception):
    """Says what could not be done and why, and in `remedy` what to do next."""

    code, exit = "fail", 1

    def __init__(self, cause: str, remedy: str = "", *, code: str = "", exit: int = 0) -> None:
        super().__init__(cause)
        self.cause, self.remedy = cause, remedy
        self.code, self.exit = code or self.code, exit or self.exit

    @property
    def message(self) -> str:
        return with_remedy(self.cause, self.remedy)

    def as_json(self) -> ErrorJson:
        return {
            "code": self.code,
            "message": self.message,
            "exit": self.exit,
            "cause": self.cause,
            "remedy": self.remedy,
        }

    def __str__(self) -> str:
        return self.message


class UsageError(CcsError):
    code, exit = "usage", 2


class MissingProgram(CcsError):
    code = "missing-program"


class TimedOut(CcsError):
    """A program or a lock took longer than its deadline."""


def with_remedy(cause: str, remedy: str) -> str:
    return f"{cause}; {remedy}" if remedy else cause


def describe(error: BaseException) -> str:
    """One line about any error, for a person or a log."""
    if isinstance(error, CcsError):
        return error.message
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"{type(error).__name__}: {error}"
