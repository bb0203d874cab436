"""Finds the `rocm` rules' constructs in one file.

One automaton a language looks for every check's literals. Most files end there, undecoded.
"""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ahocorasick_rs import BytesAhoCorasick, Implementation
from msgspec.structs import replace

from tensorgauge.scan.checks import Check, Spot
from tensorgauge.scan.lines import Lines, cut_snippet
from tensorgauge.scan.model import FileResult, Match, Sign, SignKind
from tensorgauge.scan.reading.file import Guard, SourceFile
from tensorgauge.scan.reading.kinds import Kind, kind_of, kind_of_script, may_be_script
from tensorgauge.scan.reading.languages import read_source
from tensorgauge.scan.reading.notebook import read_rows
from tensorgauge.scan.records import SEVERITIES
from tensorgauge.scan.roles import role_of
from tensorgauge.scan.rules.declaration import Rule
from tensorgauge.scan.signs import SIGNS
from tensorgauge.scan.suppression import Suppressions
from tensorgauge.scan.tree import Tree
from tensorgauge.text import decode

MAX_MATCHES_PER_RULE = 200  # In one file.
_COSTLESS = ("low", "info")
_HEAD = 3000
_DIRECTIVE = BytesAhoCorasick([b"tensorgauge:"])  # Ten times as quick as `in`.
_MAX_SIGNS = 5000
_CHUNK = 1 << 18  # The automaton returns a list, which for a whole file could be huge.

_Hits = dict[int, "array[int]"]  # By check: the start and end of each literal, flattened.


class _Candidate(NamedTuple):
    spot: Spot
    check: Check
    guard: Guard | None


class _Language:
    def __init__(self, kind: Kind, checks: Sequence[Check]) -> None:
        owners: defaultdict[str, list[int]] = defaultdict(list)
        self._always = [index for index, check in enumerate(checks) if check.literals(kind) is None]
        for index, check in enumerate(checks):
            for literal in check.literals(kind) or ():
                owners[literal].append(index)
        self._owners = list(owners.values())
        self._overlap = max(map(len, owners), default=0)
        literals = [literal.encode() for literal in owners]
        self._automaton = BytesAhoCorasick(literals, implementation=Implementation.DFA)

    def search(self, data: bytes) -> _Hits:
        hits: _Hits = {index: array("i") for index in self._always}
        for offset in range(0, len(data), _CHUNK):
            chunk = data[offset : offset + _CHUNK + self._overlap]
            for word, start, end in self._automaton.find_matches_as_indexes(
                chunk, overlapping=True
            ):
                for owner in self._owners[word] if start < _CHUNK else ():
                    if (places := hits.get(owner)) is None:
                        places = hits[owner] = array("i")
                    places.append(offset + start)
                    places.append(offset + end)
        return hits


class Matcher:
    def __init__(self, rules: Sequence[Rule], *, include_info: bool) -> None:
        self._include_info = include_info
        checks = [(rule, check) for rule in rules for check in rule.checks]
        # The worst first and, among equals, those that stop at their first finding.
        checks.sort(key=lambda p: (SEVERITIES.index(p[1].severity or p[0].severity), not p[1].once))
        self._checks: list[tuple[Rule | SignKind, Check]] = [
            *checks,
            *((kind, check) for kind, checks in SIGNS.items() for check in checks),
        ]
        self._languages: dict[Kind, _Language] = {}

    def wants(self, tree: Tree, name: str) -> bool:
        return bool(kind_of(name) or (may_be_script(name) and kind_of_script(tree.read(name, 200))))

    def match(self, name: str, data: bytes) -> FileResult:
        if not (kind := kind_of(name) or kind_of_script(data[:200])):
            return FileResult(skipped="other_kind")
        if kind != "notebook" and b"\0" not in data:
            if verdict := self._from_head(name, kind, data):
                return verdict
            if data.isascii() and b"\r" not in data:  # Decoding would move no position.
                hits = self._language(kind).search(data)
                return self._text(name, kind, data.decode(), hits) if hits else FileResult(kind)
        if (text := decode(data)) is None:
            return FileResult(skipped="binary")
        return self._notebook(name, text) if kind == "notebook" else self._text(name, kind, text)

    def _from_head(self, name: str, kind: Kind, data: bytes) -> FileResult | None:
        """A vendored file gives only its worst finding, which its includes often settle."""
        if (
            kind != "c"
            or len(data) <= _HEAD
            or role_of(name) != "vendored"
            or _DIRECTIVE.find_matches_as_indexes(data)
        ):
            return None
        head = self.match(name, data[:_HEAD])
        is_settled = any(one.severity == "critical" and not one.guard for one in head.matches)
        return head if is_settled else None

    def _language(self, kind: Kind) -> _Language:
        if kind not in self._languages:
            self._languages[kind] = _Language(kind, [check for _, check in self._checks])
        return self._languages[kind]

    def _text(self, name: str, kind: Kind, text: str, hits: _Hits | None = None) -> FileResult:
        hits = hits or self._language(kind).search(text.encode("ascii", "replace"))
        if not hits:
            return FileResult(kind)
        source, lines = read_source(name, kind, text), Lines(text)
        found: list[tuple[Rule, _Candidate]] = []
        signs: set[Sign] = set()
        is_cut_short = False
        # Nobody ports another project's code line by line, so its worst finding says enough.
        is_vendored = role_of(name) == "vendored"
        for index in sorted(hits):
            owner, check = self._checks[index]
            if isinstance(owner, str):
                signs.update(() if is_vendored else _signs(owner, check, source, hits[index]))
                continue
            candidates = self._candidates(owner, check, source, lines, hits[index])
            if is_vendored:
                if first := next(candidates, None):
                    found.append((owner, first))
                    break
                continue
            listed = [(owner, candidate) for candidate in candidates]
            if len(listed) > MAX_MATCHES_PER_RULE and not listed[-1][1].guard:
                is_cut_short = True
                listed.pop()
            found += listed
        if not found:
            return FileResult(kind, (), tuple(signs))
        matches = _worst_of_each_line(source, lines, found)
        kept = matches
        if "tensorgauge:" in text:
            silenced = Suppressions(text, lambda position: source.zone(position) == "prose")
            kept = [match for match in matches if not silenced.covers(match.rule, match.line)]
        return FileResult(kind, tuple(kept), tuple(signs), len(matches) - len(kept), is_cut_short)

    def _candidates(
        self, rule: Rule, check: Check, source: SourceFile, lines: Lines, hits: "array[int]"
    ) -> Iterator[_Candidate]:
        settled = 0  # A line with an unguarded finding needs no further look.
        is_advice = (check.severity or rule.severity) in _COSTLESS
        counts = {True: 0, False: 0}
        pairs = (pair for pair in _pairs(hits) if pair[0] >= settled)
        for spot in check.find(source, pairs):
            is_worth_asking = not is_advice or source.may_test_vendor(spot.position)
            guard = source.guard(spot.position, check.raises) if is_worth_asking else None
            guard = guard or ("optional" if spot.is_optional else None)
            is_guarded = guard is not None
            if guard == "vendor" and not self._include_info:
                continue
            # Guarded ones have a smaller allowance of their own, so that they hide no other.
            if is_guarded and counts[True] >= (1 if check.once else MAX_MATCHES_PER_RULE // 2):
                continue
            counts[is_guarded] += 1
            yield _Candidate(spot, check, guard)
            if not is_guarded:
                if check.once or counts[False] > MAX_MATCHES_PER_RULE:
                    return
                if spot.position >= settled:
                    settled = lines.end(spot.position)

    def _notebook(self, name: str, notebook: str) -> FileResult:
        """Each language's lines are read as one text, with the other lines left blank."""
        rows = read_rows(notebook)
        matches, suppressed, is_cut_short = [], 0, False
        for kind in sorted({row.kind for row in rows if row.kind}):
            text = "\n".join(row.code if row.kind == kind else "" for row in rows)
            part = self._text(name, kind, text)
            suppressed += part.suppressed
            is_cut_short |= part.is_cut_short
            for match in part.matches:
                row = rows[match.line - 1]
                near = rows[max(match.line - 3, 0) : match.line + 2]
                snippet = cut_snippet([one.text for one in near if one.cell == row.cell])
                matches.append(replace(match, line=row.line, cell=row.cell, snippet=snippet))
        return FileResult("notebook", tuple(matches), (), suppressed, is_cut_short)


class RawMatcher:
    """The classic way: patterns in the raw text of every text file, once a rule and line."""

    LIMIT = 20_000

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules

    def wants(self, tree: Tree, name: str) -> bool:
        return True

    def match(self, name: str, data: bytes) -> FileResult:
        if (text := decode(data)) is None:
            return FileResult(skipped="binary")
        matches: list[Match] = []
        lines = Lines(text)
        for rule in self._rules:
            reported = 0
            for found in re.finditer(rule.pattern, text, re.MULTILINE):
                if lines.number(found.start()) != reported and len(matches) < self.LIMIT:
                    reported = lines.number(found.start())
                    matches.append(Match(rule.id, rule.severity, *lines.place(found.start())))
        silenced = Suppressions(text if matches else "", lambda _: True)
        kept = tuple(match for match in matches if not silenced.covers(match.rule, match.line))
        return FileResult(None, kept, (), len(matches) - len(kept), len(matches) == self.LIMIT)


def _pairs(hits: "array[int]") -> Iterator[tuple[int, int]]:
    numbers = iter(hits)
    return zip(numbers, numbers, strict=True)


def _signs(kind: SignKind, check: Check, source: SourceFile, hits: "array[int]") -> Iterator[Sign]:
    for count, spot in enumerate(check.find(source, _pairs(hits))):
        yield Sign(kind, spot.subject, source.guard(spot.position, "") if spot.subject else None)
        if not spot.subject or count == _MAX_SIGNS:
            return


def _worst_of_each_line(
    source: SourceFile, lines: Lines, found: list[tuple[Rule, _Candidate]]
) -> list[Match]:
    worst: dict[tuple[str, int], tuple[tuple[int, int], Rule, _Candidate]] = {}
    for rule, candidate in sorted(found, key=lambda item: item[1].spot.position):
        severity = candidate.check.severity or rule.severity
        rank = ((None, "optional", "vendor").index(candidate.guard), SEVERITIES.index(severity))
        key = (rule.id, lines.number(candidate.spot.position))
        if key not in worst or rank < worst[key][0]:
            worst[key] = (rank, rule, candidate)
    return [
        Match(
            rule.id,
            check.severity or rule.severity,
            *lines.place(spot.position),
            guard=guard,
            is_conditional=not guard
            and (
                (check.severity or rule.severity) in _COSTLESS
                or source.is_conditional(spot.position)
            ),
            module=spot.subject if check.is_import else "",
            macro="" if check.is_import else spot.subject,
        )
        for _, rule, (spot, check, guard) in worst.values()
    ]
