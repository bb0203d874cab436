from enum import Enum
from typing import NamedTuple


class Grade(Enum):
    """How serious a diagnosis is. The value is its colour."""

    OK = "green"
    NOTE = "cyan"  # Nothing is wrong; something optional is absent.
    WARN = "yellow"  # It works, and sees less than it could.
    FAIL = "red"


class Diagnosis(NamedTuple):
    """What a check of `tensorgauge doctor` finds, with the cure if there is one."""

    grade: Grade
    text: str
