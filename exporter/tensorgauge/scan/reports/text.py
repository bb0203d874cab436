"""The report for a terminal: findings by rule, then the work, and last the verdict."""

import textwrap
from collections.abc import Iterator

from click import style

from tensorgauge.scan.model import Finding, Report, urgency
from tensorgauge.scan.reports.wording import EFFORTS, facts, headline, notes
from tensorgauge.text import counted, printable

_PLACES_PER_RULE = 8
_WIDTH = 100
_COLOURS = {"critical": "magenta", "high": "red", "medium": "yellow", "low": "cyan", "info": "blue"}


def render(report: Report, *, every_place: bool = False) -> str:
    """With colours, which `click.echo` drops unless it writes to a terminal."""
    rules: dict[str, list[Finding]] = {}
    for finding in sorted(report.findings, key=lambda one: (one.in_baseline, urgency(one))):
        rules.setdefault(finding.id, []).append(finding)
    lines = [line for findings in rules.values() for line in _rule(findings, every_place)]
    if report.work and report.ruleset != "classic":
        lines.append(style("Work", bold=True))
        for work in report.work:
            size = f"{counted(work.findings, 'finding')} in {counted(work.files, 'file')}"
            lines.append(f"  {EFFORTS[work.effort]:<32}{size}, {counted(work.blockers, 'blocker')}")
        lines.append("")
    lines.append(style(headline(report), bold=True))
    lines += [f"  {name:<17}{printable(value, 400)}" for name, value in facts(report)]
    return "\n".join(lines)


def _rule(findings: list[Finding], every_place: bool) -> Iterator[str]:
    first = findings[0]
    severity = style(f"[{first.severity}]", fg=_COLOURS[first.severity])
    yield f"{style(first.id, bold=True)} {severity} {style(printable(first.title), bold=True)}"
    for paragraph in (first.description, first.rocm_fix and f"Fix: {first.rocm_fix}"):
        text = printable(paragraph, 2000)
        yield from textwrap.wrap(text, _WIDTH, initial_indent="  ", subsequent_indent="  ")
    shown = findings if every_place else findings[:_PLACES_PER_RULE]
    for finding in shown:
        remarks = notes(finding) + (
            [finding.severity] if finding.severity != first.severity else []
        )
        suffix = style(f"  ({', '.join(remarks)})", dim=True) if remarks else ""
        yield f"    {printable(finding.file, 4096)}:{finding.line}{suffix}"
    if len(shown) < len(findings):
        yield style(f"    and {len(findings) - len(shown):,} more; --all lists them", dim=True)
    yield ""
