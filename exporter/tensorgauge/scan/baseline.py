"""An earlier JSON report, whose findings a gate lets pass."""

from pathlib import Path

import msgspec

from tensorgauge.core.errors import InputError
from tensorgauge.core.reports import read_report
from tensorgauge.scan.model import REPORT_FORMAT_VERSION, Finding, Report
from tensorgauge.scan.records import SEVERITIES, Severity
from tensorgauge.text import printable


class _Known(msgspec.Struct):
    fingerprint: str
    severity: Severity


class ScanBaseline(msgspec.Struct):
    """Only the fields that every version of the report has."""

    ruleset: str
    findings: list[_Known]

    def mark(self, report: Report) -> None:
        """A finding that has grown worse, as when its guard is removed, counts as new."""
        known = {
            finding.fingerprint: SEVERITIES.index(finding.severity) for finding in self.findings
        }
        for finding in report.findings:
            rank = SEVERITIES.index(finding.severity)
            finding.in_baseline = rank >= known.get(finding.fingerprint, len(SEVERITIES))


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
