"""An earlier JSON report, whose findings a gate lets pass."""

import math
from pathlib import Path

import msgspec

from tensorgauge.core.errors import InputError
from tensorgauge.core.reports import read_report
from tensorgauge.scan.model import REPORT_FORMAT_VERSION, Finding, Report
from tensorgauge.scan.records import SEVERITIES, Severity
from tensorgauge.text import printable


class _Known(msgspec.Struct):
    fingerprint: str
    file: str
    severity: Severity


class ScanBaseline(msgspec.Struct):
    """Only the fields that every version of the report has."""

    ruleset: str
    findings: list[_Known]

    def mark(self, report: Report) -> None:
        """A finding that has grown worse, as when its guard is removed, counts as new."""
        ranks = [(one, SEVERITIES.index(one.severity)) for one in self.findings]
        known = {key: rank for one, rank in ranks for key in (one.fingerprint, one.file)}
        for finding in report.findings:
            # A vendored file has one finding, which stands for the whole file.
            key = finding.file if finding.reach == "vendored" else finding.fingerprint
            finding.in_baseline = SEVERITIES.index(finding.severity) >= known.get(key, math.inf)


def load_baseline(path: Path, ruleset: str) -> ScanBaseline:
    baseline = read_report(path, ScanBaseline, "scan", REPORT_FORMAT_VERSION, mib=256)
    if baseline.ruleset != ruleset:
        raise InputError(
            f"{path}: made with the {printable(baseline.ruleset)} rules, not {ruleset}"
        )
    return baseline


def failing(report: Report, threshold: Severity | None) -> list[Finding]:
    """The new findings at or above a severity or, for None, the new blockers."""
    severities = SEVERITIES[: SEVERITIES.index(threshold) + 1] if threshold else ()
    return [
        finding
        for finding in report.findings
        if not finding.in_baseline
        and (finding.severity in severities if threshold else finding.blocker)
    ]
