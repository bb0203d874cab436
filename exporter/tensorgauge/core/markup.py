"""Builds HTML in which text stays text: whatever is not `Html` is escaped."""

from html import escape


class Html(str):
    """Markup that we wrote."""


def join(*parts: str | None) -> Html:
    return Html("".join(p if isinstance(p, Html) else escape(p) for p in parts if p))


def tag(name: str, *children: str | None, css: str = "", **attributes: str) -> Html:
    attributes |= {"class": css} if css else {}
    written = "".join(f' {key}="{escape(value)}"' for key, value in attributes.items())
    return Html(f"<{name}{written}>{join(*children)}</{name}>")
