"""Reads a YAML file, and validates it against a class of settings."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

import msgspec
from msgspec.structs import asdict

from tensorgauge.config.convert import Converter, SettingsT
from tensorgauge.config.document import ConfigError, read_document
from tensorgauge.core.settings import Settings

__all__ = ["ConfigError", "combine", "load_settings", "part_of"]


def load_settings(path: Path, schema: type[SettingsT]) -> SettingsT:
    """Raises ConfigError, and nothing else, on a bad file."""
    return Converter(path).settings(schema, read_document(path), ())


def combine(parts: Sequence[type[Settings]]) -> type[Settings]:
    """The schema of a file with the keys of all these parts. Parts may have a key in common."""
    keys: dict[str, msgspec.structs.FieldInfo] = {}
    for key in (key for part in parts for key in msgspec.structs.fields(part)):
        if keys.setdefault(key.name, key) != key:
            raise TypeError(f"two features disagree on what the key '{key.name}' holds")

    def validate(whole: Settings) -> None:
        for part in parts:
            part_of(whole, part)

    defaults = {key: value for part in parts for key, value in asdict(part()).items()}
    fields = [(name, key.type, defaults[name]) for name, key in keys.items()]
    methods = {"__post_init__": validate}
    whole = msgspec.defstruct("Config", fields, bases=(Settings,), namespace=methods)
    return cast(type[Settings], whole)


def part_of(whole: Settings, part: type[SettingsT]) -> SettingsT:
    return part(**{name: getattr(whole, name) for name in part.__struct_fields__})
