"""The reader for each kind of file."""

from tensorgauge.scan.reading.c import CFile
from tensorgauge.scan.reading.cmake import CMakeFile
from tensorgauge.scan.reading.file import SourceFile
from tensorgauge.scan.reading.kinds import Kind
from tensorgauge.scan.reading.python import PythonFile
from tensorgauge.scan.reading.scripts import ScriptFile

_READERS: dict[Kind, type[SourceFile]] = {
    "python": PythonFile,
    "c": CFile,
    "cmake": CMakeFile,
    "lock": SourceFile,
}


def read_source(name: str, kind: Kind, text: str) -> SourceFile:
    return _READERS.get(kind, ScriptFile)(name, kind, text)
