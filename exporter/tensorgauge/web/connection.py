import asyncio
import contextlib
import re
import socket
import ssl
import struct
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

import h11

from tensorgauge.core.http import Request, Response

T = TypeVar("T")

MAX_HEAD_BYTES = 16 << 10
MAX_HEADERS = 100
MAX_BODY_BYTES = 16 << 10  # No route reads one.

_TLS_HANDSHAKE = b"\x16"
_CHUNK = 16 << 10
_MAX_DISCARDED_CHUNKS = 64
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class Connection:
    """One client's request and its reply. asyncio's TLS transport would take 256 KiB for each."""

    def __init__(self, client: socket.socket, address: str) -> None:
        self._socket = client
        self._http = h11.Connection(h11.SERVER)
        self._allowance = MAX_HEAD_BYTES
        self._wants_body = True
        self.address = address
        self.is_encrypted = False
        self.certificate: dict[str, Any] | None = None

    async def offer_tls(self, context: ssl.SSLContext) -> None:
        """Shakes hands if the client starts to. Until then it costs no TLS state."""
        if await self._retry(partial(self._socket.recv, 1, socket.MSG_PEEK)) != _TLS_HANDSHAKE:
            return
        self._socket = secured = context.wrap_socket(
            self._socket, server_side=True, do_handshake_on_connect=False
        )
        await self._retry(secured.do_handshake)
        self.is_encrypted = True
        self.certificate = secured.getpeercert()

    async def read_request(self) -> Request:
        """Raises h11.RemoteProtocolError, with the status to answer, for what we won't serve."""
        start = b""
        while b"\n" not in start:
            start = (start + await self._receive()).lstrip(b"\r\n")
        # As HTTP/1.0 it need not name a host, and a health check written in a shell often doesn't.
        self._http.receive_data(start.replace(b" HTTP/1.1", b" HTTP/1.0", 1))
        while not isinstance(head := self._http.next_event(), h11.Request):
            self._http.receive_data(await self._receive())
        self._wants_body = head.method != b"HEAD"
        if len(head.headers) > MAX_HEADERS:
            raise h11.RemoteProtocolError(f"the limit is {MAX_HEADERS} headers", 431)
        headers: dict[str, str] = {}
        for name, value in ((key.decode(), text.decode("latin-1")) for key, text in head.headers):
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
        if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            raise h11.RemoteProtocolError("no route takes a body", 413)
        path, _, query = re.sub("^https?://[^/]*", "", head.target.decode()).partition("?")
        return Request(head.method.decode(), path, headers, query)

    async def reply(self, response: Response, configured: Mapping[Any, str]) -> None:
        headers = {
            "Content-Type": response.content_type,
            "Content-Length": str(len(response.body)),
            "Connection": "close",
            "X-Content-Type-Options": "nosniff",
            **response.headers,
            **configured,
        }
        status = response.status
        head = h11.Response(status_code=status, reason=status.phrase, headers=[*headers.items()])
        await self._send(self._http.send(head))
        if self._wants_body:
            await self._send(response.body)

    async def _receive(self) -> bytes:
        if not self._allowance:
            raise h11.RemoteProtocolError(f"the limit is {MAX_HEAD_BYTES} bytes, with the URL", 431)
        if not (chunk := await self._retry(partial(self._socket.recv, min(self._allowance, 4096)))):
            raise ConnectionAbortedError
        self._allowance -= len(chunk)
        return chunk

    async def _send(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            send = partial(self._socket.send, rest[:_CHUNK])
            rest = rest[await self._retry(send, writing=True) :]

    async def finish(self) -> None:
        """Lets the client hang up first. A close with unread input would destroy the reply."""
        await self._retry(self._end_tls, writing=True)
        self._socket.shutdown(socket.SHUT_WR)
        for _ in range(_MAX_DISCARDED_CHUNKS):
            if not await self._retry(partial(self._socket.recv, _CHUNK)):
                return

    def abandon(self) -> None:
        """Without this, the kernel would go on holding the reply for a client that never reads."""
        with contextlib.suppress(OSError):
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)

    def close(self) -> None:
        self._socket.close()

    def _end_tls(self) -> None:
        """Without close_notify, a client that reads to the end takes the reply for cut short."""
        if isinstance(self._socket, ssl.SSLSocket) and self.is_encrypted:
            try:
                self._socket.unwrap()
            except ssl.SSLWantWriteError:
                raise
            except ssl.SSLError:  # Ours is sent, and the client's is not worth waiting for.
                pass

    async def _retry(self, operation: Callable[[], T], writing: bool = False) -> T:
        while True:
            try:
                return operation()
            except (ssl.SSLWantReadError, ssl.SSLWantWriteError) as error:
                writing = isinstance(error, ssl.SSLWantWriteError)
            except BlockingIOError:
                pass
            await self._until_ready(writing)

    async def _until_ready(self, writing: bool) -> None:
        loop, ready, descriptor = asyncio.get_running_loop(), asyncio.Event(), self._socket.fileno()
        (loop.add_writer if writing else loop.add_reader)(descriptor, ready.set)
        try:
            await ready.wait()
        finally:
            (loop.remove_writer if writing else loop.remove_reader)(descriptor)
