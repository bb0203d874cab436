import base64
import json
import os
import ssl
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any
from urllib.parse import unquote, urlsplit

import httpx

from tensorgauge import __version__
from tensorgauge.core.deadline import deadline
from tensorgauge.core.errors import JobError, RunFailure
from tensorgauge.probes.reasons import ProbeFailure
from tensorgauge.probes.records import ServerRequest
from tensorgauge.text import decode, format_bytes, format_seconds, redact

Chunks = Iterator[tuple[float, bytes]]  # Each with the seconds since the request was sent.

_MAX_KEY_BYTES = 16384
_MAX_ERROR_BYTES = 65536
_ADVICE = {
    401: "check 'api_key_file' or 'api_key_env'",
    403: "check 'api_key_file' or 'api_key_env'",
    404: "check 'url' and 'model'",
    405: "check 'url'",
    429: "probe less often",
}


class Client:
    """HTTP for the server probes: one deadline, a cap on the reply, and a key that stays secret."""

    def __init__(self, server: ServerRequest, base_path: str) -> None:
        self._server = server
        address = urlsplit(server.url)
        self._base = address._replace(path=base_path, fragment="")
        self._host = address.netloc.rpartition("@")[2]
        key = _read_key(server)
        self._secrets = _secrets(key, server.url)
        # A compressor holds tokens back, and what it sends may swell past any cap.
        headers = {"User-Agent": f"tensorgauge/{__version__}", "Accept-Encoding": "identity"}
        if key:
            name = server.api_key_header or "Authorization"
            headers[name] = f"Bearer {key}" if name.lower() == "authorization" else key
        # No proxy from the environment and no redirect: either gets the key, and is timed too.
        self._http = httpx.Client(
            headers=headers,
            verify=_tls_context(server.ca_file),
            timeout=None,
            trust_env=False,
            follow_redirects=False,
        )

    def close(self) -> None:
        self._http.close()

    @contextmanager
    def stream(self, path: str, body: object = None) -> Iterator[Chunks]:
        """The reply to a GET, or to a POST of `body`. Anything but a 200 is a JobError."""
        sent = 0.0

        def trace(event: str, _details: object) -> None:
            nonlocal sent
            if event.endswith("send_request_headers.started"):  # DNS, TCP and TLS are behind us.
                sent = time.perf_counter()

        def chunks(response: httpx.Response) -> Chunks:
            size, cap = 0, self._server.max_reply_size
            for chunk in response.iter_raw():
                arrived = time.perf_counter() - sent
                if (size := size + len(chunk)) > cap:
                    message = f"the reply is over {format_bytes(cap)}; raise 'max_reply_size'"
                    raise JobError(ProbeFailure.BAD_RESPONSE, message)
                yield arrived, chunk

        url = self._base._replace(path=self._base.path + path).geturl()
        method, answered = "GET" if body is None else "POST", False
        try:
            with (
                _deadline(self._server.request_timeout),
                self._http.stream(method, url, json=body, extensions={"trace": trace}) as response,
            ):
                answered = True
                self._require_success(response, path)
                yield chunks(response)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise self._transport_error(error, answered) from None

    def fetch(self, path: str, body: object = None) -> tuple[float, dict[str, Any]]:
        """The seconds until the reply's last byte, and the JSON object in it."""
        with self.stream(path, body) as chunks:
            received = list(chunks)
        reply = self.parse(b"".join(chunk for _, chunk in received))
        return received[-1][0], reply

    def parse(self, data: bytes) -> dict[str, Any]:
        """A JSON object that reports no error."""
        if not data.strip():
            message = "the server answered 200 with nothing; see its log"
            raise JobError(ProbeFailure.BAD_RESPONSE, message)
        try:
            reply = json.loads(data)
        except (ValueError, RecursionError):
            reply = None
        if not isinstance(reply, dict):
            message = f"the reply is no JSON object: {self.quote(data)}; check 'url'"
            raise JobError(ProbeFailure.BAD_RESPONSE, message)
        if reply.get("error") or reply.get("object") == "error":
            raise self.reported_error(data)
        return reply

    def reported_error(self, data: bytes) -> JobError:
        return JobError(
            ProbeFailure.BAD_RESPONSE, f"the server reports an error: {self._explanation(data)}"
        )

    def quote(self, value: object) -> str:
        """Text from the server, which may echo the request. Hidden first, and only then cut."""
        text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        return " ".join(redact(text, self._secrets).split())[:250]

    def _require_success(self, response: httpx.Response, path: str) -> None:
        status = response.status_code
        if 300 <= status < 400:
            target = self.quote(response.headers.get("location", "").partition("?")[0])
            message = f"HTTP {status}, a redirect to '{target}'; none is followed, so correct 'url'"
            raise JobError(ProbeFailure.HTTP_STATUS, message)
        if status != 200:
            body = b""
            for chunk in response.iter_raw():
                if len(body := body + chunk) > _MAX_ERROR_BYTES:
                    body = b""  # Not a part of it, which might end in a part of the key.
                    break
            # Servers quote a refused key with its middle left out, which we can't find to hide.
            said = "" if status == 401 else self._explanation(body)
            advice = _ADVICE.get(status, "see its log" if status >= 500 else "check the probe")
            where = f"{self._host}{self._base.path}{path}"
            message = f"HTTP {status} from {where}{': ' if said else ''}{said}; {advice}"
            raise JobError(ProbeFailure.HTTP_STATUS, message)
        if response.headers.get("content-encoding", "identity") != "identity":
            message = "the reply is compressed unasked; check the proxy"
            raise JobError(ProbeFailure.BAD_RESPONSE, message)

    def _explanation(self, body: bytes) -> str:
        try:
            detail = json.loads(body)
        except (ValueError, RecursionError):
            return self.quote(body)
        for key in ("error", "detail", "message"):
            if isinstance(detail, dict) and detail.get(key):
                detail = detail[key]
        return self.quote(detail)

    def _transport_error(self, error: Exception, answered: bool) -> JobError:
        cause = self.quote(error) or type(error).__name__
        if answered:
            return JobError(
                ProbeFailure.BAD_RESPONSE, f"the reply was cut ({cause}); see the server's log"
            )
        advice = "check 'url', and that the server is up"
        if any(isinstance(each, ssl.SSLCertVerificationError) for each in _causes(error)):
            advice = "for a private authority, set 'ca_file'"
        return JobError(ProbeFailure.CONNECTION, f"no answer from {self._host}: {cause}; {advice}")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _deadline(seconds: float) -> AbstractContextManager[None]:
    """httpx limits each read, so a server that drips bytes would never time out."""
    message = f"the reply took over {format_seconds(seconds)}; raise 'request_timeout'"
    return deadline(seconds, JobError(RunFailure.TIMEOUT, f"{message}, unless the server is stuck"))


def _read_key(server: ServerRequest) -> str | None:
    """Anew on every run, as keys rotate. Errors name the setting: its value may be the key."""
    if server.api_key_file:
        source = "the file named by 'api_key_file'"
        try:
            with open(server.api_key_file, "rb") as file:
                key = decode(file.read(_MAX_KEY_BYTES + 1)) or ""
        except OSError as error:
            message = f"can't read {source}: {error.strerror}"
            raise JobError(ProbeFailure.CREDENTIALS, message) from None
    elif server.api_key_env:
        source, key = "the variable named by 'api_key_env'", os.environ.get(server.api_key_env, "")
    else:
        return None
    if not (key := key.strip()):
        raise JobError(ProbeFailure.CREDENTIALS, f"{source} is empty or not set")
    if len(key) >= _MAX_KEY_BYTES or not (key.isascii() and key.isprintable()) or " " in key:
        raise JobError(ProbeFailure.CREDENTIALS, f"{source} must hold the key alone, on one line")
    return key


def _secrets(key: str | None, url: str) -> set[str]:
    """Every spelling in which a server might give them back."""
    address = urlsplit(url)
    values = [pair.partition("=")[2] for pair in address.query.split("&")]
    found = {key or "", address.password or address.username or ""}
    found |= {value for value in values if len(value) >= 8}
    if address.username is not None:
        login = unquote(f"{address.username}:{address.password or ''}")
        found.add(base64.b64encode(login.encode()).decode())
    found |= {unquote(secret) for secret in found}
    found |= {json.dumps(secret)[1:-1] for secret in found}
    found |= {secret.replace("/", "\\/") for secret in found}
    return found


def _tls_context(ca_file: str | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        message = f"can't read {ca_file}: {error.strerror}; 'ca_file' must hold PEM certificates"
        raise JobError(ProbeFailure.CREDENTIALS, message) from None
