"""Requests and responses, apart from the sockets that carry them."""

import re
from collections.abc import Mapping
from http import HTTPStatus

from tensorgauge.core.http import Request, Response

MAX_HEAD_BYTES = 16 << 10
MAX_HEADERS = 100
MAX_BODY_BYTES = 16 << 10  # No route reads one.

_TOKEN = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"
_REQUEST_LINE = re.compile(rf"({_TOKEN}) (?:https?://[^/ ]*)?(/[^ ]*) HTTP/1\.[01]")
_HEADER = re.compile(rf"({_TOKEN}):(.*)")


class BadRequestError(Exception):
    def __init__(self, status: HTTPStatus, cause: str) -> None:
        self.response = Response(status, f"{cause}\n".encode())


def parse_request(head: bytes) -> Request:
    """From the request line and the headers, without the empty line that ends them."""
    first, *lines = head.decode("latin-1").replace("\r\n", "\n").split("\n")
    if len(head) > MAX_HEAD_BYTES or len(lines) > MAX_HEADERS:
        cause = f"the limit is {MAX_HEADERS} headers and {MAX_HEAD_BYTES} bytes, with the URL"
        raise BadRequestError(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, cause)
    if not (start := _REQUEST_LINE.fullmatch(first)):
        raise BadRequestError(HTTPStatus.BAD_REQUEST, "expected 'GET /path HTTP/1.1'")
    headers: dict[str, str] = {}
    for line in lines:
        if not (header := _HEADER.fullmatch(line)):
            raise BadRequestError(HTTPStatus.BAD_REQUEST, "expected 'Name: value' as a header")
        name, value = header[1].lower(), header[2].strip(" \t")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    length = headers.get("content-length", "0")
    if not length.isdecimal():
        raise BadRequestError(HTTPStatus.BAD_REQUEST, "expected a number as Content-Length")
    if float(length) > MAX_BODY_BYTES:
        raise BadRequestError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "no route takes a body")
    path, _, query = start[2].partition("?")
    return Request(start[1], path, headers, query)


def encode_head(response: Response, configured: Mapping[str, str]) -> bytes:
    headers = {
        "Content-Type": response.content_type,
        "Content-Length": len(response.body),
        "Connection": "close",
        "X-Content-Type-Options": "nosniff",
        **response.headers,
        **configured,
    }
    lines = [f"HTTP/1.1 {response.status.value} {response.status.phrase}"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    return "\r\n".join([*lines, "", ""]).encode("latin-1")
