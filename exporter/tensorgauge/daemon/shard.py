import hashlib
import re
from dataclasses import dataclass

MAX_SHARDS = 1000


@dataclass(frozen=True)
class Shard:
    """One replica's share of the jobs. Replicas have one configuration, and never talk."""

    index: int = 0
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        """From `1/3`, or `runner-1/3` with the name of a StatefulSet's pod."""
        if not (match := re.fullmatch(r"(?:[^/]+-)?([0-9]{1,9})/([0-9]{1,9})", text.strip())):
            raise ValueError("expected INDEX/COUNT, such as 0/3 or runner-0/3")
        index, count = int(match[1]), int(match[2])
        if not 1 <= count <= MAX_SHARDS:
            raise ValueError(f"the count must be from 1 to {MAX_SHARDS}")
        if index >= count:
            raise ValueError(f"with {count} in all, the index must be from 0 to {count - 1}")
        return cls(index, count)

    def owns(self, key: str) -> bool:
        """Rendezvous hashing: a job's owner depends on no other job.

        Dealing them out in turn would be more even, but replicas see a new file at different
        moments, and a job that moved would run twice meanwhile.
        """

        def weight(index: int) -> bytes:
            return hashlib.sha256(f"{index} {key}".encode()).digest()

        return max(range(self.count), key=weight) == self.index
