"""What a check of `tensorgauge doctor` finds. Each check looks the way that the daemon would."""

from enum import Enum
from typing import NamedTuple


class Grade(Enum):
    OK = "green"
    NOTE = "cyan"  # Nothing is wrong; something optional is absent.
    WARN = "yellow"  # It works, and sees less than it could.
    FAIL = "red"


class Diagnosis(NamedTuple):
    grade: Grade
    text: str
