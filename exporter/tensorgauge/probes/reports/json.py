"""The JSON report."""

import json
import os
import platform
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

import psutil

from tensorgauge import __version__
from tensorgauge.core.errors import InputError, JobError
from tensorgauge.probes.gate import FORMAT_VERSION, GateResult
from tensorgauge.probes.machine import cpu_model
from tensorgauge.probes.records import Measurement
from tensorgauge.probes.settings import ProbeSettings


def json_report(
    settings: ProbeSettings,
    measurements: Sequence[Measurement] = (),
    gate: GateResult | None = None,
    failure: JobError | None = None,
) -> str:
    report = {
        "format_version": FORMAT_VERSION,
        "tensorgauge_version": __version__,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "machine": {
            "system": platform.platform(),
            "cpu": cpu_model(),
            "logical_cpus": os.cpu_count(),
            "memory_bytes": psutil.virtual_memory().total,
        },
        # Not all the settings: an address, arguments and the environment can hold secrets.
        "probe": {
            "name": settings.name,
            "runtime": settings.runtime,
            "model": settings.model,
            "warmup": settings.warmup_calls,
            "iterations": settings.timed_calls,
            "budget": settings.budget,
        },
        "failure": failure and {"reason": failure.reason, "message": str(failure)},
        "measurements": [
            {key: value for key, value in asdict(run).items() if key != "buckets"}
            for run in measurements
        ],
        "gate": gate and asdict(gate),
    }
    return json.dumps(report, indent=2)


def require_writable(path: Path) -> None:
    """Asked before the run, which may be long or cost money."""
    target = path if path.exists() else path.absolute().parent
    if path.is_dir() or not os.access(target, os.W_OK):
        raise InputError(f"can't write {path}; check its folder and permissions")


def write_report(path: Path, text: str) -> None:
    """A full disk must not cost the report that was there."""
    is_special = path.exists() and not path.is_file()  # Such as /dev/stdout.
    target = path if is_special else path.resolve()
    in_place = is_special or not os.access(target.parent, os.W_OK)
    draft = target if in_place else target.with_name(f".tensorgauge-{os.getpid()}")
    try:
        draft.write_text(f"{text}\n", encoding="utf-8")
        if not in_place:
            draft.replace(target)
    except OSError as error:
        if not in_place:
            draft.unlink(missing_ok=True)
        raise InputError(f"can't write {path}: {error.strerror}") from None
