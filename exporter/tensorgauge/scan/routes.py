"""The findings of scheduled scans, as JSON."""

from http import HTTPStatus
from urllib.parse import parse_qs

import msgspec

from tensorgauge.core.http import Request, Response
from tensorgauge.core.jobs import JobState
from tensorgauge.core.state import DaemonState
from tensorgauge.scan.records import ScanSummary
from tensorgauge.scan.settings import ScanSettings

PATH = "/api/v1/findings"
FORMAT_VERSION = 1

_Job = JobState[ScanSettings, ScanSummary]


def findings_response(request: Request, state: DaemonState) -> Response:
    """`findings` is one flat list, which is what a dashboard's table reads."""
    jobs = state.jobs_of(ScanSettings, ScanSummary)
    if wanted := set(parse_qs(request.query).get("repo", ())):
        jobs = [job for job in jobs if job.settings.name in wanted]
        if len(jobs) < len(wanted):
            return Response(HTTPStatus.NOT_FOUND, b"no scan has that name\n")
    body = {
        "format_version": FORMAT_VERSION,
        "scans": [_scan(job) for job in jobs],
        "findings": [row for job in jobs for row in _findings(job)],
    }
    return Response(HTTPStatus.OK, msgspec.json.encode(body), "application/json")


def _scan(job: _Job) -> dict[str, object]:
    state: dict[str, object] = {
        "repo": job.settings.name,
        "last_success": job.succeeded_at,
        "stale": job.is_stale,
        "error": job.failure and job.failure.message,
    }
    if summary := job.result:
        state |= {
            "commit": summary.commit,
            "compatibility_score": summary.score,
            "compatibility_label": summary.label,
            "blockers": summary.blockers,
            "rocm_build_path": summary.rocm_build_path,
            "total_findings": summary.total_findings,
            "findings_omitted": summary.total_findings - len(summary.findings),
            "warnings": summary.warnings,
        }
    return state


def _findings(job: _Job) -> list[dict[str, object]]:
    if not (summary := job.result):
        return []
    return [
        {
            "repo": job.settings.name,
            **msgspec.structs.asdict(finding),
            **msgspec.structs.asdict(summary.advice[finding.id]),
        }
        for finding in summary.findings
    ]
