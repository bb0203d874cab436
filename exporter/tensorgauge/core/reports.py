"""Writes the files that commands produce, and reads a JSON report back."""

import contextlib
import os
import re
import shutil
from pathlib import Path
from typing import TypeVar

import msgspec

from tensorgauge.core.errors import InputError
from tensorgauge.text import decode, printable

ReportT = TypeVar("ReportT")


class _Versioned(msgspec.Struct):
    format_version: int


def read_report(path: Path, schema: type[ReportT], command: str, newest: int, mib: int) -> ReportT:
    """A report of `command`, in a format up to `newest`, and of at most `mib` MiB."""
    try:
        with path.open("rb") as file:
            data = file.read((mib << 20) + 1)
        if len(data) > mib << 20:
            raise InputError(f"{path} is past a report's limit of {mib} MiB")
        if not data.strip():
            raise InputError(f"{path} is empty; record it again")
        text = decode(data) or ""
        if start := re.search(r"^[ \t]*\{", text, re.MULTILINE):  # `2>&1` puts progress first.
            text = text[start.start() :]
        version = msgspec.json.decode(text, type=_Versioned, strict=False).format_version
        if version > newest:
            raise InputError(f"{path} has format {version}; upgrade tensorgauge to read it")
        return msgspec.json.decode(text, type=schema, strict=False)
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}") from None
    except (msgspec.DecodeError, RecursionError) as error:
        cause = printable(str(error))
        raise InputError(f"{path} is not a report of '{command} --format json': {cause}") from None


def require_writable(path: Path) -> None:
    """Asked before the run, which may be long or cost money."""
    target = path if path.exists() else path.absolute().parent
    if path.is_dir() or not os.access(target, os.W_OK):
        raise InputError(f"can't write {path}; check its folder and permissions")


def write_whole(path: Path, content: bytes) -> None:
    """In one step: a full disk must not cost the file that was there, nor a reader see half."""
    is_special = path.exists() and not path.is_file()  # Such as /dev/stdout.
    target = path if is_special else path.resolve()
    in_place = is_special or not os.access(target.parent, os.W_OK)
    draft = target if in_place else target.with_name(f".tensorgauge-{os.getpid()}")
    try:
        draft.write_bytes(content)
        if not in_place:
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        if not in_place:
            draft.unlink(missing_ok=True)
        raise InputError(f"can't write {path}: {error.strerror}") from None
