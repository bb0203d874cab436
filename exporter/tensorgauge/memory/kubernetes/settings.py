"""How the daemon learns about pods."""

from typing import Annotated
from urllib.parse import urlsplit

from tensorgauge.core.errors import SettingError
from tensorgauge.core.settings import FilePath, Mark, Parsed, Settings

_SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


def _parse_api_url(text: str) -> str:
    try:
        url = urlsplit(text)
        valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        valid = False
    if not valid or "@" in text:
        raise ValueError("expected https://HOST:PORT, without credentials")
    return text


class KubernetesSettings(Settings, frozen=True, kw_only=True):
    node: str | None = None
    api_url: Annotated[str, Parsed(_parse_api_url), Mark.SECRET] | None = None
    token_file: FilePath = f"{_SERVICE_ACCOUNT}/token"
    ca_file: FilePath = f"{_SERVICE_ACCOUNT}/ca.crt"
    container: str | None = None
    memory_limit_file: FilePath | None = None

    def __post_init__(self) -> None:
        if self.container and not self.memory_limit_file:
            raise SettingError("this names the container of 'memory_limit_file'", "container")
