"""Reads a YAML file into a tree of text, within limits.

Scalars stay text. Only the schema knows whether `no` or `3.10` is a name, a switch or a number.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from tensorgauge.core.errors import InputError
from tensorgauge.text import decode, printable

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_NODES = 100_000  # With every alias expanded.

_UNQUOTED = "unquoted"  # The tag that our loader gives to a scalar with neither quotes nor a tag.
_STANDARD_TAG = re.compile("tag:yaml.org,2002:[a-z]+")
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_LAYOUT_SPACE = re.compile(r"^[ \u00a0]*+-?[ \u00a0]+|^[ \u00a0]+|:\u00a0+", re.MULTILINE)


class ConfigError(InputError):
    """A fault in a file of settings, with its path and line."""

    def __init__(self, path: Path, line: int | None, message: str) -> None:
        place = f"{path}:{line}" if line else str(path)
        super().__init__(printable(f"{place}: {message}", 1000))


@dataclass
class Node:
    """A value of the file, with the line that it stands on."""

    line: int
    value: "str | list[Node] | dict[str, Node]"
    plain: bool = False  # A scalar without quotes.
    key_lines: dict[str, int] = field(default_factory=dict)

    @property
    def is_null(self) -> bool:
        return self.plain and self.value in _NULLS


def read_document(path: Path) -> Node:
    text = _read_text(path)
    try:
        documents = [_expand(each, itertools.count(1)) for each in yaml.compose_all(text, _Loader)]
    except _RefusedError as error:
        raise ConfigError(path, *error.args) from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, text, error) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        cause = f"holds the control character {error.character:#04x}; delete it"
        raise ConfigError(path, line, cause) from None
    except (ValueError, OverflowError):  # PyYAML hands any \U escape to chr().
        line = text.count("\n", 0, max(text.find("\\U"), 0)) + 1
        cause = "not valid YAML: a bad escape; put single quotes around a value with backslashes"
        raise ConfigError(path, line, cause) from None
    found = [document for document in documents if not document.is_null]
    if found[1:]:
        raise ConfigError(path, found[1].line, "a second document starts here; remove the '---'")
    return found[0] if found else Node(1, "", plain=True)


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(path, None, f"can't be read: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise ConfigError(path, None, "is larger than the limit of 1 MiB")
    if (text := decode(data)) is None:
        raise ConfigError(path, None, "is not a text file")
    # Text pasted from a web page is laid out with no-break spaces. DOS tools end with Ctrl-Z.
    return _LAYOUT_SPACE.sub(lambda run: run[0].replace("\u00a0", " "), text).removesuffix("\x1a")


def _syntax_error(path: Path, text: str, error: yaml.MarkedYAMLError) -> ConfigError:
    """Says what is wrong without quoting the line, which may hold a secret."""
    mark = error.problem_mark or error.context_mark
    cause = f"not valid YAML: {error.problem}"
    if error.context and error.context_mark:
        cause += f" ({error.context} that starts on line {error.context_mark.line + 1})"
    if mark and text[mark.index : mark.index + 1] == "\t":
        cause = "not valid YAML: a tab; use spaces"
    elif mark and text.startswith("```", mark.index):
        cause = "not valid YAML: a Markdown fence; delete the lines with ```"
    elif "undefined alias" in cause:
        cause += "; its anchor must come before it, and a value that starts with * needs quotes"
    elif "alias" in cause or "'@'" in cause:
        cause += "; put quotes around a value that starts with * or @"
    elif "escape" in cause:
        cause += "; put single quotes around a value with backslashes"
    return ConfigError(path, mark.line + 1 if mark else None, cause)


class _RefusedError(Exception):
    """Its arguments are a line and a cause."""


class _Loader(yaml.BaseLoader):
    """Leaves every scalar as text, and marks those that have no quotes."""

    # PyYAML also refuses U+0080 to U+009F, which a comment in a legacy encoding can turn into.
    NON_PRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")  # type: ignore[misc]
    _nodes = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        self._nodes += 1  # Checked here too, or a megabyte of tiny values would take ten seconds.
        _check_limits(event.start_mark.line + 1, self._nodes, len(self.marks))
        if isinstance(event, yaml.AliasEvent) or not event.anchor:
            return super().compose_node(parent, index)
        # Named only once it is whole: then a name can be used again, and nothing holds itself.
        anchor, event.anchor = event.anchor, None
        self.anchors[anchor] = node = super().compose_node(parent, index)
        return node

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str | None:
        return _UNQUOTED if kind is yaml.ScalarNode and implicit[0] else None


def _check_limits(line: int, nodes: int, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise _RefusedError(line, f"nested deeper than the limit of {MAX_DEPTH} levels")
    if nodes > MAX_NODES:
        raise _RefusedError(line, f"past the limit of {MAX_NODES:,} values, aliases expanded")


def _expand(source: yaml.Node, counter: Iterator[int], depth: int = 0) -> Node:
    """Follows aliases and merges."""
    line = source.start_mark.line + 1
    _check_limits(line, next(counter), depth)
    if source.tag not in (None, _UNQUOTED) and not _STANDARD_TAG.fullmatch(source.tag):
        raise _RefusedError(line, "tags are not supported; quote a value that starts with !")
    if isinstance(source, yaml.ScalarNode):
        return Node(line, source.value, plain=source.tag == _UNQUOTED and not source.style)
    expand = partial(_expand, counter=counter, depth=depth + 1)
    if isinstance(source, yaml.SequenceNode):
        return Node(line, list(map(expand, source.value)))
    return _mapping(line, [(expand(key), expand(value)) for key, value in source.value])


def _mapping(line: int, pairs: list[tuple[Node, Node]]) -> Node:
    entries: dict[str, Node] = {}
    lines: dict[str, int] = {}
    for key, value in pairs:
        if not isinstance(key.value, str):
            raise _RefusedError(key.line, "a key must be text; quote a value that has {{ }}")
        name = key.value.strip()
        if name in entries:
            raise _RefusedError(key.line, f"duplicate key '{name}', first on line {lines[name]}")
        entries[name], lines[name] = value, key.line
    if merged := entries.pop("<<", None):
        for source in merged.value if isinstance(merged.value, list) else [merged]:
            if not isinstance(source.value, dict):
                raise _RefusedError(lines["<<"], "'<<' merges a mapping or a list of mappings")
            entries, lines = source.value | entries, source.key_lines | lines
    return Node(line, entries, key_lines=lines)
