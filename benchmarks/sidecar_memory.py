"""The sidecar's peak memory, children included, against its limit. Needs root, for namespaces.

    .venv/bin/python -m benchmarks.sidecar_memory

Each process's own peak is added up, so shared pages count once for each: it is an upper bound.
"""

import contextlib
import re
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import psutil

from tests.support import MIB
from tests.support.gpu import Nvidia, h100
from tests.support.pod import Pod
from tests.support.sidecar import SidecarPod, quantity

SECONDS = 20


def peak_resident(process):
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0


def watch(pod, daemon):
    peaks, deadline = defaultdict(int), time.monotonic() + SECONDS
    while time.monotonic() < deadline:
        for process in [daemon, *daemon.children(recursive=True)]:
            with contextlib.suppress(OSError, psutil.Error):
                command = " ".join(process.cmdline())
                roles = re.findall(r" (serve|probes|gpu) ", command)
                if roles and (process is daemon or roles != ["serve"]):  # Not before its exec.
                    peaks[roles[-1]] = max(peaks[roles[-1]], peak_resident(process))
        pod.get(10840, "/metrics")
        time.sleep(0.02)
    return peaks


def measure(folder, gpus):
    with Pod(folder) as pod:
        running = SidecarPod(pod, folder)
        config = running.files["tensorgauge.yaml"].replace("every: 1m", "every: 3s")
        options = {}
        if gpus:
            config = config.replace("vendors: []", "vendors: [nvidia]")
            nvidia = Nvidia(folder, [h100()] * gpus)
            library = nvidia.library.parent
            options = {"env": nvidia.env, "mounts": [(library, str(library), False)]}
        running.files["tensorgauge.yaml"] = config
        running.write_files()
        daemon = running.start_sidecar(**options)
        pod.scrape_until(lambda m: m.value("probe_success") and len(m.series("gpu_up")) == gpus)
        return watch(pod, daemon), quantity(running.sidecar["resources"]["limits"]["memory"])


def main():
    for title, gpus in (("Probing a server", 0), ("With 8 stand-in GPUs", 8)):
        with tempfile.TemporaryDirectory() as folder:
            peaks, limit = measure(Path(folder), gpus)
        parts = " + ".join(f"{role} {size / MIB:.1f}" for role, size in peaks.items())
        total = sum(peaks.values())
        print(f"{title}: {parts} = {total / MIB:.1f} MiB, {total / limit:.2f} of the limit")


if __name__ == "__main__":
    main()
