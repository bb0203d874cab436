"""Requests and responses, apart from the sockets that carry them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus

from tensorgauge.core.state import DaemonState


@dataclass(frozen=True)
class Request:
    """What a client asked for, apart from the socket that carried it."""

    method: str
    path: str
    headers: Mapping[str, str]  # Names in lower case.
    query: str = ""


@dataclass(frozen=True)
class Response:
    """A whole reply. The server adds its length and the configured headers."""

    status: HTTPStatus
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    headers: Mapping[str, str] = field(default_factory=dict)


View = Callable[[Request, DaemonState], Response]
