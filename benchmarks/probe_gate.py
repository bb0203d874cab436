"""How often the gate fails a build, beside a plain comparison of two p50s.

    python benchmarks/probe_gate.py

The call is real work of about 1 ms, in real children. Each trial records a new baseline. With no
change every failure is a false alarm; with more work every pass is a miss.
"""

import argparse
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

from tensorgauge.children.supervisor import Supervisor
from tensorgauge.probes.gate import run_gate
from tensorgauge.probes.run import ProbeRun
from tensorgauge.probes.settings import ProbeSettings

ALLOWED = 0.1
WORK = 60_000


def measure(folder, work):
    settings = ProbeSettings(
        name="gate",
        every=1,
        runtime="python",
        model="call.py:load",
        directory=folder,
        arguments={"work": work},
    )
    with closing(Supervisor()) as supervisor:
        return ProbeRun(supervisor, settings).measure()


def trial(folder, change):
    """Whether the plain comparison fails, and whether the gate does. They share the first run."""
    (baseline,) = measure(folder, WORK)
    again = partial(measure, folder, int(WORK * (1 + change)))
    pending = [first := again()]
    _, gate = run_gate(
        lambda: pending.pop() if pending else again(), {"default": baseline}, ALLOWED
    )
    plain = first[0].latency.stats["p50"] > baseline.latency.stats["p50"] * (1 + ALLOWED)
    return plain, not gate.passed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=10)
    trials = parser.parse_args().trials
    print(f"Share of {trials} builds failed\n{'more work':>10}{'plain':>8}{'gate':>8}")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "call.py").write_text("def load(work): return lambda: sum(range(work))")
        for change in (0, 0.25, 1):
            outcomes = [trial(folder, change) for _ in range(trials)]
            plain, gate = (sum(column) / trials for column in zip(*outcomes, strict=True))
            print(f"{change:10.0%}{plain:8.0%}{gate:8.0%}")


if __name__ == "__main__":
    main()
