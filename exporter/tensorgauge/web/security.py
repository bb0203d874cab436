import logging
import ssl
from dataclasses import dataclass, field
from pathlib import Path

from tensorgauge.config import ConfigError, load_settings
from tensorgauge.config.document import read_document
from tensorgauge.core.errors import InputError
from tensorgauge.web.settings import WebSettings
from tensorgauge.web.tls import certificate_files, server_context

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Access:
    """Who may connect, and how: one version of the web configuration, with its TLS context."""

    settings: WebSettings = field(default_factory=WebSettings)
    context: ssl.SSLContext | None = None

    @property
    def protections(self) -> set[str]:
        tls = self.settings.tls_server_config
        switches = {
            "TLS": tls,
            "client certificates": tls and tls.requires_client_certificate,
            "client_allowed_sans": tls and tls.client_allowed_sans,
            "basic auth": self.settings.basic_auth_users,
        }
        return {name for name, switch in switches.items() if switch}


class Security:
    """Keeps `access` in step with its file. A connection keeps the one that it began with."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self.access = Access()
        self.files: list[Path] = []  # Whose change calls for a reload.
        self.reload()
        if self.access.protections:
            log.info("serving with %s", " and ".join(sorted(self.access.protections)))
        elif path:
            log.warning("%s asks for neither TLS nor auth, so anyone may connect", path)

    def reload(self) -> None:
        """Raises ConfigError, and changes nothing, unless all of the new file can be used."""
        if not self._path:
            return
        settings = _load(self._path)
        tls = settings.tls_server_config
        # Even if they fail below: a missing certificate may be about to arrive.
        self.files = [self._path, *map(Path, certificate_files(tls).values() if tls else ())]
        try:
            access = Access(settings, server_context(tls) if tls else None)
        except InputError as error:
            raise ConfigError(self._path, None, str(error)) from None
        # A file that is emptied or half written is valid, and would open the door.
        if lost := self.access.protections - access.protections:
            cause = f"switching off {' and '.join(sorted(lost))} takes a restart"
            raise ConfigError(self._path, None, cause)
        self.access = access


def _load(path: Path) -> WebSettings:
    settings = load_settings(path, WebSettings)
    # The loader passes over these as a home for anchors. Here, no key may go unheeded.
    for key, line in read_document(path).key_lines.items():
        if key.startswith("x-"):
            raise ConfigError(path, line, f"unknown key '{key}'")
    return settings
