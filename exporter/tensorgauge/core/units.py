"""Reads durations, sizes and percentages as people type them. ValueError gives the cause."""

import re

_YEAR = 365 * 86400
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
_SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?)\s*(?:([kmgt])(i?)b?|b)", re.IGNORECASE)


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


def parse_size(text: str) -> int:
    """Bytes in `512MiB`, `4Gi` or `1.5 GB`."""
    if not (match := _SIZE.fullmatch(text)):
        raise ValueError("expected a size with a unit, such as 512MiB or 4GiB")
    power = " kmgt".index((match[2] or " ").lower())
    size = int(float(match[1]) * (1024 if match[3] else 1000) ** power)
    if not size:
        raise ValueError("must be more than 0")
    return size


def parse_percentage(text: str) -> float:
    # Without the sign, 0.1 could be a tenth or a thousandth.
    if not (match := re.fullmatch(r"\s*\+?(\d{1,6}(?:\.\d+)?|\.\d+)\s*%\s*", text)):
        raise ValueError("expected a percentage with its sign, such as 10%")
    return float(match[1]) / 100
