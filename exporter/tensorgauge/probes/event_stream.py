"""Parses server-sent events. It is our own because a library's would not time each chunk."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Event(NamedTuple):
    """One server-sent event, with the time at which its data arrived."""

    arrived: float
    name: str  # Empty for most. "body" is what came outside any event: a reply of another kind.
    data: bytes


def read_events(chunks: Iterable[tuple[float, bytes]]) -> Iterator[Event]:
    name, data, stray, data_arrived = "", [], [], 0.0
    for arrived, line in _lines(chunks):
        field, _, value = line.removeprefix(b"\xef\xbb\xbf").partition(b":")
        if field in (b"data", b"error"):  # The second is from older builds of llama.cpp.
            name = "error" if field == b"error" else name
            data.append(value.removeprefix(b" "))
            data_arrived = arrived
        elif field == b"event":
            name = value.strip().decode(errors="replace")
        elif not line:
            if any(data) or name == "error":
                yield Event(data_arrived, name, b"\n".join(data))
            name, data = "", []
        elif field not in (b"", b"id", b"retry"):
            stray.append(line)
    if stray:
        yield Event(data_arrived, "body", b"\n".join(stray))


def _lines(chunks: Iterable[tuple[float, bytes]]) -> Iterator[tuple[float, bytes]]:
    """Lines end in LF, CRLF or CR, and a chunk may end anywhere. The last line is empty."""
    pending, arrived, after_return = bytearray(), 0.0, False
    for arrived, chunk in chunks:
        for piece in (chunk.removeprefix(b"\n") if after_return else chunk).splitlines(True):
            pending += piece
            if piece.endswith((b"\n", b"\r")):
                yield arrived, bytes(pending.rstrip(b"\r\n"))
                pending.clear()
        after_return = chunk.endswith(b"\r")
    yield arrived, bytes(pending)
    yield arrived, b""
