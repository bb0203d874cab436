"""What the reports for people say alike."""

from collections.abc import Iterator

from tensorgauge.scan.model import Finding, Reach, Report
from tensorgauge.scan.records import Effort

EFFORTS: dict[Effort, str] = {
    "rewrite": "Rewrite or replace",
    "edit": "Edit the code",
    "swap": "Swap a package",
    "configure": "Change the build or deployment",
    "review": "Review and test",
}
REACHES: dict[Reach, str] = {
    "required": "",
    "unconfirmed": "probably not built for AMD",
    "feature": "one feature",
    "nvidia_only": "NVIDIA path",
    "deployment": "deployment",
    "examples": "example",
    "tests": "test",
    "ci": "CI",
    "vendored": "vendored",
    "optional": "optional",
    "guarded": "never runs on AMD",
}


def headline(report: Report) -> str:
    if report.compatibility_score is None:
        return "No score"
    return f"Score {report.compatibility_score}/100: {report.compatibility_label}"


def notes(finding: Finding) -> list[str]:
    possible = (
        f"cell {finding.cell}" if finding.cell else "",
        "blocker" if finding.blocker else REACHES[finding.reach],
        "in the baseline" if finding.in_baseline else "",
    )
    return [note for note in possible if note]


def facts(report: Report) -> Iterator[tuple[str, str]]:
    """The lines that stand beside the score. They may hold file names."""
    if report.compatibility_score is not None:
        yield "Blockers", f"{report.blockers:,}"
        severities = ", ".join(f"{n:,} {severity}" for severity, n in report.summary.items() if n)
        yield "Findings", severities or "none"
    if known := sum(finding.in_baseline for finding in report.findings):
        yield "Baseline", f"{known:,} known, {len(report.findings) - known:,} new"
    if report.suppressed:
        yield "Suppressed", f"{report.suppressed:,}"
    if report.rocm_build_path is not None:
        evidence = ", ".join(report.rocm_build_evidence[:3])
        yield "ROCm build path", f"yes ({evidence})" if evidence else "none found"
        yield "Target", "any current AMD GPU" if report.target == "any" else report.target
    if report.commit:
        yield "Commit", report.commit
    yield "Files scanned", f"{report.files_scanned:,}"
    if skipped := report.files_skipped:
        yield "Skipped", ", ".join(f"{n:,} {why.replace('_', ' ')}" for why, n in skipped.items())
