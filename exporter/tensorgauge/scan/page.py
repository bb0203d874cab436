from tensorgauge.core.jobs import JobState
from tensorgauge.core.markup import Html, join, tag
from tensorgauge.core.state import DaemonState
from tensorgauge.core.widgets import Tone, ago, badge, card, note, outcome, table
from tensorgauge.scan.records import ScanSummary, ServedFinding, Severity
from tensorgauge.scan.settings import ScanSettings

_SHOWN_OPEN = 10
_TONES: dict[Severity, Tone] = {"critical": "bad", "high": "bad", "medium": "warn"}


def section(state: DaemonState) -> Html:
    scans = [_scan(job) for job in state.jobs_of(ScanSettings, ScanSummary)]
    return card("Scans", *(scans or [note("None is configured. Add one under `scans:`.")]))


def _scan(job: JobState[ScanSettings, ScanSummary]) -> Html:
    name = tag("b", job.settings.name)
    if not (summary := job.result):
        return tag("article", tag("div", name, tag("div", outcome(job)), css="headline"))
    verdict = "no score" if summary.score is None else f"{summary.score}/100, {summary.label}"
    facts = f"blockers: {summary.blockers} · files: {summary.files_scanned}"
    facts += f" · commit {summary.commit[:12]}" if summary.commit else ""
    headline = (
        name,
        tag("span", verdict),
        tag("span", facts, css="muted"),
        tag("div", outcome(job)),
    )
    old = job.is_stale and job.succeeded_at
    return tag(
        "article",
        tag("div", *headline, css="headline"),
        note(f"This result is old: it is from {ago(old)}." if old else None, "warn"),
        *(note(warning, "warn") for warning in summary.warnings),
        _findings(summary) if summary.findings else None,
    )


def _findings(summary: ScanSummary) -> Html:
    shown, total = len(summary.findings), summary.total_findings
    rows = (_finding(finding, summary) for finding in summary.findings)
    return tag(
        "details",
        tag("summary", f"Findings: {shown}" if shown >= total else f"The worst {shown} of {total}"),
        table(("Severity", "Where", "Finding"), rows),
        **({"open": ""} if shown <= _SHOWN_OPEN else {}),
    )


def _finding(finding: ServedFinding, summary: ScanSummary) -> list[str]:
    advice = summary.advice.get(finding.id)
    snippet = tag("pre", finding.code_snippet) if finding.code_snippet else None
    return [
        badge(finding.severity, _TONES.get(finding.severity, "muted")),
        tag("code", f"{finding.file}:{finding.line}"),
        join(
            f"{advice.title} " if advice else None,
            tag("span", finding.id, css="muted"),
            note(advice.rocm_fix if advice else None),
            snippet,
        ),
    ]
