"""Builds HTML in which text stays text: whatever is not `Html` is escaped."""

# The html module would bring its table of two thousand entities into the daemon.
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#39;"})


class Html(str):
    """Markup that we wrote."""


def join(*parts: str | None) -> Html:
    return Html("".join(p if isinstance(p, Html) else p.translate(_ESCAPES) for p in parts if p))


def tag(name: str, *children: str | None, css: str = "", **attributes: str) -> Html:
    attributes |= {"class": css} if css else {}
    written = "".join(f' {key}="{value.translate(_ESCAPES)}"' for key, value in attributes.items())
    return Html(f"<{name}{written}>{join(*children)}</{name}>")
