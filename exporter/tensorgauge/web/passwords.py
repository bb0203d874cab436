"""Basic auth. bcrypt is slow by design, so guesses must not get between a scraper and us."""

import asyncio
import base64
import hashlib
import hmac
import logging
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

log = logging.getLogger(__name__)

MAX_WAITING = 16
_BCRYPT_READS = 72  # Bytes of a password. htpasswd and Go ignore the rest, where bcrypt 5 raises.
_REST_FACTOR = 4  # Guessing gets a fifth of a core.


class PasswordVerdict(Enum):
    """The outcome of a password's check. BUSY means that it was not made."""

    ADMITTED = auto()
    REFUSED = auto()
    BUSY = auto()


@dataclass(frozen=True, repr=False)
class _Attempt:
    user: str
    password: bytes
    password_hash: str
    is_known_user: bool
    fingerprint: bytes
    verdict: asyncio.Future[PasswordVerdict]


class Passwords:
    """A password that has passed skips the queue. Addresses take turns in it, newest first."""

    def __init__(self) -> None:
        self._key = os.urandom(32)
        self._admitted: dict[str, bytes] = {}  # A fingerprint by user.
        self._waiting: dict[str, list[_Attempt]] = {}  # By address.
        self._undecided: dict[bytes, asyncio.Future[PasswordVerdict]] = {}  # By fingerprint.
        self._checker: asyncio.Task[None] | None = None

    async def check(
        self, users: Mapping[str, str], authorization: str, address: str
    ) -> PasswordVerdict:
        if not (credentials := _parse_basic(authorization)):
            return PasswordVerdict.REFUSED
        user, password = credentials
        # An unknown user costs as much as a known one, so that timing gives no name away.
        password_hash = users.get(user) or next(iter(users.values()))
        material = repr((user, user in users, password_hash, password)).encode()
        fingerprint = hashlib.blake2b(material, key=self._key).digest()
        if hmac.compare_digest(self._admitted.get(user, b""), fingerprint):
            return PasswordVerdict.ADMITTED
        if not (verdict := self._undecided.get(fingerprint)):
            verdict = self._undecided[fingerprint] = asyncio.Future()
            attempt = _Attempt(user, password, password_hash, user in users, fingerprint, verdict)
            self._enqueue(address, attempt)
        return await asyncio.shield(verdict)

    def _enqueue(self, address: str, attempt: _Attempt) -> None:
        self._waiting.setdefault(address, []).append(attempt)
        if len(self._undecided) > MAX_WAITING:
            greediest = max(self._waiting, key=lambda other: len(self._waiting[other]))
            self._decide(self._take(greediest, 0), PasswordVerdict.BUSY)
        if not self._checker or self._checker.done():
            self._checker = asyncio.create_task(self._check_all())

    async def _check_all(self) -> None:
        while self._waiting:
            attempt = self._take(next(iter(self._waiting)), -1)
            try:
                matches, cpu_seconds = await asyncio.to_thread(_compare, attempt)
            except Exception:  # Left undecided, this password would wait for ever, each time.
                log.exception("a password could not be checked")
                self._decide(attempt, PasswordVerdict.BUSY)
                continue
            if matches and attempt.is_known_user:
                self._admitted[attempt.user] = attempt.fingerprint
                self._decide(attempt, PasswordVerdict.ADMITTED)
            else:
                self._decide(attempt, PasswordVerdict.REFUSED)
                await asyncio.sleep(cpu_seconds * _REST_FACTOR)

    def _take(self, address: str, index: int) -> _Attempt:
        """Also sends the address to the back of the line."""
        attempts = self._waiting.pop(address)
        attempt = attempts.pop(index)
        if attempts:
            self._waiting[address] = attempts
        return attempt

    def _decide(self, attempt: _Attempt, verdict: PasswordVerdict) -> None:
        self._undecided.pop(attempt.fingerprint).set_result(verdict)


def _compare(attempt: _Attempt) -> tuple[bool, float]:
    import bcrypt  # Only those who use it pay its memory.

    started = time.thread_time()
    matches = bcrypt.checkpw(attempt.password, attempt.password_hash.encode())
    return matches, time.thread_time() - started


def _parse_basic(authorization: str) -> tuple[str, bytes] | None:
    scheme, _, token = authorization.partition(" ")
    try:
        user, colon, password = base64.b64decode(token.strip(), validate=True).partition(b":")
        if scheme.lower() == "basic" and colon:
            return user.decode(), password[:_BCRYPT_READS]
    except ValueError:
        pass
    return None
