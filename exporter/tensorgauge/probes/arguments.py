"""Turns the command's arguments into the settings that a configuration file would give."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from tensorgauge.core.errors import InputError, SettingError
from tensorgauge.probes.records import FEWEST_SAMPLES
from tensorgauge.probes.runtimes import RUNTIMES
from tensorgauge.probes.settings import ProbeSettings, names_factory
from tensorgauge.text import printable

_TIMEOUT = 600.0  # Longer than a scheduled probe's: someone is watching, and can press Ctrl-C.


def probe_settings(
    target: str, configured: ProbeSettings | None, options: dict[str, Any]
) -> ProbeSettings:
    """`options` are by the names of the settings. Those that were given override the file."""
    given = {key: value for key, value in options.items() if value not in (None, ())}
    if "inputs" in given:
        given["inputs"] = _inputs(given["inputs"])
    if os.sep in given.get("python", ""):
        given["python"] = os.path.abspath(os.path.expanduser(given["python"]))
    precisions = tuple(dict.fromkeys(given.pop("precision", ())))
    if len(precisions) == 1:
        given["precision"] = precisions[0]
    elif precisions:
        given["variants"] = precisions

    if configured:
        base = msgspec.structs.asdict(configured)
        base["budget"] = {  # With fewer iterations, some can't be judged.
            key: limit
            for key, limit in base["budget"].items()
            if FEWEST_SAMPLES[key.rpartition("_")[2]] <= given.get("iterations", math.inf)
        }
    else:
        if "://" in target:  # Not quoted, since it may hold a password.
            raise InputError("for a server, give the name of its model, and the address as --url")
        runtime = given.get("runtime") or _runtime_for(target, "url" in given)
        _require_model(target, runtime)
        name = printable(Path(target).name or target, 128)
        base = {"name": name, "model": target, "runtime": runtime, "every": 1, "timeout": _TIMEOUT}
    try:
        settings = ProbeSettings(**base | given)
    except SettingError as error:
        setting = " ".join(step for step in error.where if isinstance(step, str))
        raise InputError(printable(f"{setting}: {error}".removeprefix(": "), 500)) from None
    _require_effect(settings, given)
    return settings


def _require_effect(settings: ProbeSettings, given: dict[str, Any]) -> None:
    """Or the figures would be taken for those of what was asked."""
    variants = settings.resolved_variants()
    for key in ("accelerators", "precision", "threads", "inputs"):
        if key in given and all(getattr(variant, key) != given[key] for variant in variants):
            raise InputError(f"{key}: each variant of {settings.name} has its own; change the file")
    if "gpu" in given and all(variant.accelerators == ("cpu",) for variant in variants):
        example = RUNTIMES[settings.runtime].accelerators[0]
        raise InputError(f"--gpu does nothing on the CPU; add --accelerator {example}")


def _runtime_for(model: str, has_url: bool) -> str:
    if has_url:
        return "openai"
    if names_factory(model):
        return "python"
    path = Path(model).expanduser()
    if path.name == "saved_model.pb" or os.path.exists(path / "saved_model.pb"):
        return "tensorflow"
    for runtime, kind in RUNTIMES.items():
        if path.suffix.lower() in kind.suffixes:
            return runtime
    suffixes = ", ".join(suffix for kind in RUNTIMES.values() for suffix in kind.suffixes)
    raise InputError(
        f"can't tell which runtime takes '{printable(model)}'. Name a model ({suffixes}), a "
        "SavedModel or file.py:function, or add --runtime; for a probe's name, add --config"
    )


def _require_model(model: str, runtime: str) -> None:
    is_file = RUNTIMES[runtime].suffixes and not names_factory(model)
    if is_file and not os.path.exists(os.path.expanduser(model)):
        raise InputError(f"no file {printable(model, 1000)}")


def _inputs(entries: Sequence[str]) -> str | dict[str, Any]:
    if len(entries) == 1 and entries[0].lower().endswith(".npz"):
        return os.path.abspath(os.path.expanduser(entries[0]))
    inputs: dict[str, Any] = {}
    for entry in entries:
        name, _, value = entry.rpartition("=")
        if not name:
            cause = "expected NAME=1x128, NAME=1x128:int64, DIMENSION=128, or one .npz file alone"
            raise InputError(f"--input {printable(entry)}: {cause}")
        shape, _, dtype = value.partition(":")
        inputs[name] = {"shape": shape, "dtype": dtype} if dtype else shape
    return inputs
