"""Slow, idle, oversized and mistaken clients neither stall a scrape nor grow memory."""

import asyncio
import contextlib
import select
import socket
import ssl
import threading
from http import HTTPStatus

import psutil
import pytest

from tensorgauge.core.http import Request, Response
from tensorgauge.web import passwords, routes, server
from tensorgauge.web.passwords import Passwords, PasswordVerdict
from tensorgauge.web.security import Security
from tests.support import MIB
from tests.support.secured import SecuredDaemon, basic, hashed
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    users = {"alice": hashed("right", cost=10)}
    with SecuredDaemon(tmp_path_factory.mktemp("crowd"), basic_auth_users=users) as daemon:
        assert daemon.request("/metrics", headers=basic()).status == 200
        yield daemon


def get(headers):
    return f"GET /metrics HTTP/1.1\r\nAuthorization: {headers['Authorization']}\r\n\r\n".encode()


def has_ended(client):
    client.setblocking(False)
    try:
        return not client.recv(MIB)
    except BlockingIOError:
        return False
    except ConnectionError:
        return True


@pytest.mark.parametrize(
    ("handshake", "sent"),
    [
        pytest.param(False, lambda _: b"", id="idle"),
        pytest.param(False, lambda _: b"\x16\x03\x01\x20\x00\x01", id="half a handshake"),
        pytest.param(True, lambda _: b"", id="idle after the handshake"),
        pytest.param(True, lambda _: b"GET / HTTP/1.1\r\nA: " + b"a" * 15000, id="half a request"),
        pytest.param(True, lambda _: get(basic()), id="never reading"),
        pytest.param(True, lambda n: get(basic(password=n)), id="wrong passwords"),
    ],
)
def test_200_bad_clients_take_no_thread_and_little_memory(daemon, cleanup, handshake, sent):
    process = psutil.Process(daemon.process.pid)
    resident, threads = process.memory_info().rss, process.num_threads()
    for number in range(200):
        cleanup.enter_context(daemon.connect(handshake)).sendall(sent(number))
    assert daemon.request("/metrics", headers=basic()).status == 200
    assert process.num_threads() <= threads + 2
    assert process.memory_info().rss < resident + 20 * MIB


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (b"GET /" + b"a" * 70_000 + b" HTTP/1.1\r\n\r\n", 431),
        (b"GET / HTTP/1.1\r\nA: " + b"a" * 17_000 + b"\r\n\r\n", 431),
        (b"GET / HTTP/1.1\r\n" + b"A: b\r\n" * 101 + b"\r\n", 431),
        (b"POST /metrics HTTP/1.1\r\nContent-Length: " + b"9" * 5000 + b"\r\n\r\n", 400),
        (b"POST /metrics HTTP/1.1\r\nContent-Length: 99999\r\n\r\n", 413),
        (b"POST /metrics HTTP/1.1\r\nContent-Length: -1\r\n\r\n", 400),
        (b"GET / HTTP/1.1\r\nno colon\r\n\r\n", 400),
        (b"\xff\0\r\n\r\n", 400),
        (b"GET /-/healthy HTTP/1.0\n\n", 200),
        (b"\r\nGET /-/healthy HTTP/1.1\r\n\r\n", 200),
        (b"GET https://proxied/-/healthy HTTP/1.1\r\n\r\n", 200),
    ],
    ids=lambda value: str(value)[:40],
)
def test_odd_requests_get_an_answer(daemon, sent, status):
    with daemon.connect() as client:
        client.sendall(sent)
        assert client.recv(12) == b"HTTP/1.1 %d" % status
    assert "Traceback" not in daemon.log


@pytest.mark.parametrize("pipelined", [b"", b"GET / HTTP/1.1\r\n\r\n" * 500], ids=len)
def test_a_client_that_reads_to_the_end_sees_tls_closed_properly(daemon, pipelined):
    daemon.context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    with daemon.connect() as client:
        client.suppress_ragged_eofs = False
        client.sendall(get(basic()) + pipelined)
        with client.makefile("rb") as reply:
            head, _, body = reply.read().partition(b"\r\n\r\n")
    assert {b"Content-Length: %d" % len(body), b"Connection: close"} <= set(head.split(b"\r\n"))


@pytest.fixture
def connect(cleanup):
    """To a server in this process, which answers /N with N bytes."""

    async def application(request):
        return Response(HTTPStatus.OK, bytes(int(request.path[1:])))

    web = server.WebServer("127.0.0.1:0", application, Security(None))
    cleanup.callback(web.close)
    web.start()
    address = ("127.0.0.1", int(web.url.rpartition(":")[2]))

    def connect(sent=b""):
        client = cleanup.enter_context(socket.create_connection(address, timeout=30))
        client.sendall(sent)
        return client

    return connect


def body_size(client):
    with client.makefile("rb") as reply:
        return len(reply.read().partition(b"\r\n\r\n")[2])


def test_when_full_the_oldest_client_makes_way(connect, monkeypatch):
    monkeypatch.setattr(server, "MAX_CONNECTIONS", 5)
    monkeypatch.setattr(server, "REQUEST_SECONDS", 600)
    idle = [connect() for _ in range(7)]
    assert body_size(connect(b"GET /3 HTTP/1.1\r\n\r\n")) == 3
    wait_for(lambda: [has_ended(client) for client in idle] == [True] * 3 + [False] * 4)


def test_a_request_may_come_in_pieces_and_name_no_host(connect):
    client = connect(b"\r\n")
    for piece in (b"GET /3", b" HTTP/1", b".1\r\n", b"\r\n"):
        assert not select.select([client], [], [], 0.1)[0]
        client.sendall(piece)
    assert body_size(client) == 3


def test_a_trickle_of_bytes_buys_no_time(connect, monkeypatch):
    monkeypatch.setattr(server, "REQUEST_SECONDS", 0.5)
    client = connect(b"GET /")

    def trickle():
        with contextlib.suppress(ConnectionError):
            client.send(b"1")
        return has_ended(client)

    wait_for(trickle)


def test_replies_that_nobody_reads_are_dropped_past_the_budget(connect):
    readers = []
    for _ in range(3):
        readers.append(connect(b"GET /%d HTTP/1.1\r\n\r\n" % server.MAX_UNSENT_BYTES))
        select.select(readers[-1:], [], [], 30)
    with pytest.raises(ConnectionResetError):
        body_size(readers[0])
    assert [body_size(reader) for reader in readers[1:]] == [server.MAX_UNSENT_BYTES] * 2


def test_scrapes_that_wait_together_share_one_rendering(monkeypatch):
    renderings = []
    monkeypatch.setattr(routes, "render", lambda *_: renderings.append(1) or b"")

    async def crowd():
        application = routes.Routes([], lambda: None, lambda: True)
        await asyncio.gather(*(application(Request("GET", "/metrics", {})) for _ in range(200)))
        await application(Request("GET", "/metrics", {}))

    asyncio.run(crowd())
    assert len(renderings) == 2


def test_guesses_hold_up_neither_a_known_password_nor_another_address(monkeypatch):
    compared, go_on = [], threading.Event()

    def compare(attempt):
        compared.append(attempt.password)
        assert attempt.password == b"known" or go_on.wait(30)
        return attempt.password in (b"known", b"first"), 0.0

    monkeypatch.setattr(passwords, "_compare", compare)

    async def crowd():
        checker = Passwords()

        def check(user, password, address):
            header = basic(user, password)["Authorization"]
            return asyncio.create_task(checker.check({"a": "x", "b": "y"}, header, address))

        await check("a", "known", "prometheus")
        guesses = [check("a", number, "guesser") for number in range(100)]
        newcomer = check("b", "first", "replica")
        guesses += [check("a", number, "guesser") for number in range(100, 200)]
        assert await check("a", "known", "guesser") is PasswordVerdict.ADMITTED
        go_on.set()
        assert await newcomer is PasswordVerdict.ADMITTED
        return await asyncio.gather(*guesses)

    verdicts = asyncio.run(crowd())
    assert compared.index(b"first") <= 2
    assert verdicts.count(PasswordVerdict.REFUSED) == passwords.MAX_WAITING - 1
    assert set(verdicts) == {PasswordVerdict.REFUSED, PasswordVerdict.BUSY}


def test_a_check_that_fails_does_not_lock_its_password_out(monkeypatch):
    def compare(_attempt):
        monkeypatch.undo()
        raise MemoryError

    async def twice():
        checker, users = Passwords(), {"alice": hashed("right")}
        async with asyncio.timeout(30):
            return [await checker.check(users, basic()["Authorization"], "a") for _ in range(2)]

    monkeypatch.setattr(passwords, "_compare", compare)
    assert asyncio.run(twice()) == [PasswordVerdict.BUSY, PasswordVerdict.ADMITTED]
