"""The errors that cross package boundaries. Standard library only, Python 3.10."""

from dataclasses import dataclass
from enum import Enum


class Reason(str, Enum):
    """Why something failed or was skipped. Each subclass is a closed set, fit for a label."""

    __str__ = str.__str__


class RunFailure(Reason):
    """What can go wrong with any source or child, whatever its work."""

    TIMEOUT = "timeout"
    CRASH = "crash"
    KILLED = "killed"
    OUT_OF_MEMORY = "out_of_memory"
    BAD_REPLY = "bad_reply"
    ERROR = "error"


class RunSkip(Reason):
    """Why any job may have to sit out a turn."""

    OVERLAP = "overlap"
    UNREAPED = "unreaped"


@dataclass(frozen=True)
class Failure:
    """An error as the store keeps it: the reason is for programs, and the message for people."""

    reason: Reason
    message: str


class InputError(Exception):
    """The user gave us something that we can't use. Commands print it and exit with 2."""


class SettingError(ValueError):
    """Raised by a settings class whose values don't fit together.

    `where` leads from that class to the value at fault, so that the loader can name its line.
    """

    def __init__(self, cause: str, *where: str | int) -> None:
        super().__init__(cause)
        self.where = where


class SourceError(Exception):
    """A source can't be sampled now. The message says why, and what to do about it."""

    def __init__(self, message: str, reason: Reason = RunFailure.ERROR) -> None:
        super().__init__(message)
        self.reason = reason


class JobError(Exception):
    """The work of a job or a child failed."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class JobSkippedError(JobError):
    """A run was not attempted. It leaves the previous result standing."""
