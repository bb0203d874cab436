import asyncio
import contextlib
import logging
import socket
import ssl
import threading
from collections import Counter
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus

import h11

from tensorgauge.core.errors import InputError
from tensorgauge.core.http import Request, Response
from tensorgauge.web.admission import Admission
from tensorgauge.web.connection import Connection
from tensorgauge.web.security import Access, Security
from tensorgauge.web.settings import WebSettings

log = logging.getLogger(__name__)

Application = Callable[[Request], Awaitable[Response]]

MAX_CONNECTIONS = 256
MAX_UNSENT_BYTES = 8 << 20
REQUEST_SECONDS = 10.0  # In all, so that a byte now and then buys no time.
REPLY_SECONDS = 60.0
_KERNEL_BUFFER = 32 << 10  # It counts against a container's limit, and would grow to megabytes.
_THREADS = 3  # One each for metrics, pages and passwords.


class WebServer:
    """A small HTTP server in which a client costs a socket, never a thread.

    prometheus_client's has no routes and no timeouts, and one idle client stalls its TLS.
    """

    def __init__(self, address: str, application: Application, security: Security) -> None:
        self._listener = _listen(address)
        self._application = application
        self._security = security
        self._admission = Admission()
        self._clients: dict[Connection, asyncio.Task[None]] = {}  # Oldest first.
        self._unsent: dict[Connection, bytes] = {}
        self._loop = asyncio.SelectorEventLoop()
        self._loop.set_default_executor(ThreadPoolExecutor(_THREADS, "web"))
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="web", daemon=True)

    @property
    def url(self) -> str:
        scheme = "https" if self._security.access.context else "http"
        host, port = self._listener.getsockname()[:2]
        return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join()
        self._loop.close()
        self._listener.close()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:  # Cancels what is left.
            runner.run(self._serve())

    async def _serve(self) -> None:
        accepting = asyncio.create_task(self._accept())
        await self._closing.wait()
        accepting.cancel()

    async def _accept(self) -> None:
        while True:
            try:
                client, (address, *_) = await self._loop.sock_accept(self._listener)
            except ConnectionError:
                continue
            except OSError:  # Out of descriptors.
                self._make_room()
                await asyncio.sleep(0.01)
                continue
            if len(self._clients) >= MAX_CONNECTIONS:
                self._make_room()
            connection = Connection(client, address)
            self._clients[connection] = asyncio.create_task(self._attend(connection))
            await asyncio.sleep(0)  # An accept that succeeds at once gives nobody else a turn.

    def _make_room(self) -> None:
        """Refusing the newcomer instead would let idle clients lock Prometheus out."""
        if counts := Counter(connection.address for connection in self._clients):
            self._drop(max(self._clients, key=lambda connection: counts[connection.address]))

    def _drop(self, connection: Connection) -> None:
        self._unsent.pop(connection, None)
        self._clients.pop(connection).cancel()
        connection.abandon()

    async def _attend(self, connection: Connection) -> None:
        try:
            await self._converse(connection, self._security.access)
        except ssl.SSLError as error:
            log.debug("TLS with %s failed: %s", connection.address, error.reason)
            with contextlib.suppress(OSError):  # So that the client gets to read the alert.
                await asyncio.wait_for(connection.finish(), 1)
        except OSError:  # Clients hang up and time out; that is no news.
            connection.abandon()
        finally:
            self._clients.pop(connection, None)
            self._unsent.pop(connection, None)
            connection.close()

    async def _converse(self, connection: Connection, access: Access) -> None:
        request: Request | h11.RemoteProtocolError
        async with asyncio.timeout(REQUEST_SECONDS):
            if access.context:
                await connection.offer_tls(access.context)
            try:
                request = await connection.read_request()
            except h11.RemoteProtocolError as error:
                request = error
        async with asyncio.timeout(REPLY_SECONDS):
            response = await self._answer(connection, request, access.settings)
            self._hold(connection, response.body)
            await connection.reply(response, access.settings.http_server_config.headers)
            self._unsent.pop(connection, None)
            del response  # The client may be long in hanging up.
            await connection.finish()

    async def _answer(
        self,
        connection: Connection,
        request: Request | h11.RemoteProtocolError,
        settings: WebSettings,
    ) -> Response:
        if not isinstance(request, Request):
            return Response(HTTPStatus(request.error_status_hint), f"{request}\n".encode())
        try:
            refusal = await self._admission.refusal(request, connection, settings)
            return refusal or await self._application(request)
        except Exception:
            log.exception("a request failed")
            return Response(HTTPStatus.INTERNAL_SERVER_ERROR, b"internal error; see the log\n")

    def _hold(self, connection: Connection, body: bytes) -> None:
        """Drops those who have been reading for longest, while other replies take too much."""
        while True:
            # Clients that asked at the same time share one body.
            others = {id(held): len(held) for held in self._unsent.values() if held is not body}
            if sum(others.values()) <= MAX_UNSENT_BYTES:
                break
            self._drop(next(iter(self._unsent)))
        self._unsent[connection] = body


def _listen(address: str) -> socket.socket:
    host, colon, port = address.rpartition(":")
    if not colon or not port.isdecimal() or float(port) > 65535:
        raise InputError(f"bad address '{address}': expected HOST:PORT, as in 127.0.0.1:10840")
    host = host.strip("[]")
    # With no host it is every interface, and a pod's only address may be IPv6.
    both = host in ("", "::") and socket.has_dualstack_ipv6()
    listener = socket.socket(socket.AF_INET6 if both or ":" in host else socket.AF_INET)
    try:
        if both:
            listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        # Accepted sockets inherit these.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _KERNEL_BUFFER)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _KERNEL_BUFFER // 4)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        listener.bind((host, int(port)))
        listener.listen(MAX_CONNECTIONS)
    except (OSError, TypeError) as error:  # TypeError: a host that IDNA can't encode.
        listener.close()
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"can't listen on {address}: {cause}; choose another with --web.listen-address"
        ) from None
    listener.setblocking(False)
    return listener
