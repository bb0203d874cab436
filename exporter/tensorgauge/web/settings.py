import re
from typing import Annotated, Literal

from msgspec import field

from tensorgauge.core.errors import SettingError
from tensorgauge.core.settings import FilePath, Mark, Parsed, Settings

MAX_BCRYPT_COST = 15  # About 2 s. Each step doubles it, and a check can't be interrupted.

# The salt's last character has spare bits, and bcrypt refuses it unless they are zero.
_BCRYPT_HASH = re.compile(r"\$2[aby]\$([0-9]{2})\$[./A-Za-z0-9]{21}[.Oeu][./A-Za-z0-9]{31}")

TlsVersion = Literal["TLS12", "TLS13"]
HeaderName = Literal[
    "Content-Security-Policy",
    "Strict-Transport-Security",
    "X-Content-Type-Options",
    "X-Frame-Options",
    "X-XSS-Protection",
]


def _parse_user(text: str) -> str:
    if not text or ":" in text:
        raise ValueError("expected 'user: hash', with a space after ':' and none in the name")
    return text


def _parse_hash(text: str) -> str:
    if not (match := _BCRYPT_HASH.fullmatch(text.strip())):
        raise ValueError("expected a bcrypt hash, as `htpasswd -nBC 10 USER` prints after 'USER:'")
    if not 4 <= int(match[1]) <= MAX_BCRYPT_COST:
        raise ValueError(f"the hash's cost must be from 4 to {MAX_BCRYPT_COST}")
    return match[0]


def _parse_header_value(text: str) -> str:
    if not text.isascii() or not text.isprintable():
        raise ValueError("a header is one line of ASCII")
    return text.strip()


User = Annotated[str, Parsed(_parse_user)]
PasswordHash = Annotated[str, Parsed(_parse_hash)]


class TlsSettings(Settings, frozen=True, kw_only=True):
    """Our certificate, and what is asked of the clients'."""

    cert_file: FilePath
    key_file: FilePath
    client_auth_type: Literal[
        "NoClientCert", "VerifyClientCertIfGiven", "RequireAndVerifyClientCert"
    ] = "NoClientCert"
    client_ca_file: FilePath | None = None
    client_allowed_sans: tuple[str, ...] | None = None
    min_version: TlsVersion = "TLS12"
    max_version: TlsVersion = "TLS13"

    def __post_init__(self) -> None:
        if self.client_ca_file and self.client_auth_type == "NoClientCert":
            cause = "has no effect without 'client_auth_type: RequireAndVerifyClientCert'"
            raise SettingError(cause, "client_ca_file")
        if self.client_auth_type != "NoClientCert" and not self.client_ca_file:
            raise SettingError("needs a 'client_ca_file'", "client_auth_type")
        if self.client_allowed_sans is not None and not self.requires_client_certificate:
            cause = "needs 'client_auth_type: RequireAndVerifyClientCert'"
            raise SettingError(cause, "client_allowed_sans")
        if self.client_allowed_sans == ():
            raise SettingError("an empty list would admit nobody", "client_allowed_sans")
        if self.min_version > self.max_version:
            raise SettingError("is below 'min_version'", "max_version")

    @property
    def requires_client_certificate(self) -> bool:
        return self.client_auth_type == "RequireAndVerifyClientCert"


class HttpSettings(Settings, frozen=True, kw_only=True):
    http2: bool = False
    headers: dict[HeaderName, Annotated[str, Parsed(_parse_header_value)]] = field(
        default_factory=dict
    )

    def __post_init__(self) -> None:
        if self.http2:
            raise SettingError("HTTP/2 is not supported", "http2")


class WebSettings(Settings, frozen=True, kw_only=True):
    """The file behind --web.config.file: the part of exporter-toolkit's format that we support."""

    tls_server_config: TlsSettings | None = None
    http_server_config: HttpSettings = HttpSettings()
    basic_auth_users: Annotated[dict[User, PasswordHash], Mark.SECRET] = field(default_factory=dict)
