"""The kinds of value that a configuration file holds, and how each is read from its text."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Annotated

import msgspec

from tensorgauge.core.errors import SettingError
from tensorgauge.text import printable

MAX_NAME_LENGTH = 128
_YEAR = 365 * 86400


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A mapping in the configuration file. Its annotations are the schema that the loader reads."""


@dataclass(frozen=True)
class Parsed:
    """Annotation: the value is this function of the text. Its ValueError gives the cause."""

    parse: Callable[[str], object]


class Mark(Enum):
    """Annotations that change how the loader treats a value."""

    SECRET = "never shown in an error"
    PATH = "made absolute, starting at the configuration file"
    FILE_DIRECTORY = "not a key: the loader fills in the configuration file's folder"


_SECONDS_IN = {
    spelling: seconds
    for seconds, spellings in (
        (1e-6, "us µs μs"),
        (1e-3, "ms msec"),
        (1, "s sec secs second seconds"),
        (60, "m min mins minute minutes"),
        (3600, "h hr hrs hour hours"),
        (86400, "d day days"),
        (604800, "w week weeks"),
    )
    for spelling in spellings.split()
}
_DURATION_PART = re.compile(r"\s*(\d{1,20}(?:\.\d*)?|\.\d+)\s*([^\W\d_]+)\s*")


def parse_duration(text: str) -> float:
    """Seconds in `500ms`, `1.5s`, `1h30m` or `5 min`."""
    if text == "0":
        return 0.0
    seconds, position = 0.0, 0
    while part := _DURATION_PART.match(text, position):
        # A lone capital M means months to some writers.
        if part[2] == "M" or part[2].lower() not in _SECONDS_IN:
            break
        seconds += float(part[1]) * _SECONDS_IN[part[2].lower()]
        position = part.end()
    if not text or position != len(text):
        raise ValueError("expected a duration with a unit, such as 500ms, 30s, 5m or 1h30m")
    if seconds > _YEAR:
        raise ValueError("must be at most 365d")
    return seconds


def at_least(shortest: str) -> Parsed:
    """A duration with a lower bound."""

    def parse(text: str) -> float:
        seconds = parse_duration(text)
        if seconds < parse_duration(shortest):
            raise ValueError(f"must be at least {shortest}")
        return seconds

    return Parsed(parse)


def _parse_name(text: str) -> str:
    if not 0 < len(text) <= MAX_NAME_LENGTH:
        raise ValueError(f"a name must have 1 to {MAX_NAME_LENGTH} characters")
    if printable(text) != text:
        raise ValueError("a name can't hold line breaks or control characters")
    return text


def _parse_pattern(text: str) -> str:
    if not text:
        raise ValueError("an empty pattern would match everything")
    if "\b" in text:
        raise ValueError(r"between double quotes, \b is a backspace; use single quotes")
    if re.search(r"\[:[a-z]+:\]", text):
        raise ValueError(r"Python's patterns have no [:classes:]; use \d, \s, \w or a range")
    try:
        re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return text


def _parse_path(text: str) -> str:
    if not text or "\0" in text:
        raise ValueError("expected a path")
    return os.path.expanduser(text)


Duration = Annotated[float, Parsed(parse_duration)]
Count = Annotated[int, msgspec.Meta(ge=0, le=1_000_000_000)]
PositiveCount = Annotated[int, msgspec.Meta(ge=1, le=1_000_000_000)]
Name = Annotated[str, Parsed(_parse_name)]
Pattern = Annotated[str, Parsed(_parse_pattern)]
FilePath = Annotated[str, Parsed(_parse_path), Mark.PATH]
FileDirectory = Annotated[str, Mark.FILE_DIRECTORY]


def require_unique_names(key: str, names: list[str]) -> None:
    seen: set[str] = set()
    for index, name in enumerate(names):
        if name in seen:
            raise SettingError("this name is already taken", key, index, "name")
        seen.add(name)


class SamplingSettings(Settings, frozen=True, kw_only=True):
    interval: Annotated[float, at_least("50ms")] = 1.0
    peak_window: Annotated[float, at_least("50ms")] = 60.0

    def __post_init__(self) -> None:
        if self.peak_window < self.interval:
            raise SettingError("'peak_window' (60s unless set) must be at least 'interval'")


_SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?)\s*(?:([kmgt])(i?)b?|b)", re.IGNORECASE)


def parse_size(text: str) -> int:
    """Bytes in `512MiB`, `4Gi` or `1.5 GB`."""
    if not (match := _SIZE.fullmatch(text)):
        raise ValueError("expected a size with a unit, such as 512MiB or 4GiB")
    power = " kmgt".index((match[2] or " ").lower())
    size = int(float(match[1]) * (1024 if match[3] else 1000) ** power)
    if not size:
        raise ValueError("must be more than 0")
    return size


Size = Annotated[int, Parsed(parse_size)]


def parse_percentage(text: str) -> float:
    # Without the sign, 0.1 could be a tenth or a thousandth.
    if not (match := re.fullmatch(r"\s*\+?(\d{1,6}(?:\.\d+)?|\.\d+)\s*%\s*", text)):
        raise ValueError("expected a percentage with its sign, such as 10%")
    return float(match[1]) / 100
