from http import HTTPStatus

from tensorgauge.core.http import Request, Response
from tensorgauge.web.connection import Connection
from tensorgauge.web.passwords import Passwords, PasswordVerdict
from tensorgauge.web.settings import WebSettings
from tensorgauge.web.tls import has_allowed_name

# Answered in plain HTTP too, since neither a kubelet nor Docker has a client certificate.
OPEN_PATHS = ("/-/healthy", "/-/ready")

_NEEDS_TLS = Response(HTTPStatus.BAD_REQUEST, b"this port speaks TLS; use https://\n")
_WRONG_NAME = Response(HTTPStatus.FORBIDDEN, b"the certificate is not in client_allowed_sans\n")
_REFUSALS = {
    PasswordVerdict.REFUSED: Response(
        HTTPStatus.UNAUTHORIZED,
        b"needs a user and a password\n",
        headers={"WWW-Authenticate": 'Basic realm="tensorgauge", charset="UTF-8"'},
    ),
    PasswordVerdict.BUSY: Response(
        HTTPStatus.TOO_MANY_REQUESTS,
        b"too many passwords are waiting to be checked\n",
        headers={"Retry-After": "1"},
    ),
}


class Admission:
    """Decides whether a request reaches the routes."""

    def __init__(self) -> None:
        self._passwords = Passwords()

    async def refusal(
        self, request: Request, connection: Connection, settings: WebSettings
    ) -> Response | None:
        if request.path in OPEN_PATHS:
            return None
        if tls := settings.tls_server_config:
            if not connection.is_encrypted:
                return _NEEDS_TLS
            names = tls.client_allowed_sans
            if names and not has_allowed_name(connection.certificate, names):
                return _WRONG_NAME
        if not (users := settings.basic_auth_users):
            return None
        authorization = request.headers.get("authorization", "")
        verdict = await self._passwords.check(users, authorization, connection.address)
        return None if verdict is PasswordVerdict.ADMITTED else _REFUSALS[verdict]
