"""Certificates: ours, and the clients'."""

import contextlib
import ipaddress
import ssl
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn

from tensorgauge.core.errors import InputError
from tensorgauge.web.settings import TlsSettings

_VERSIONS = {"TLS12": ssl.TLSVersion.TLSv1_2, "TLS13": ssl.TLSVersion.TLSv1_3}
_NAME_KINDS = ("DNS", "email", "IP Address", "URI")


def certificate_files(settings: TlsSettings) -> dict[str, str]:
    """The paths by their key in the file."""
    keys = ("cert_file", "key_file", "client_ca_file")
    return {key: path for key in keys if (path := getattr(settings, key))}


def server_context(settings: TlsSettings) -> ssl.SSLContext:
    """Raises InputError for a file that can't be used."""
    for key, path in certificate_files(settings).items():
        try:
            open(path, "rb").close()  # OpenSSL's own error would not say which file it is.
        except OSError as error:
            raise InputError(f"{key} {path} can't be read: {error.strerror}") from None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = _VERSIONS[settings.min_version]
    context.maximum_version = _VERSIONS[settings.max_version]
    context.options |= ssl.OP_NO_RENEGOTIATION
    pair = f"cert_file {settings.cert_file} and key_file {settings.key_file}"
    with _explained(f"{pair} are not a PEM certificate and its key"):
        context.load_cert_chain(settings.cert_file, settings.key_file, password=_refuse_to_prompt)
    if settings.client_ca_file:
        with _explained(f"client_ca_file {settings.client_ca_file} is not a PEM certificate"):
            context.load_verify_locations(settings.client_ca_file)
        # As in Go's exporters, an intermediate authority in the file is trusted without its root.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        required = settings.requires_client_certificate
        context.verify_mode = ssl.CERT_REQUIRED if required else ssl.CERT_OPTIONAL
    return context


def has_allowed_name(certificate: dict[str, Any] | None, allowed: Iterable[str]) -> bool:
    entries = (certificate or {}).get("subjectAltName", ())
    names = {_canonical(name) for kind, name in entries if kind in _NAME_KINDS}
    return not names.isdisjoint(map(_canonical, allowed))


def _canonical(name: str) -> str:
    try:
        return str(ipaddress.ip_address(name))  # OpenSSL spells ::1 as 0:0:0:0:0:0:0:1.
    except ValueError:
        return name


def _refuse_to_prompt() -> NoReturn:
    raise InputError("key_file is encrypted; decrypt it with `openssl pkey`")


@contextlib.contextmanager
def _explained(cause: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = getattr(error, "reason", None)
        detail = f" ({reason.lower().replace('_', ' ')})" if reason else ""
        raise InputError(cause + detail) from None
