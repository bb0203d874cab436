from collections import Counter

from tensorgauge.core.job_metrics import JobMetrics
from tensorgauge.core.metrics import MetricGroup, Scrape
from tensorgauge.core.state import DaemonState
from tensorgauge.scan.records import EFFORTS, ScanFailure, ScanSummary
from tensorgauge.scan.settings import ScanSettings

GROUP = MetricGroup(
    "CUDA-to-ROCm scans", "Figures are those of the latest successful scan. See [Scans](scans.md)."
)

JOB = JobMetrics(GROUP, "scan", "repo", ScanFailure)
INFO = GROUP.gauge(
    "scan_info",
    "What was scanned and how, with the verdict in words. Always 1.",
    ["repo", "commit", "ruleset", "gpu_target", "verdict"],
)
STALE = GROUP.gauge(
    "scan_stale", "1 if the latest run failed, so that the figures are an earlier run's.", ["repo"]
)
SCORE = GROUP.gauge("scan_score", "Readiness for ROCm, from 0 to 100.", ["repo"])
FINDINGS = GROUP.gauge(
    "scan_findings",
    "Findings by rule. Each severity that a rule can give starts at 0.",
    ["repo", "rule", "severity"],
)
BLOCKERS = GROUP.gauge(
    "scan_blockers", "Critical and high findings in code that an AMD build needs.", ["repo"]
)
RULE_BLOCKERS = GROUP.gauge(
    "scan_rule_blockers",
    "Blockers by rule. Each rule that can block starts at 0.",
    ["repo", "rule"],
)
WORK = GROUP.gauge(
    "scan_work_items",
    f"Findings by the effort of the fix: {', '.join(EFFORTS)}.",
    ["repo", "effort"],
)
BUILD_PATH = GROUP.gauge(
    "scan_rocm_build_path", "1 if the repository has a way to build or install for ROCm.", ["repo"]
)
FILES = GROUP.gauge("scan_files", "Files read.", ["repo"])
SKIPPED = GROUP.gauge("scan_skipped_files", "Files not read, by reason.", ["repo", "reason"])


@GROUP.filled_by
def fill(state: DaemonState, scrape: Scrape) -> None:
    for job in state.jobs_of(ScanSettings, ScanSummary):
        JOB.add(scrape, job)
        if job.result:
            labels = {"repo": job.settings.name}
            scrape.add(STALE, job.is_stale, labels)
            _add_summary(scrape, job.settings, job.result, labels)


def _add_summary(
    scrape: Scrape, settings: ScanSettings, summary: ScanSummary, labels: dict[str, str]
) -> None:
    about = {
        "commit": summary.commit or "",
        "ruleset": settings.ruleset,
        "gpu_target": settings.target,
        "verdict": summary.label or "",
    }
    scrape.add(INFO, 1, labels | about)
    scrape.add(FILES, summary.files_scanned, labels)
    for reason, files in summary.files_skipped.items():
        scrape.add(SKIPPED, files, labels | {"reason": reason})
    if summary.score is None:  # Nothing was read, so zeros would be invented.
        return
    scrape.add(SCORE, summary.score, labels)
    scrape.add(BLOCKERS, summary.blockers, labels)
    scrape.add(BUILD_PATH, summary.rocm_build_path, labels)
    for effort in EFFORTS:
        scrape.add(WORK, summary.work.get(effort, 0), labels | {"effort": effort})
    blockers: Counter[str] = Counter()
    for count in summary.counts:
        rule = {"rule": count.rule, "severity": count.severity}
        scrape.add(FINDINGS, count.findings, labels | rule)
        if count.severity in ("critical", "high"):
            blockers[count.rule] += count.blockers
    for name, total in blockers.items():
        scrape.add(RULE_BLOCKERS, total, labels | {"rule": name})
