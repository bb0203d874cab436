"""Text that comes from outside: decoding it, and making it safe to show. Standard library only."""

import codecs
import re
from collections.abc import Iterable

# UTF-32 goes first: its little-endian mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Control characters, line separators, and the marks that reorder what a terminal or page shows.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_URL_USER = re.compile(r"(?<=://)(?:[^\s/:]*:\S*|[^\s/]*)@")  # A password may hold a slash.
# How subprocess words its errors: with every argument.
_COMMAND = re.compile(r"Command '\W{0,2}?([\w./-]+).*?(?= (?:returned non|timed out|died with)|$)")
_URL_QUERY = re.compile(r"(://[^\s?]{0,2000})\?[^\s'\"]+")


def decode(data: bytes) -> str | None:
    """A file's text with `\\n` for every kind of line end, or None if it is binary."""
    encoding = _declared_encoding(data)
    if encoding:
        text = data.decode(encoding, "replace")
    else:
        try:
            text = data.decode()
        except UnicodeDecodeError:
            text = data.decode("cp1252", "replace")
    if "\0" in text:
        return None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _declared_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # UTF-16 without a mark: in mostly ASCII text, every other byte is zero.
    even, odd = data[0:512:2], data[1:512:2]
    if odd.count(0) * 2 > len(odd) and 0 not in even:
        return "utf-16-le"
    if even.count(0) * 2 > len(even) and 0 not in odd:
        return "utf-16-be"
    return None


def printable(text: str, limit: int = 200) -> str:
    """One line of valid UTF-8, at most `limit` characters, fit for a label, log or terminal."""
    if len(text) > limit:
        text = text[: limit - 1] + "…"
    return _UNPRINTABLE.sub(lambda match: " " if match[0].isspace() else "\ufffd", text)


def redact(text: str, secrets: Iterable[str]) -> str:
    """Hide each secret, the longest first, since one may be a part of another."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def redact_urls(text: str) -> str:
    """Hide the parts of any URL in which credentials travel."""
    return _URL_QUERY.sub(r"\1?***", _URL_USER.sub("***@", text))


def safe_message(text: str) -> str:
    """An error message from code that we don't control, made fit to log and to serve."""
    line = " ".join(text[:10_000].split())
    return printable(redact_urls(_COMMAND.sub(r"Command '\1'", line)), 500)


def format_bytes(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if abs(count) < 1024:
            return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1024
    return f"{count:.1f} TiB"


def format_seconds(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60), ("s", 1), ("ms", 1e-3)):
        if abs(seconds) >= size * 0.9995:  # What would round up to 1000 of the next unit.
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")
