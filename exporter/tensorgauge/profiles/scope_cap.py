"""Shares `profiles.max_scopes` evenly. What the small writers leave goes to the large."""

import bisect
import itertools

from msgspec.structs import replace

from tensorgauge.profiles.files import SnapshotFile


class CappedFiles:
    """A sample's files, by writer.

    They are cut as they come, so that the daemon never holds all that was written. The result does
    not depend on their order, which changes with each sample and would make series come and go.
    """

    def __init__(self, cap: int) -> None:
        self.by_writer: dict[str, SnapshotFile] = {}
        self._cap = cap
        self._written: dict[str, tuple[int, int]] = {}  # Each writer's scopes, and their weight.
        self._share = cap

    @property
    def omitted_scopes(self) -> int:
        written = sum(scopes for scopes, _ in self._written.values())
        return written - sum(len(file.profile.scopes) for file in self.by_writer.values())

    def add(self, file: SnapshotFile) -> None:
        key = file.profile.process.key
        if (known := self.by_writer.get(key)) and known.modified >= file.modified:
            return  # It is a copy.
        self.by_writer[key] = file
        self._written[key] = len(file.profile.scopes), _weights(file)[-1]
        before, self._share = self._share, self._even_share()
        for cut in self.by_writer if self._share < before else [key]:
            self.by_writer[cut] = _within(self.by_writer[cut], self._share)

    def _even_share(self) -> int:
        left, weights = self._cap, sorted(weight for _, weight in self._written.values())
        for served, weight in enumerate(weights):
            if weight > (share := left // (len(weights) - served)):
                return share
            left -= weight
        return self._cap


def _within(file: SnapshotFile, share: int) -> SnapshotFile:
    count = bisect.bisect_right(_weights(file), share) - 1
    return file._replace(profile=replace(file.profile, scopes=file.profile.scopes[:count]))


def _weights(file: SnapshotFile) -> list[int]:
    """What its first 0, 1, 2... scopes count against the cap."""
    return [0, *itertools.accumulate(len(scope.memory) or 1 for scope in file.profile.scopes)]
