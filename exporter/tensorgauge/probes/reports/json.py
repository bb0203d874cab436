"""The JSON report."""

import json
import os
import platform
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime

import psutil

from tensorgauge import __version__
from tensorgauge.core.errors import JobError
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
