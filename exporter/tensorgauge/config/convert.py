import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec

from tensorgauge.config import scalars
from tensorgauge.config.document import ConfigError, Node
from tensorgauge.core.errors import SettingError
from tensorgauge.core.settings import Mark, Parsed, Settings
from tensorgauge.text import printable, redact_urls

SettingsT = TypeVar("SettingsT", bound=Settings)
Where = tuple[str | int, ...]

_READERS: dict[object, Callable[[str], object]] = {
    str: str,
    bool: scalars.boolean,
    int: scalars.integer,
    float: scalars.number,
}


class Converter:
    """Turns a document into settings, led by the settings' own annotations."""

    def __init__(self, path: Path) -> None:
        self._path = path
        # Not resolved: Kubernetes swaps a link to update a mounted file.
        self._directory = str(path.absolute().parent)
        self._secrets: set[Where] = set()

    def settings(self, schema: type[SettingsT], node: Node, where: Where) -> SettingsT:
        keys, directory_fields = _fields(schema)
        values: dict[str, object] = dict.fromkeys(directory_fields, self._directory)
        for key, child in self._mapping(node, where).items():
            if key in keys:
                if not child.is_null:
                    values[keys[key].name] = self._value(keys[key].type, child, (*where, key))
            elif where or not key.startswith("x-"):  # As in compose: a home for anchors.
                raise self._unknown_key(key, node.key_lines[key], list(keys), where)
        for key, field in keys.items():
            if field.required and field.name not in values:
                line = node.key_lines.get(key, node.line)
                raise self._error(line, where, f"needs a value for '{key}'")
        try:
            return schema(**values)
        except SettingError as error:
            culprit = _descend(node, error.where)
            raise self._bad_value(culprit, where + error.where, str(error)) from None

    def _value(self, annotation: Any, node: Node, where: Where) -> object:
        kind, notes = _unwrap(annotation)
        if Mark.SECRET in notes:
            self._secrets.add(where)
        if kind is Any:
            return self._untyped(node, where)
        if isinstance(kind, type) and issubclass(kind, Settings):
            return self.settings(kind, node, where)
        if get_origin(kind) is tuple:
            return tuple(
                self._value(get_args(kind)[0], item, (*where, index))
                for index, item in enumerate(self._list(get_args(kind)[0], node, where))
                if not item.is_null
            )
        if get_origin(kind) is dict:
            key_type, value_type = get_args(kind)
            return {
                self._value(key_type, Node(node.key_lines[key], key), where): self._value(
                    value_type, child, (*where, key)
                )
                for key, child in self._mapping(node, where).items()
            }
        if not isinstance(node.value, str):
            raise self._bad_value(node, where, "expected one value; quote it if it has [ ] or { }")
        try:
            return self._scalar(kind, notes, node.value)
        except ValueError as error:
            raise self._bad_value(node, where, str(error)) from None

    def _scalar(self, kind: Any, notes: tuple[object, ...], text: str) -> object:
        parsers = [note.parse for note in notes if isinstance(note, Parsed)]
        if kind is not str:
            text = text.strip()
        value: Any
        if parsers:
            value = parsers[0](text.removesuffix("\n"))  # Which a block scalar adds.
        elif get_origin(kind) is Literal:
            value = scalars.choice(text, get_args(kind))
        else:
            value = _READERS[kind](text)
        for note in notes:
            if isinstance(note, msgspec.Meta):
                scalars.check_bounds(value, note)
        if Mark.PATH in notes:
            return str(Path(os.path.join(self._directory, value)))
        return value

    def _untyped(self, node: Node, where: Where) -> object:
        if isinstance(node.value, dict):
            return {key: self._untyped(child, (*where, key)) for key, child in node.value.items()}
        if isinstance(node.value, list):
            return [self._untyped(item, (*where, index)) for index, item in enumerate(node.value)]
        if node.is_null:
            return None
        try:
            return scalars.untyped(node.value) if node.plain else node.value
        except ValueError as error:
            raise self._bad_value(node, where, str(error)) from None

    def _mapping(self, node: Node, where: Where) -> dict[str, Node]:
        if node.is_null or node.value == []:
            return {}
        if not isinstance(node.value, dict):
            # The text is not shown: with a space missing it is a key and its value, maybe secret.
            raise self._error(node.line, where, "expected 'key: value', with a space after ':'")
        return node.value

    def _list(self, item_type: Any, node: Node, where: Where) -> list[Node]:
        if isinstance(node.value, list):
            return node.value
        if node.value == {}:
            return []
        item_kind = _unwrap(item_type)[0]
        is_settings = isinstance(item_kind, type) and issubclass(item_kind, Settings)
        if isinstance(node.value, str) and not is_settings:
            return [node]
        raise self._error(node.line, where, "expected a list; start each entry with '- '")

    def _unknown_key(self, key: str, line: int, known: list[str], where: Where) -> ConfigError:
        name, colon, _ = key.partition(":")
        if colon:
            return self._error(line, where, f"put a space after '{name}:'")
        hint = scalars.suggestion(key, known) or f"; the keys here are {', '.join(known)}"
        return self._error(line, where, f"unknown key '{printable(key, 60)}'{hint}")

    def _bad_value(self, node: Node, where: Where, cause: str) -> ConfigError:
        secret = any(where[:length] in self._secrets for length in range(len(where) + 1))
        if isinstance(node.value, str) and not secret:
            cause = f"bad value '{printable(redact_urls(node.value[:2000]), 80)}': {cause}"
        return self._error(node.line, where, cause)

    def _error(self, line: int, where: Where, cause: str) -> ConfigError:
        key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in where)
        return ConfigError(self._path, line, f"{key[1:]}: {cause}" if key else cause)


@cache
def _fields(schema: type[Settings]) -> tuple[dict[str, msgspec.structs.FieldInfo], list[str]]:
    """The fields by their key in the file, and the names of those that the loader fills in."""
    fields = msgspec.structs.fields(schema)
    filled = [field.name for field in fields if Mark.FILE_DIRECTORY in _unwrap(field.type)[1]]
    return {field.encode_name: field for field in fields if field.name not in filled}, filled


def _unwrap(annotation: Any) -> tuple[Any, tuple[object, ...]]:
    """The bare type under any `Annotated` and `| None`, and the notes found on the way."""
    if get_origin(annotation) is Annotated:
        inner, *notes = get_args(annotation)
        kind, inner_notes = _unwrap(inner)
        return kind, (*notes, *inner_notes)
    if get_origin(annotation) in (Union, UnionType):
        (inner,) = (member for member in get_args(annotation) if member is not NoneType)
        return _unwrap(inner)
    return annotation, ()


def _descend(node: Node, where: Where) -> Node:
    """The node at `where`, or the last one on the way there that the file has."""
    for step in where:
        if isinstance(node.value, dict) and step in node.value:
            node = node.value[str(step)]
        elif isinstance(node.value, list) and isinstance(step, int):
            node = [item for item in node.value if not item.is_null][step]
    return node
