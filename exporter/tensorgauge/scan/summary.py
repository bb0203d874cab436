"""The small part of a report that the daemon keeps."""

from collections import Counter

from tensorgauge.scan.model import Finding, Report, urgency
from tensorgauge.scan.options import ScanOptions
from tensorgauge.scan.records import (
    MAX_SERVED_FINDINGS,
    RuleAdvice,
    RuleCount,
    ScanSummary,
    ServedFinding,
)
from tensorgauge.text import printable


def summarise(report: Report, options: ScanOptions, *, with_snippets: bool) -> ScanSummary:
    found = Counter((finding.id, finding.severity) for finding in report.findings)
    blockers = Counter((one.id, one.severity) for one in report.findings if one.blocker)
    served = sorted(report.findings, key=urgency)[:MAX_SERVED_FINDINGS]
    return ScanSummary(
        score=report.compatibility_score,
        label=report.compatibility_label,
        files_scanned=report.files_scanned,
        counts=tuple(
            RuleCount(rule.id, severity, found[rule.id, severity], blockers[rule.id, severity])
            for rule in options.active_rules().values()
            for severity in rule.severities
            if severity != "info" or options.include_info
        ),
        blockers=report.blockers,
        rocm_build_path=report.rocm_build_path,
        commit=report.commit,
        files_skipped=report.files_skipped,
        work={work.effort: work.findings for work in report.work},
        findings=tuple(_served(finding, with_snippets) for finding in served),
        advice={
            one.id: RuleAdvice(title=one.title, rocm_fix=one.rocm_fix[:500], effort=one.effort)
            for one in served
        },
        warnings=tuple(report.warnings),
    )


def _served(finding: Finding, with_snippet: bool) -> ServedFinding:
    # Cut short, so that the whole reply stays within what the daemon accepts from a child.
    rows = (printable(row.expandtabs(4), 120) for row in finding.code_snippet.split("\n"))
    return ServedFinding(
        id=finding.id,
        severity=finding.severity,
        blocker=finding.blocker,
        file=printable(finding.file, 200),
        line=finding.line,
        code_snippet="\n".join(rows) if with_snippet else None,
    )
