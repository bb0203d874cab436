"""How many labelled cases does each rule set get right?

python benchmarks/scan_cases.py [CASES.json]
"""

import json
import sys
import tempfile
from pathlib import Path

from tensorgauge.scan.engine import scan
from tensorgauge.scan.options import ScanOptions
from tensorgauge.scan.records import SEVERITIES
from tensorgauge.scan.tree import LocalTree

OURS = Path(__file__).parents[1] / "tests/scan/data/cases.json"


def is_right(case, ruleset):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, case["filename"])
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(case["content"].encode(case.get("encoding", "utf-8")))
        findings = scan(
            LocalTree(Path(folder)), ScanOptions(ruleset=ruleset), use_cache=False
        ).findings
    found = [(finding.line, SEVERITIES.index(finding.severity)) for finding in findings]
    return all(rank >= SEVERITIES.index(case["max_severity"]) for _, rank in found) and all(
        any(
            line in one["lines"] and rank <= SEVERITIES.index(one["min_severity"])
            for line, rank in found
        )
        for one in case["expect"]
    )


def main():
    cases = json.loads(Path(sys.argv[1] if sys.argv[1:] else OURS).read_bytes())
    for ruleset in ("classic", "rocm"):
        missed = [case["id"] for case in cases if not is_right(case, ruleset)]
        right = len(cases) - len(missed)
        print(f"{ruleset}: {right} of {len(cases)}, a ratio of {right / len(cases):.2f}")
    return f"missed: {', '.join(missed)}" if missed else 0


if __name__ == "__main__":
    sys.exit(main())
