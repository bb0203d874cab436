"""The status page: one self-contained document, with no script."""

import time
from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path
from typing import Any

from tensorgauge import __version__
from tensorgauge.core.http import Response
from tensorgauge.core.markup import Html, join, tag
from tensorgauge.core.state import DaemonState
from tensorgauge.core.widgets import badge, card, duration, note
from tensorgauge.feature import Feature

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
_STYLE = Html(Path(__file__).with_name("style.css").read_text(encoding="utf-8"))
_HEAD = Html(
    '<!doctype html><html lang="en"><meta charset="utf-8"><title>tensorgauge</title>'
    '<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">'
)


def page_response(features: Sequence[Feature[Any]], state: DaemonState) -> Response:
    header = tag(
        "header",
        tag("h1", "tensorgauge"),
        tag("span", f"{__version__} · {time.strftime('%F %T UTC', time.gmtime())}", css="muted"),
        # Relative, so that they work behind a proxy that adds a prefix.
        tag("nav", tag("a", "Refresh", href=""), tag("a", "Metrics", href="metrics")),
    )
    sections = (feature.section(state) for feature in features if feature.section)
    body = tag("body", header, tag("main", _sources(state), *sections))
    return Response(
        HTTPStatus.OK,
        (_HEAD + tag("style", _STYLE) + body).encode(errors="replace"),
        "text/html; charset=utf-8",
        {"Content-Security-Policy": _POLICY, "Cache-Control": "no-store"},
    )


def _sources(state: DaemonState) -> Html:
    badges, errors = [], []
    for source in state.sources:
        health = f"up, in {duration(source.duration)}" if source.up else "down"
        badges.append(badge(f"{source.name}: {health}", "good" if source.up else "bad"))
        if source.failure:
            errors.append(note(f"{source.name}: {source.failure.message}", "bad"))
    if state.reload.error:
        badges.append(badge("reload failed", "bad"))
        errors.append(note(f"The old configuration stays. {state.reload.error}", "bad"))
    return card("Sources", tag("div", *badges, css="badges"), join(*errors))
