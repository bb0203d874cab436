"""Requests and responses, apart from the sockets that carry them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus

from tensorgauge.core.state import DaemonState


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: Mapping[str, str]  # Names in lower case.
    query: str = ""


@dataclass(frozen=True)
class Response:
    status: HTTPStatus
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    headers: Mapping[str, str] = field(default_factory=dict)


View = Callable[[Request, DaemonState], Response]
