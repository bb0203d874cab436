"""Reads a YAML file into a tree of text, within limits.

Scalars stay text. Only the schema knows whether `no` or `3.10` is a name, a switch or a number.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from tensorgauge.core.errors import InputError
from tensorgauge.text import decode, printable

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_NODES = 100_000  # With every alias expanded.

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_LAYOUT_SPACE = re.compile(r"^[ \u00a0]*+-?[ \u00a0]+|^[ \u00a0]+|:\u00a0+", re.MULTILINE)


class ConfigError(InputError):
    def __init__(self, path: Path, line: int | None, message: str) -> None:
        place = f"{path}:{line}" if line else str(path)
        super().__init__(printable(f"{place}: {message}", 1000))


@dataclass
class Node:
    line: int
    value: "str | list[Node] | dict[str, Node]"
    plain: bool = False  # A scalar without quotes.
    key_lines: dict[str, int] = field(default_factory=dict)
    size: int = 1
    height: int = 0

    @property
    def is_null(self) -> bool:
        return self.plain and self.value in _NULLS


def read_document(path: Path) -> Node:
    text = _read_text(path)
    try:
        return _Composer(path, text).document()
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


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(path, None, f"can't be read: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise ConfigError(path, None, "is larger than the limit of 1 MiB")
    text = decode(data)
    if text is None:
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
    elif "alias" in cause or "'@'" in cause:
        cause += "; put quotes around a value that starts with * or @"
    elif "escape" in cause:
        cause += "; put single quotes around a value with backslashes"
    return ConfigError(path, mark.line + 1 if mark else None, cause)


class _Composer:
    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._events = yaml.parse(text, yaml.SafeLoader)
        self._anchors: dict[str, Node] = {}
        self._nodes = 0

    def document(self) -> Node:
        found = Node(1, "", plain=True)
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and not (node := self._node(event, 0)).is_null:
                if not found.is_null:
                    raise self._error(node.line, "a second document starts here; remove the '---'")
                found = node
        return found

    def _node(self, event: yaml.Event, depth: int) -> Node:
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.AliasEvent):
            node = self._anchors.get(event.anchor or "")
            if node is None:
                raise self._error(line, f"the alias *{event.anchor} has no anchor before it")
            self._charge(line, node.size, depth + node.height)
            return node
        tag = getattr(event, "tag", None)
        if tag not in (None, "!") and not re.fullmatch(r"tag:yaml.org,2002:[a-z]+", tag):
            raise self._error(line, "tags are not supported; quote a value that starts with !")
        self._charge(line, 1, depth)
        if isinstance(event, yaml.ScalarEvent):
            node = Node(line, event.value, plain=event.style is None and event.implicit[0])
        else:
            node = self._collection(line, depth, isinstance(event, yaml.MappingStartEvent))
        if anchor := getattr(event, "anchor", None):
            self._anchors[anchor] = node
        return node

    def _collection(self, line: int, depth: int, is_mapping: bool) -> Node:
        children = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            children.append(self._node(event, depth + 1))
        node = Node(line, children)
        node.size += sum(child.size for child in children)
        node.height = 1 + max((child.height for child in children), default=0)
        if is_mapping:
            node.value, node.key_lines = self._entries(children)
        return node

    def _entries(self, children: list[Node]) -> tuple[dict[str, Node], dict[str, int]]:
        entries: dict[str, Node] = {}
        lines: dict[str, int] = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key.value, str):
                raise self._error(key.line, "a key must be text; quote a value that has {{ }}")
            name = key.value.strip()
            if name in entries:
                raise self._error(key.line, f"duplicate key '{name}', first on line {lines[name]}")
            entries[name], lines[name] = value, key.line
        if merged := entries.pop("<<", None):
            for source in merged.value if isinstance(merged.value, list) else [merged]:
                if not isinstance(source.value, dict):
                    raise self._error(lines["<<"], "'<<' merges a mapping or a list of mappings")
                entries, lines = source.value | entries, source.key_lines | lines
        return entries, lines

    def _charge(self, line: int, nodes: int, depth: int) -> None:
        self._nodes += nodes
        if depth > MAX_DEPTH:
            raise self._error(line, f"nested deeper than the limit of {MAX_DEPTH} levels")
        if self._nodes > MAX_NODES:
            raise self._error(line, f"past the limit of {MAX_NODES:,} values, aliases expanded")

    def _error(self, line: int, message: str) -> ConfigError:
        return ConfigError(self._path, line, message)
