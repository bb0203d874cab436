"""Every name that users' files, scripts and queries depend on. Run it to add the new ones."""

import inspect
import re
import typing

import click
import msgspec

from tensorgauge.alerts.settings import RuleSettings
from tensorgauge.cli import main
from tensorgauge.core.settings import Mark, Settings
from tensorgauge.daemon.catalog import METRICS
from tensorgauge.daemon.features import FEATURES, Config
from tensorgauge.profiler import Profiler
from tensorgauge.scan.rules.rocm import RULES
from tensorgauge.web.routes import Routes
from tensorgauge.web.settings import WebSettings
from tests.support import REPOSITORY

FILE = REPOSITORY / "tests/public_names.txt"


def published():
    return _singly(FILE.read_text().splitlines())


def current():
    return _singly(_lines())


def _singly(lines):
    """A line is a name and its members, and each pair of those must last."""
    entries = (line.partition(": ") for line in lines)
    return {(name, member) for name, _, rest in entries for member in ("", *rest.split())}


def _lines():
    for metric in METRICS.values():
        yield f"{metric.kind} {metric.name}: {' '.join(metric.labels)}"
    for name in main.list_commands(click.Context(main)):
        parameters = main.get_command(click.Context(main), name).params
        flags = [flag for each in parameters for flag in each.opts + each.secondary_opts]
        yield f"command {name}: {' '.join(flag for flag in flags if flag.startswith('-'))}"
    for file, schema in (("config", Config), ("web-config", WebSettings), ("rules", RuleSettings)):
        yield from _keys(f"keys {file}", schema)
    for name, method in inspect.getmembers(Profiler, inspect.isfunction):
        if name == "__init__" or not name.startswith("_"):
            _, *parameters = inspect.signature(method).parameters
            yield f"python Profiler.{name}: {' '.join(parameters)}"
    yield f"routes: {' '.join(Routes(FEATURES, None, None, reload=print)._handlers)}"
    yield f"scan rules: {' '.join(rule.id for rule in RULES)}"
    for path in (REPOSITORY / "deploy/rules").glob("*.rules.yaml"):
        yield from (f"alert {name}" for name in re.findall(r"- alert: (\w+)", path.read_text()))


def _keys(where, annotation):
    if typing.get_origin(annotation) is typing.Literal:
        yield f"{where}: {' '.join(f'={value}' for value in typing.get_args(annotation))}"
    elif isinstance(annotation, type) and issubclass(annotation, Settings):
        for field in msgspec.structs.fields(annotation):
            if Mark.FILE_DIRECTORY not in typing.get_args(field.type):
                yield f"{where}: {field.encode_name}"
                yield from _keys(f"{where}.{field.encode_name}", field.type)
    else:
        for inner in typing.get_args(annotation):
            yield from _keys(where, inner)


if __name__ == "__main__":
    members = {}
    for name, member in sorted(published() | current()):
        members.setdefault(name, []).append(member)
    lines = (f"{name}:{' '.join(each)}".removesuffix(":") for name, each in members.items())
    FILE.write_text("\n".join(lines) + "\n")
