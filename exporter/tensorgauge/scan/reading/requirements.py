"""The packages that a file asks for, however its format spells them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tensorgauge.scan.reading.file import SourceFile
from tensorgauge.scan.reading.lexer import FILL
from tensorgauge.scan.reading.patterns import compile_pattern
from tensorgauge.scan.reading.python import PythonFile
from tensorgauge.scan.reading.versions import applies_to_linux

_SPECIFIER = compile_pattern(
    r"(?:[\w-]{1,40}::)?([A-Za-z][\w.-]{0,99})(?![\w/:])"
    r"[ \t]*(?:\[([^\]\n]{0,99})\])?([^\n;#]{0,99})"
)
_FROM_URL = compile_pattern(r"(?:#egg=|/)([A-Za-z][\w.-]*?)(?:\.git)?(?:@\S*|/|-\d[^/]*\.whl)?$")
_SUBFOLDER = compile_pattern(r"&subdirectory=[^&]*|(?<=#)subdirectory=[^&]*&?")
_AMD_FORK = compile_pattern(r"(?i)rocm|[/.]amd[./]")
_INSTALL = compile_pattern(
    r"\b(?:pip3?|conda|mamba|micromamba|uv|poetry|pixi)[ \t]+"
    r"(?:-\S+[ \t]+){0,4}(?:install|add|create)\b"
    r"((?:[^\n;&|\\]++|\\(?:[ \t]*\n)*+)*+)"
)
_TAKES_VALUE = ("-r", "-c", "-n", "-i", "-f", "--name", "--channel", "--index-url", "--find-links")
_TOML_ITEM = compile_pattern(
    r"""^\[+(?P<table>[\w.:"' -]{1,200})\]|^["']?(?P<key>[\w.-]{1,99})["']?[ \t]*=(?!=)"""
    r"""|(?<=[\s\[,])(?:"(?P<double>[^"\n]{1,400})"|'(?P<single>[^'\n]{1,400})')"""
    r"|^[ \t]++(?P<plain>[A-Za-z][^\n]*)",
    re.MULTILINE,
)
_LOCKED = compile_pattern(
    r"""(?:^name = "|^- name: |^ {8}"(?=[\w.-]{1,99}": \{)|^(?=[\w.-]{1,99}==))([\w.-]{1,99})"""
    r"""(?:"?\s{1,9}version ?[:=] ?["']?|==|": \{[^{}]{0,9000}?"version": "==)?([\w.+]*)"""
    r"""|/([a-z][\w.-]{0,60}?)-(\d[\w.]{0,30})-\w{1,40}\.conda""",
    re.MULTILINE,
)
_OPTIONAL = compile_pattern(r"optional|extra|group|dev|test|doc|feature|lint", re.IGNORECASE)


class Requirement(NamedTuple):
    """A package that a file asks for, however its format spells that."""

    position: int
    name: str  # In lower case, with hyphens.
    extras: str
    version: str
    is_optional: bool


def read_requirements(file: SourceFile) -> list[Requirement]:
    if isinstance(file, PythonFile):
        return list(_setup_script(file))
    readers = {"requirements": _lines, "toml": _toml, "lock": _lock, "yaml": _conda}
    found = list(readers[file.kind](file.bare)) if file.kind in readers else []
    return found + list(_commands(file.bare))


def _parse(position: int, text: str, *, is_optional: bool = False) -> Iterator[Requirement]:
    if _AMD_FORK.search(text) or not applies_to_linux(text.partition(";")[2]):
        return
    if specifier := _SPECIFIER.match(text) if "://" not in text.split(" ")[0] else None:
        name, extras, version = specifier.groups("")
    elif url := _FROM_URL.search(_SUBFOLDER.sub("", text.split(" ")[0][-300:]).rstrip("#")):
        name, extras, version = url[1], "", ""
    else:
        return
    yield Requirement(
        position, re.sub(r"[-_.]+", "-", name).lower(), extras.lower(), version.strip(), is_optional
    )


def _lines(bare: str) -> Iterator[Requirement]:
    for line in re.finditer(r"^[ \t]*+(?:-e[ \t]+)?(\w[^\n]*)", bare, re.MULTILINE):
        yield from _parse(line.start(1), line[1], is_optional="extra ==" in line[1])


def _commands(bare: str) -> Iterator[Requirement]:
    for command in _INSTALL.finditer(bare) if "install" in bare or " add " in bare else ():
        previous = ""
        for word in re.finditer(r"""["']([^"']{1,400})["']|([^\s\\"']+)""", command[1]):
            if previous not in _TAKES_VALUE:
                yield from _parse(
                    command.start(1) + word.start(word.lastindex or 0), word[1] or word[2]
                )
            previous = word[0]


def _conda(bare: str) -> Iterator[Requirement]:
    section = r"^(?:dependencies|requirements):[ \t]*(\[[^\]]{0,9000}\]|(?:\n(?:[ \t-][^\n]*+)?)*+)"
    for block in compile_pattern(section, re.MULTILINE).finditer(bare):
        item = (
            r"""[\[,]\s*+["']?([^,\]"']+)"""
            if block[1][:1] == "["
            else r"""\n\s*+- +["']?([^\n"']+)"""
        )
        for entry in re.finditer(item, block[1]):
            yield from _parse(block.start(1) + entry.start(1), entry[1])


def _lock(bare: str) -> Iterator[Requirement]:
    for entry in _LOCKED.finditer(bare):
        name, version = (1, 2) if entry[1] else (3, 4)
        yield from _parse(entry.start(name), f"{entry[name]}=={entry[version]}")


def _toml(bare: str) -> Iterator[Requirement]:
    """By pattern, since a parser gives no positions. It reads setup.cfg and Pipfile as well."""
    table = key = ""
    for item in _TOML_ITEM.finditer(bare):
        if item["table"]:
            table, key = item["table"], ""
            continue
        key = item["key"] or key
        is_optional = bool(
            _OPTIONAL.search(table) or re.match("optional|dev|tests_|dependency-groups", key)
        )
        keys_are_names = (
            table.endswith(("dependencies", "packages")) and table.split(".")[0] != "project"
        )
        if keys_are_names and item["key"]:
            value = bare[item.end() : item.end() + 200].partition("\n")[0]
            yield from _table_entry(item.start(), key, value, is_optional)
        elif not keys_are_names and not item["key"] and re.search("depend|require", table + key):
            group = item.lastgroup or ""
            yield from _parse(item.start(group), item[group], is_optional=is_optional)


def _table_entry(position: int, name: str, value: str, is_optional: bool) -> Iterator[Requirement]:
    extras = re.search(r"extras\s*=\s*(\[[^\]]*\])", value)
    version = re.search(r"""(?:^|version\s*=)\s*["']([^"']*)""", value)
    text = f"{name}{extras[1] if extras else ''} {version[1] if version else ''}"
    if not _AMD_FORK.search(value):
        yield from _parse(position, text, is_optional=is_optional or "optional = true" in value)


def _setup_script(file: PythonFile) -> Iterator[Requirement]:
    bare, statements = file.bare, file.statements
    owner = compile_pattern(
        r"\b(\w{1,60}+)(?:\[[^\]]{0,60}\])?[ \t]*(?:\+?=(?!=)|\.append|\.extend)"
    )
    owners = owner.finditer(bare)
    current, upcoming = None, next(owners, None)
    for string in re.finditer(f'"({FILL}{{2,200}})"', bare):
        while upcoming and upcoming.start() < string.start():
            current, upcoming = upcoming, next(owners, None)
        if not current or statements.at(current.start()) != statements.at(string.start()):
            continue
        is_key = bare.startswith(":", string.end())
        if not is_key and re.search(r"(?i)req|dep(?!r)|extra(?!_(?:comp|link))", current[1]):
            # A bare list of pins is often a table that the extras pick from.
            is_optional = bool(_OPTIONAL.search(current[1])) or current[1] == "_deps"
            text = file.text[string.start(1) : string.end(1)]
            yield from _parse(string.start(1), text, is_optional=is_optional)
