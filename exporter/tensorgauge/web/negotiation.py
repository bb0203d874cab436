"""Chooses format and compression. prometheus_client's own choice ignores q-values."""

from collections.abc import Iterator

from tensorgauge.web.exposition import OPENMETRICS, TEXT


def choose_format(accept: str) -> str:
    openmetrics = text = 0.0
    for name, parameters, quality in _preferences(accept):
        if name == "application/openmetrics-text":
            if parameters.get("version", "1.0.0") in ("1.0.0", "0.0.1"):
                openmetrics = max(openmetrics, quality)
        elif name in ("text/plain", "text/*", "*/*"):
            text = max(text, quality)
    return OPENMETRICS if openmetrics > 0 and openmetrics >= text else TEXT


def accepts_gzip(accept_encoding: str) -> bool:
    return any(name == "gzip" and q > 0 for name, _, q in _preferences(accept_encoding))


def _preferences(header: str) -> Iterator[tuple[str, dict[str, str], float]]:
    for entry in header.lower().split(","):
        name, *rest = entry.split(";")
        pairs = (parameter.partition("=") for parameter in rest)
        parameters = {key.strip(): value.strip(' "') for key, _, value in pairs}
        try:
            yield name.strip(), parameters, float(parameters.get("q", "1"))
        except ValueError:
            continue
