"""Scans a tree."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping

import msgspec
from msgspec.structs import replace

from tensorgauge.core.errors import InputError
from tensorgauge.scan.cache import ResultCache, short_hash
from tensorgauge.scan.matcher import MAX_MATCHES_PER_RULE, Matcher, RawMatcher
from tensorgauge.scan.model import FileResult, Finding, Match, Reach, Report
from tensorgauge.scan.options import ScanOptions
from tensorgauge.scan.project import Project
from tensorgauge.scan.records import SEVERITIES, Severity
from tensorgauge.scan.rules.builds import UNTRANSLATED
from tensorgauge.scan.rules.declaration import Rule
from tensorgauge.scan.score import group_work, label, score
from tensorgauge.scan.tree import MAX_FILE_BYTES, Tree
from tensorgauge.scan.walk import walk
from tensorgauge.text import decode

MAX_FINDINGS = 20_000

PathProgress = Callable[[list[str]], Iterable[str]]  # Passes the paths on, one by one.
_Judged = tuple[str, Match, Severity, Reach]


def scan(
    tree: Tree, options: ScanOptions, *, use_cache: bool = True, progress: PathProgress = iter
) -> Report:
    rules = options.active_rules()
    skipped: Counter[str] = Counter()
    paths = sorted(walk(tree, options, skipped))
    if not paths and not skipped:
        raise InputError(f"{tree.identity}: the folder has no files")
    cache = ResultCache(f"{tree.identity} {msgspec.to_builtins(options)}" if use_cache else None)
    files = _read_all(tree, progress(paths), _matcher(options, rules), cache, skipped)
    cache.save()

    evidence = None
    judged: Iterable[_Judged] = (
        (path, match, match.severity, "required")
        for path, result in files.items()
        for match in result.matches
    )
    if options.ruleset == "rocm" and files:
        project = Project(files, lambda path: _text(tree, path))
        evidence, judged = project.build.evidence, _judge(project, options)
    findings = list(_findings(judged, rules, include_info=options.include_info))
    findings.sort(key=lambda finding: (finding.file, finding.line, finding.id))
    points = score(options.ruleset, findings) if files else None
    severities = Counter(finding.severity for finding in findings)
    return Report(
        ruleset=options.ruleset,
        target=options.target,
        commit=tree.commit,
        compatibility_score=points,
        compatibility_label=None if points is None else label(options.ruleset, points),
        blockers=sum(finding.blocker for finding in findings),
        rocm_build_path=None if evidence is None else bool(evidence),
        rocm_build_evidence=[_shown(path) for path in (evidence or [])[:5]],
        total_cuda_patterns_found=len(findings),
        summary={severity: severities[severity] for severity in SEVERITIES},
        work=group_work(findings),
        files_scanned=len(files),
        files_skipped=dict(sorted(skipped.items())),
        suppressed=sum(result.suppressed for result in files.values()),
        warnings=list(_warnings(files, skipped)),
        findings=findings,
    )


def _matcher(options: ScanOptions, rules: Mapping[str, Rule]) -> Matcher | RawMatcher:
    if options.ruleset == "classic":
        return RawMatcher(list(rules.values()))
    return Matcher(list(rules.values()), include_info=options.include_info)


def _read_all(
    tree: Tree,
    paths: Iterable[str],
    matcher: Matcher | RawMatcher,
    cache: ResultCache,
    skipped: Counter[str],
) -> dict[str, FileResult]:
    files, matches = {}, 0
    for path in paths:
        try:
            if not matcher.wants(tree, path):
                skipped["other_kind"] += 1
                continue
            size, stamp = tree.measure(path)
            if size > MAX_FILE_BYTES:
                result = FileResult(skipped="too_large")
            elif cached := cache.get(path, stamp):
                result = cached
            else:
                result = matcher.match(path, tree.read(path))
                cache.put(path, stamp if matches < MAX_FINDINGS else "", result)
        except OSError:
            result = FileResult(skipped="unreadable")
        if result.skipped:
            skipped[result.skipped] += 1
            continue
        files[path] = _thinned(result) if matches >= MAX_FINDINGS and result.matches else result
        matches += len(result.matches)
    return files


def _thinned(result: FileResult) -> FileResult:
    """Past the cap, one match a rule and file still keeps the verdict and the gate true."""
    firsts = {
        (match.rule, match.severity, match.guard): match for match in reversed(result.matches)
    }
    matches = tuple(replace(match, snippet="") for match in firsts.values())
    return replace(result, matches=matches, is_cut_short=True)


def _judge(project: Project, options: ScanOptions) -> Iterator[_Judged]:
    # The untranslated sources are a mere note where torch translates, or no build is in sight.
    is_mild = not project.build.uses_nvcc and UNTRANSLATED not in options.rules.severity
    for path, match, severity, reach in project.judge():
        yield path, match, "low" if is_mild and match.rule == UNTRANSLATED else severity, reach


def _findings(
    judged: Iterable[_Judged], rules: Mapping[str, Rule], *, include_info: bool
) -> Iterator[Finding]:
    seen: Counter[str] = Counter()
    for path, match, severity, reach in judged:
        if severity == "info" and not include_info:
            continue
        rule = rules[match.rule]
        # No line number is in it, so that it survives edits elsewhere in the file.
        identity = f"{rule.id} {path} {'' if rule.id == UNTRANSLATED else match.digest}"
        seen[identity] += 1
        yield Finding(
            id=rule.id,
            title=rule.title,
            description=rule.description,
            rocm_fix=rule.rocm_fix,
            severity=severity,
            file=_shown(path),
            line=match.line,
            cell=match.cell,
            code_snippet=match.snippet,
            effort=rule.effort,
            reach=reach,
            blocker=reach == "required" and severity in ("critical", "high"),
            fingerprint=f"{short_hash(identity)}:{seen[identity]}",
        )


def _warnings(files: Mapping[str, FileResult], skipped: Counter[str]) -> Iterator[str]:
    if not files:
        yield "No score: none of the files is of a kind that the rules read."
    if cut := sum(result.is_cut_short for result in files.values()):
        yield (
            f"Not every finding is listed in {cut} of the files. The caps are "
            f"{MAX_MATCHES_PER_RULE} a rule and file, and one after the first {MAX_FINDINGS:,}."
        )
    if unread := skipped["too_large"] + skipped["unreadable"] + skipped["submodule"]:
        yield f"The verdict leaves out what is too large, unreadable or a submodule ({unread})."


def _text(tree: Tree, path: str) -> str:
    try:
        return decode(tree.read(path, 1 << 20)) or ""
    except OSError:
        return ""


def _shown(path: str) -> str:
    return path if path.isascii() else os.fsencode(path).decode(errors="replace")
