"""Which runtimes a probe would find. None is imported: that takes seconds, and may crash."""

import functools
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence

from tensorgauge.core.doctor import Diagnosis, Grade
from tensorgauge.probes.runtimes import RUNTIMES
from tensorgauge.probes.settings import ProbeSettings

# Each runtime is also the name of the extra that installs it.
_MODULES = {name: kind.module for name, kind in RUNTIMES.items() if kind.module}
# Builds for a GPU have other names than their module, such as onnxruntime-gpu.
_SCRIPT = """
import importlib.metadata, importlib.util, json, sys
found = {name: "" for name in sys.argv[1:] if importlib.util.find_spec(name)}
for package in importlib.metadata.distributions():
    name = (package.metadata["Name"] or "").lower().replace("-", "_")
    module, _, build = name.rpartition("_")
    module = module if build in ("cpu", "gpu", "rocm", "migraphx") else name
    if found.get(module) == "":
        found[module] = package.metadata["Name"] + " " + package.version
print(json.dumps(found))
"""
_TIMEOUT = 60


class _InterpreterError(Exception):
    pass


def check_runtimes(probes: Sequence[ProbeSettings]) -> Iterator[Diagnosis]:
    own = _installed(sys.executable)
    for runtime, module in _MODULES.items():
        if module in own:
            yield Diagnosis(Grade.OK, f"{runtime}: {own[module] or module}")
    if missing := [runtime for runtime, module in _MODULES.items() if module not in own]:
        extras = "each is an extra of the same name, needed only by probes that use it"
        yield Diagnosis(Grade.NOTE, f"not installed: {', '.join(missing)}; {extras}")
    for probe in probes:
        if not probe.is_server:
            yield _check_probe(probe)


def _check_probe(probe: ProbeSettings) -> Diagnosis:
    python = probe.interpreter
    try:
        installed = _installed(python, (probe.environment or {}).get("PYTHONPATH"))
    except _InterpreterError as error:
        return Diagnosis(Grade.FAIL, f"probe {probe.name}: {python} {error}; check 'python'")
    module = _MODULES.get(probe.runtime)
    if module and module not in installed:
        cure = f"run '{python} -m pip install {module.replace('_', '-')}'"
        return Diagnosis(Grade.FAIL, f"probe {probe.name}: {module} is not installed; {cure}")
    return Diagnosis(Grade.OK, f"probe {probe.name}: {python} has what {probe.runtime} needs")


@functools.cache
def _installed(python: str, python_path: str | None = None) -> dict[str, str]:
    """Each runtime's package and version, by its module."""
    # Not the current folder: a project's own torch/ or json.py is nothing that a probe would see.
    script = "import sys; sys.path[:] = filter(None, sys.path)" + _SCRIPT
    try:
        done = subprocess.run(
            [python, "-c", script, *_MODULES.values()],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT,
            env={**os.environ, "PYTHONPATH": python_path} if python_path else None,
        )
        return dict(json.loads(done.stdout.splitlines()[-1]))
    except OSError as error:
        raise _InterpreterError(f"can't be run: {error.strerror}") from None
    except (subprocess.TimeoutExpired, ValueError, IndexError, TypeError):
        raise _InterpreterError("does not answer as Python 3.10 or newer would") from None
