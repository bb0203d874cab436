"""The parts that the page's sections are made of."""

import time
from collections.abc import Iterable, Sequence
from typing import Literal

from tensorgauge.core.jobs import JobSettings, JobState
from tensorgauge.core.markup import Html, join, tag
from tensorgauge.text import format_bytes, format_seconds

Tone = Literal["good", "warn", "bad", "muted"]
UNKNOWN = tag("span", "—", css="muted", title="unknown")


def card(title: str, *content: str | None) -> Html:
    return tag("section", tag("h2", title), *content, id=title.lower())


def table(headings: Sequence[str], rows: Iterable[Sequence[str | None]]) -> Html:
    """A heading that starts with `>` is that of a column of numbers."""
    styles = ["number" if heading.startswith(">") else "" for heading in headings]

    def row(cell: str, contents: Iterable[str | None]) -> Html:
        pairs = zip(contents, styles, strict=True)
        return tag("tr", *(tag(cell, UNKNOWN if c is None else c, css=style) for c, style in pairs))

    head = row("th", (heading.removeprefix(">") for heading in headings))
    return tag("div", tag("table", head, *(row("td", cells) for cells in rows)), css="scroll")


def badge(text: str, tone: Tone) -> Html:
    return tag("span", text, css=f"badge {tone}")


def note(text: str | None, tone: Tone = "muted") -> Html:
    return tag("div", text, css=f"note {tone}") if text else Html()


def size(count: int | None) -> str | None:
    return None if count is None else format_bytes(count)


def duration(seconds: float | None) -> str | None:
    return None if seconds is None else format_seconds(seconds)


def ago(unix_time: float) -> str:
    return f"{format_seconds(max(round(time.time() - unix_time), 1))} ago"


def bar(fraction: float) -> Html:
    filled = tag("span", style=f"width:{min(fraction, 1):.1%}")
    return tag("span", filled, css="bar full" if fraction > 0.9 else "bar")


def sparkline(values: Sequence[float], slots: int) -> Html:
    """Drawn from zero, so that noise looks flat, and with the present at the right edge."""
    if len(values) < 2 or not (top := max(values)):
        return Html()
    start = slots - len(values)
    line = " ".join(f"{x},{23 - 22 * value / top:.1f}" for x, value in enumerate(values, start))
    return tag(
        "svg",
        tag("title", f"Up to {format_bytes(top)}"),
        tag("polygon", points=f"{start},24 {line} {slots - 1},24"),
        tag("polyline", points=line),
        viewBox=f"0 0 {slots - 1} 24",
        preserveAspectRatio="none",
        role="img",
    )


def outcome(job: JobState[JobSettings, object]) -> Html:
    """How the latest run went, with its error."""
    if job.failure:
        state = join(
            badge(f"failed: {job.failure.reason}", "bad"), note(job.failure.message, "bad")
        )
    elif job.succeeded_at:
        state = join(badge("ok", "good"), " ", tag("span", ago(job.succeeded_at), css="muted"))
    else:
        state = badge("no run has ended", "muted")
    skips = ", ".join(f"{count} ({reason})" for reason, count in job.skips.items())
    return join(state, note(skips and f"Runs skipped: {skips}"))
