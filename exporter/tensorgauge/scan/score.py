"""The verdict on a list of findings. docs/scans.md gives the formula in words."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from tensorgauge.scan.model import Finding, Work
from tensorgauge.scan.records import EFFORTS
from tensorgauge.scan.rules.builds import UNTRANSLATED
from tensorgauge.scan.settings import RulesetName

_CLASSIC_PENALTIES = {"critical": 20, "high": 10, "medium": 3, "low": 1, "info": 0}
_WEIGHTS = {"critical": 0.6, "high": 0.3, "medium": 0.03, "low": 0.0, "info": 0.0}
_UNTRANSLATED_WEIGHT = 0.15  # Enough to deny the top label, even where the finding is low.
_DOUBT_WEIGHT = 0.11  # The same for a blocker that we only presume the AMD build to skip.
_ASIDE_WEIGHT = 0.5
_ASIDE_SHARE = 0.08  # The most that findings outside required code can cost, all together.
_TOP_LABELS = {"rocm": "No Known Blockers", "classic": "Fully ROCm Ready"}
_LOWER_LABELS = (
    (70, "Mostly Compatible"),
    (50, "Needs Migration Work"),
    (0, "CUDA-Specific Codebase"),
)


def score(ruleset: RulesetName, findings: Sequence[Finding]) -> int:
    if ruleset == "classic":
        return max(0, 100 - sum(_CLASSIC_PENALTIES[finding.severity] for finding in findings))
    required = _load([finding for finding in findings if finding.reach == "required"])
    aside = _ASIDE_WEIGHT * _load([finding for finding in findings if finding.reach != "required"])
    if any(one.reach == "unconfirmed" and one.severity in ("critical", "high") for one in findings):
        required += _DOUBT_WEIGHT
    # A quotient falls far more slowly than a product, so large ports still differ from each other.
    return max(1, math.floor(100 / (1 + required) * (1 - _ASIDE_SHARE * aside / (1 + aside))))


def label(ruleset: RulesetName, points: int) -> str:
    if points >= 90:
        return _TOP_LABELS[ruleset]
    return next(name for floor, name in _LOWER_LABELS if points >= floor)


def _load(findings: Sequence[Finding]) -> float:
    """The first finding of a rule costs most: its fix is the pattern for the others."""
    groups: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for finding in findings:
        groups[finding.id, finding.severity][finding.file] += 1
    load = 0.0
    for (rule, severity), files in groups.items():
        is_untranslated = rule == UNTRANSLATED and severity != "info"
        weight = _WEIGHTS[severity] + _UNTRANSLATED_WEIGHT * is_untranslated
        load += weight * (1 + 0.15 * math.log2(len(files)) + 0.1 * math.log2(files.total()))
    return load


def group_work(findings: Sequence[Finding]) -> list[Work]:
    groups = {
        effort: [one for one in findings if one.effort == effort and one.severity != "info"]
        for effort in EFFORTS
    }
    return [
        Work(
            effort=effort,
            findings=len(group),
            blockers=sum(finding.blocker for finding in group),
            files=len({finding.file for finding in group}),
            rules=sorted({finding.id for finding in group}),
        )
        for effort, group in groups.items()
        if group
    ]
