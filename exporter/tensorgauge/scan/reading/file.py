import re
from functools import cached_property
from typing import Literal

from tensorgauge.scan.reading.conditions import Truth
from tensorgauge.scan.reading.kinds import Kind
from tensorgauge.scan.reading.lexer import FILL, Mask, Syntax, Zone

# vendor: never runs on AMD. optional: the program carries on without it.
Guard = Literal["vendor", "optional"]

_NEAR = 240
_CALL_LENGTH = 2000
_STRING = re.compile(f'"[{FILL}"]*')
_PUNCTUATION = re.compile(r"[()\[\]{},]")


class SourceFile:
    """A scanned file, with what every language's reader offers to the rules.

    Rules look at raw text around a literal, and then ask whether that place is code. Lexing goes
    only as far as they ask, and each look is bounded, so that one huge line costs linear time.
    """

    syntax = Syntax(re.compile(r"(?P<prose>(?m:^#.*))"))

    def __init__(self, name: str, kind: Kind, text: str) -> None:
        self.name = name
        self.kind = kind
        self.text = text
        self._mentioned: dict[tuple[str, ...], bool] = {}

    @cached_property
    def _mask(self) -> Mask:
        return Mask(self.text, self.syntax)

    @cached_property
    def bare(self) -> str:
        """The whole text, masked."""
        return self._mask.part(0, len(self.text)).decode()

    def zone(self, position: int) -> Zone:
        """Where the character at `position`, which is not white space, lies."""
        return self._mask.zone(position)

    def guard(self, position: int, raises: str) -> Guard | None:
        """What protects a construct that fails with the exception `raises`."""
        return None

    def is_conditional(self, position: int) -> bool:
        """Whether the file can be loaded without running this place."""
        return False

    def is_message(self, position: int) -> bool:
        """Whether the string at `position` is text for people."""
        return False

    def mentions(self, *words: str) -> bool:
        """Whether any of them is anywhere in the text."""
        if words not in self._mentioned:
            self._mentioned[words] = any(word in self.text for word in words)
        return self._mentioned[words]

    def before(self, position: int) -> str:
        """The line up to `position`, or the end of a very long one."""
        start = position - _NEAR if position > _NEAR else 0
        return self.text[self.text.rfind("\n", start, position) + 1 or start : position]

    def after(self, position: int) -> str:
        return self.text[position : position + _NEAR].partition("\n")[0]

    def line(self, position: int) -> str:
        return self.before(position) + self.after(position)

    def code(self, start: int, end: int) -> str:
        """That part of the text with its strings, but without its prose."""
        text, masked = self.text[start:end], self._mask.part(start, end)
        return _STRING.sub(lambda string: text[string.start() : string.end()], masked.decode())

    def arguments(self, position: int) -> list[str]:
        """Those of the first call at or after `position`."""
        found: list[str] = []
        depth = start = 0
        for mark in _PUNCTUATION.finditer(
            self._mask.part(position, position + _CALL_LENGTH).decode()
        ):
            if mark[0] in "([{":
                depth += 1
                start = mark.end() if depth == 1 else start
                continue
            if depth == 1:
                found.append(self.code(position + start, position + mark.start()).strip())
                start = mark.end()
            depth -= mark[0] != ","
            if depth <= 0 and found:
                break
        return found


def guard_for(truth: Truth) -> Guard | None:
    if truth == Truth.NEVER:
        return "vendor"
    return "optional" if truth == Truth.IF_INSTALLED else None
